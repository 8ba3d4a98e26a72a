package console

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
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
	// The rest of a group shares a fault if it scores below sharing.
	sharing = 3.5
)

// A spell is one service's use in one period.
type spell struct {
	*store.Point
	kind service.Service
}

func (s spell) total() *store.Total { return s.Services[s.kind] }

// A trouble is the spells, in order, that one side of the tap spoilt.
type trouble struct {
	spells []spell
	store.Row
	side flow.Side
	// cost is the points that it took, times their seconds.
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
					one.spells, one.side, one.cost = append(one.spells, spell{&series.Points[i], kind}), side, one.cost+(mos.Good-t.MOS())*scoredTime(t).Seconds()
					one.AddService(kind, t)
				}
			}
		}
		worst := slices.MaxFunc(bySide[:], func(a, b trouble) int { return cmp.Compare(a.cost, b.cost) })
		if lasted := scoredTime(&worst.Total); lasted > 0 && lasted >= min(evidence, used/2) && lasted.Seconds() >= level.share*used.Seconds() {
			return &worst
		}
	}
	return nil
}

func (t *trouble) span(step time.Duration) store.Range {
	return store.Range{From: t.spells[0].Start, To: t.spells[len(t.spells)-1].Start.Add(step)}
}

// groups returns those that the subscriber was in at the time.
func (t *trouble) groups() (all []string) {
	for _, s := range t.spells {
		all = append(all, s.Groups...)
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// rest is how the others in a group fared during a trouble.
type rest struct {
	group string
	// score is the lower of that of all their use, and that of the services that suffered. It is NaN without evidence.
	score float64
	// side is that of the whole group's cause.
	side flow.Side
}

// restOf takes the group's series, with the subscriber's step.
func (t *trouble) restOf(group string, series *store.Series) rest {
	points := map[time.Time]*store.Point{}
	for i := range series.Points {
		points[series.Points[i].Start] = &series.Points[i]
	}
	var all, same store.Brief
	var whole store.Total
	addOthers := func(sum *store.Brief, group, own *store.Total) {
		sum.Add(new(group.Brief()))
		sum.Remove(new(own.Brief()))
	}
	for i, s := range t.spells {
		p := points[s.Start]
		if p == nil || p.Services[s.kind] == nil || !slices.Contains(s.Groups, group) {
			continue
		}
		addOthers(&same, p.Services[s.kind], s.total())
		if whole.Merge(p.Services[s.kind]); i == 0 || t.spells[i-1].Point != s.Point {
			addOthers(&all, &p.Total, &s.Total)
		}
	}
	r := rest{group, math.NaN(), flow.UnknownSide}
	if score, seconds := all.MOS(); seconds >= uint64(evidence.Seconds()) {
		r.score, r.side = score, whole.Tally.Total().Side
	}
	if score, seconds := same.MOS(); seconds >= uint64(evidence.Seconds()) {
		r.score = min(r.score, score)
	}
	return r
}

// whose says whether a fault on the access side is the subscriber's own. A tap can't see that: only the neighbours can tell.
func whose(rests []rest) string {
	var names []string
	slices.SortFunc(rests, func(a, b rest) int { return cmp.Compare(a.score, b.score) })
	for _, r := range rests {
		if r.score < sharing && r.side == flow.Access {
			return fmt.Sprintf("; a shared fault, as the rest of %s scored %s at the time", r.group, report.Score(r.score))
		} else if r.score >= mos.Good {
			names = append(names, r.group)
		}
	}
	if len(names) == 0 || len(names) < len(rests) {
		return ""
	}
	return "; probably this line or home, as the rest of " + strings.Join(names, " and ") + " was healthy at the time"
}

// A finding is a verdict, and where the flows behind it are.
type finding struct {
	report.Notice
	during store.Range
}

// judge takes a subscriber's series, and a way to get a group's of the same step.
func judge(series *store.Series, moment func(time.Time) string, seriesOf func(group string, r store.Range) (*store.Series, error)) (f finding, err error) {
	var all store.Total
	for i := range series.Points {
		all.Merge(&series.Points[i].Total)
	}
	t := troubleOf(series)
	f.during, f.Grade = series.Range, report.GradeOf(all.MOS())
	switch failures, last := failuresIn(series); {
	case failures != "":
		f.Grade, f.Text, f.Detail = report.Poor, "Failing: "+failures+".", "It was last seen in the period from "+moment(last)+"."
		return f, nil
	case all.Tally == nil:
		f.Text, f.Detail = "No verdict: none of this traffic could be scored.", "A score needs delay or loss, which captures show and most flow exports don't."
		return f, nil
	case t == nil:
		f.Text = fmt.Sprintf("%s: MOS %s over %s of use, with no lasting trouble.", report.Capitalised(string(f.Grade)), report.Score(all.MOS()), report.Seconds(scoredTime(&all).Seconds()))
		return f, nil
	}
	var rests []rest
	if f.during = t.span(series.Step); t.side == flow.Access && t.Tally.Total().Cause != mos.Plan {
		for _, group := range t.groups() {
			others, err := seriesOf(group, f.during)
			if err != nil {
				return f, err
			}
			if others.Step != series.Step { // its periods can't be compared
				others.Points = nil
			}
			rests = append(rests, t.restOf(group, others))
		}
	}
	f.Grade = report.GradeOf(t.MOS())
	f.Text = fmt.Sprintf("%s (MOS %s): %s%s.", report.Capitalised(string(f.Grade)), report.Score(t.MOS()), cmp.Or(view.Why(&t.Total.Total), "no one cause"), whose(rests))
	f.Detail = fmt.Sprintf("It spoilt %s of the use, above all %s, between %s and %s.",
		report.Share(math.Round(100*scoredTime(&t.Total).Seconds()/scoredTime(&all).Seconds())/100), report.Words(t.worstService().String()), moment(f.during.From), moment(f.during.To))
	return f, nil
}

func (t *trouble) worstService() (worst service.Service) {
	most := 0.0
	for kind := range service.Count {
		if one := t.Services[kind]; one != nil {
			if cost := (mos.Good - one.MOS()) * scoredTime(one).Seconds(); cost > most {
				worst, most = kind, cost
			}
		}
	}
	return worst
}

// failuresIn looks at the periods since something last worked, in which an outage leaves nothing to score.
func failuresIn(series *store.Series) (words string, last time.Time) {
	var since flow.Slice
	for _, p := range slices.Backward(series.Points) {
		if p.MOS() >= mos.Poor && scoredTime(&p.Total) > 0 {
			break
		}
		if since.Merge(&p.Slice); last.IsZero() {
			last = p.Start
		}
	}
	return view.Failures(&since), last
}
