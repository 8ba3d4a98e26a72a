// Package tree holds decision trees and their ensembles.
package tree

import (
	"errors"
	"math"
	"math/rand/v2"
	"runtime"
	"sort"

	"golang.org/x/sync/errgroup"

	"github.com/qoescope/qoescope/internal/learn"
)

// ForestConfig holds a forest's settings.
type ForestConfig struct {
	Trees int
	Seed  uint64
}

// A Tree is its nodes in depth-first order, so a split's left child follows it.
type Tree struct {
	// Features holds each split's feature, and -1 for a leaf.
	Features []int32 `json:"features"`
	// Thresholds holds the greatest value that goes left.
	Thresholds []float32 `json:"thresholds"`
	// Targets holds a split's right child, and a leaf's class.
	Targets []int32 `json:"targets"`
}

// A Forest is Breiman's random forest: unpruned trees that vote.
type Forest struct {
	Trees []Tree `json:"trees"`
}

// TrainForest grows each tree on a bootstrap sample, drawn by the rows' weights, trying
// the square root of the features at each split. data must have a row. The forest
// depends on the seed, and not on the number of cores.
func TrainForest(data *learn.Dataset, config ForestConfig) *Forest {
	binned := bin(data)
	cumulative := make([]float64, data.Rows())
	total := 0.0
	for i := range cumulative {
		if data.Weights != nil {
			total += data.Weights[i]
		} else {
			total++
		}
		cumulative[i] = total
	}
	forest := &Forest{Trees: make([]Tree, config.Trees)}
	var workers errgroup.Group
	workers.SetLimit(runtime.GOMAXPROCS(0))
	for i := range forest.Trees {
		workers.Go(func() error {
			random := rand.New(rand.NewPCG(config.Seed, uint64(i)))
			sample := make([]int32, data.Rows())
			for j := range sample {
				sample[j] = int32(sort.SearchFloat64s(cumulative, random.Float64()*total))
			}
			forest.Trees[i] = grow(binned, sample, int(math.Sqrt(float64(len(data.Features)))), random)
			return nil
		})
	}
	_ = workers.Wait() // growing can't fail
	return forest
}

// Check reports whether a forest from a file can be run on rows with so many features and classes.
func (f *Forest) Check(features, classes int) error {
	if len(f.Trees) == 0 {
		return errors.New("it has no tree")
	}
	for _, t := range f.Trees {
		nodes := len(t.Features)
		if nodes == 0 || len(t.Thresholds) != nodes || len(t.Targets) != nodes {
			return errors.New("a tree's lists differ in length")
		}
		for node, feature := range t.Features {
			target := int(t.Targets[node])
			if feature < 0 && (target < 0 || target >= classes) || feature >= 0 && (int(feature) >= features || target <= node || target >= nodes) {
				return errors.New("a node points outside its tree")
			}
		}
	}
	return nil
}
