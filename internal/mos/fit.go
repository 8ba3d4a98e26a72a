package mos

import (
	"errors"
	"math"

	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/optimize"
)

// A Rating is an opinion of a service under known conditions.
type Rating struct {
	Metrics
	MOS    float64
	Weight float64 // above 0
}

// The nine coefficients have seven degrees of freedom. The fitter moves these, each over
// all real numbers and mapped to its range, so that no step can break a constraint.
const (
	freeTop   = iota // the score of a perfect network, in 1..5
	freeSpan         // from there down to the asymptote
	freeDelay        // the slope of the delay term at 0
	freeBend         // B
	freeLoss         // the loss term's limit
	freeKnee         // D
	freeRate         // -P
	freeCount
)

func curveOf(free []float64, needKbps float64) Curve {
	const greatestBend, leastBend = 20, 1e-3
	positive := func(i int) float64 { return math.Exp(12 * math.Tanh(free[i]/12)) }
	c := Curve{Alpha: positive(freeSpan), Beta: 1, B: greatestBend * math.Tanh(free[freeBend]/greatestBend), D: positive(freeKnee), P: -positive(freeRate), NeedKbps: needKbps}
	c.B = math.Copysign(max(math.Abs(c.B), leastBend), c.B)
	c.A, c.C = positive(freeDelay)/c.B, -positive(freeLoss)*c.D
	c.Gamma = 1 + 4/(1+math.Exp(-free[freeTop])) - c.Alpha
	c.Q = -c.A - c.C/c.D - c.P*math.Log10(needKbps)
	return c
}

// FitLeastSquares returns the curve with the least weighted squared error among those
// on which a worse network never scores higher. The rate is capped at needKbps.
func FitLeastSquares(ratings []Rating, needKbps float64) (Curve, error) {
	if len(ratings) < freeCount {
		return Curve{}, errors.New("a curve needs seven ratings at the least")
	}
	loss := func(free []float64) float64 {
		curve := curveOf(free, needKbps)
		return squaredError(ratings, func(r *Rating) float64 {
			score := curve.unclamped(curve.terms(r.Metrics).sum())
			if r.MOS <= 1 { // below the scale is as right as at its end, but elsewhere a clamp would hide the gradient
				return max(score, 1)
			}
			return score
		})
	}
	problem := optimize.Problem{Func: loss, Grad: func(gradient, free []float64) { fd.Gradient(gradient, loss, free, &fd.Settings{Formula: fd.Central}) }}
	settings := &optimize.Settings{MajorIterations: 400, Converger: &optimize.FunctionConverge{Absolute: 1e-9, Iterations: 10}}
	best := optimize.Location{F: math.Inf(1)}
	for _, bend := range []float64{-2, 2} { // the error has a valley for each sign of B
		for _, knee := range []float64{-4, 0} {
			start := []float64{freeTop: 2, freeSpan: 1.3, freeDelay: 0, freeBend: bend, freeLoss: 1, freeKnee: knee, freeRate: -1}
			// A line search that stalls at the minimum is reported as an error, with the minimum.
			if result, _ := optimize.Minimize(problem, start, settings, &optimize.BFGS{}); result != nil && result.F < best.F {
				best = result.Location
			}
		}
	}
	if best.X == nil {
		return Curve{}, errors.New("no curve fits these ratings")
	}
	return curveOf(best.X, needKbps), nil
}

func squaredError(ratings []Rating, score func(*Rating) float64) float64 {
	var sum, weight float64
	for i := range ratings {
		r := &ratings[i]
		miss := score(r) - r.MOS
		sum, weight = sum+r.Weight*miss*miss, weight+r.Weight
	}
	return sum / weight
}

// RMSE returns the curve's weighted root mean squared error.
func (c *Curve) RMSE(ratings []Rating) float64 {
	return math.Sqrt(squaredError(ratings, func(r *Rating) float64 { return c.Score(r.Metrics) }))
}
