// Package metacost makes any learner heed the costs of its errors (Domingos, 1999).
package metacost

import "github.com/qoescope/qoescope/internal/learn"

// Bags is the number of resamples that Estimate trains on.
const Bags = 10

// Estimate returns each row's chance of each class, as the mean over models of bootstrap samples.
func Estimate(data *learn.Dataset, train func(*learn.Dataset) learn.Classifier, seed uint64) learn.Matrix {
	chances, sample := learn.NewMatrix(data.Rows, data.Classes), make([]int, data.Rows)
	for bag := range Bags {
		random := learn.Random(seed, bag)
		for i := range sample {
			sample[i] = random.IntN(data.Rows)
		}
		for i, share := range train(data.Subset(sample)).Predict(data.Matrix).Values {
			chances.Values[i] += share / Bags
		}
	}
	return chances
}

// Relabel gives each row the class of least expected cost, which is equation 6 of the tiers paper.
func Relabel(chances learn.Matrix, cost func(predicted, truth int) float32) []int {
	labels, gains := make([]int, chances.Rows), make([]float32, chances.Columns)
	for row := range labels {
		clear(gains)
		for predicted := range gains {
			for truth, chance := range chances.Row(row) {
				gains[predicted] -= chance * cost(predicted, truth)
			}
		}
		labels[row] = learn.Best(gains)
	}
	return labels
}
