package view

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/pipeline"
	"github.com/qoescope/qoescope/internal/subscriber"
	"github.com/qoescope/qoescope/internal/table"
)

// Grouping is what a view adds flows up by.
type Grouping string

// The groupings.
const (
	BySubscriber Grouping = "subscriber"
	ByService    Grouping = "service"
	ByApp        Grouping = "app"
)

type groupKey struct {
	subscriber subscriber.Subscriber
	name       string // of the service or application
}

type group struct {
	total
	uses uses
}

type groups struct {
	out      table.Writer
	by       Grouping
	interval time.Duration
	periods  map[packet.Time]map[groupKey]*group
}

// Groups returns the view with a row for each subscriber, service or application, in each period if there is an interval.
// Subscribers come worst first, and the others largest first.
func Groups(target table.Target, by Grouping, interval time.Duration) View {
	start := when("start")
	start.Detail = interval == 0
	columns := append([]table.Column{start, detail(when("end")), text(string(by))}, totalColumns()...)
	if by == BySubscriber {
		columns = append(slices.Insert(columns, 3, text("group")), text("worst_service"), number("worst_mos", 2))
	}
	return &groups{out: target.NewWriter(columns), by: by, interval: interval, periods: map[packet.Time]map[groupKey]*group{}}
}

func (v *groups) Add(r *pipeline.Record) error {
	var key groupKey
	switch v.by {
	case BySubscriber:
		key.subscriber = r.Subscriber
	case ByService:
		key.name = r.Service.String()
	case ByApp:
		key.name = r.App
	}
	period := v.periods[r.Period]
	if period == nil {
		period = map[groupKey]*group{}
		v.periods[r.Period] = period
	}
	g := period[key]
	if g == nil {
		g = new(group)
		period[key] = g
	}
	if g.add(r); v.by == BySubscriber {
		g.uses.add(r)
	}
	return nil
}

func (v *groups) Complete(t packet.Time) error {
	if v.interval == 0 {
		return nil
	}
	return v.writePeriods(t.Add(-v.interval))
}

func (v *groups) Close(pipeline.Stats) error {
	if err := v.writePeriods(math.MaxInt64); err != nil {
		return err
	}
	return v.out.Close()
}

func (v *groups) writePeriods(latest packet.Time) error {
	for _, period := range slices.Sorted(maps.Keys(v.periods)) {
		if period > latest {
			break
		}
		if err := v.writePeriod(period); err != nil {
			return err
		}
		delete(v.periods, period)
	}
	return nil
}

type rankedGroup struct {
	*group
	name, account string
	rank          float64
	bytes         uint64
}

func (v *groups) rank(period packet.Time) []rankedGroup {
	const unscored, nameless = 6, 7 // after every score
	ranked := make([]rankedGroup, 0, len(v.periods[period]))
	for key, g := range v.periods[period] {
		r := rankedGroup{group: g, name: cmp.Or(key.name, key.subscriber.String()), account: key.subscriber.Group(), rank: unscored, bytes: g.TotalBytes()}
		if r.name == "" {
			r.rank = nameless
		} else if v.by == BySubscriber && g.tally != nil {
			r.rank = g.mos()
			if worst := g.uses.worst(anyUse); worst != nil {
				r.rank = min(r.rank, worst.mos())
			}
		}
		ranked = append(ranked, r)
	}
	slices.SortFunc(ranked, func(a, b rankedGroup) int {
		if order := cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(b.bytes, a.bytes)); order != 0 {
			return order
		}
		return cmp.Compare(a.name, b.name)
	})
	return ranked
}

func (v *groups) writePeriod(period packet.Time) error {
	var row []table.Cell
	for _, g := range v.rank(period) {
		row = append(appendSpan(row[:0], &g.Slice, period, v.interval), table.Text(g.name))
		if v.by != BySubscriber {
			row = g.appendCells(row)
		} else if worst := g.uses.worst(anyUse); worst != nil {
			row = append(g.appendCells(append(row, table.Text(g.account))), table.Text(worst.service.String()), MOSCell(worst.mos()))
		} else {
			row = append(g.appendCells(append(row, table.Text(g.account))), table.Cell{}, table.Cell{})
		}
		if err := v.out.Write(row); err != nil {
			return err
		}
	}
	return nil
}
