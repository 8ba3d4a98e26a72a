// Package tree holds decision trees and their ensembles: C4.5, the random forest and gradient boosting.
package tree

import (
	"errors"
	"math"
	"sort"
	"sync"

	"github.com/qoescope/qoescope/internal/learn"
)

// Config holds an ensemble's settings.
type Config struct {
	Trees    int
	Seed     uint64
	Progress learn.Progress
}

const leaf = -1

// A Tree is its nodes in depth-first order, so a split's left child follows it.
type Tree struct {
	// Features holds each split's feature, and -1 for a leaf.
	Features []int32 `json:"features"`
	// Thresholds holds the greatest value that goes left, and a leaf's value in boosting.
	Thresholds []float32 `json:"thresholds"`
	// Targets holds a split's right child, and a leaf's class, or in C4.5 its number.
	Targets []int32 `json:"targets"`
}

// add appends a node and returns its index. A split's target is set once its left side is whole.
func (t *Tree) add(feature int, threshold float32, target int) int {
	t.Features, t.Thresholds, t.Targets = append(t.Features, int32(feature)), append(t.Thresholds, threshold), append(t.Targets, int32(target))
	return len(t.Features) - 1
}

func (t *Tree) beginRight(split int) { t.Targets[split] = int32(len(t.Features)) }

// child returns where a split sends a row.
func (t *Tree) child(split int, row []float32) int {
	if row[t.Features[split]] > t.Thresholds[split] {
		return int(t.Targets[split])
	}
	return split + 1
}

func (t *Tree) leafOf(row []float32) (node int) {
	for t.Features[node] != leaf {
		node = t.child(node, row)
	}
	return node
}

func check(trees []Tree, features, targets int) error {
	if len(trees) == 0 {
		return errors.New("it has no tree")
	}
	for _, t := range trees {
		nodes := len(t.Features)
		if nodes == 0 || len(t.Thresholds) != nodes || len(t.Targets) != nodes {
			return errors.New("a tree's lists differ in length")
		}
		for node, feature := range t.Features {
			target := int(t.Targets[node])
			if feature == leaf && (target < 0 || target >= targets) || feature != leaf && (feature < 0 || int(feature) >= features || target <= node || target >= nodes) {
				return errors.New("a node points outside its tree")
			}
		}
	}
	return nil
}

// partition puts the rows whose bin is at most last first, keeps both sides in order, and returns how many those are.
func partition(rows, spare []int32, column []uint8, last uint8) (left int) {
	right := 0
	for _, row := range rows {
		goesRight := int(uint32(last)-uint32(column[row])) >> 31 & 1 // not a branch, which would be mispredicted
		rows[left], spare[right] = row, row
		left, right = left+1-goesRight, right+goesRight
	}
	copy(rows[left:], spare[:right])
	return left
}

// A Forest is Breiman's random forest: unpruned trees that vote.
type Forest struct {
	Classes int    `json:"classes"`
	Trees   []Tree `json:"trees"`
	laidOut sync.Once
	voter   *voter
}

// TrainForest grows each tree on a bootstrap sample, drawn by the rows' weights, trying the square root of the features at each split.
func TrainForest(data *learn.Dataset, config Config) *Forest {
	binned, cumulative, total := learn.Bin(data), make([]float64, len(data.Weights)), 0.0
	for i, weight := range data.Weights {
		total += weight
		cumulative[i] = total
	}
	forest := &Forest{Classes: data.Classes, Trees: make([]Tree, config.Trees)}
	learn.Parallel(config.Trees, func(i int) {
		random, draws := learn.Random(config.Seed, i), make([]int32, data.Rows)
		for range data.Rows {
			if data.Weights == nil {
				draws[random.IntN(data.Rows)]++
			} else {
				draws[sort.SearchFloat64s(cumulative, random.Float64()*total)]++
			}
		}
		forest.Trees[i] = grow(binned, draws, int(math.Sqrt(float64(data.Columns))), random)
		config.Progress.Add(1 / float64(config.Trees))
	})
	return forest
}

// Predict gives each class its share of the votes.
func (f *Forest) Predict(rows learn.Matrix) learn.Matrix {
	f.laidOut.Do(func() { f.voter = f.layOut() })
	return learn.MapRows(rows, f.Classes, f.voter.probabilities)
}

// Check is that of a learn.Classifier.
func (f *Forest) Check(features, classes int) error {
	if f.Classes != classes {
		return learn.ErrShape
	}
	return check(f.Trees, features, classes)
}
