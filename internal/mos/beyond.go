package mos

import (
	"errors"
	"math"
	"time"
)

// Beyond says what a fitted curve does where its study is silent. Equations 5 and 7 may level off there, and
// would call a network fair however good or bad it is. So the curve's difference from the default one fades away.
type Beyond struct {
	Default Curve `json:"default"`
	// Worst is where the study ends.
	Worst edge `json:"worst"`
	// Best holds the default's terms where the study begins, for the metrics that were never good in it.
	Best terms `json:"best"`
	// Held holds the same for those of them that it did not vary. The fitted top already has their cost.
	Held terms `json:"held"`
	// Lag is the most that the curve lies below the default one in the study.
	Lag float64 `json:"lag"`
}

type edge struct {
	Seconds float64 `json:"seconds"`
	Loss    float64 `json:"loss"`
	Kbps    float64 `json:"kbps"`
}

// referenceEdge is where the default curves' own ratings end.
var referenceEdge = edge{Seconds: 2, Loss: 0.7}

func duration(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }

func (c coverage) beyond(prior *Curve) *Beyond {
	const ordinaryDelay, ordinaryLoss = 0.05, 0.002 // any study stands for networks this good
	const notable = 0.5                             // points
	b := &Beyond{Default: *prior, Worst: edge{max(c.delay.greatest, ordinaryDelay), max(c.loss.greatest, ordinaryLoss), min(c.rate.least, prior.NeedKbps)}}
	for cause, term := range prior.terms(Metrics{duration(c.delay.least), c.loss.least, c.rate.greatest}) {
		if term > notable {
			if b.Best[cause] = term; !c.varied().Has(termCauses[cause]) {
				b.Held[cause] = term
			}
		}
	}
	return b
}

// floor returns the least that a curve may give, which within the study is no more than it does.
func (b *Beyond) floor(m Metrics) float64 {
	left := 0.0
	for cause, term := range b.Default.terms(m) {
		if b.Best[cause] > 0 {
			left = max(left, min(term/b.Best[cause], 1))
		}
	}
	if b.Best == (terms{}) {
		left = 1
	}
	return b.Default.Score(m) - b.Lag*left
}

// ceiling returns the most that a curve may give past an edge. It falls from the curve's own score there toward another's.
func (e edge) ceiling(m Metrics, own, toward func(Metrics) float64) float64 {
	lowest, none := 5.0, math.NaN()
	fade := func(atEdge, here Metrics, left float64) {
		lowest = min(lowest, toward(here)+max(own(atEdge)-toward(atEdge), 0)*left)
	}
	if seconds := m.RTT.Seconds(); seconds > e.Seconds {
		fade(Metrics{duration(e.Seconds), 0, none}, Metrics{m.RTT, 0, none}, e.Seconds/seconds)
	}
	if m.Loss > e.Loss {
		fade(Metrics{0, e.Loss, none}, Metrics{0, m.Loss, none}, e.Loss/m.Loss*(1-m.Loss)/(1-e.Loss))
	}
	if m.Kbps < e.Kbps {
		fade(Metrics{0, 0, e.Kbps}, Metrics{0, 0, m.Kbps}, m.Kbps/e.Kbps)
	}
	return lowest
}

// bounded takes the equations' score.
func (c *Curve) bounded(score float64, m Metrics) float64 {
	switch b := c.Beyond; {
	case b != nil:
		raised := func(m Metrics) float64 { return max(c.byEquations(m), b.floor(m)) }
		return min(max(score, b.floor(m)), b.Worst.ceiling(m, raised, b.Default.Score))
	case c.uncapped:
		return score
	}
	return min(score, referenceEdge.ceiling(m, c.byEquations, func(Metrics) float64 { return 1 }))
}

func (b *Beyond) check() error {
	if b == nil {
		return nil
	}
	if w := b.Worst; b.Default.Beyond != nil || !(w.Seconds > 0 && w.Seconds <= greatestRTT.Seconds() && w.Loss > 0 && w.Loss <= 1 && b.Lag >= 0) {
		return errors.New("the edges of its study make no sense")
	}
	return b.Default.check()
}
