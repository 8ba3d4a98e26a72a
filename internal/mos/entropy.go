package mos

import (
	"math"
	"slices"

	"github.com/qoescope/qoescope/internal/learn"
)

// The settings of the paper's algorithm 1.
const (
	batchSize    = 16
	paperEpochs  = 100
	learningRate = 0.01
)

// grades are shares of the five grades.
type grades [5]float64

// softLabel splits a score between the grades on either side: 2.4 gives 0.6 to grade 2 and 0.4 to grade 3. slopes is its derivative.
func softLabel(score float64) (shares, slopes grades) {
	below := min(int(score), 4)
	above := score - float64(below)
	shares[below-1], shares[below], slopes[below-1], slopes[below] = 1-above, above, -1, 1
	return shares, slopes
}

// output mixes the soft label with the binomial of the same mean. Alone it would give no share to a
// rating two grades away, whose loss would be infinite and have no gradient. The score is between 1 and 5.
func output(score, mixed float64) (shares, slopes grades) {
	shares, slopes = softLabel(score)
	p := (score - 1) / 4
	q := 1 - p
	binomial := grades{q * q * q * q, 4 * p * q * q * q, 6 * p * p * q * q, 4 * p * p * p * q, p * p * p * p}
	cubic := [...]float64{0, q * q * q, 3 * p * q * q, 3 * p * p * q, p * p * p, 0}
	for k := range shares {
		shares[k] += mixed * (binomial[k] - shares[k])
		slopes[k] += mixed * (cubic[k] - cubic[k+1] - slopes[k])
	}
	return shares, slopes
}

// inside keeps a score off the scale's ends, where some grade has no share.
func inside(score float64) float64 { return min(max(score, 1.15), 4.85) }

// crossEntropy is equation 9's first term. A rating between two grades is a soft label too.
func crossEntropy(score, rating, mixed float64) (loss float64) {
	target, _ := softLabel(rating)
	shares, _ := output(inside(score), mixed)
	for k, o := range shares {
		loss -= target[k]*math.Log(o) + (1-target[k])*math.Log(1-o)
	}
	return loss
}

// entropySlope is its derivative by the score.
func entropySlope(score, rating, mixed float64) (slope float64) {
	target, _ := softLabel(rating)
	shares, slopes := output(inside(score), mixed)
	for k, o := range shares {
		slope += (o - target[k]) / (o * (1 - o)) * slopes[k]
	}
	if inside(score) != score {
		return leak * slope
	}
	return slope
}

// A scatter finds the mixture that has the ratings' variance about the curve.
type scatter struct{ excess, room float64 }

func (s *scatter) add(score, rating float64) {
	leastVariance := func(mean float64) float64 { return (mean - math.Floor(mean)) * (math.Ceil(mean) - mean) }
	score = onScale(score)
	s.excess += (rating-score)*(rating-score) + leastVariance(rating) - leastVariance(score)
	s.room += (score-1)*(5-score)/4 - leastVariance(score)
}

func (s *scatter) mixed() float64 {
	const least = 0.15
	return min(max(s.excess/max(s.room, 1e-9), least), 1)
}

// adam scales each parameter's step by its own gradients, whose sizes differ a thousandfold.
type adam struct {
	mean, square       free
	meanSum, squareSum float64
}

func (a *adam) step(x, gradient *free) {
	const meanDecay, squareDecay = 0.9, 0.999
	a.meanSum, a.squareSum = a.meanSum+(1-meanDecay)*(1-a.meanSum), a.squareSum+(1-squareDecay)*(1-a.squareSum)
	for i, g := range gradient {
		a.mean[i] += (1 - meanDecay) * (g - a.mean[i])
		a.square[i] += (1 - squareDecay) * (g*g - a.square[i])
		x[i] -= learningRate * a.mean[i] / a.meanSum / (math.Sqrt(a.square[i]/a.squareSum) + 1e-9)
	}
}

// descendInBatches returns the mean of the last quarter's steps, which takes out the batches' noise.
func (p *problem) descendInBatches(x free, epochs int, seed uint64) (mean free) {
	var descent adam
	var gradient free
	points, random, mixed := slices.Clone(p.points), learn.Random(seed, 0), 1.0
	steps, counted := epochs*((len(points)+batchSize-1)/batchSize), 0.0
	for left := steps; left > 0; {
		random.Shuffle(len(points), func(i, j int) { points[i], points[j] = points[j], points[i] })
		var spread scatter
		for batch := range slices.Chunk(points, batchSize) {
			var sum free
			t := x.trial()
			for i := range batch {
				score := t.score(&batch[i], &gradient)
				spread.add(score, batch[i].rating)
				slope := batch[i].weight * entropySlope(score, batch[i].rating, mixed)
				for j, g := range gradient {
					sum[j] += slope*g + 2*p.pull*(x[j]-p.prior[j])/float64(len(points))
				}
			}
			descent.step(&x, &sum)
			if x, left = p.bounded(x), left-1; 4*left <= steps {
				counted++
				for j := range mean {
					mean[j] += (x[j] - mean[j]) / counted
				}
			}
		}
		if 2*left <= steps { // sooner, the label's corners at whole grades would trap the descent
			mixed = spread.mixed()
		}
	}
	return p.bounded(mean)
}

// defaultEpochs is the paper's number, unless that gives a small study too few steps to arrive or a large one far too many.
func defaultEpochs(ratings int) int {
	const fewestSeen, mostSeen = 100_000, 1_000_000
	return min(max(paperEpochs, fewestSeen/ratings), max(mostSeen/ratings, 2))
}

// leastEntropy descends from the prior and from a plain curve, and returns the end with the lower loss.
func (p *problem) leastEntropy(epochs int, seed uint64) (best free) {
	least := math.Inf(1)
	for _, start := range p.starts()[:2] {
		x := p.descendInBatches(start, epochs, seed)
		t, loss := x.trial(), p.penalty(&x)
		for i := range p.points {
			loss += p.points[i].weight * crossEntropy(t.score(&p.points[i], new(free)), p.points[i].rating, 1)
		}
		if loss < least {
			best, least = x, loss
		}
	}
	return best
}
