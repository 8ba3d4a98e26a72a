package metacost

import (
	"math"
	"slices"
	"testing"

	"github.com/qoescope/qoescope/internal/learn"
	"github.com/qoescope/qoescope/internal/learn/neighbors"
)

// At a cost of 4 against 1, class 1 pays from a chance of 0.8.
func TestRelabel(t *testing.T) {
	chances := learn.Matrix{Rows: 3, Columns: 2, Values: []float32{0.6, 0.4, 0.25, 0.75, 0.15, 0.85}}
	if got := Relabel(chances, func(predicted, truth int) float32 { return [2][2]float32{{0, 1}, {4, 0}}[predicted][truth] }); !slices.Equal(got, []int{0, 0, 1}) {
		t.Errorf("labels %v", got)
	}
}

// A bootstrap sample has a row 63% of the time. Its nearest neighbour is then itself, and else of the other class.
func TestEstimateResamples(t *testing.T) {
	data := &learn.Dataset{Matrix: learn.NewMatrix(1000, 1), Labels: make([]int, 1000), Classes: 2}
	for row := range data.Rows {
		data.Values[row], data.Labels[row] = float32(row), row%10/9
	}
	chances := Estimate(data, func(d *learn.Dataset) learn.Classifier { return neighbors.Train(d, 1, neighbors.Euclidean) }, 1)
	var mean float64
	for row := 9; row < data.Rows; row += 10 {
		mean += float64(chances.Row(row)[1]) / 100
	}
	if math.Abs(mean-(1-1/math.E)) > 0.05 {
		t.Errorf("the rare rows' mean chance is %v", mean)
	}
}
