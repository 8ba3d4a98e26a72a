// Package kmeans clusters rows.
package kmeans

import (
	"math"
	"math/rand/v2"
	"slices"
	"sort"

	"github.com/qoescope/qoescope/internal/learn"
)

const starts, mostRounds = 10, 300

// A Clustering has a centre for each cluster.
type Clustering struct {
	Centres learn.Matrix
	Labels  []int
	Spread  float64 // the sum of squared distances to the centres
}

// Cluster runs Lloyd's algorithm from several k-means++ starts, and keeps the tightest.
// It finds fewer than k clusters if there are fewer distinct rows.
func Cluster(rows learn.Matrix, k int, seed uint64) Clustering {
	tries := make([]Clustering, starts)
	learn.Parallel(starts, func(i int) { tries[i] = refine(rows, spreadOut(rows, k, learn.Random(seed, i))) })
	best := tries[0]
	for _, try := range tries {
		if try.Spread < best.Spread {
			best = try
		}
	}
	return best
}

func nearest(centres learn.Matrix, row []float32) (cluster int, squared float64) {
	squared = math.Inf(1)
	for i := range centres.Rows {
		var sum float64
		for j, v := range centres.Row(i) {
			sum += float64(v-row[j]) * float64(v-row[j])
		}
		if sum < squared {
			cluster, squared = i, sum
		}
	}
	return cluster, squared
}

func spreadOut(rows learn.Matrix, k int, random *rand.Rand) (centres learn.Matrix) {
	centres.Append(rows.Row(random.IntN(rows.Rows)))
	for cumulative := make([]float64, rows.Rows); centres.Rows < k; {
		total := 0.0
		for i := range cumulative {
			_, squared := nearest(centres, rows.Row(i))
			total += squared
			cumulative[i] = total
		}
		if total == 0 {
			break
		}
		centres.Append(rows.Row(sort.SearchFloat64s(cumulative, (1-random.Float64())*total)))
	}
	return centres
}

func refine(rows, centres learn.Matrix) Clustering {
	c := Clustering{Centres: centres, Labels: slices.Repeat([]int{-1}, rows.Rows)}
	for round, moved := 0, true; moved && round < mostRounds; round++ {
		sums, sizes := make([]float64, len(centres.Values)), make([]float64, centres.Rows)
		moved, c.Spread = false, 0
		for i, old := range c.Labels {
			cluster, squared := nearest(centres, rows.Row(i))
			c.Labels[i], c.Spread, moved = cluster, c.Spread+squared, moved || cluster != old
			sizes[cluster]++
			for j, v := range rows.Row(i) {
				sums[cluster*rows.Columns+j] += float64(v)
			}
		}
		for i, sum := range sums {
			if size := sizes[i/rows.Columns]; size > 0 {
				centres.Values[i] = float32(sum / size)
			}
		}
	}
	return c
}
