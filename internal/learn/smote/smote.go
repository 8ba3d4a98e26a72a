// Package smote makes new rows between neighbours of one class (Chawla and others, 2002).
package smote

import (
	"slices"

	"github.com/qoescope/qoescope/internal/learn"
	"github.com/qoescope/qoescope/internal/learn/neighbors"
)

const nearest = 5

// A Blend is a new row, a share of the way from one row to another.
type Blend struct {
	From, To int
	Share    float64
}

// Blends returns the rows that bring each class up to its wanted size. Neighbours are found among standardised features.
func Blends(data *learn.Dataset, wanted []int, seed uint64) (blends []Blend) {
	scaling := learn.FitScaling(data.Matrix, learn.Linear)
	for class, rows := range data.RowsByClass() {
		if len(rows) == 0 || len(rows) >= wanted[class] {
			continue
		}
		points, random := scaling.Apply(data.Take(rows)), learn.Random(seed, class)
		starts := random.Perm(len(rows))[:min(len(rows), wanted[class]-len(rows))]
		found := neighbors.NewIndex(points, neighbors.Euclidean).Search(points.Take(starts), nearest+1)
		for i := range wanted[class] - len(rows) {
			from, others := starts[i%len(starts)], found[i%len(starts)]
			to := int(others[random.IntN(len(others))].Row)
			for to == from && len(others) > 1 {
				to = int(others[random.IntN(len(others))].Row)
			}
			blends = append(blends, Blend{rows[from], rows[to], random.Float64()})
		}
	}
	return blends
}

// BalancedSizes gives each class the largest one's size.
func BalancedSizes(data *learn.Dataset) []int {
	return slices.Repeat([]int{len(slices.MaxFunc(data.RowsByClass(), func(a, b []int) int { return len(a) - len(b) }))}, data.Classes)
}

// Balance returns the data with new rows, so that every class that has any is as large as the largest.
func Balance(data *learn.Dataset, seed uint64) *learn.Dataset {
	blends, rows := Blends(data, BalancedSizes(data), seed), learn.Sequence[int](data.Rows)
	for _, b := range blends {
		rows = append(rows, b.From)
	}
	balanced := data.Subset(rows)
	for i, b := range blends {
		row := balanced.Row(data.Rows + i)
		for j, v := range data.Row(b.To) {
			row[j] += float32(b.Share) * (v - row[j])
		}
	}
	return balanced
}
