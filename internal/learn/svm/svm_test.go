package svm

import (
	"math"
	"testing"

	"github.com/qoescope/qoescope/internal/learn"
)

// The widest margin between (1, 0) and (-1, 0) is the plane x = 0 with a weight of 1, whatever lies farther out.
func TestWidestMargin(t *testing.T) {
	data := &learn.Dataset{Rows: 5, Columns: 2, Values: []float32{1, 0, 9, 9, 7, -3, -1, 0, -2, 1}, Labels: []int{0, 0, 0, 1, 1}, Classes: 2}
	m := Train(data, 100, 1, nil)
	for i, want := range []float64{1, 0, 0} {
		if math.Abs(float64(m.Planes.Values[i])-want) > 0.06 {
			t.Fatalf("the plane is %v", m.Planes.Values)
		}
	}
	if got := m.Explain([]float32{-3, 0}, learn.Names{Features: []string{"x", "y"}}); got != "low x" {
		t.Errorf("why: %q", got)
	}
}

// No one plane parts a middle class from both its neighbours.
func TestMiddleClass(t *testing.T) {
	data := &learn.Dataset{Rows: 6, Columns: 1, Values: []float32{-3, -2, -0.5, 0.5, 2, 3}, Labels: []int{0, 0, 1, 1, 2, 2}, Classes: 3}
	shares := Train(data, 100, 1, nil).Predict(data.Matrix)
	for row, want := range data.Labels {
		if learn.Best(shares.Row(row)) != want {
			t.Errorf("row %d has the shares %v", row, shares.Row(row))
		}
	}
}
