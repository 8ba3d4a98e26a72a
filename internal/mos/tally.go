package mos

import (
	"cmp"
	"math"
	"time"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/packet"
)

const (
	// Good is the score from which most users are satisfied.
	Good = 4.0
	// Poor is the score below which a slice counts as a bad experience.
	Poor = 3.0
	// Scores are added in thousandths, so that a total doesn't depend on the order of adding.
	perPoint = 1000
	// A cause is named once so many points are lost, unless the score is still excellent.
	noticeable, excellent = 0.25, 4.3
	// A slice with fewer packets is near idle: its score says little of what anyone felt.
	inUsePackets = 50
	// LeadingSeconds is how long full scores must last to stand for a total alone.
	LeadingSeconds = 5
)

// A sum adds up scores, each weighted by the seconds in which its flow carried data.
type sum struct{ seconds, points uint64 }

func sumOf(score float64, active time.Duration) sum {
	if math.IsNaN(score) {
		return sum{}
	}
	seconds := uint64(active / time.Second)
	return sum{seconds, uint64(math.Round(score*perPoint)) * seconds}
}

func (s sum) plus(other sum) sum { return sum{s.seconds + other.seconds, s.points + other.points} }
func (s sum) mean() float64      { return float64(s.points) / float64(s.seconds) / perPoint }

// leads reports whether full scores stand for a total alone: partial ones may lower it, but never raise it.
func (s sum) leads(partial sum) bool {
	return s.seconds >= LeadingSeconds && s.mean() < s.plus(partial).mean()
}

// beside returns the mean of full scores and partial ones.
func (s sum) beside(partial sum) float64 {
	if s.leads(partial) {
		return s.mean()
	}
	return s.plus(partial).mean()
}

// A part is the sum of some slices' MOS, with what lowered it.
type part struct {
	sum
	outcomes sum
	costs    [NoCause][flow.UnknownSide + 1]uint64
	delays   [flow.UnknownSide + 1]uint64 // each side's milliseconds, weighted by what they cost
}

func (p *part) merge(other *part) {
	p.sum, p.outcomes = p.plus(other.sum), p.outcomes.plus(other.outcomes)
	for side := range p.delays {
		p.delays[side] += other.delays[side]
	}
	for cause := range p.costs {
		for side := range p.costs[cause] {
			p.costs[cause][side] += other.costs[cause][side]
		}
	}
}

// total names the cause that costs most, and the side where most of that lies.
func (p *part) total() Total {
	total := Total{MOS: p.mean(), Cause: NoCause, Side: flow.UnknownSide}
	var lost, greatest uint64
	for cause, sides := range p.costs {
		cost := sides[flow.Access] + sides[flow.Internet] + sides[flow.UnknownSide]
		if lost += cost; cost > greatest {
			total.Cause, greatest = Cause(cause), cost
		}
	}
	if total.MOS >= excellent || float64(lost) < noticeable*perPoint*float64(p.seconds) {
		total.Cause = NoCause
		return total
	}
	sides := p.costs[total.Cause]
	for side := range flow.UnknownSide {
		if sides[side] > sides[total.Side] {
			total.Side = side
		}
	}
	return total
}

// A Total is what scores come to.
type Total struct {
	MOS   float64 // NaN where nothing was scored
	Cause Cause
	Side  flow.Side
}

// A Moment is one slice's score, and when the slice began.
type Moment struct {
	Total
	At packet.Time
}

// A Tally adds up the scores of slices. Tallies merge exactly. The zero value holds no score.
type Tally struct {
	// A partial score, of a near-idle flow or one that hides its loss, is only a ceiling.
	full, partial    part
	Basis            Basis
	Bytes            uint64 // in the slices that were scored
	PoorTime, Outage time.Duration
	Lowest           Moment // its MOS is 0 while there is no score
}

// Add counts the score of a slice.
func (t *Tally) Add(score *Score, c *flow.Conditions) {
	one := part{sum: sumOf(score.MOS, c.Active), outcomes: sumOf(score.QoO, c.Active)}
	for cause, cost := range score.Costs {
		one.costs[cause][score.Sides[cause]] = uint64(math.Round(cost*perPoint)) * one.seconds
	}
	one.delays[c.DelaySide] = one.costs[Delay][c.DelaySide] * uint64(c.SideRTT.Round(time.Millisecond).Milliseconds())
	if score.Basis.Has(Loss) && c.Packets >= inUsePackets {
		t.full.merge(&one)
	} else {
		t.partial.merge(&one)
	}
	t.Basis |= score.Basis
	t.Bytes += c.Bytes
	if c.Loss == 1 {
		t.Outage += c.Active
	}
	if score.MOS < Poor {
		t.PoorTime += c.Active
	}
	t.noteLowest(Moment{one.total(), c.Start})
}

func (t *Tally) noteLowest(m Moment) {
	old := t.Lowest
	if old.MOS == 0 || cmp.Or(cmp.Compare(m.MOS, old.MOS), cmp.Compare(m.At, old.At), cmp.Compare(m.Cause, old.Cause), cmp.Compare(m.Side, old.Side)) < 0 {
		t.Lowest = m
	}
}

// Merge adds other to t.
func (t *Tally) Merge(other *Tally) {
	if other.Basis == 0 {
		return
	}
	t.full.merge(&other.full)
	t.partial.merge(&other.partial)
	t.Basis |= other.Basis
	t.Bytes += other.Bytes
	t.PoorTime += other.PoorTime
	t.Outage += other.Outage
	t.noteLowest(other.Lowest)
}

// Total returns the weighted mean. Partial scores may lower that of the full ones, but never raise it.
func (t *Tally) Total() Total {
	if t.Basis == 0 {
		return Total{math.NaN(), NoCause, flow.UnknownSide}
	}
	if t.full.leads(t.partial.sum) {
		return t.full.total()
	}
	all := t.full
	all.merge(&t.partial)
	return all.total()
}

// QoO returns the mean Quality of Outcome, weighted as the MOS is, or NaN.
func (t *Tally) QoO() float64 {
	return t.full.outcomes.beside(t.partial.outcomes)
}

// CostlyRTT returns a side's typical round trip while that cost points, or 0.
func (t *Tally) CostlyRTT(side flow.Side) time.Duration {
	return time.Duration((t.full.delays[side]+t.partial.delays[side])/max(t.full.costs[Delay][side]+t.partial.costs[Delay][side], 1)) * time.Millisecond
}

// ScoredTime returns the seconds of use that were scored, summed over flows.
func (t *Tally) ScoredTime() time.Duration {
	return time.Duration(t.full.seconds+t.partial.seconds) * time.Second
}
