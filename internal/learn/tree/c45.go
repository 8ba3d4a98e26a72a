package tree

import (
	"math"
	"sync"

	"github.com/qoescope/qoescope/internal/learn"
)

// Quinlan's defaults.
const (
	fewestInLeaf = 2
	confidence   = 0.25
	deviations   = 0.6744897501960817 // the normal quantile of 1 - confidence
)

// A branch is a node while a tree is built.
type branch struct {
	split
	rows        []int32
	counts      []int32
	left, right *branch
}

type c45 struct {
	*learn.Binned
	nLogN    []float64 // in bits
	progress learn.Progress
}

// TrainC45 splits by gain ratio, and prunes by pessimistic error with subtree raising.
func TrainC45(data *learn.Dataset, progress learn.Progress) *Decision {
	c := &c45{learn.Bin(data), make([]float64, data.Rows+1), progress}
	for n := 1; n <= data.Rows; n++ {
		c.nLogN[n] = float64(n) * math.Log2(float64(n))
	}
	root := c.grow(learn.Sequence[int32](data.Rows), make([]int32, data.Rows))
	c.prune(root)
	d := &Decision{}
	c.flatten(root, d)
	return d
}

func (c *c45) count(rows []int32) []int32 {
	counts := make([]int32, c.Classes)
	for _, row := range rows {
		counts[c.Labels[row]]++
	}
	return counts
}

// worthACore is the rows from which a node's work is shared out.
const worthACore = 2048

func (c *c45) grow(rows, spare []int32) *branch {
	b := &branch{rows: rows, counts: c.count(rows)}
	if len(rows) >= 2*fewestInLeaf && int(b.counts[learn.Best(b.counts)]) < len(rows) {
		b.split = c.bestSplit(b)
	}
	if b.merit == 0 {
		c.progress.Add(float64(len(rows)) / float64(len(c.Labels)))
		return b
	}
	middle := partition(rows, spare, c.Columns[b.feature], b.last)
	var other sync.WaitGroup
	if growLeft := func() { b.left = c.grow(rows[:middle], spare[:middle]) }; len(rows) >= worthACore/8 {
		other.Go(growLeft)
	} else {
		growLeft()
	}
	b.right = c.grow(rows[middle:], spare[middle:])
	other.Wait()
	return b
}

// bestSplit takes the greatest gain ratio among the features whose gain is at least the mean.
func (c *c45) bestSplit(b *branch) (best split) {
	votes, splits, ratios := make([]vote, len(b.rows)), make([]split, len(c.Columns)), make([]float64, len(c.Columns))
	for i, row := range b.rows {
		votes[i] = vote{int32(c.Labels[row]), 1}
	}
	parts := min(len(b.rows)/worthACore+1, 8)
	learn.Parallel(parts, func(part int) {
		h := newHistogram(c.Classes)
		for feature := part; feature < len(splits); feature += parts {
			splits[feature], ratios[feature] = c.splitOn(feature, b, votes, h)
		}
	})
	var gains, useful, bestRatio float64
	for _, s := range splits {
		if s.merit > 0 {
			gains, useful = gains+s.merit, useful+1
		}
	}
	for feature, s := range splits {
		if s.merit > 0 && s.merit >= gains/useful-1e-3 && ratios[feature] > bestRatio {
			best, bestRatio = s, ratios[feature]
		}
	}
	return best
}

// splitOn finds a feature's threshold by gain, and charges it the bits that choosing one takes (release 8).
func (c *c45) splitOn(feature int, b *branch, votes []vote, h *histogram) (s split, ratio float64) {
	size := int32(len(b.rows))
	fewest, before := min(max(size/int32(10*c.Classes), fewestInLeaf), 25), c.nLogN[size]
	for _, n := range b.counts {
		before -= c.nLogN[n]
	}
	var thresholds, splitBits float64
	h.scan(c.Columns[feature], b.rows, votes, func(last uint8, left []int32, leftSize int32) {
		if leftSize < fewest || size-leftSize < fewest {
			return
		}
		thresholds++
		sides := c.nLogN[leftSize] + c.nLogN[size-leftSize]
		after := sides
		for class, n := range left {
			after -= c.nLogN[n] + c.nLogN[b.counts[class]-n]
		}
		if before-after > s.merit+1e-9 {
			s, splitBits = split{feature, last, before - after}, c.nLogN[size]-sides
		}
	})
	gain := max(s.merit-math.Log2(max(thresholds, 1)), 0)
	s.merit = gain / float64(size)
	return s, gain / splitBits
}

// pessimisticErrors is the upper confidence limit of a leaf's errors.
func pessimisticErrors(counts []int32) float64 {
	var n float64
	for _, count := range counts {
		n += float64(count)
	}
	wrong := n - float64(counts[learn.Best(counts)])
	if wrong == 0 {
		return n * (1 - math.Pow(confidence, 1/max(n, 1)))
	}
	rate, z := (wrong+0.5)/n, deviations
	return n * (rate + z*z/(2*n) + z*math.Sqrt(rate*(1-rate)/n+z*z/(4*n*n))) / (1 + z*z/n)
}

// errorsWith estimates a subtree's errors if it also got more rows, which it reorders.
func (c *c45) errorsWith(b *branch, more, spare []int32) float64 {
	if b.left != nil {
		middle := partition(more, spare, c.Columns[b.feature], b.last)
		return c.errorsWith(b.left, more[:middle], spare) + c.errorsWith(b.right, more[middle:], spare)
	}
	counts := c.count(more)
	for class, n := range b.counts {
		counts[class] += n
	}
	return pessimisticErrors(counts)
}

// prune puts a leaf, or its larger child, in place of each subtree that is not expected to do better. It returns the errors that are left.
func (c *c45) prune(b *branch) float64 {
	const margin = 0.1
	asLeaf := pessimisticErrors(b.counts)
	if b.left == nil {
		return asLeaf
	}
	asTree, larger, smaller := c.prune(b.left)+c.prune(b.right), b.left, b.right
	if len(smaller.rows) > len(larger.rows) {
		larger, smaller = smaller, larger
	}
	raised := c.errorsWith(larger, append([]int32(nil), smaller.rows...), make([]int32, len(smaller.rows)))
	switch {
	case asLeaf <= min(asTree, raised)+margin:
		b.left, b.right = nil, nil
		return asLeaf
	case raised <= asTree+margin:
		b.split, b.left, b.right = larger.split, larger.left, larger.right
		c.refill(b, b.rows, make([]int32, len(b.rows)))
		return c.prune(b)
	}
	return asTree
}

func (c *c45) refill(b *branch, rows, spare []int32) {
	if b.rows, b.counts = rows, c.count(rows); b.left != nil {
		middle := partition(rows, spare, c.Columns[b.feature], b.last)
		c.refill(b.left, rows[:middle], spare)
		c.refill(b.right, rows[middle:], spare)
	}
}

func (c *c45) flatten(b *branch, d *Decision) {
	if b.left == nil {
		d.add(leaf, 0, len(d.Leaves))
		d.Leaves = append(d.Leaves, b.counts)
		return
	}
	node := d.add(b.feature, c.Edges[b.feature][b.last], 0)
	c.flatten(b.left, d)
	d.beginRight(node)
	c.flatten(b.right, d)
}
