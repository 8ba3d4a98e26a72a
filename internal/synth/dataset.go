package synth

import (
	"math/rand/v2"

	"github.com/qoescope/qoescope/internal/learn"
)

// Dataset returns rows of uniform features from 0 to 1, each with the class that a rule gives it.
func Dataset(rows, features, classes int, seed uint64, rule func(row []float32) int) *learn.Dataset {
	random, data := rand.New(rand.NewPCG(seed, 0)), &learn.Dataset{Matrix: learn.NewMatrix(rows, features), Classes: classes}
	for i := range data.Values {
		data.Values[i] = random.Float32()
	}
	for i := range rows {
		data.Labels = append(data.Labels, rule(data.Row(i)))
	}
	return data
}

// Chequerboard is a rule of the first two features that no single split or plane helps with.
func Chequerboard(row []float32) int { return (int(2*row[0]) + int(2*row[1])) % 2 }

// Accuracy returns the share of rows that a classifier gets right.
func Accuracy(c learn.Classifier, data *learn.Dataset) float64 {
	confusion := learn.NewConfusion(data.Classes)
	confusion.Add(data.Labels, c.Predict(data.Matrix))
	return confusion.Accuracy()
}
