// Package mos turns delay, loss and rate into a mean opinion score from 1 to 5,
// by equations 5 and 7 of the traffic paper, and says what costs the most.
package mos

import (
	"errors"
	"math"
	"time"
)

// Metrics are what a curve scores. One that was not measured, which is 0 for the
// round trip and NaN for the others, takes its best value.
type Metrics struct {
	RTT  time.Duration
	Loss float64 // a fraction
	Kbps float64
}

// A Curve is one service's equations 5 and 7, with delay in seconds, loss as a fraction and rate in kbit/s:
//
//	QoS = A exp(B delay) + C/(loss + D) + P log10(rate) + Q
//	MOS = Alpha exp(-Beta QoS) + Gamma
type Curve struct {
	Alpha float64 `json:"alpha"`
	Beta  float64 `json:"beta"`
	Gamma float64 `json:"gamma"`
	A     float64 `json:"a"`
	B     float64 `json:"b"`
	C     float64 `json:"c"`
	D     float64 `json:"d"`
	P     float64 `json:"p"`
	Q     float64 `json:"q"`
	// NeedKbps caps the rate, so that speed can't buy off delay.
	NeedKbps float64 `json:"need_kbps"`
	// Beyond is nil unless the curve was fitted to a study.
	Beyond   *Beyond `json:"beyond,omitempty"`
	uncapped bool    // as the paper has it: NeedKbps only stands in for a rate that was not measured
}

// A yardstick scores one service.
type yardstick interface {
	// Score returns the MOS, from 1 to 5.
	Score(m Metrics) float64
	// judge also returns what each metric costs, in any one unit.
	judge(m Metrics) (float64, terms)
	slopes(m Metrics) Slopes
}

// Limits on the metrics, which keep the terms finite.
const (
	leastKbps   = 1
	greatestRTT = 20 * time.Second
)

// terms holds how far each term of equation 5 lies above its best value.
type terms [3]float64

// The terms, and the cause that each stands for.
const (
	delayTerm = iota
	lossTerm
	rateTerm
)

var termCauses = [...]Cause{Delay, Loss, Throughput}

func (t terms) sum() float64 { return t[delayTerm] + t[lossTerm] + t[rateTerm] }

func (c *Curve) terms(m Metrics) (t terms) {
	t[delayTerm] = c.A * math.Expm1(c.B*min(m.RTT, greatestRTT).Seconds())
	if m.Loss > 0 {
		t[lossTerm] = c.C/(m.Loss+c.D) - c.C/c.D
	}
	if m.Kbps < c.NeedKbps || c.uncapped && m.Kbps > 0 {
		t[rateTerm] = c.P * math.Log10(max(m.Kbps, leastKbps)/c.NeedKbps)
	}
	if c.Beyond != nil {
		for i, held := range c.Beyond.Held {
			t[i] = max(t[i]-held, 0)
		}
	}
	return t
}

// unclamped is equation 7, given how far QoS lies above its best value.
func (c *Curve) unclamped(impairment float64) float64 {
	best := c.A + c.C/c.D + c.P*math.Log10(c.NeedKbps) + c.Q
	return c.Alpha*math.Exp(-c.Beta*(best+impairment)) + c.Gamma
}

func onScale(score float64) float64 { return min(max(score, 1), 5) }

func (c *Curve) byEquations(m Metrics) float64 { return onScale(c.unclamped(c.terms(m).sum())) }

func (c *Curve) judge(m Metrics) (float64, terms) {
	t := c.terms(m)
	score := onScale(c.unclamped(t.sum()))
	bounded := c.bounded(score, m)
	if c.Beyond != nil && (bounded != score || c.Beyond.Held != terms{}) {
		t = c.Beyond.Default.terms(m)
	}
	return bounded, t
}

// Score returns the MOS, from 1 to 5.
func (c *Curve) Score(m Metrics) float64 {
	score, _ := c.judge(m)
	return score
}

// check reports whether a worse network can never score higher, and no pole lies in range.
func (c *Curve) check() error {
	if !(c.Alpha > 0 && c.Beta > 0 && c.A*c.B >= 0 && c.C <= 0 && c.D > 0 && c.P <= 0 && c.NeedKbps >= leastKbps) {
		return errors.New("a curve would score a worse network higher")
	}
	if worst := c.terms(Metrics{greatestRTT, 1, 0}).sum() + c.unclamped(0); math.IsNaN(worst) || math.IsInf(worst, 0) {
		return errors.New("a curve is not finite")
	}
	return c.Beyond.check()
}
