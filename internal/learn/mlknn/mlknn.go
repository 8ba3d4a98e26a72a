// Package mlknn is Zhang and Zhou's ML-kNN: for each label, Bayes's rule on how many of a row's neighbours have it.
package mlknn

import (
	"slices"

	"github.com/qoescope/qoescope/internal/learn"
	"github.com/qoescope/qoescope/internal/learn/neighbors"
)

// Posteriors holds, for each label, its chance given that 0 to k neighbours have it, and then given that it is known of none.
type Posteriors [][]float32

// votes counts the neighbours with a label, scaled to k where it is not known of all.
func votes(labels []learn.Labels, found []neighbors.Neighbor, label, k int) int {
	var has, known int
	for _, n := range found {
		has, known = has+int(labels[n.Row].Has>>label&1), known+int(labels[n.Row].Known>>label&1)
	}
	if known == 0 {
		return k + 1
	}
	return (2*k*has + known) / (2 * known)
}

// Fit is equations 11 to 14 of the KQI paper, with Laplace's smoothing. found has each row's k + 1 nearest, among which it may be itself.
func Fit(labels []learn.Labels, count int, found [][]neighbors.Neighbor, k int) Posteriors {
	const smoothing = 1
	p := make(Posteriors, count)
	learn.Parallel(count, func(label int) {
		var rows [2]float64
		frequencies := [2][]float64{make([]float64, k+2), make([]float64, k+2)}
		for row, own := range labels {
			if _, isKnown := own.Of(label); isKnown {
				side := own.Has >> label & 1
				rows[side]++
				frequencies[side][votes(labels, neighbors.Without(found[row], row, k), label, k)]++
			}
		}
		prior := (smoothing + rows[1]) / (2*smoothing + rows[0] + rows[1])
		for r := range k + 1 {
			likelihood := func(side int) float64 {
				return (smoothing + frequencies[side][r]) / (smoothing*float64(k+1) + rows[side] - frequencies[side][k+1])
			}
			with, without := prior*likelihood(1), (1-prior)*likelihood(0)
			p[label] = append(p[label], float32(with/(with+without)))
		}
		p[label] = append(p[label], float32(prior))
	})
	return p
}

// K returns the number of neighbours.
func (p Posteriors) K() int { return len(p[0]) - 2 }

// Chances fills out for a row with some neighbours. Equation 15 says yes above a half.
func (p Posteriors) Chances(labels []learn.Labels, found []neighbors.Neighbor, out []float32) {
	for label := range p {
		out[label] = p[label][votes(labels, found, label, p.K())]
	}
}

// Check reports whether posteriors from a file fit so many labels.
func (p Posteriors) Check(count int) error {
	if len(p) != count || p.K() < 1 || slices.ContainsFunc(p, func(one []float32) bool { return len(one) != len(p[0]) || slices.Min(one) < 0 || slices.Max(one) > 1 }) {
		return learn.ErrShape
	}
	return nil
}
