package mos

import (
	"errors"
	"math"
	"time"
)

// Beyond holds where a study ended. Equations 5 and 7 may level off there, and would then call a network fair however
// bad it gets. So past each edge, whatever a fitted curve gives above the default one fades away.
type Beyond struct {
	Default Curve   `json:"default"`
	Seconds float64 `json:"seconds"`
	Loss    float64 `json:"loss"`
	Kbps    float64 `json:"kbps"`
}

func (c coverage) beyond(prior *Curve) *Beyond {
	const ordinaryDelay, ordinaryLoss = 0.05, 0.002 // any study stands for networks this good
	return &Beyond{*prior, max(c.delay.high, ordinaryDelay), max(c.loss.high, ordinaryLoss), max(min(math.Exp(c.rate.low), prior.NeedKbps), leastKbps)}
}

// ceiling returns the most that a curve may give, which is 5 within the study.
func (c *Curve) ceiling(m Metrics) float64 {
	const referenceRTT = 2 * time.Second // where the default curves' own ratings end
	b, lowest := c.Beyond, 5.0
	if b == nil && m.RTT > referenceRTT && !c.uncapped {
		return 1 + (c.byEquations(Metrics{referenceRTT, 0, math.NaN()})-1)*referenceRTT.Seconds()/m.RTT.Seconds()
	} else if b == nil {
		return lowest
	}
	fade := func(edge, here Metrics, left float64) {
		lead := max(c.byEquations(edge)-b.Default.Score(edge), 0)
		lowest = min(lowest, b.Default.Score(here)+lead*left)
	}
	none := math.NaN()
	if seconds := m.RTT.Seconds(); seconds > b.Seconds {
		fade(Metrics{time.Duration(b.Seconds * float64(time.Second)), 0, none}, Metrics{m.RTT, 0, none}, b.Seconds/seconds)
	}
	if m.Loss > b.Loss {
		fade(Metrics{0, b.Loss, none}, Metrics{0, m.Loss, none}, b.Loss/m.Loss*(1-m.Loss)/(1-b.Loss))
	}
	if m.Kbps < b.Kbps {
		fade(Metrics{0, 0, b.Kbps}, Metrics{0, 0, m.Kbps}, m.Kbps/b.Kbps)
	}
	return lowest
}

func (b *Beyond) check() error {
	if b == nil {
		return nil
	}
	if b.Default.Beyond != nil || !(b.Seconds > 0 && b.Seconds <= greatestRTT.Seconds() && b.Loss > 0 && b.Loss <= 1 && b.Kbps > 0) {
		return errors.New("the edges of its study make no sense")
	}
	return b.Default.check()
}
