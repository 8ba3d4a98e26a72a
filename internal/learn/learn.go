// Package learn holds what every learner shares: data, folds, scores and the
// model file. It knows nothing of networks.
package learn

import (
	"math/rand/v2"
	"slices"
)

// A Dataset is rows of numeric features, each with a class.
type Dataset struct {
	Features, Classes []string
	Values            []float32 // row after row
	Labels            []int     // indexes into Classes
	// Weights say how much each row matters. They are nil where all are equal.
	Weights []float64
}

// Rows returns the number of rows.
func (d *Dataset) Rows() int { return len(d.Labels) }

// Row returns the features of row i.
func (d *Dataset) Row(i int) []float32 {
	return d.Values[i*len(d.Features) : (i+1)*len(d.Features)]
}

// A Classifier is a trained model. It is safe for concurrent use.
type Classifier interface {
	// Probabilities fills out, which has a place for each class, with shares that sum to 1.
	Probabilities(row, out []float32)
}

// Best returns the index of the first greatest share.
func Best(shares []float32) int { return slices.Index(shares, slices.Max(shares)) }

// GroupFolds deals groups into folds, so that no group's rows are on both sides of a split. Groups
// are dealt class by class, by their first row, so that folds are alike. It returns each row's fold.
func GroupFolds(groups []string, labels []int, folds int, seed uint64) []int {
	foldOf := map[string]int{}
	var firstRows []int
	for row, group := range groups {
		if _, seen := foldOf[group]; !seen {
			foldOf[group] = 0
			firstRows = append(firstRows, row)
		}
	}
	rand.New(rand.NewPCG(seed, 0)).Shuffle(len(firstRows), func(i, j int) { firstRows[i], firstRows[j] = firstRows[j], firstRows[i] })
	slices.SortStableFunc(firstRows, func(a, b int) int { return labels[a] - labels[b] })
	for i, row := range firstRows {
		foldOf[groups[row]] = i % folds
	}
	rowFolds := make([]int, len(groups))
	for row, group := range groups {
		rowFolds[row] = foldOf[group]
	}
	return rowFolds
}
