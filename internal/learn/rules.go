package learn

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A Test compares one feature with a threshold.
type Test struct {
	Feature   int     `json:"feature"`
	Threshold float32 `json:"threshold"`
	Above     bool    `json:"above"`
}

// Holds reports whether a row passes.
func (t Test) Holds(row []float32) bool { return row[t.Feature] > t.Threshold == t.Above }

// Is joins a column's name and value in the name of a feature that is 1 or 0.
const Is = " is "

// Describe words the test.
func (t Test) Describe(names Names) string {
	name := names.Features[t.Feature]
	if column, value, isFlag := strings.Cut(name, Is); isFlag && t.Threshold == 0.5 {
		if t.Above {
			return name
		}
		return column + Is + "not " + value
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(float64(t.Threshold), 'g', 5, 32), 64) // it was just formatted
	if t.Above {
		return name + " > " + strconv.FormatFloat(rounded, 'f', -1, 64)
	}
	return name + " <= " + strconv.FormatFloat(rounded, 'f', -1, 64)
}

// DescribeAll words tests that all hold, without those that a later one makes needless.
func DescribeAll(tests []Test, names Names) string {
	var parts []string
	for i, t := range tests {
		if !slices.ContainsFunc(tests[i+1:], func(later Test) bool { return later.Feature == t.Feature && later.Above == t.Above }) {
			parts = append(parts, t.Describe(names))
		}
	}
	return strings.Join(parts, " and ")
}

// Counts are the training rows of each class that a leaf or a rule took.
type Counts []int32

// Shares fills out. It is smoothed, so that a leaf of two rows is not certain.
func (c Counts) Shares(out []float32) {
	for class, n := range c {
		out[class] = float32(n) + 1/float32(len(c))
	}
	Normalise(out)
}

// Fit reports whether counts from a file can be used.
func (c Counts) Fit(classes int) bool { return len(c) == classes && slices.Min(c) >= 0 }

// Describe gives the commonest class, and how many rows have it.
func (c Counts) Describe(names Names) string {
	var all int32
	for _, n := range c {
		all += n
	}
	return fmt.Sprintf("%s (%d of %d)", names.Classes[Best(c)], c[Best(c)], all)
}
