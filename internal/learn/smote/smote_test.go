package smote

import (
	"testing"

	"github.com/qoescope/qoescope/internal/learn"
)

// The rare class lies on the line y = x, in two far groups of six. New rows must stay on the line and within a group.
func TestNewRowsLieBetweenNeighbours(t *testing.T) {
	data := &learn.Dataset{Matrix: learn.NewMatrix(100, 2), Labels: make([]int, 100), Classes: 3}
	for i := range 12 {
		at := float32(i%6 + i/6*100)
		data.Row(i)[0], data.Row(i)[1], data.Labels[i] = at, at, 1
	}
	balanced, distinct := Balance(data, 1), map[float32]bool{}
	for _, row := range balanced.RowsByClass()[1] {
		x, y := balanced.Row(row)[0], balanced.Row(row)[1]
		if distinct[x] = true; x != y || x > 5 && x < 100 {
			t.Errorf("a row at %v, %v", x, y)
		}
	}
	if balanced.Rows != 2*88 || len(distinct) != 88 {
		t.Errorf("%d rows, with %d distinct ones of the rare class", balanced.Rows, len(distinct))
	}
}
