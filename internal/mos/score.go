package mos

import (
	"math"
	"time"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/service"
)

// Cause is what lowers a score.
type Cause uint8

// The causes.
const (
	Delay Cause = iota
	Loss
	Jitter
	Throughput
	Plan // the line runs at the rate that it pays for
	NoCause
)

var causeNames = [...]string{"delay", "loss", "jitter", "throughput", "plan", ""}

func (c Cause) String() string { return causeNames[c] }

// Basis is the set of metrics that a score rests on, a bit for each cause up to Throughput.
type Basis uint8

var basisNames = func() (names [1 << Plan]string) {
	for b := range names {
		for c := range Plan {
			if b>>c&1 != 0 {
				names[b] += "+" + c.String()
			}
		}
		names[b] = names[b][min(len(names[b]), 1):]
	}
	return names
}()

// String joins the metrics with "+".
func (b Basis) String() string { return basisNames[b] }

// Has reports whether the score rests on a metric.
func (b Basis) Has(c Cause) bool { return b>>c&1 != 0 }

// A Score is one slice of one flow.
type Score struct {
	MOS   float64
	QoO   float64 // NaN where nothing that the service requires was measured
	Basis Basis
	// Costs splits the points below the curve's best among the causes, and Sides says where each lies.
	Costs [NoCause]float64
	Sides [NoCause]flow.Side
}

// atPlan is the share of its plan's rate from which a line is full, allowing for headers below IP.
const atPlan = 0.85

// measured returns a slice's metrics, but for jitter. The basis is empty if there is nothing to score.
func measured(s service.Service, c *flow.Conditions) (metrics Metrics, basis Basis) {
	if s == service.Control || c.Active == 0 {
		return metrics, 0
	}
	metrics = Metrics{RTT: c.RTT, Loss: c.Loss, Kbps: c.HeldKbps}
	if s == service.FileSharing || s == service.WebBrowsing || s == service.Unknown {
		metrics.Kbps = c.SharedKbps // they spread over many flows, and only the sum is felt
	}
	for cause, isKnown := range [...]bool{Delay: c.RTT > 0, Loss: !math.IsNaN(c.Loss), Jitter: c.Jitter > 0, Throughput: !math.IsNaN(metrics.Kbps)} {
		if isKnown {
			basis |= 1 << cause
		}
	}
	return metrics, basis
}

// Score scores a slice. planKbps holds the subscriber's plan by direction, or 0. It
// reports false where nothing was measured, or the service is not one that is scored.
func (m *Model) Score(s service.Service, c *flow.Conditions, planKbps [2]float64) (score Score, ok bool) {
	metrics, basis := measured(s, c)
	if score.Basis = basis; basis == 0 {
		return score, false
	}
	y := m.yardstick(s)
	var steady terms
	score.MOS, steady = y.judge(metrics)
	felt := steady
	if c.Jitter > 0 {
		score.MOS, felt = y.judge(buffered(metrics, c.Jitter, s))
	}
	if score.QoO = m.Requirements[s].Outcome(metrics, c.TailRTT); c.Loss == 1 {
		score.MOS = 1 // an outage, which not every curve comes down to
	}
	score.Sides = [...]flow.Side{Delay: c.DelaySide, Loss: c.LossSide, Jitter: c.JitterSide, Throughput: c.HeldSide, Plan: flow.Access}
	score.Costs = [...]float64{Delay: steady[delayTerm], Loss: steady[lossTerm], Jitter: felt.sum() - steady.sum(), Throughput: steady[rateTerm], Plan: 0}
	score.share(y.Score(Metrics{Kbps: math.NaN()}) - score.MOS)
	if c.HeldByLoss {
		score.blame(Throughput, Loss)
	}
	for d, kbps := range planKbps {
		if kbps > 0 && c.LineKbps[d] >= atPlan*kbps {
			score.blamePlan(c, flow.Direction(d))
		}
	}
	return score, true
}

// share scales the costs so that they come to the points that were lost. On the paper's curves a term can be a gain.
func (s *Score) share(lost float64) {
	var sum float64
	for cause, cost := range s.Costs {
		if !(cost > 0 && cost < math.MaxFloat64) {
			s.Costs[cause] = 0
		}
		sum += s.Costs[cause]
	}
	if sum > 0 {
		for cause, cost := range s.Costs {
			s.Costs[cause] = cost / sum * max(lost, 0)
		}
	}
}

func (s *Score) blame(symptom, cause Cause) {
	s.Costs[cause], s.Costs[symptom] = s.Costs[cause]+s.Costs[symptom], 0
}

// blamePlan gives the plan what its shaper does to the direction that is full: it limits the rate, queues and drops.
func (s *Score) blamePlan(c *flow.Conditions, full flow.Direction) {
	if c.HeldDirection == full && c.HeldSide != flow.Internet {
		s.blame(Throughput, Plan)
	}
	if c.LossDirection == full && c.LossSide == flow.Access {
		s.blame(Loss, Plan)
	}
	if full == flow.Up && c.JitterSide == flow.Access {
		s.blame(Jitter, Plan)
	}
	if c.AccessQueue > c.RTT/2 {
		s.blame(Delay, Plan)
	}
}

// buffered returns the metrics behind a jitter buffer. The buffer grows to five times the jitter,
// which adds delay, and the packets that it can't wait for are lost. Their lateness is taken to be
// exponential, whose mean equals RFC 3550's jitter.
func buffered(m Metrics, jitter time.Duration, s service.Service) Metrics {
	const least = 40 * time.Millisecond // the curves already allow for this much
	if jitter == 0 {
		return m
	}
	greatest := 400 * time.Millisecond
	if s == service.VoiceCall {
		greatest = 100 * time.Millisecond
	}
	buffer := min(max(5*jitter, least), greatest)
	late := math.Exp(-buffer.Seconds() / jitter.Seconds())
	if m.RTT += 2 * (buffer - least); m.Loss > 0 {
		m.Loss += (1 - m.Loss) * late
	} else {
		m.Loss = late
	}
	return m
}
