package mos

import (
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/qoescope/qoescope/internal/learn"
)

// leak is the slope that a score keeps beyond the scale while it is fitted, so that a clamp hides no gradient.
const leak = 0.02

// normal holds the squared error at some parameters, half its gradient, and the upper half of Gauss and Newton's matrix.
type normal struct {
	squares  float64
	gradient free
	matrix   [freeCount]free
}

func (n *normal) add(other *normal) {
	n.squares += other.squares
	for i := range n.matrix {
		n.gradient[i] += other.gradient[i]
		for j := range n.matrix {
			n.matrix[i][j] += other.matrix[i][j]
		}
	}
}

func (t *trial) normal(points []point) (n normal) {
	var gradient free
	for at := range points {
		p := &points[at]
		score, slope := t.score(p, &gradient), 1.0
		if clamped := onScale(score); clamped != score {
			score, slope = clamped+leak*(score-clamped), leak
		}
		miss := score - p.rating
		n.squares += p.weight * miss * miss
		for i, g := range gradient {
			g *= slope * p.weight
			n.gradient[i] += g * miss
			for j := i; j < freeCount; j++ {
				n.matrix[i][j] += g * slope * gradient[j]
			}
		}
	}
	return n
}

func (p *problem) normal(x *free) (n normal) {
	t, blocks := x.trial(), make([]normal, (len(p.points)+learn.BlockRows-1)/learn.BlockRows)
	learn.InBlocks(len(p.points), func(from, to int) { blocks[from/learn.BlockRows] = t.normal(p.points[from:to]) })
	for i := range blocks {
		n.add(&blocks[i])
	}
	n.squares += p.penalty(x)
	for i := range x {
		n.gradient[i], n.matrix[i][i] = n.gradient[i]+p.pull*(x[i]-p.prior[i]), n.matrix[i][i]+p.pull
	}
	return n
}

// step solves the damped equations for the parameters that are not pressed against a bound.
func (p *problem) step(x free, n *normal, damping float64) free {
	moves := func(i int) bool { return x[i] > p.low[i] && n.gradient[i] > 0 || x[i] < p.high[i] && n.gradient[i] < 0 }
	matrix, gradient := mat.NewSymDense(freeCount, nil), mat.NewVecDense(freeCount, nil)
	for i := range x {
		if matrix.SetSym(i, i, n.matrix[i][i]*(1+damping)+damping); moves(i) {
			gradient.SetVec(i, n.gradient[i])
			for j := i + 1; j < freeCount; j++ {
				if moves(j) {
					matrix.SetSym(i, j, n.matrix[i][j])
				}
			}
		}
	}
	var factors mat.Cholesky
	if factors.Factorize(matrix) && factors.SolveVecTo(gradient, gradient) == nil {
		for i := range x {
			x[i] -= gradient.AtVec(i)
		}
	}
	return p.bounded(x)
}

// descend is Levenberg and Marquardt's method. It returns where it ends, and the error there.
func (p *problem) descend(x free) (free, float64) {
	const mostSteps, tolerance, greatestDamping = 200, 1e-5, 1e6
	n, damping := p.normal(&x), 0.01
	for steps := 0; steps < mostSteps && damping < greatestDamping; steps++ {
		next := p.step(x, &n, damping)
		there := p.normal(&next)
		gain := n.squares - there.squares
		if !(gain > 0) {
			damping *= 8
			continue
		}
		if x, n, damping = next, there, damping/4; gain < tolerance*n.squares {
			break
		}
	}
	return x, n.squares
}

// sampled returns the problem with few enough points to try several starts on.
func (p *problem) sampled() *problem {
	const most = 4096
	if len(p.points) <= most {
		return p
	}
	few, random := *p, learn.Random(0, 0)
	few.points = make([]point, most)
	for i := range few.points {
		few.points[i] = p.points[random.IntN(len(p.points))]
	}
	return &few
}

func (p *problem) leastSquares() (best free) {
	least, few := math.Inf(1), p.sampled()
	for _, start := range p.starts() {
		if x, squares := few.descend(start); squares < least {
			best, least = x, squares
		}
	}
	best, _ = p.descend(best)
	return best
}
