package tree

import (
	"math/rand/v2"

	"github.com/qoescope/qoescope/internal/learn"
)

// A grower builds one tree of a forest, splitting by Gini impurity until its leaves are pure.
type grower struct {
	*learn.Binned
	*histogram
	tree         Tree
	tried        int
	random       *rand.Rand
	features     []int
	byRow, votes []vote // votes are those of the current node's rows
	spare        []int32
	totals       []int32
}

type split struct {
	feature int
	last    uint8 // the last bin that goes left
	merit   float64
}

func grow(data *learn.Binned, draws []int32, tried int, random *rand.Rand) Tree {
	g := &grower{
		Binned: data, histogram: newHistogram(data.Classes), tried: max(tried, 1), random: random, features: random.Perm(len(data.Columns)),
		byRow: make([]vote, len(draws)), spare: make([]int32, len(draws)), totals: make([]int32, data.Classes),
	}
	var rows []int32
	for row, n := range draws {
		if g.byRow[row] = (vote{int32(data.Labels[row]), n}); n > 0 {
			rows = append(rows, int32(row))
		}
	}
	g.addNode(rows)
	return g.tree
}

func (g *grower) addNode(rows []int32) {
	clear(g.totals)
	g.votes = g.votes[:0]
	var size int32
	for _, row := range rows {
		v := g.byRow[row]
		g.votes, g.totals[v.class], size = append(g.votes, v), g.totals[v.class]+v.draws, size+v.draws
	}
	var best split
	class := learn.Best(g.totals)
	if g.totals[class] < size {
		best = g.bestSplit(rows, size)
	}
	if best.merit == 0 {
		g.tree.add(leaf, 0, class)
		return
	}
	node, middle := g.tree.add(best.feature, g.Edges[best.feature][best.last], 0), partition(rows, g.spare, g.Columns[best.feature], best.last)
	g.addNode(rows[:middle])
	g.tree.beginRight(node)
	g.addNode(rows[middle:])
}

// bestSplit draws features until enough of them could split the rows at all. It maximises the
// sum over both sides of squared class counts over size, which minimises Gini impurity.
func (g *grower) bestSplit(rows []int32, size int32) (best split) {
	for i, useful := 0, 0; i < len(g.features) && useful < g.tried; i++ {
		j := i + g.random.IntN(len(g.features)-i)
		g.features[i], g.features[j] = g.features[j], g.features[i]
		splits := false
		g.scan(g.Columns[g.features[i]], rows, g.votes, func(last uint8, left []int32, leftSize int32) {
			var leftSquares, rightSquares int64
			for class, n := range left {
				right := int64(g.totals[class] - n)
				leftSquares, rightSquares = leftSquares+int64(n)*int64(n), rightSquares+right*right
			}
			if purity := float64(leftSquares)/float64(leftSize) + float64(rightSquares)/float64(size-leftSize); purity > best.merit {
				best = split{g.features[i], last, purity}
			}
			splits = true
		})
		if splits {
			useful++
		}
	}
	return best
}
