// Package ripper learns ordered rules by Cohen's RIPPER (1995).
package ripper

import (
	"fmt"
	"slices"
	"strings"

	"github.com/qoescope/qoescope/internal/learn"
)

// A Rule takes the rows that pass all its tests and no earlier rule's.
type Rule struct {
	Tests  []learn.Test `json:"tests"`
	Counts learn.Counts `json:"counts"`
}

// A Model is rules in order. The last has no test.
type Model struct {
	Rules []Rule `json:"rules"`
}

func (m *Model) ruleOf(row []float32) *Rule {
	return &m.Rules[slices.IndexFunc(m.Rules, func(r Rule) bool {
		return !slices.ContainsFunc(r.Tests, func(t learn.Test) bool { return !t.Holds(row) })
	})]
}

// Predict gives the classes' shares among the training rows that a row's rule took.
func (m *Model) Predict(rows learn.Matrix) learn.Matrix {
	return learn.MapRows(rows, len(m.Rules[0].Counts), func(row, out []float32) { m.ruleOf(row).Counts.Shares(out) })
}

// Check is that of a learn.Classifier.
func (m *Model) Check(features, classes int) error {
	for _, r := range m.Rules {
		if !r.Counts.Fit(classes) || slices.ContainsFunc(r.Tests, func(t learn.Test) bool { return t.Feature < 0 || t.Feature >= features }) {
			return learn.ErrShape
		}
	}
	if len(m.Rules) == 0 || len(m.Rules[len(m.Rules)-1].Tests) > 0 {
		return learn.ErrShape
	}
	return nil
}

// Describe gives a line for each rule.
func (m *Model) Describe(names learn.Names) string {
	var text strings.Builder
	for _, r := range m.Rules[:len(m.Rules)-1] {
		fmt.Fprintf(&text, "if %s: %s\n", learn.DescribeAll(r.Tests, names), r.Counts.Describe(names))
	}
	fmt.Fprintf(&text, "otherwise: %s\n", m.Rules[len(m.Rules)-1].Counts.Describe(names))
	return text.String()
}

// Explain gives a row's rule.
func (m *Model) Explain(row []float32, names learn.Names) string {
	if tests := m.ruleOf(row).Tests; len(tests) > 0 {
		return learn.DescribeAll(tests, names)
	}
	return "no rule for another class holds"
}

// Train learns rules for each class but the commonest, from the rarest up.
func Train(data *learn.Dataset, seed uint64, progress learn.Progress) *Model {
	binned, byClass, order := learn.Bin(data), data.RowsByClass(), learn.Sequence[int](data.Classes)
	slices.SortStableFunc(order, func(a, b int) int { return len(byClass[a]) - len(byClass[b]) })
	m, left := &Model{}, setOf(data.Rows, learn.Sequence[int](data.Rows))
	take := func(tests []learn.Test, rows set) {
		counts := make(learn.Counts, data.Classes)
		for _, row := range rows.rows() {
			counts[data.Labels[row]]++
		}
		m.Rules, left = append(m.Rules, Rule{tests, counts}), left.without(rows)
	}
	for _, class := range order[:data.Classes-1] {
		for _, r := range newLearner(binned, left, setOf(data.Rows, byClass[class]), learn.Random(seed, class)).learn() {
			var tests []learn.Test
			for _, c := range r.conditions {
				tests = append(tests, learn.Test{Feature: c.feature, Threshold: binned.Edges[c.feature][c.last], Above: c.above})
			}
			if rows := r.covers.and(left); rows.size() > 0 {
				take(tests, rows)
			}
		}
		progress.Add(1 / float64(data.Classes-1))
	}
	take(nil, left)
	return m
}
