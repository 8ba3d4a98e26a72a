package mos

import (
	"math"
)

// A Rating is an opinion of a service under known conditions.
type Rating struct {
	Metrics
	MOS    float64
	Weight float64 // above 0
}

// RMSE returns the curve's weighted root mean squared error.
func (c *Curve) RMSE(ratings []Rating) float64 {
	var sum, weight float64
	for _, r := range ratings {
		miss := c.Score(r.Metrics) - r.MOS
		sum, weight = sum+r.Weight*miss*miss, weight+r.Weight
	}
	return math.Sqrt(sum / weight)
}

// A problem is one curve to fit. A parameter whose bounds are equal is kept.
type problem struct {
	points           []point
	prior, low, high free
	// pull is equation 9's factor. It draws toward the prior and not toward 0, which is no curve.
	pull float64
}

func newProblem(ratings []Rating, prior free, pull float64) *problem {
	p := &problem{points: make([]point, len(ratings)), prior: prior, low: lowest, high: highest, pull: pull}
	for i, r := range ratings {
		p.points[i] = pointOf(r)
	}
	return p
}

func (p *problem) keep(parameters ...int) {
	for _, i := range parameters {
		p.low[i], p.high[i] = p.prior[i], p.prior[i]
	}
}

func (p *problem) bounded(x free) free {
	for i := range x {
		x[i] = min(max(x[i], p.low[i]), p.high[i])
	}
	return x
}

func (p *problem) penalty(x *free) (sum float64) {
	for i := range x {
		sum += p.pull * (x[i] - p.prior[i]) * (x[i] - p.prior[i])
	}
	return sum
}

// plain is a gentle curve to start from.
func plain(bend, knee, logNeed float64) free {
	return free{4.6, 0.25, 1.5, bend, 3, knee, 0.7, logNeed}
}

// starts begins with the prior. The error has a valley for each sign of B, and no slope where the rate is capped.
func (p *problem) starts() []free {
	need := p.high[freeNeed]
	return []free{p.prior, p.bounded(plain(0.5, 2, need)), p.bounded(plain(-1.5, 4, need)), p.bounded(plain(2, 0.5, p.prior[freeNeed]))}
}

// FitReference fits a curve by least squares to ratings that cover every metric's whole range.
func FitReference(ratings []Rating, needKbps float64) Curve {
	p := newProblem(ratings, plain(-0.5, 2, math.Log(needKbps)), 1e-6)
	p.keep(freeNeed)
	x := p.leastSquares()
	return x.curve()
}

// A span is what a study covers of a metric, without the two ratings at either end.
type span struct{ low, high float64 }

// extremes keeps the least and the greatest values, the most extreme first. The greatest are negated.
type extremes struct {
	ends  [2][3]float64
	count int
}

func (e *extremes) add(value float64) {
	for end := range e.ends {
		kept, v := &e.ends[end], value*float64(1-2*end)
		for i := range kept {
			if i == e.count || v < kept[i] {
				kept[i], v = v, kept[i]
			}
		}
	}
	e.count++
}

func (e *extremes) span() span {
	if e.count < 2*len(e.ends[0])-1 {
		return span{}
	}
	return span{e.ends[0][2], -e.ends[1][2]}
}

// coverage holds the spans of delay in seconds, loss, and the logarithm of the rate.
type coverage struct{ delay, loss, rate span }

func coverageOf(ratings []Rating, needKbps float64) coverage {
	var delays, losses, rates extremes
	for _, r := range ratings {
		if r.RTT > 0 {
			delays.add(min(r.RTT, greatestRTT).Seconds())
		}
		if r.Loss >= 0 {
			losses.add(r.Loss)
		}
		if math.IsNaN(r.Kbps) { // the network did not hold it back
			r.Kbps = needKbps
		}
		rates.add(r.Kbps)
	}
	kbps := rates.span()
	return coverage{delays.span(), losses.span(), span{math.Log(max(kbps.low, leastKbps)), math.Log(max(kbps.high, leastKbps))}}
}

// varied returns the metrics that span more than measurements of one network would.
func (c coverage) varied() (b Basis) {
	for cause, isWide := range [...]bool{
		Delay:      c.delay.high-c.delay.low >= max(0.02, c.delay.high/5),
		Loss:       c.loss.high-c.loss.low >= max(0.002, c.loss.high/5),
		Throughput: c.rate.high-c.rate.low >= math.Log(1.25),
	} {
		if isWide {
			b |= 1 << cause
		}
	}
	return b
}

// refit returns the problem of moving a default curve to a study's ratings.
func refit(ratings []Rating, covered coverage, prior *Curve) *problem {
	const pull = 0.03
	p := newProblem(ratings, prior.free(), pull)
	p.high[freeNeed] = max(p.prior[freeNeed], covered.rate.high)
	varied := covered.varied()
	for cause, parameters := range map[Cause][]int{Delay: {freeDelay, freeBend}, Loss: {freeLoss, freeKnee}, Throughput: {freeRate, freeNeed}} {
		if !varied.Has(cause) {
			p.keep(parameters...)
		}
	}
	if varied&(varied-1) == 0 { // beta is how metrics combine, which one alone can't show
		p.keep(freeBeta)
	}
	return p
}
