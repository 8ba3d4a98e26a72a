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
	"github.com/qoescope/qoescope/internal/store"
)

// The rest of a group shares a fault if it scores below sharing.
const sharing = 3.5

// groups returns those that the subscriber was in at the time. Those who share a plan share no line.
func (t *trouble) groups() (all []string) {
	for _, s := range t.spells {
		all = append(all, s.Groups...)
	}
	slices.Sort(all)
	return slices.DeleteFunc(slices.Compact(all), func(group string) bool { return strings.HasPrefix(group, "plan:") })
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
	// Traffic that hides its loss can't show that there was none.
	if r.score >= mos.Good && t.Tally.Total().Cause == mos.Loss && all.FullTime() < evidence {
		r.score = math.NaN()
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

// neighbours compares a trouble with the rest of each group. A chart's period may be hours long, in which a short shared fault
// would pass for health, so it looks at the costliest period again in fine steps.
func neighbours(t *trouble, step time.Duration, w witness) ([]rest, error) {
	rests, err := t.rests(step, w)
	costliest := slices.MaxFunc(t.spells, func(a, b spell) int { return cmp.Compare(a.cost(), b.cost()) }).Start
	if err != nil || len(rests) == 0 || step == flow.SliceLength {
		return rests, err
	}
	fine, err := closeUp(w, store.Range{From: costliest, To: costliest.Add(step)})
	if err != nil {
		return nil, err
	}
	var closer []rest
	if within := troubleOf(fine); within != nil && within.side == t.side {
		closer, err = within.rests(fine.Step, w)
	}
	for _, c := range closer {
		at := slices.IndexFunc(rests, func(r rest) bool { return r.group == c.group })
		if isAllOfIt := t.span(step).To.Sub(t.span(step).From) == step; at >= 0 && (c.score < rests[at].score || isAllOfIt) {
			rests[at] = c
		}
	}
	return rests, err
}

func (t *trouble) rests(step time.Duration, w witness) (rests []rest, err error) {
	for _, group := range t.groups() {
		others, err := w.series(group, t.span(step), step)
		if err != nil {
			return nil, err
		}
		if others.Step != step { // its periods can't be compared
			others.Points = nil
		}
		rests = append(rests, t.restOf(group, others))
	}
	return rests, nil
}
