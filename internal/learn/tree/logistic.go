package tree

import (
	"math"

	"github.com/qoescope/qoescope/internal/learn"
)

// Logistic is gradient boosting of one chance.
type Logistic struct {
	Start float32 `json:"start"`
	Trees []Tree  `json:"trees"`
}

func sigmoid(score float32) float32 { return float32(1 / (1 + math.Exp(-float64(score)))) }

// TrainLogistic fits each list of targets, which run from 0 to 1 and have one for each row, with trees of so many leaves.
func TrainLogistic(rows learn.Matrix, targets [][]float32, leaves int, config Config) []Logistic {
	bins, models := newSparseBins(learn.Bin(&learn.Dataset{Matrix: rows, Labels: make([]int, rows.Rows)})), make([]Logistic, len(targets))
	learn.Parallel(len(targets), func(i int) {
		sum, m := 0.5, &models[i]
		for _, target := range targets[i] {
			sum += float64(target)
		}
		m.Start = float32(math.Log(sum / (float64(rows.Rows) + 1 - sum)))
		b := newBooster(bins, m.Start, targets[i], 1)
		for range config.Trees {
			for row, score := range b.scores {
				b.shares[row] = sigmoid(score)
			}
			m.Trees = append(m.Trees, b.grow(leaves))
		}
	})
	return models
}

// Chance returns a row's.
func (m *Logistic) Chance(row []float32) float32 {
	score := m.Start
	for i := range m.Trees {
		score += m.Trees[i].Thresholds[m.Trees[i].leafOf(row)]
	}
	return sigmoid(score)
}

// Check reports whether a model from a file can be run on so many features.
func (m *Logistic) Check(features int) error { return check(m.Trees, features, 1) }
