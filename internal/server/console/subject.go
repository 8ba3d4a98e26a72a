package console

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/report"
	"github.com/qoescope/qoescope/internal/server/alert"
	"github.com/qoescope/qoescope/internal/service"
	"github.com/qoescope/qoescope/internal/store"
	"github.com/qoescope/qoescope/internal/table"
	"github.com/qoescope/qoescope/internal/view"
)

const mostFlows, mostMembers = 10, 8

// subject is the page of one subscriber, group, service, application or network.
func (v *visit) subject(d store.Dimension, name string) error {
	if d == store.Subscribers {
		var err error
		if name, err = v.Subscriber(v.ctx, name, v.asked); err != nil {
			return err
		}
	}
	v.Title = table.Printable(name)
	f := store.Filter{Name: name, Service: v.service}
	var members report.Card
	var tiers []store.Tier
	var open []alert.Alert
	var rows []store.Row
	var h *history
	queries := []func() error{
		func() (err error) { h, err = v.history(d, f); return err },
		func() (err error) { rows, _, err = v.Store.List(v.ctx, d, v.asked, f, store.Listing{}); return err },
		func() (err error) { open, err = v.Alerts.Open(v.ctx); return err },
	}
	switch v.offerRange(v.serviceMenu()); d {
	case store.Subscribers:
		queries = append(queries, func() (err error) {
			tiers, err = v.Store.Tiers(v.ctx, store.Filter{Name: name}, "", store.Listing{Limit: 1})
			return err
		})
	case store.Groups:
		queries = append(queries, v.worst(&members, store.Subscribers, store.Filter{Group: name, Service: v.service}, mostMembers))
	case store.Services:
		kind, err := service.Parse(name)
		if err != nil {
			return badAddress("an unknown service")
		}
		v.offerRange()
		v.query.Set("service", name)
		v.Title, f.Service = report.Capitalised(report.Words(name)), nil
		queries = append(queries, v.worst(&members, store.Subscribers, store.Filter{Service: &kind}, mostMembers))
	}
	if err := together(queries...); err != nil {
		return err
	} else if len(rows) == 0 {
		return v.explainEmpty(d, store.Filter{Name: name})
	}
	row, behind := &rows[0], report.Card{}
	if d == store.Subscribers {
		var err error
		if behind, err = v.addVerdict(h, f); err != nil {
			return err
		}
	}
	v.add(report.Card{Figure: v.headlines(row, tiers)})
	if open = slices.DeleteFunc(open, func(a alert.Alert) bool { return a.Scope != d || a.Subject != name }); len(open) > 0 {
		v.add(v.openAlerts(open))
	}
	scores := h.scores()
	scores.Links = []report.Link{v.exportRange("/series", "by", string(d), "name", name, "service", v.query.Get("service"), "step", h.Step.String())}
	v.add(scores, h.rates(), h.delays(), h.losses())
	if members.IsHalf = false; members.Figure != nil {
		v.add(members)
	}
	if d != store.Services {
		v.add(report.Card{Title: "Services", Links: []report.Link{v.exportRange(listPath(d) + "/" + url.PathEscape(name))}, Figure: v.link(&report.Table{
			Columns: view.BreakdownColumns(d), Rows: view.BreakdownRows(d, row)[1:], Shown: []string{"service", "mos", "cause", "side", "rtt_ms", "loss", "throughput_kbps", "page_ms", "bytes_down", "scored_s"},
		}, "service", store.Services)})
	}
	if behind.Figure != nil {
		v.add(behind)
	}
	v.add(h.heat())
	return nil
}

func (v *visit) witnessOf(f store.Filter) witness {
	return witness{
		moment: v.pastMoment,
		series: func(group string, r store.Range, step time.Duration) (*store.Series, error) {
			if group == "" {
				return v.Store.Series(v.ctx, store.Subscribers, r, f, step)
			}
			return v.Store.Series(v.ctx, store.Groups, r, store.Filter{Name: group, Service: f.Service}, step)
		},
		silentServers: func(r store.Range) (int, error) {
			const mostLookedAt = 200
			flows, err := v.Store.Flows(v.ctx, r, f, "", store.Listing{Order: store.MostFailures, Limit: mostLookedAt})
			servers := map[string]bool{}
			for i := range flows {
				if flows[i].Connections.Bad > 0 {
					servers[flows[i].Server] = true
				}
			}
			return len(servers), err
		},
	}
}

// addVerdict returns the flows behind it.
func (v *visit) addVerdict(h *history, f store.Filter) (behind report.Card, err error) {
	found, err := judge(h.Series, v.witnessOf(f))
	if err != nil {
		return behind, err
	}
	var groups []string
	if len(h.Points) > 0 {
		groups = h.Points[len(h.Points)-1].Groups
	}
	for _, group := range groups {
		found.Links = append(found.Links, report.Link{Text: group, Address: v.pageOf(store.Groups, group)})
	}
	v.add(report.Card{Figure: found.Notice})
	kind := v.query.Get("service")
	if found.service != nil {
		f.Service, kind = found.service, found.service.String()
	}
	flows, err := v.Store.Flows(v.ctx, found.during, f, "", store.Listing{Order: found.order, Limit: mostFlows})
	return report.Card{
		Title: "The flows behind the verdict", Note: "The worst first.",
		Figure: v.link(&report.Table{
			Columns: view.StoredFlowColumns(), Rows: rowsOf(flows, view.StoredFlowCells), Shown: []string{"start", "name", "server_ip", "app", "service", "mos", "cause", "side", "rtt_ms", "loss", "bytes_down"},
			Empty: "Single flows of that time are no longer kept; retention.flows says for how long they are.",
		}, "app", store.Apps),
		Links: []report.Link{export("/flows", "subscriber", f.Name, "service", kind, "sort", string(found.order), "from", stamp(found.during.From), "to", stamp(found.during.To), "limit", fmt.Sprint(mostExported))},
	}, err
}

func (v *visit) headlines(r *store.Row, tiers []store.Tier) report.Tiles {
	loss, lost := r.LossRates()
	bySide := func(unit report.Unit, access, internet float64) string {
		unbroken := strings.NewReplacer(" ", "\u00a0").Replace
		return unbroken("access "+unit.Of(access)) + ", " + unbroken("internet "+unit.Of(internet))
	}
	note := "nothing was scored"
	if r.Tally != nil {
		note = cmp.Or(view.Why(&r.Total.Total), "over the whole range")
	}
	tiles := report.Tiles{
		{Label: "MOS", Value: report.Score.Of(r.MOS()), Grade: report.GradeOf(r.MOS()), Note: note},
		{Label: "Round trip", Value: report.Milliseconds.Of(milliseconds(r.RTT())), Note: bySide(report.Milliseconds, milliseconds(r.SideRTT[flow.Access].Median()), milliseconds(r.SideRTT[flow.Internet].Median()))},
		{Label: "Loss", Value: report.Share.Of(loss), Note: bySide(report.Share, lost[flow.Access], lost[flow.Internet])},
		{Label: "Traffic", Value: report.Bytes(float64(r.TotalBytes())), Note: report.Bytes(float64(r.Bytes[flow.Up])) + " of it up"},
	}
	for _, t := range tiers {
		tiles = append(tiles, report.Tile{Label: "Tier", Value: t.Tier, Note: report.Share(t.Confidence) + " sure", Address: v.elsewhere("/tiers", "subscriber", t.Subscriber)})
	}
	return tiles
}
