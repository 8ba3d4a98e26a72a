package mos

import "math"

// The nine coefficients have seven degrees of freedom. The fitters move those and the rate that is needed. Each
// lies between bounds within which a worse network never scores higher, and no pole is in range. The terms are
// in points of the score, and those that span several orders of magnitude are held as log(1 + x).
const (
	freeTop   = iota // the score of a perfect network, before it is clamped
	freeBeta         // 1 / the points from there down to the asymptote
	freeDelay        // the delay term's slope at 0
	freeBend         // asinh(B)
	freeLoss         // the loss term's slope at 0
	freeKnee         // 1 / D
	freeRate         // -P
	freeNeed         // log(NeedKbps)
	freeCount
)

type free [freeCount]float64

var (
	lowest  = free{freeTop: 1, freeBeta: 0.01, freeBend: -4, freeKnee: 0.01}
	highest = free{freeTop: 9, freeBeta: 2, freeDelay: 7, freeBend: 4, freeLoss: 10, freeKnee: 9, freeRate: 5, freeNeed: 17}
)

func (x *free) curve() Curve {
	const leastBend = 1e-3 // A is a slope over B
	c := Curve{Alpha: 1 / x[freeBeta], Beta: x[freeBeta], B: math.Sinh(x[freeBend]), D: 1 / math.Expm1(x[freeKnee]), P: -math.Expm1(x[freeRate]), NeedKbps: math.Round(math.Exp(x[freeNeed]))}
	c.B = math.Copysign(max(math.Abs(c.B), leastBend), c.B)
	c.A, c.C, c.Gamma = math.Expm1(x[freeDelay])/c.B, -math.Expm1(x[freeLoss])*c.D*c.D, x[freeTop]-c.Alpha
	c.Q = -c.A - c.C/c.D - c.P*math.Log10(c.NeedKbps)
	return c
}

// free is the inverse of curve.
func (c *Curve) free() free {
	return free{c.Alpha + c.Gamma, c.Beta, math.Log1p(c.A * c.B), math.Asinh(c.B), math.Log1p(-c.C / c.D / c.D), math.Log1p(1 / c.D), math.Log1p(-c.P), math.Log(c.NeedKbps)}
}

// A point is a rating with what every step would otherwise work out again.
type point struct{ seconds, loss, logKbps, rating, weight float64 }

func pointOf(r Rating) point {
	p := point{seconds: min(r.RTT, greatestRTT).Seconds(), logKbps: math.Inf(1), rating: r.MOS, weight: r.Weight}
	if r.Loss > 0 {
		p.loss = r.Loss
	}
	if r.Kbps >= 0 {
		p.logKbps = math.Log(max(r.Kbps, leastKbps))
	}
	return p
}

// forget gives the metrics that have a term their best values.
func (p *point) forget(t terms) {
	if t[delayTerm] > 0 {
		p.seconds = 0
	}
	if t[lossTerm] > 0 {
		p.loss = 0
	}
	if t[rateTerm] > 0 {
		p.logKbps = math.Inf(1)
	}
}

// A trial is a curve as the fitters work with it.
type trial struct{ top, beta, delay, bend, bendSlope, loss, knee, rate, logNeed float64 }

func (x *free) trial() trial {
	c := x.curve()
	return trial{x[freeTop], c.Beta, c.A * c.B, c.B, math.Hypot(1, c.B), -c.C / c.D / c.D, 1 / c.D, -c.P, x[freeNeed]}
}

// score returns the unclamped score, and sets its gradient: equations 10 and 11, by the chain rule.
func (t *trial) score(p *point, gradient *free) float64 {
	grown := math.Exp(t.bend * p.seconds)
	delay, loss, decades := (grown-1)/t.bend, p.loss/(1+t.knee*p.loss), max(t.logNeed-p.logKbps, 0)/math.Ln10
	impairment := t.delay*delay + t.loss*loss + t.rate*decades
	left := math.Exp(-t.beta * impairment)
	lost := (1 - left) / t.beta
	*gradient = free{
		freeTop:   1,
		freeBeta:  (lost - impairment*left) / t.beta,
		freeDelay: -left * (1 + t.delay) * delay,
		freeBend:  -left * t.delay * (p.seconds*grown - delay) / t.bend * t.bendSlope,
		freeLoss:  -left * (1 + t.loss) * loss,
		freeKnee:  left * (1 + t.knee) * t.loss * loss * loss,
		freeRate:  -left * (1 + t.rate) * decades,
	}
	if decades > 0 {
		gradient[freeNeed] = -left * t.rate / math.Ln10
	}
	return t.top - lost
}
