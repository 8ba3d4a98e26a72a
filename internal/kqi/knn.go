package kqi

import (
	"cmp"
	"math"
	"slices"
	"sync"

	"github.com/qoescope/qoescope/internal/learn"
	"github.com/qoescope/qoescope/internal/learn/mlknn"
	"github.com/qoescope/qoescope/internal/learn/neighbors"
)

// nearest is the paper's algorithm 2. It holds only the columns that have a weight.
type nearest struct {
	Columns    []int            `json:"columns"`
	Metric     neighbors.Metric `json:"metric"`
	Posteriors mlknn.Posteriors `json:"posteriors"`
	Points     learn.Matrix     `json:"points"`
	Delays     learn.Matrix     `json:"delays"` // -1 where one is missing
	Thresholds []float32        `json:"thresholds"`

	prepared sync.Once
	tree     *neighbors.Tree
	labels   []learn.Labels
}

// ByWeight returns the features, the heaviest first.
func ByWeight(weights []float64) []int {
	order := learn.Sequence[int](len(weights))
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(weights[b], weights[a]) })
	return order
}

// kept gives the top features their weights, and the others 0. If none is above 0, those count equally.
func (w *window) kept(s *Settings) []float64 {
	ranked, weights := slices.Repeat([]float64{1}, len(w.Features)), make([]float64, len(w.Features))
	if s.Ranker != "" {
		ranked = w.weigh(s.ranking())
	}
	for _, feature := range ByWeight(ranked)[:min(cmp.Or(s.Top, len(ranked)), len(ranked))] {
		if weights[feature] = ranked[feature]; s.Weights == Equal || float32(slices.Max(ranked)) <= 0 {
			weights[feature] = 1
		}
	}
	return weights
}

func trainNearest(w *window, s *Settings) *nearest {
	all, n := w.Metric(s.Distance, w.kept(s)), &nearest{Metric: neighbors.Metric{Distance: s.Distance}, Thresholds: w.thresholds}
	for column, weight := range all.Weights {
		if weight > 0 {
			n.Columns, n.Metric.Weights, n.Metric.Nominal = append(n.Columns, column), append(n.Metric.Weights, weight), append(n.Metric.Nominal, all.Nominal[column])
		}
	}
	n.Points, n.Delays = n.project(w.Points), learn.MapRows(w.delays, w.delays.Columns, func(delays, out []float32) {
		for i, v := range delays {
			if out[i] = v; isMissing(v) {
				out[i] = -1
			}
		}
	})
	k := max(min(s.K, n.Points.Rows-1), 1)
	found := n.search(n.Points, k+1)
	n.Posteriors = mlknn.Fit(n.labels, w.LabelCount, found, k)
	return n
}

func (n *nearest) project(points learn.Matrix) learn.Matrix {
	if len(n.Columns) == points.Columns {
		return points
	}
	return learn.MapRows(points, len(n.Columns), func(point, out []float32) {
		for i, column := range n.Columns {
			out[i] = point[column]
		}
	})
}

func (n *nearest) search(queries learn.Matrix, k int) [][]neighbors.Neighbor {
	n.prepared.Do(func() {
		n.tree, n.labels = neighbors.NewTree(n.Points, learn.Sequence[int32](n.Points.Rows), &n.Metric), labelsOf(n.Delays, n.Thresholds)
	})
	return n.tree.Search(queries, &n.Metric, k)
}

// predict gives the neighbours' median for a delay.
func (n *nearest) predict(points learn.Matrix, p *Predictions) {
	found := n.search(n.project(points), n.Posteriors.K())
	learn.InBlocks(points.Rows, func(from, to int) {
		var delays []float32
		for row := from; row < to; row++ {
			n.Posteriors.Chances(n.labels, found[row], p.Risks.Row(row))
			for label := range n.Thresholds {
				delays = delays[:0]
				for _, neighbor := range found[row] {
					if v := n.Delays.Row(int(neighbor.Row))[label]; v >= 0 {
						delays = append(delays, v)
					}
				}
				slices.Sort(delays)
				if p.Delays.Row(row)[label] = learn.Quantile(delays, 0.5); len(delays) == 0 {
					p.Delays.Row(row)[label] = float32(math.NaN())
				}
			}
		}
	})
}

func (n *nearest) check(columns, labels int) error {
	m, kept := &n.Metric, len(n.Columns)
	if kept == 0 || !slices.IsSorted(n.Columns) || n.Columns[0] < 0 || n.Columns[kept-1] >= columns || len(m.Weights) != kept || len(m.Nominal) != kept || slices.Min(m.Weights) < 0 ||
		n.Points.Columns != kept || n.Points.Rows == 0 || n.Delays.Rows != n.Points.Rows || n.Delays.Columns != labels || len(n.Thresholds) != labels {
		return learn.ErrShape
	}
	return n.Posteriors.Check(labels)
}
