package mos

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sort"
	"sync"
	"time"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/service"
	"github.com/qoescope/qoescope/internal/subscriber"
	"github.com/qoescope/qoescope/internal/table"
)

// An Answer is a survey's row: one subscriber's rating of a stretch of time.
type Answer struct {
	Subscriber string
	Start, End packet.Time
	// Opinion has its metrics, and its service if the survey left that open, once the answer is joined.
	Opinion
	row          int
	namesService bool
	uses         map[service.Service]*use
}

// A Survey gathers the conditions under which each answer was given.
type Survey struct {
	table   *table.Table
	curves  *Model
	answers []*Answer
	// Unrated counts the rows without a rating.
	Unrated int

	bySubscriber map[string][]*Answer // each by start
	longest      time.Duration
	mutex        sync.Mutex
	seen         map[string]bool
	first, last  packet.Time
}

// A Clock says how to read a survey's times.
type Clock struct {
	Zone *time.Location
	// Window is how much a rating covers before its time, where it has no start.
	Window time.Duration
}

// ReadSurvey reads a table of subscriber, rating, either time or start and end, and optionally service.
func ReadSurvey(src table.Source, clock Clock, curves *Model) (*Survey, error) {
	t, err := table.Load(src, func(string) bool { return true })
	if err != nil {
		return nil, err
	}
	starts, ends, err := periodsOf(t, clock)
	if err != nil {
		return nil, err
	}
	s := &Survey{table: t, curves: curves, bySubscriber: map[string][]*Answer{}, seen: map[string]bool{}}
	for row := range t.Rows() {
		a, err := readAnswer(t, row, starts[row], ends[row])
		if err != nil {
			return nil, err
		} else if a == nil {
			s.Unrated++
			continue
		}
		s.answers, s.bySubscriber[a.Group] = append(s.answers, a), append(s.bySubscriber[a.Group], a)
		s.longest = max(s.longest, a.End.Sub(a.Start))
	}
	if s.answers == nil {
		return nil, fmt.Errorf("%s: it holds no rating; give a row for each", t.Name)
	}
	for _, answers := range s.bySubscriber {
		slices.SortFunc(answers, func(a, b *Answer) int { return cmp.Compare(a.Start, b.Start) })
	}
	return s, nil
}

func periodsOf(t *table.Table, clock Clock) (starts, ends []time.Time, err error) {
	start, end := t.Column("start"), t.Column("end")
	if start < 0 || end < 0 {
		start, end = -1, t.Column("time")
	}
	if min(end, t.Column("subscriber"), t.Column("rating")) < 0 {
		return nil, nil, fmt.Errorf("%s: it lacks a column; a survey needs subscriber, rating, and either time or start and end", t.Name)
	}
	if ends, err = t.Times(end, clock.Zone); err == nil && start >= 0 {
		starts, err = t.Times(start, clock.Zone)
		return starts, ends, err
	}
	for row, at := range ends {
		if table.IsDateAlone(t.Text(row, end)) {
			return nil, nil, t.Errorf(row, end, "%q is a whole day; add the time of day, or give start and end", t.Text(row, end))
		}
		starts = append(starts, at.Add(-clock.Window))
	}
	return starts, ends, err
}

// readAnswer returns nil for a row without a rating.
func readAnswer(t *table.Table, row int, start, end time.Time) (*Answer, error) {
	who, rating, kind := t.Column("subscriber"), t.Column("rating"), t.Column("service")
	a := &Answer{Subscriber: t.Text(row, who), Start: packet.TimeOf(start), End: packet.TimeOf(end), row: row}
	number, err := t.Number(row, rating)
	a.MOS, err = RatingOf(t.Text(row, rating), number, err)
	switch {
	case err != nil:
		return nil, t.Errorf(row, rating, "%w", err)
	case math.IsNaN(a.MOS):
		return nil, nil
	case a.Subscriber == "":
		return nil, t.Errorf(row, who, "it is empty; give a name from --subscribers, or an address")
	case start.Year() < 1970 || end.Year() > 2200 || !start.Before(end):
		return nil, t.Errorf(row, -1, "a rating needs a time, or a start and a later end, from 1970 on; correct or remove the row")
	}
	if a.namesService = kind >= 0 && !table.IsMissing(t.Text(row, kind)); a.namesService {
		if a.Service, err = service.ParseScored(t.Text(row, kind)); err != nil {
			return nil, t.Errorf(row, kind, "%w", err)
		}
	}
	a.Weight, a.Group = 1, subscriber.Canonical(a.Subscriber)
	return a, nil
}

// A mean is kept in integers, so that it doesn't depend on the order of adding.
type mean struct{ weight, sum int64 }

const perUnit = 1e6

func (m *mean) add(value float64, weight int64) {
	if !math.IsNaN(value) {
		m.weight, m.sum = m.weight+weight, m.sum+int64(math.Round(value*perUnit))*weight
	}
}

func (m mean) value() float64 { return float64(m.sum) / float64(m.weight) / perUnit }

// gathered holds slices' metrics, weighted by milliseconds of use.
type gathered struct {
	seconds, loss, logKbps mean
	weight                 int64
}

