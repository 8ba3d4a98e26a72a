package tree

import (
	"fmt"
	"strings"

	"github.com/qoescope/qoescope/internal/learn"
)

// A Decision is one tree that a person can read.
type Decision struct {
	Tree
	Leaves []learn.Counts `json:"leaves"`
}

// Predict gives the classes' shares in a row's leaf.
func (d *Decision) Predict(rows learn.Matrix) learn.Matrix {
	return learn.MapRows(rows, len(d.Leaves[0]), func(row, out []float32) { d.Leaves[d.Targets[d.leafOf(row)]].Shares(out) })
}

// Check is that of a learn.Classifier.
func (d *Decision) Check(features, classes int) error {
	for _, counts := range d.Leaves {
		if !counts.Fit(classes) {
			return learn.ErrShape
		}
	}
	return check([]Tree{d.Tree}, features, len(d.Leaves))
}

func (d *Decision) test(split int, above bool) learn.Test {
	return learn.Test{Feature: int(d.Features[split]), Threshold: d.Thresholds[split], Above: above}
}

// Describe indents each test below the one before it.
func (d *Decision) Describe(names learn.Names) string {
	var text strings.Builder
	var describe func(node, depth int)
	describe = func(node, depth int) {
		if d.Features[node] == leaf {
			fmt.Fprintf(&text, ": %s", d.Leaves[d.Targets[node]].Describe(names))
			return
		}
		for side, child := range []int{node + 1, int(d.Targets[node])} {
			fmt.Fprintf(&text, "\n%s%s", strings.Repeat("|  ", depth), d.test(node, side == 1).Describe(names))
			describe(child, depth+1)
		}
	}
	describe(0, 0)
	return strings.TrimLeft(text.String(), ": \n") + "\n"
}

// Explain gives the tests on a row's path.
func (d *Decision) Explain(row []float32, names learn.Names) string {
	var path []learn.Test
	for node := 0; d.Features[node] != leaf; node = d.child(node, row) {
		path = append(path, d.test(node, d.child(node, row) != node+1))
	}
	return learn.DescribeAll(path, names)
}
