package console

import (
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/qoescope/qoescope/internal/report"
	"github.com/qoescope/qoescope/internal/server/api"
	"github.com/qoescope/qoescope/internal/store"
	"github.com/qoescope/qoescope/internal/table"
)

// timeCell is empty for the zero time.
func timeCell(t time.Time) table.Cell {
	if t.IsZero() {
		return table.Cell{}
	}
	return table.Time(t)
}

func (v *visit) probes(all []store.Probe) report.Card {
	slices.SortFunc(all, func(a, b store.Probe) int { return strings.Compare(a.Name, b.Name) })
	return report.Card{Title: "The cluster's writers", Note: "As each last reported.", Figure: &report.Table{
		Columns: []table.Column{
			{Name: "name"}, {Name: "role"}, {Name: "last_report", Kind: table.TimeKind}, {Name: "last_data", Kind: table.TimeKind}, {Name: "received", Kind: table.IntegerKind},
			{Name: "dropped", Kind: table.IntegerKind}, {Name: "waiting", Kind: table.IntegerKind}, {Name: "version"}, {Name: "problems"},
		},
		Empty: "None has reported. Start serve with --role probe and this --store.",
		Rows: rowsOf(all, func(p *store.Probe) []table.Cell {
			role := api.Probe
			if p.IsMain {
				role = api.Main
			}
			return []table.Cell{
				table.Text(p.Name), table.Text(string(role)), table.Time(p.Seen), timeCell(p.LastData), table.Integer(p.Received),
				table.Integer(p.Dropped), table.Integer(p.Waiting), table.Text(p.Version), table.Text(strings.Join(p.Problems, "; ")),
			}
		}),
		Controls: controlsOf(v, all, func(p *store.Probe) []control {
			return []control{{Text: "Forget", Method: "DELETE", Path: "/probes/" + url.PathEscape(p.ID)}}
		}),
	}}
}

func (v *visit) sources() error {
	status := v.Status()
	count := func(n uint64) string { return report.Number(float64(n)) }
	state := report.Tile{Label: "Store", Value: report.Bytes(float64(status.StoreBytes)), Grade: report.Good, Note: "it takes writes"}
	if status.State != api.Healthy {
		state.Grade, state.Note = report.Poor, report.Words(status.State)
	}
	v.Subtitle = "Counts are since each server started."
	if v.Store.IsShared() {
		probes, err := store.Probes.All(v.ctx, v.Store)
		if v.add(v.probes(probes)); err != nil || v.Role == api.Console {
			return err
		}
	}
	v.add(report.Card{Figure: report.Tiles{
		state, {Label: "Records stored", Value: count(status.Stored), Note: count(status.Waiting) + " waiting"}, {Label: "Records dropped", Value: count(status.Dropped), Note: "that the store could not take"},
		{Label: "Open flows", Value: count(uint64(status.OpenFlows)), Note: count(uint64(status.Leases)) + " open leases"},
	}}, report.Card{Title: "Live sources", Figure: &report.Table{
		Columns: []table.Column{{Name: "name"}, {Name: "kind"}, {Name: "received", Kind: table.IntegerKind}, {Name: "dropped", Kind: table.IntegerKind}, {Name: "last_data", Kind: table.TimeKind}, {Name: "detail"}},
		Empty:   "None is connected. " + connectAdvice,
		Rows: rowsOf(status.Sources, func(s *api.Source) []table.Cell {
			return []table.Cell{table.Text(s.Name), table.Text(s.Kind), table.Integer(s.Received), table.Integer(s.Dropped), timeCell(s.Last), table.Text(s.Detail)}
		}),
	}}, report.Card{Title: "Analyse a capture", Figure: report.HTML(fragment(v, "drop", struct{ IsAdmin, IsSimulated bool }{v.isAdmin, v.IsSimulated}))})
	uploads, err := store.Uploads.All(v.ctx, v.Store)
	slices.SortFunc(uploads, func(a, b store.Upload) int { return b.Stored.Compare(a.Stored) })
	if uploads, links := paged(&v.place, uploads[min(v.offset, len(uploads)):]); len(uploads) > 0 {
		v.addPaged(report.Card{Title: "Uploads", Figure: &report.Table{
			Columns: []table.Column{{Name: "stored", Kind: table.TimeKind}, {Name: "kind"}, {Name: "rows", Kind: table.IntegerKind}, {Name: "from", Kind: table.TimeKind}, {Name: "to", Kind: table.TimeKind}},
			Links: map[string]func(int) string{"from": func(i int) string {
				return addressOf("/", nil, "from", stamp(uploads[i].First), "to", stamp(uploads[i].Last.Add(time.Second)))
			}},
			Rows: rowsOf(uploads, func(u *store.Upload) []table.Cell {
				return []table.Cell{table.Time(u.Stored), table.Text(u.Kind), table.Integer(uint64(u.Rows)), timeCell(u.First), timeCell(u.Last)}
			}),
		}}, links)
	}
	return err
}
