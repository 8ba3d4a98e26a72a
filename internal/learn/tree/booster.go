package tree

import (
	"cmp"
	"math"
	"runtime"
	"slices"
	"sync"

	"github.com/qoescope/qoescope/internal/learn"
)

// A moment is a gradient above a curvature, in fixed point. One addition sums both, exactly and so in any order.
type moment int64

func (m moment) gradient() float64  { return float64(m >> 32) }
func (m moment) curvature() float64 { return float64(uint32(m)) }

// A booster grows one class's trees.
type booster struct {
	*sparseBins
	scores, shares, targets     []float32
	factor                      float64 // of the curvature
	moments                     []moment
	gradientUnit, curvatureUnit float64
	rows, spare                 []int32
	histograms                  sync.Pool
}

// A bud is a node of the tree that is growing.
type bud struct {
	split
	rows          []int32
	total, toLeft moment
	histogram     *[]moment
	left, right   *bud
}

func newBooster(bins *sparseBins, start float32, targets []float32, factor float64) *booster {
	n := len(bins.Labels)
	b := &booster{
		sparseBins: bins, targets: targets, factor: factor, scores: slices.Repeat([]float32{start}, n), shares: make([]float32, n),
		moments: make([]moment, n), rows: make([]int32, n), spare: make([]int32, n),
	}
	b.histograms.New = func() any { return new(make([]moment, bins.firsts[len(bins.Columns)])) }
	return b
}

// findMoments picks units in which the sums over all rows just fit.
func (b *booster) findMoments() (total moment) {
	const room = 1 << 30
	slopes := func(row int) (gradient, curvature float64) {
		share := float64(b.shares[row])
		return share - float64(b.targets[row]), b.factor * share * (1 - share)
	}
	gradients, curvatures := 1e-30, 1e-30
	for row := range b.moments {
		gradient, curvature := slopes(row)
		gradients, curvatures = gradients+math.Abs(gradient), curvatures+curvature
	}
	b.gradientUnit, b.curvatureUnit = gradients/room, curvatures/room
	for row := range b.moments {
		gradient, curvature := slopes(row)
		b.rows[row], b.moments[row] = int32(row), moment(gradient*(room/gradients))<<32+moment(curvature*(room/curvatures))
		total += b.moments[row]
	}
	return total
}

func (b *booster) grow(most int) (t Tree) {
	root := &bud{rows: b.rows, total: b.findMoments()}
	root.histogram = b.sum(root.rows)
	b.findSplit(root)
	leaves := []*bud{root}
	for len(leaves) < most {
		best := slices.MaxFunc(leaves, func(x, y *bud) int { return cmp.Compare(x.merit, y.merit) })
		if best.merit == 0 {
			break
		}
		b.divide(best)
		leaves[slices.Index(leaves, best)] = best.left
		leaves = append(leaves, best.right)
	}
	b.flatten(root, &t)
	return t
}

// divide sums the smaller side alone, and takes it from the parent's histogram for the other.
func (b *booster) divide(parent *bud) {
	middle := partition(parent.rows, b.spare, b.Columns[parent.feature], parent.last)
	parent.left, parent.right = &bud{rows: parent.rows[:middle], total: parent.toLeft}, &bud{rows: parent.rows[middle:], total: parent.total - parent.toLeft}
	small, large := parent.left, parent.right
	if len(small.rows) > len(large.rows) {
		small, large = large, small
	}
	small.histogram, large.histogram = b.sum(small.rows), parent.histogram
	rest := (*large.histogram)[:len(*small.histogram)]
	for i, m := range *small.histogram {
		rest[i] -= m
	}
	b.findSplit(small)
	b.findSplit(large)
}

func (b *booster) sum(rows []int32) *[]moment {
	parts := make([]*[]moment, min(len(rows)/(8*worthACore)+1, runtime.GOMAXPROCS(0)))
	learn.Parallel(len(parts), func(i int) {
		parts[i] = b.histograms.Get().(*[]moment)
		clear(*parts[i])
		b.addRows(*parts[i], rows[i*len(rows)/len(parts):(i+1)*len(rows)/len(parts)])
	})
	for _, part := range parts[1:] {
		for i, m := range *part {
			(*parts[0])[i] += m
		}
		b.histograms.Put(part)
	}
	return parts[0]
}

func (b *booster) addRows(histogram []moment, rows []int32) {
	for _, row := range rows {
		m, places := b.moments[row], b.places[b.starts[row]:b.starts[row+1]]
		for ; len(places) >= 4; places = places[4:] {
			histogram[places[0]] += m
			histogram[places[1]] += m
			histogram[places[2]] += m
			histogram[places[3]] += m
		}
		for _, place := range places {
			histogram[place] += m
		}
	}
}

// findSplit judges a side's rows by its share of the curvature, as LightGBM does.
func (b *booster) findSplit(n *bud) {
	if len(n.rows) < 2*fewestInBoosting {
		return
	}
	least := max(n.total.curvature()*fewestInBoosting/float64(len(n.rows)), leastCurvature/b.curvatureUnit, 1)
	lowest, highest := uint32(min(least, math.MaxInt32)), uint32(max(n.total.curvature()-least, 0))
	before := n.total.gradient() * n.total.gradient() / max(n.total.curvature(), 1)
	best := before * (1 + 1e-9)
	for feature, commonest := range b.commonest {
		bins := (*n.histogram)[b.firsts[feature]:b.firsts[feature+1]]
		var listed, left moment
		for _, m := range bins {
			listed += m
		}
		if listed == 0 {
			continue
		}
		bins[commonest] = n.total - listed
		for bin, m := range bins[:len(bins)-1] {
			if left += m; uint32(left) < lowest {
				continue
			} else if uint32(left) > highest {
				break
			}
			right := n.total - left
			// Multiplied out, since a division is slow and a better split is rare.
			if both, squares := left.curvature()*right.curvature(), left.gradient()*left.gradient()*right.curvature()+right.gradient()*right.gradient()*left.curvature(); squares > best*both*(1+1e-12) {
				best = squares / both
				n.split, n.toLeft = split{feature, uint8(bin), best - before}, left
			}
		}
		bins[commonest] = 0
	}
}

// flatten also adds each leaf's step to its rows' scores.
func (b *booster) flatten(n *bud, t *Tree) {
	if n.left != nil {
		node := t.add(n.feature, b.Edges[n.feature][n.last], 0)
		b.flatten(n.left, t)
		t.beginRight(node)
		b.flatten(n.right, t)
		return
	}
	const longestStep = 20 // a Newton step runs away where a class is all but ruled out
	step := float32(shrinkage * min(max(-n.total.gradient()*b.gradientUnit/(n.total.curvature()*b.curvatureUnit+leastCurvature), -longestStep), longestStep))
	for _, row := range n.rows {
		b.scores[row] += step
	}
	t.add(leaf, step, 0)
	b.histograms.Put(n.histogram)
}
