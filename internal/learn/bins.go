package learn

import (
	"math"
	"slices"
)

// MaxBins is the most that a feature's values are sorted into.
const MaxBins = 256

// Binned is a dataset whose values are replaced by their quantiles, so that a split needs no sorting.
type Binned struct {
	Columns [][]uint8
	Edges   [][]float32 // a value is in the first bin whose edge is not below it
	Labels  []int
	Classes int
}

// Bin takes the edges from up to 16,384 rows, evenly spaced. That is 64 to a bin.
func Bin(data *Dataset) *Binned {
	b := &Binned{make([][]uint8, data.Columns), make([][]float32, data.Columns), data.Labels, data.Classes}
	sampled := min(data.Rows, 64*MaxBins)
	padded := make([][MaxBins]uint32, data.Columns)
	Parallel(data.Columns, func(feature int) {
		values := make([]float32, sampled)
		for i := range values {
			values[i] = data.Row(i * data.Rows / sampled)[feature]
		}
		b.Columns[feature], b.Edges[feature] = make([]uint8, data.Rows), binEdges(values)
		for i := range padded[feature] {
			if padded[feature][i] = math.MaxUint32; i < len(b.Edges[feature]) {
				padded[feature][i] = ordinal(b.Edges[feature][i])
			}
		}
	})
	InBlocks(data.Rows, func(from, to int) {
		for feature, column := range b.Columns {
			edges := &padded[feature]
			for row := from; row < to; row++ {
				value, at := uint64(ordinal(data.Values[row*data.Columns+feature])), uint8(0)
				for half := uint8(MaxBins / 2); half > 0; half /= 2 { // a binary search without branches
					at += half & uint8((uint64(edges[at+half-1])-value)>>56)
				}
				column[row] = at
			}
		}
	})
	return b
}

// ordinal maps numbers to integers in the same order.
func ordinal(v float32) uint32 {
	bits := math.Float32bits(v + 0) // -0 becomes 0
	return bits ^ (uint32(int32(bits)>>31) | 1<<31)
}

// binEdges lie midway between neighbouring values: all of them if they fit, and else evenly by rank among the values left.
func binEdges(values []float32) (edges []float32) {
	slices.Sort(values)
	allFit, start := len(slices.Compact(slices.Clone(values))) <= MaxBins, 0
	for i := 1; i < len(values); i++ {
		if low, high := values[i-1], values[i]; low < high && (allFit || (i-start)*(MaxBins-len(edges)) >= len(values)-start) {
			if middle := low/2 + high/2; middle < high {
				low = middle
			}
			edges, start = append(edges, low), i
		}
	}
	return edges
}