func (g *gathered) add(m Metrics, weight int64) {
	if m.RTT > 0 {
		g.seconds.add(m.RTT.Seconds(), weight)
	}
	g.loss.add(m.Loss, weight)
	g.logKbps.add(math.Log(max(m.Kbps, leastKbps)), weight)
	g.weight += weight
}

func (g *gathered) used() time.Duration { return time.Duration(g.weight) * time.Millisecond }

// metrics takes the slices that were not held back to have had the rate that is needed, so that the mean rate has the mean term.
func (g *gathered) metrics(needKbps float64) Metrics {
	held, freeShare := g.logKbps.value(), 1-float64(g.logKbps.weight)/float64(g.weight)
	kbps := math.Exp(held + freeShare*max(math.Log(needKbps)-held, 0))
	return Metrics{Milliseconds(1000 * g.seconds.value()).Round(time.Microsecond), math.Round(g.loss.value()*perUnit) / perUnit, math.Round(kbps)}
}

// A use is one service's slices during an answer: those that were not near idle, and all.
type use struct{ busy, all gathered }

// Observe takes a slice of a flow whose subscriber goes by some names. It is safe for concurrent use.
func (s *Survey) Observe(names []string, kind service.Service, c *flow.Conditions) {
	metrics, basis := measured(kind, c)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	end := c.Start.Add(flow.SliceLength)
	s.first, s.last = min(cmp.Or(s.first, c.Start), c.Start), max(s.last, end)
	for _, name := range names {
		answers := s.bySubscriber[name]
		if answers != nil {
			s.seen[name] = true
		}
		earliest := sort.Search(len(answers), func(i int) bool { return answers[i].Start > c.Start.Add(-s.longest) })
		for _, a := range answers[earliest:] {
			if a.Start >= end || basis == 0 {
				break
			}
			if overlap := min(a.End, end).Sub(max(a.Start, c.Start)); overlap > 0 {
				weight := max(c.Active.Milliseconds()*overlap.Milliseconds()/flow.SliceLength.Milliseconds(), 1)
				a.use(kind).add(buffered(metrics, c.Jitter, kind), weight, c.Packets >= inUsePackets)
			}
		}
	}
}

func (a *Answer) use(kind service.Service) *use {
	if a.uses == nil {
		a.uses = map[service.Service]*use{}
	}
	if a.uses[kind] == nil {
		a.uses[kind] = new(use)
	}
	return a.uses[kind]
}

func (u *use) add(m Metrics, weight int64, isBusy bool) {
	if u.all.add(m, weight); isBusy {
		u.busy.add(m, weight)
	}
}

// mainService returns the service that has two thirds of the use, leaving out idle flows if there are others.
func (a *Answer) mainService() (service.Service, bool) {
	var busy, all time.Duration
	for _, u := range a.uses {
		busy, all = busy+u.busy.used(), all+u.all.used()
	}
	for kind, u := range a.uses {
		if busy > 0 && 3*u.busy.used() >= 2*busy || busy == 0 && 3*u.all.used() >= 2*all {
			return kind, true
		}
	}
	return service.Unknown, false
}

// shortestUse keeps a rating from being joined to the edge of a slice.
const shortestUse = 3 * time.Second

// join fills in an answer's opinion, or says why it can't be.
func (s *Survey) join(a *Answer) (whyNot string) {
	switch {
	case s.last == 0:
		return "the captures have no flow that can be scored; capture both directions while subscribers rate"
	case a.End <= s.first || a.Start >= s.last:
		return fmt.Sprintf("it is outside the captures, which run from %s to %s UTC; check --timezone and --window",
			s.first.UTC().Format(time.DateTime), s.last.UTC().Format(time.DateTime))
	case !s.seen[a.Group]:
		return "the subscriber has no scored flow; give an address, or a name from --subscribers"
	case a.uses == nil:
		return "the subscriber has no scored flow at that time; check --timezone and --window"
	case a.namesService && a.uses[a.Service] == nil:
		return "the subscriber has no scored flow of that service then; see what analyze --by flow calls their flows"
	}
	if isClear := a.namesService; !isClear {
		if a.Service, isClear = a.mainService(); !isClear {
			return "the subscriber used several services then; say which was rated in a service column"
		}
	}
	u := a.uses[a.Service]
	evidence := &u.all
	if u.busy.used() >= min(LeadingSeconds*time.Second, u.all.used()/2) {
		evidence = &u.busy
	}
	if a.Metrics = evidence.metrics(s.curves.Curves[a.Service].NeedKbps); u.all.used() < shortestUse {
		return "the subscriber used the service for under 3 s then; check --timezone and --window"
	}
	return ""
}

// Join returns the answers that match scored flows, and a line for each reason why others don't.
func (s *Survey) Join() (joined []*Answer, unmatched []string) {
	var reasons []string
	rows := map[string][]int{}
	for _, a := range s.answers {
		whyNot := s.join(a)
		if whyNot == "" {
			joined = append(joined, a)
			continue
		}
		if rows[whyNot] == nil {
			reasons = append(reasons, whyNot)
		}
		rows[whyNot] = append(rows[whyNot], a.row)
	}
	for _, reason := range reasons {
		unmatched = append(unmatched, s.table.Errorf(rows[reason][0], -1, "%s (%d of %d ratings)", reason, len(rows[reason]), len(s.answers)).Error())
	}
	return joined, unmatched
}
