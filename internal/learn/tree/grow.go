package tree

import (
	"math/rand/v2"
	"slices"
)

// A grower builds one tree, splitting by Gini impurity until its leaves are pure.
type grower struct {
	*binned
	tree      Tree
	tried     int
	random    *rand.Rand
	features  []int
	histogram []int32 // rows by bin and class; all 0 between uses
	left      []int32
}

type split struct {
	feature int
	bin     uint8 // the last that goes left
	purity  float64
}

func grow(data *binned, rows []int32, tried int, random *rand.Rand) Tree {
	g := &grower{
		binned: data, tried: max(tried, 1), random: random, features: random.Perm(len(data.columns)),
		histogram: make([]int32, maxBins*data.classes), left: make([]int32, data.classes),
	}
	g.addNode(rows)
	return g.tree
}

func (g *grower) addNode(rows []int32) {
	counts := make([]int32, g.classes)
	for _, row := range rows {
		counts[g.labels[row]]++
	}
	t, node, most := &g.tree, len(g.tree.Features), slices.Max(counts)
	t.Features, t.Thresholds, t.Targets = append(t.Features, -1), append(t.Thresholds, 0), append(t.Targets, int32(slices.Index(counts, most)))
	if int(most) == len(rows) {
		return
	}
	best := g.bestSplit(rows, counts)
	if best.purity == 0 {
		return
	}
	column, middle := g.columns[best.feature], 0
	for i, row := range rows {
		if column[row] <= best.bin {
			rows[i], rows[middle] = rows[middle], row
			middle++
		}
	}
	t.Features[node], t.Thresholds[node] = int32(best.feature), g.edges[best.feature][best.bin]
	g.addNode(rows[:middle])
	t.Targets[node] = int32(len(t.Features))
	g.addNode(rows[middle:])
}

// bestSplit draws features until enough of them could split the rows at all.
func (g *grower) bestSplit(rows, counts []int32) (best split) {
	for i, useful := 0, 0; i < len(g.features) && useful < g.tried; i++ {
		j := i + g.random.IntN(len(g.features)-i)
		g.features[i], g.features[j] = g.features[j], g.features[i]
		candidate := g.splitOn(g.features[i], rows, counts)
		if candidate.purity > 0 {
			useful++
		}
		if candidate.purity > best.purity {
			best = candidate
		}
	}
	return best
}

// splitOn maximises the sum over both sides of squared class counts over size, which minimises Gini impurity.
func (g *grower) splitOn(feature int, rows, counts []int32) split {
	column, best := g.columns[feature], split{feature: feature}
	var sizes [maxBins]int32
	for _, row := range rows {
		sizes[column[row]]++
		g.histogram[int(column[row])*g.classes+g.labels[row]]++
	}
	clear(g.left)
	leftSize, previous := 0, 0
	for at, size := range sizes {
		if size == 0 {
			continue
		}
		if leftSize > 0 {
			var leftSquares, rightSquares int64
			for class, left := range g.left {
				right := int64(counts[class] - left)
				leftSquares, rightSquares = leftSquares+int64(left)*int64(left), rightSquares+right*right
			}
			if purity := float64(leftSquares)/float64(leftSize) + float64(rightSquares)/float64(len(rows)-leftSize); purity > best.purity {
				best.purity, best.bin = purity, uint8((previous+at-1)/2) // midway across the empty bins
			}
		}
		inBin := g.histogram[at*g.classes:][:g.classes]
		for class, count := range inBin {
			g.left[class] += count
		}
		clear(inBin)
		leftSize, previous = leftSize+int(size), at
	}
	return best
}
