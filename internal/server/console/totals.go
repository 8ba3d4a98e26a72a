package console

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/qoescope/qoescope/internal/quantity"
	"github.com/qoescope/qoescope/internal/report"
	"github.com/qoescope/qoescope/internal/service"
	"github.com/qoescope/qoescope/internal/store"
	"github.com/qoescope/qoescope/internal/table"
	"github.com/qoescope/qoescope/internal/view"
)

func listPath(d store.Dimension) string { return "/" + string(d) + "s" }

func nounOf(d store.Dimension) string {
	if d == store.Apps {
		return "application"
	}
	return string(d)
}

// pageOf returns a subject's address. Its name is no part of the path, where a browser would take dots and slashes for its own.
func (p *place) pageOf(d store.Dimension, name string) string {
	return p.elsewhere(listPath(d), "name", name)
}

func rowsOf[T any](items []T, cells func(*T) []table.Cell) [][]table.Cell {
	rows := make([][]table.Cell, len(items))
	for i := range items {
		rows[i] = cells(&items[i])
	}
	return rows
}

// link lets a column's names lead to their pages.
func (p *place) link(t *report.Table, column string, d store.Dimension) *report.Table {
	return t.Link(column, func(name string) string { return p.pageOf(d, name) })
}

// totals shows the names, and some more columns.
func (p *place) totals(d store.Dimension, rows []store.Row, empty string, shown ...string) *report.Table {
	return p.link(&report.Table{
		Columns: view.StoredColumns(d), Rows: rowsOf(rows, func(r *store.Row) []table.Cell { return view.StoredCells(d, r) }), Shown: append([]string{string(d)}, shown...), Empty: empty,
	}, string(d), d)
}

// worst fills a card with the first of a list.
func (v *visit) worst(card *report.Card, d store.Dimension, f store.Filter, most int) func() error {
	return func() error {
		rows, _, err := v.Store.List(v.ctx, d, v.asked, f, store.Listing{Order: store.WorstFirst, Limit: most, Evidence: evidence})
		empty := "None has " + evidence.String() + " of scored use in this range."
		if d == store.Groups {
			empty += " Groups come from --subscribers, and from RADIUS."
		}
		*card = report.Card{
			Title: "Worst " + nounOf(d) + "s", IsHalf: true, Figure: v.totals(d, rows, empty, "mos", "cause", "side", "scored_s"),
			Links: []report.Link{{Text: "All " + nounOf(d) + "s", Address: v.elsewhere(listPath(d), "group", f.Group, "service", v.query.Get("service"))}},
		}
		return err
	}
}

func (v *visit) dimension(d store.Dimension) error {
	if v.query.Has("name") {
		return v.subject(d, v.query.Get("name"))
	}
	return v.list(d)
}

// orders are those that the store can sort by, under the columns that show them.
var orders = map[string]store.Order{"mos": store.WorstFirst, "bytes_down": store.LargestFirst, "failed_connections": store.MostFailures}

