package neighbors

import (
	"slices"
	"sync"

	"github.com/qoescope/qoescope/internal/learn"
)

// A Model is k nearest neighbours, which vote equally.
type Model struct {
	K        int          `json:"k"`
	Distance Distance     `json:"distance"`
	Classes  int          `json:"classes"`
	Labels   []int        `json:"labels"`
	Points   learn.Matrix `json:"points"`
	indexed  sync.Once
	index    *Index
}

// Train keeps the data.
func Train(data *learn.Dataset, k int, distance Distance) *Model {
	return &Model{K: k, Distance: distance, Classes: data.Classes, Labels: data.Labels, Points: data.Matrix}
}

// Predict gives each class its share of the votes. The nearest neighbour breaks a tie.
func (m *Model) Predict(rows learn.Matrix) learn.Matrix {
	const tieBreak = 1e-3
	shares := learn.NewMatrix(rows.Rows, m.Classes)
	m.indexed.Do(func() { m.index = NewIndex(m.Points, m.Distance) })
	for i, found := range m.index.Search(rows, m.K) {
		for _, n := range found {
			shares.Row(i)[m.Labels[n.Row]]++
		}
		shares.Row(i)[m.Labels[found[0].Row]] += tieBreak
		learn.Normalise(shares.Row(i))
	}
	return shares
}

// Check is that of a learn.Classifier.
func (m *Model) Check(features, classes int) error {
	if m.K < 1 || m.Classes != classes || m.Points.Columns != features || m.Points.Rows == 0 || len(m.Labels) != m.Points.Rows ||
		slices.Min(m.Labels) < 0 || slices.Max(m.Labels) >= classes || m.Distance != Euclidean && m.Distance != Manhattan {
		return learn.ErrShape
	}
	return nil
}
