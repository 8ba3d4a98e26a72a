package console

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/mos"
	"github.com/qoescope/qoescope/internal/report"
	"github.com/qoescope/qoescope/internal/service"
	"github.com/qoescope/qoescope/internal/store"
	"github.com/qoescope/qoescope/internal/view"
)

const (
	// evidence is the scored use that a judgement needs.
	evidence = 30 * time.Second
	// Poor use is trouble once it is poorShare of all, and fair use once it is fairShare.
	poorShare, fairShare = 0.02, 0.2
)

// A spell is one service's use in one period.
type spell struct {
	*store.Point
	kind service.Service
}

func (s spell) total() *store.Total { return s.Services[s.kind] }

// cost is the points that it lacks, times their seconds.
func (s spell) cost() float64 { return costOf(s.total()) }

func costOf(t *store.Total) float64 { return (mos.Good - t.MOS()) * scoredTime(t).Seconds() }

// A trouble is the spells, in order, that one side of the tap spoilt.
type trouble struct {
	spells []spell
	store.Row
	side flow.Side
	cost float64
}

func scoredTime(t *store.Total) time.Duration {
	if t.Tally == nil {
		return 0
	}
	return t.Tally.ScoredTime()
}

// troubleOf returns the costliest, or nil. It looks at each service in each period, since a mean would hide an evening's fault, or one that spoils only calls.
func troubleOf(series *store.Series) *trouble {
	var used time.Duration
	for i := range series.Points {
		used += scoredTime(&series.Points[i].Total)
	}
	for _, level := range []struct{ below, share float64 }{{mos.Poor, poorShare}, {mos.Good, fairShare}} {
		var bySide [flow.UnknownSide + 1]trouble
		for i := range series.Points {
			for kind := range service.Count {
				if t := series.Points[i].Services[kind]; t != nil && t.MOS() < level.below {
					side := t.Tally.Total().Side
					one := &bySide[side]
					one.spells, one.side, one.cost = append(one.spells, spell{&series.Points[i], kind}), side, one.cost+costOf(t)
					one.AddService(kind, t)
				}
			}
		}
		slices.SortStableFunc(bySide[:], func(a, b trouble) int { return cmp.Compare(b.cost, a.cost) })
		for i := range bySide {
			if lasted := scoredTime(&bySide[i].Total); lasted > 0 && lasted >= min(evidence, used/2) && lasted.Seconds() >= level.share*used.Seconds() {
				return &bySide[i]
			}
		}
	}
	return nil
}

func (t *trouble) span(step time.Duration) store.Range {
	return store.Range{From: t.spells[0].Start, To: t.spells[len(t.spells)-1].Start.Add(step)}
}

// A witness has what the store knows of a subscriber.
type witness struct {
	// series gives a group's, or for "" the subscriber's own.
	series func(group string, r store.Range, step time.Duration) (*store.Series, error)
	// silentServers counts those that left connections unanswered, up to a few.
	silentServers func(store.Range) (int, error)
	moment        func(time.Time) string
}

func closeUp(w witness, r store.Range) (*store.Series, error) {
	const mostPoints = 360
	return w.series("", r, r.Step(mostPoints))
}

// A finding is a verdict, and where the flows behind it are.
type finding struct {
	report.Notice
	during store.Range
	order  store.Order
	// service is nil unless one suffered most.
	service *service.Service
}

// judge takes a subscriber's series, which has a point.
func judge(series *store.Series, w witness) (f finding, err error) {
	var all store.Total
	for i := range series.Points {
		all.Merge(&series.Points[i].Total)
	}
	latest, err := outageIn(series, w)
	if err != nil {
		return f, err
	}
	t, used := troubleOf(series), scoredTime(&all)
	f.during, f.order, f.Grade = series.Range, store.WorstFirst, report.GradeOf(all.MOS())
	switch {
	case latest != nil && (!latest.isOver || t == nil):
		return latest.finding(w), nil
	case all.Tally == nil:
		f.Text, f.Detail = "No verdict: none of this traffic could be scored.", "A score needs delay or loss, which captures show and most flow exports don't."
	case t == nil:
		f.Text = fmt.Sprintf("%s: MOS %s over %s of use, with no lasting trouble on either side.", report.Capitalised(string(f.Grade)), report.Score(all.MOS()), report.Seconds(used.Seconds()))
	default:
		var rests []rest
		if t.side == flow.Access && t.Tally.Total().Cause != mos.Plan && scoredTime(&t.Total) >= evidence {
			rests, err = neighbours(t, series.Step, w)
		}
		f.during, f.service, f.Grade = t.span(series.Step), new(t.worstService()), report.GradeOf(t.MOS())
		f.Text = fmt.Sprintf("%s (MOS %s): %s%s.", report.Capitalised(string(f.Grade)), report.Score(t.MOS()), cmp.Or(view.Why(&t.Total.Total), "no one cause"), whose(rests))
		f.Detail = fmt.Sprintf("It spoilt %s of the %s of use, above all %s, between %s and %s.", report.Share(math.Round(100*scoredTime(&t.Total).Seconds()/used.Seconds())/100),
			report.Seconds(used.Seconds()), report.Words(f.service.String()), w.moment(f.during.From), w.moment(f.during.To))
	}
	if latest != nil {
		f.Detail += " " + latest.finding(w).Text
	}
	if last := all.Last.UTC(); all.Last != 0 && series.To.Sub(last) > series.Step+recent {
		f.Detail += " The line has been silent since " + w.moment(last) + "."
	}
	return f, err
}

func (t *trouble) worstService() (worst service.Service) {
	most := 0.0
	for kind := range service.Count {
		if one := t.Services[kind]; one != nil {
			if cost := costOf(one); cost > most {
				worst, most = kind, cost
			}
		}
	}
	return worst
}
