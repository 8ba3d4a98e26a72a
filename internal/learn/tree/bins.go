package tree

import (
	"math"
	"slices"

	"github.com/qoescope/qoescope/internal/learn"
)

const maxBins = 256

// binned is a dataset whose values are replaced by their quantiles, so that a split needs no sorting.
type binned struct {
	columns [][]uint8
	edges   [][]float32 // a value is in the first bin whose edge is not below it
	labels  []int
	classes int
}

// bin puts a missing value in the lowest bin, which is where a comparison with NaN sends it.
func bin(data *learn.Dataset) *binned {
	b := &binned{labels: data.Labels, classes: len(data.Classes)}
	values := make([]float32, data.Rows())
	for feature := range data.Features {
		for row := range values {
			values[row] = data.Row(row)[feature]
		}
		edges, column := binEdges(values), make([]uint8, len(values))
		for row, value := range values {
			at, _ := slices.BinarySearch(edges, value)
			column[row] = uint8(at)
		}
		b.columns, b.edges = append(b.columns, column), append(b.edges, edges)
	}
	return b
}

// binEdges lie midway between neighbouring values: all of them if they fit, and else evenly by rank.
func binEdges(values []float32) (edges []float32) {
	sorted := slices.DeleteFunc(slices.Clone(values), func(v float32) bool { return math.IsNaN(float64(v)) })
	slices.Sort(sorted)
	allFit := len(slices.Compact(slices.Clone(sorted))) <= maxBins
	for i := 1; i < len(sorted); i++ {
		if low, high := sorted[i-1], sorted[i]; low < high && (allFit || i*maxBins >= (len(edges)+1)*len(sorted)) {
			if middle := low/2 + high/2; middle < high {
				low = middle
			}
			edges = append(edges, low)
		}
	}
	return edges
}
