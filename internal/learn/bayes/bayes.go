// Package bayes holds Gaussian naive Bayes.
package bayes

import (
	"math"
	"slices"

	"github.com/qoescope/qoescope/internal/learn"
)

// addedVariance keeps a feature that is constant in one class from overruling all others. Features must be standardised.
const addedVariance = 0.01

// A Model has a row for each class.
type Model struct {
	Priors    []float32    `json:"priors"`
	Means     learn.Matrix `json:"means"`
	Variances learn.Matrix `json:"variances"`
}

// Train finds each class's share, means and variances.
func Train(data *learn.Dataset) *Model {
	m := &Model{make([]float32, data.Classes), learn.NewMatrix(data.Classes, data.Columns), learn.NewMatrix(data.Classes, data.Columns)}
	for class, rows := range data.RowsByClass() {
		sums, squares, n := make([]float64, data.Columns), make([]float64, data.Columns), float64(max(len(rows), 1))
		for _, row := range rows {
			for j, v := range data.Row(row) {
				sums[j], squares[j] = sums[j]+float64(v), squares[j]+float64(v)*float64(v)
			}
		}
		m.Priors[class] = float32(len(rows)) / float32(data.Rows)
		for j, sum := range sums {
			m.Means.Row(class)[j], m.Variances.Row(class)[j] = float32(sum/n), float32(max(squares[j]/n-sum/n*sum/n, 0)+addedVariance)
		}
	}
	return m
}

// Predict is equation 5 of the tiers paper.
func (m *Model) Predict(rows learn.Matrix) learn.Matrix {
	peaks := make([]float32, len(m.Priors))
	for class, prior := range m.Priors {
		peak := math.Log(float64(prior))
		for _, variance := range m.Variances.Row(class) {
			peak -= math.Log(float64(variance)) / 2
		}
		peaks[class] = float32(peak)
	}
	return learn.MapRows(rows, len(peaks), func(row, out []float32) {
		for class, score := range peaks {
			variances := m.Variances.Row(class)
			for j, mean := range m.Means.Row(class) {
				score -= (row[j] - mean) * (row[j] - mean) / (2 * variances[j])
			}
			out[class] = score
		}
		learn.Softmax(out)
	})
}

// Check is that of a learn.Classifier.
func (m *Model) Check(features, classes int) error {
	if len(m.Priors) != classes || m.Means.Rows != classes || m.Variances.Rows != classes || m.Means.Columns != features || m.Variances.Columns != features ||
		slices.Min(m.Priors) < 0 || slices.Max(m.Priors) == 0 || slices.Min(m.Variances.Values) <= 0 {
		return learn.ErrShape
	}
	return nil
}
