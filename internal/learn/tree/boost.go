package tree

import (
	"math"
	"slices"

	"github.com/qoescope/qoescope/internal/learn"
)

const (
	shrinkage        = 0.1
	mostLeaves       = 31
	fewestInBoosting = 20
	leastCurvature   = 1e-3
)

// Boosted is gradient boosting of a softmax: each round adds a tree for each class.
type Boosted struct {
	Starts []float32 `json:"starts"` // each class's score before any tree
	Trees  []Tree    `json:"trees"`
}

// TrainBoosted takes Newton steps with trees that grow leaf by leaf, for config.Trees rounds.
func TrainBoosted(data *learn.Dataset, config Config) *Boosted {
	m, bins := &Boosted{Trees: make([]Tree, config.Trees*data.Classes)}, newSparseBins(learn.Bin(data))
	boosters := make([]*booster, data.Classes)
	for class, rows := range data.RowsByClass() {
		m.Starts = append(m.Starts, float32(math.Log((float64(len(rows))+0.5)/float64(data.Rows))))
		targets := make([]float32, data.Rows)
		for _, row := range rows {
			targets[row] = 1
		}
		boosters[class] = newBooster(bins, m.Starts[class], targets, float64(data.Classes)/float64(max(data.Classes-1, 1))) // Friedman's factor, since the classes' steps overlap
	}
	for round := range config.Trees {
		learn.InBlocks(data.Rows, func(from, to int) {
			shares := make([]float32, data.Classes)
			for row := from; row < to; row++ {
				for class, b := range boosters {
					shares[class] = b.scores[row]
				}
				learn.Softmax(shares)
				for class, b := range boosters {
					b.shares[row] = shares[class]
				}
			}
		})
		learn.Parallel(data.Classes, func(class int) { m.Trees[round*data.Classes+class] = boosters[class].grow(mostLeaves) })
		config.Progress.Add(1 / float64(config.Trees))
	}
	return m
}

// Predict is that of a learn.Classifier.
func (m *Boosted) Predict(rows learn.Matrix) learn.Matrix {
	return learn.MapRows(rows, len(m.Starts), func(row, scores []float32) {
		copy(scores, m.Starts)
		for round := range slices.Chunk(m.Trees, len(scores)) {
			for class := range round {
				scores[class] += round[class].Thresholds[round[class].leafOf(row)]
			}
		}
		learn.Softmax(scores)
	})
}

// Check is that of a learn.Classifier.
func (m *Boosted) Check(features, classes int) error {
	if len(m.Starts) != classes {
		return learn.ErrShape
	}
	return check(m.Trees, features, 1)
}

// sparseBins lists each row's places in a histogram of all features, but for each feature's commonest bin, which is what the others leave.
type sparseBins struct {
	*learn.Binned
	firsts    []int // each feature's first place, and then the end
	commonest []uint8
	starts    []int // of each row's places, and then the end
	places    []uint32
}

func newSparseBins(data *learn.Binned) *sparseBins {
	rows := len(data.Labels)
	s := &sparseBins{Binned: data, firsts: []int{0}, commonest: make([]uint8, len(data.Columns)), starts: make([]int, rows+1)}
	for feature, column := range data.Columns {
		var sizes [learn.MaxBins]int32
		for row := 0; row < rows; row += rows/learn.BlockRows + 1 {
			sizes[column[row]]++
		}
		s.commonest[feature], s.firsts = uint8(learn.Best(sizes[:])), append(s.firsts, s.firsts[feature]+len(data.Edges[feature])+1)
	}
	blocks := make([][]uint32, (rows+learn.BlockRows-1)/learn.BlockRows)
	learn.InBlocks(rows, func(from, to int) {
		places, n := make([]uint32, (to-from)*len(data.Columns)), 0
		for row := from; row < to; row++ {
			before := n
			for feature, column := range data.Columns {
				places[n] = uint32(s.firsts[feature]) + uint32(column[row])
				n += (int(column[row]^s.commonest[feature]) + 255) >> 8
			}
			s.starts[row+1] = n - before
		}
		blocks[from/learn.BlockRows] = places[:n]
	})
	for row := range rows {
		s.starts[row+1] += s.starts[row]
	}
	s.places = slices.Concat(blocks...)
	return s
}
