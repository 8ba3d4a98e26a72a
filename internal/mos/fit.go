package mos

import (
	"math"
	"slices"

	"github.com/qoescope/qoescope/internal/learn"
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

// A span is what a study covers of a metric. low and high leave out the two ratings at either end.
type span struct{ least, low, high, greatest float64 }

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
	s := span{least: e.ends[0][0], greatest: -e.ends[1][0]}
	if e.count >= 2*len(e.ends[0])-1 {
		s.low, s.high = e.ends[0][2], -e.ends[1][2]
	}
	return s
}

// coverage holds the spans of delay in seconds, loss, and the rate.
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
		rates.add(max(r.Kbps, leastKbps))
	}
	return coverage{delays.span(), losses.span(), rates.span()}
}

// varied returns the metrics that span more than measurements of one network would.
func (c coverage) varied() (b Basis) {
	for cause, isWide := range [...]bool{
		Delay:      c.delay.high-c.delay.low >= max(0.02, c.delay.high/5),
		Loss:       c.loss.high-c.loss.low >= max(0.002, c.loss.high/5),
		Throughput: c.rate.high > 1.25*c.rate.low,
	} {
		if isWide {
			b |= 1 << cause
		}
	}
	return b
}

// refit moves a default curve to a study's ratings, and also returns the metrics that it varied.
func refit(ratings []Rating, prior *Curve, solve func(*problem) free) (Curve, Basis) {
	const pull = 0.03
	p, covered := newProblem(ratings, prior.free(), pull), coverageOf(ratings, prior.NeedKbps)
	varied, beyond := covered.varied(), covered.beyond(prior)
	p.high[freeNeed] = max(p.prior[freeNeed], math.Log(covered.rate.high))
	for term, parameters := range [...][]int{delayTerm: {freeDelay, freeBend}, lossTerm: {freeLoss, freeKnee}, rateTerm: {freeRate, freeNeed}} {
		if !varied.Has(termCauses[term]) {
			p.keep(parameters...)
		}
	}
	if varied&(varied-1) == 0 { // beta is how metrics combine, which one alone can't show
		p.keep(freeBeta)
	}
	for i := range p.points {
		p.points[i].forget(beyond.Held)
	}
	x := solve(p)
	curve := x.curve()
	curve.Beyond = beyond
	lags := make([]float64, len(ratings)/learn.BlockRows+1)
	learn.InBlocks(len(ratings), func(from, to int) {
		for _, r := range ratings[from:to] {
			lags[from/learn.BlockRows] = max(lags[from/learn.BlockRows], prior.Score(r.Metrics)-curve.byEquations(r.Metrics))
		}
	})
	beyond.Lag = slices.Max(lags)
	return curve, varied
}
