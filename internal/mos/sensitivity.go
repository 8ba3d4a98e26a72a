package mos

import (
	"math"
	"time"

	"github.com/qoescope/qoescope/internal/service"
)

// Slopes are a score's derivatives. At a corner they are those toward a worse network.
type Slopes struct{ PerSecond, PerLoss, PerKbps float64 }

// Slopes returns how fast a service's score changes with each metric.
func (m *Model) Slopes(s service.Service, at Metrics) Slopes {
	return m.yardstick(s).slopes(m.Completed(s, at))
}

// Completed gives the metrics that were not measured the values that they are scored at.
func (m *Model) Completed(s service.Service, at Metrics) Metrics {
	if math.IsNaN(at.Loss) {
		at.Loss = 0
	}
	if math.IsNaN(at.Kbps) {
		at.Kbps = m.Curves[s].NeedKbps
	}
	return at
}

// slopes is equations 16 to 18. The last has ln 10 in it, since the logarithm is to base 10.
func (c *Curve) slopes(m Metrics) (s Slopes) {
	score := c.unclamped(c.terms(m).sum())
	if c.Score(m) != onScale(score) || c.Beyond != nil && c.Beyond.Held != (terms{}) {
		return differences(c, m)
	} else if !(score > 1 && score <= 5) {
		return s
	}
	perQoS := -c.Beta * (score - c.Gamma)
	if m.RTT < greatestRTT {
		s.PerSecond = perQoS * c.A * c.B * math.Exp(c.B*m.RTT.Seconds())
	}
	s.PerLoss = perQoS * -c.C / ((m.Loss + c.D) * (m.Loss + c.D))
	if m.Kbps > leastKbps && (m.Kbps <= c.NeedKbps || c.uncapped) {
		s.PerKbps = perQoS * c.P / (m.Kbps * math.Ln10)
	}
	return s
}

func (e eModel) slopes(m Metrics) Slopes { return differences(e, m) }

// differences gives the slopes where the paper's equations don't apply.
func differences(y yardstick, m Metrics) Slopes {
	const step = 1e-6
	score := y.Score(m)
	return Slopes{
		(y.Score(Metrics{m.RTT + step*1e9, m.Loss, m.Kbps}) - score) / step,
		(y.Score(Metrics{m.RTT, min(m.Loss+step, 1), m.Kbps}) - score) / step,
		(score - y.Score(Metrics{m.RTT, m.Loss, max(m.Kbps-step, 0)})) / step,
	}
}

// Limits are the worst that each metric may be, with the others held. One is NaN if its best value is not enough.
type Limits struct{ Seconds, Loss, Kbps float64 }

// Limits returns what a service bears before it scores below a target.
func (m *Model) Limits(s service.Service, at Metrics, target float64) Limits {
	const greatestKbps = 1e7
	limit := func(metrics func(share float64) Metrics) float64 {
		return lastGood(func(share float64) bool { return m.Rate(s, metrics(share)) >= target })
	}
	kbps := func(share float64) float64 { return greatestKbps * math.Pow(leastKbps/greatestKbps, share) }
	return Limits{
		greatestRTT.Seconds() * limit(func(share float64) Metrics {
			return Metrics{time.Duration(share * float64(greatestRTT)), at.Loss, at.Kbps}
		}),
		limit(func(share float64) Metrics { return Metrics{at.RTT, share, at.Kbps} }),
		kbps(limit(func(share float64) Metrics { return Metrics{at.RTT, at.Loss, kbps(share)} })),
	}
}

// lastGood returns where a test first stops holding between 0 and 1, or NaN if it never held.
// It walks before it halves, since two of the paper's curves rise again past a pole.
func lastGood(holds func(float64) bool) float64 {
	const stride, precision = 1.0 / 64, 1e-12
	if !holds(0) {
		return math.NaN()
	}
	good := 0.0
	for step := stride; step > precision && good < 1; {
		if holds(good + step) {
			good += step
		} else {
			step /= 2
		}
	}
	return good
}
