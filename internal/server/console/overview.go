package console

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/report"
	"github.com/qoescope/qoescope/internal/server/alert"
	"github.com/qoescope/qoescope/internal/service"
	"github.com/qoescope/qoescope/internal/store"
	"github.com/qoescope/qoescope/internal/table"
)

// recent is what "now" means, before the range's end.
const recent = 15 * time.Minute

func (v *visit) overview() error {
	const mostWorst, mostAlerts = 6, 5
	var subscribers, groups, networks report.Card
	var all, now *store.Row
	var open []alert.Alert
	var h *history
	err := together(
		v.worst(&subscribers, store.Subscribers, store.Filter{}, mostWorst), v.worst(&groups, store.Groups, store.Filter{}, mostWorst), v.worst(&networks, store.Networks, store.Filter{}, mostWorst),
		func() (err error) { h, err = v.history(store.Services, store.Filter{}); return err },
		func() (err error) { all, _, err = v.Store.Overview(v.ctx, v.asked); return err },
		func() (err error) {
			now, _, err = v.Store.Overview(v.ctx, store.Range{From: v.asked.To.Add(-min(recent, v.asked.To.Sub(v.asked.From))), To: v.asked.To})
			return err
		},
		func() (err error) { open, err = v.Alerts.Open(v.ctx); return err },
	)
	if v.offerRange(); err != nil {
		return err
	} else if len(all.Services) == 0 {
		return v.explainEmpty(store.Services, store.Filter{})
	}
	usual := func(only *service.Service) *store.Brief { return h.usual(v.asked.To.Add(-recent/2), 1, only) }
	v.add(report.Card{Figure: v.pulse(all, now, usual(nil), len(open))})
	if len(open) > 0 {
		sharedFirst(open)
		card := v.openAlerts(open[:min(len(open), mostAlerts)])
		card.Links = []report.Link{{Text: "All alerts", Address: v.elsewhere("/alerts")}}
		v.add(card)
	}
	kinds := slices.SortedFunc(maps.Keys(all.Services), func(a, b service.Service) int {
		return cmp.Or(cmp.Compare(scoredTime(all.Services[b]), scoredTime(all.Services[a])), cmp.Compare(a, b))
	})
	v.add(h.scores(), h.byService(kinds), subscribers, groups, v.services(kinds, all, now, usual), networks, h.heat())
	return nil
}

func (v *visit) pulse(all, now *store.Row, usual *store.Brief, alerts int) report.Tiles {
	when, brief := "now", now.Brief()
	if !v.isLive {
		when = "at the end"
	}
	against := func(unit report.Unit, usually float64) string {
		if math.IsNaN(usually) {
			return "no earlier day to compare"
		}
		return "usually " + unit(usually) + " at this hour"
	}
	pageMs, _ := brief.PageMs()
	usualPageMs, _ := usual.PageMs()
	return report.Tiles{
		{Label: "MOS " + when, Value: report.Score.Of(now.MOS()), Grade: report.GradeOf(now.MOS()), Note: against(report.Score, scoreOf(usual))},
		{Label: "First byte " + when, Value: report.Milliseconds.Of(pageMs), Note: against(report.Milliseconds, usualPageMs)},
		{Label: "Traffic", Value: report.Bytes(float64(all.TotalBytes())), Note: report.Share.Of(math.Round(100*all.ScoredShare())/100) + " of it scored"},
		{Label: "Open alerts", Value: fmt.Sprint(alerts), Address: v.elsewhere("/alerts"), Note: "now"},
	}
}

func scoreIn(r *store.Row, kind service.Service) float64 {
	if t := r.Services[kind]; t != nil {
		return t.MOS()
	}
	return math.NaN()
}

func (h *history) byService(mostUsed []service.Service) report.Card {
	const mostLines = 4
	var lines []report.Line
	for _, kind := range mostUsed[:min(len(mostUsed), mostLines)] {
		lines = append(lines, h.line(report.Words(kind.String()), func(p *store.Point) float64 { return scoreIn(&p.Row, kind) }))
	}
	return h.chart("MOS by service", "The most used.", report.Score, 3, 5, lines...)
}

func (v *visit) services(kinds []service.Service, all, now *store.Row, usual func(*service.Service) *store.Brief) report.Card {
	columns := []table.Column{{Name: "service"}, {Name: "mos_now", Kind: table.NumberKind}, {Name: "mos_usual", Kind: table.NumberKind}, {Name: "cause"}, {Name: "bytes_down", Kind: table.IntegerKind}}
	kinds = slices.DeleteFunc(slices.Clone(kinds), func(kind service.Service) bool { return kind == service.Control })
	slices.SortStableFunc(kinds, func(a, b service.Service) int { return cmp.Compare(-scoreIn(now, b), -scoreIn(now, a)) }) // the worst first, and NaN last
	rows := rowsOf(kinds, func(kind *service.Service) []table.Cell {
		var cause string
		if t := now.Services[*kind]; t != nil && t.Tally != nil {
			cause = t.Tally.Total().Cause.String()
		}
		return []table.Cell{table.Text(kind.String()), table.Number(scoreIn(now, *kind)), table.Number(scoreOf(usual(kind))), table.Text(cause), table.Integer(all.Services[*kind].Bytes[flow.Down])}
	})
	return report.Card{Title: "Services", Note: "Now is the range's last 15 minutes, or its last period that is kept.", IsHalf: true, Figure: v.link(&report.Table{Columns: columns, Rows: rows, Empty: "There is only control traffic."}, "service", store.Services)}
}