func (v *visit) list(d store.Dimension) error {
	f, l, sortedBy := store.Filter{Service: v.service, Search: strings.TrimSpace(v.query.Get("q"))}, v.listing(), cmp.Or(v.query.Get("sort"), "mos")
	if l.Order = orders[sortedBy]; l.Order == "" {
		return badAddress("an order that lists don't have")
	}
	shown := []string{"mos", "cause", "side", "rtt_ms", "loss", "page_ms", "failed_connections", "bytes_down", "scored_s"}
	if d == store.Subscribers {
		if f.Group, shown = v.query.Get("group"), append(shown, "groups"); f.Search != "" {
			f.Alias = v.StoredNow(f.Search)
			if isExact, err := v.Store.Has(v.ctx, d, v.asked, f.Alias); err == nil && isExact { // which spares a search of every name
				return v.found(d, f.Alias)
			}
		}
	}
	if v.query.Get("show") != "all" && f.Search == "" && l.Order == store.WorstFirst {
		l.Evidence = evidence // or near-idle ones would top the list
	}
	rows, _, err := v.Store.List(v.ctx, d, v.asked, f, l)
	if err == nil && len(rows) == 0 && l.Evidence > 0 && v.offset == 0 { // as with flow exports, which have no scores
		l.Evidence = 0
		rows, _, err = v.Store.List(v.ctx, d, v.asked, f, l)
	}
	if err != nil {
		return err
	} else if len(rows) == 1 && v.offset == 0 && f.Search != "" && strings.EqualFold(rows[0].Name, f.Search) { // a part of a name may be somebody else's
		return v.found(d, rows[0].Name)
	}
	v.offerRange(v.serviceMenu(), v.menuOf("Show", "show", "", "With enough use", "all", "All"))
	if len(rows) == 0 && f == (store.Filter{}) && v.offset == 0 && d != store.Groups {
		return v.explainEmpty(store.Services, store.Filter{})
	}
	rows, links := paged(&v.place, rows)
	t := v.totals(d, rows, "None in this range. Groups come from --subscribers, and from RADIUS.", shown...)
	if f != (store.Filter{}) {
		t.Empty = "None matches in this range. Check the name, or widen the range."
	}
	if links != nil {
		t.Orders, t.SortedBy = map[string]string{}, sortedBy
		for column := range orders {
			t.Orders[column] = v.changed("sort", column)
		}
	}
	card := report.Card{Title: map[store.Order]string{store.WorstFirst: "The worst first", store.LargestFirst: "The most traffic first", store.MostFailures: "The most unanswered connections first"}[l.Order], Figure: t}
	if f.Search != "" {
		card.Note = fmt.Sprintf("Matching “%s”. ", f.Search)
	}
	if f.Group != "" {
		card.Note += "In " + f.Group + "."
	}
	card.Links = append(card.Links, v.exportRange(listPath(d), "service", v.query.Get("service"), "group", f.Group, "q", f.Search, "sort", string(l.Order),
		"min_scored_s", fmt.Sprint(l.Evidence.Seconds()), "limit", fmt.Sprint(mostExported)))
	v.addPaged(card, links)
	return nil
}

// found shows the subject that a search has named.
func (v *visit) found(d store.Dimension, name string) error {
	v.query.Set("name", name)
	v.query.Del("q")
	return v.subject(d, name)
}

// explainEmpty says where a subject's traffic is, or else what to connect.
func (v *visit) explainEmpty(d store.Dimension, f store.Filter) error {
	rows, _, err := v.Store.List(v.ctx, d, store.Range{From: time.Unix(0, 0), To: time.Now().Add(100 * 365 * quantity.Day)}, f, store.Listing{Limit: int(service.Count)})
	var all store.Total
	for i := range rows {
		all.Merge(&rows[i].Total)
	}
	notice := report.Notice{Text: "No traffic has been seen yet.", Detail: connectAdvice, Links: []report.Link{{Text: "Upload a capture", Address: "/sources"}}}
	if last := all.Last.UTC(); all.Last != 0 {
		from := last.Add(-min(last.Sub(all.First.UTC()), quantity.Day))
		notice = report.Notice{Text: "There is no traffic in this range.", Detail: "The latest is of " + v.moment(last) + ".", Links: []report.Link{{Text: "Show the latest", Address: v.zoomed(from, last.Add(time.Second))}}}
	} else if f.Name != "" {
		notice = report.Notice{Text: "No traffic is stored under this name.", Links: []report.Link{{Text: "See all " + nounOf(d) + "s", Address: v.elsewhere(listPath(d))}}}
	}
	v.add(report.Card{Figure: notice})
	return err
}

const connectAdvice = "Start serve with --interface and a mirror port, send it NetFlow, IPFIX or sFlow (flows in the config), or drop a capture on this page."
