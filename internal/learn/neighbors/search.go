package neighbors

import (
	"cmp"
	"math"
	"math/bits"
	"slices"

	"github.com/qoescope/qoescope/internal/learn"
	"github.com/qoescope/qoescope/internal/learn/kernel"
)

// A Neighbor is a row of the index's points.
type Neighbor struct {
	Distance float32
	Row      int32
}

func (n Neighbor) isBefore(other Neighbor) bool {
	return n.Distance < other.Distance || n.Distance == other.Distance && n.Row < other.Row
}

// blockQueries are searched together, so that each leaf is read once for all of them.
const blockQueries = 192

// Search returns each query's k nearest points, nearest first. Of equal ones the earlier row is nearer.
// Kernels' estimates only rule points out, with room for their rounding, so the result is exact.
func (x *Index) Search(queries learn.Matrix, k int) [][]Neighbor {
	k = min(k, x.points.Rows)
	found, room := make([][]Neighbor, queries.Rows), make([]Neighbor, k*queries.Rows)
	for i := range found {
		found[i] = room[i*k : i*k : (i+1)*k]
	}
	order, homes := learn.Sequence[int](queries.Rows), make([]int, queries.Rows)
	inBlocks := func(job func(b *block)) {
		blocks := slices.Collect(slices.Chunk(order, blockQueries))
		learn.Parallel(len(blocks), func(i int) { job(x.newBlock(queries, blocks[i], found)) })
	}
	inBlocks(func(b *block) {
		for q, row := range b.rows {
			scores := b.toCentres.Row(q)[:len(x.leaves)]
			homes[row] = slices.Index(scores, slices.Min(scores))
		}
	})
	slices.SortFunc(order, func(a, b int) int { return homes[a] - homes[b] })
	inBlocks(func(b *block) { b.search(learn.Pick(homes, b.rows)) })
	return found
}

type block struct {
	*Index
	rows      []int
	found     [][]Neighbor
	queries   learn.Matrix
	lengths   []float32 // squared, or 0 for Manhattan
	toCentres learn.Matrix
	rounding  float32 // the greatest relative error of a kernel's sum
}

func (x *Index) newBlock(queries learn.Matrix, rows []int, found [][]Neighbor) *block {
	b := &block{
		Index: x, rows: rows, found: found, queries: queries.Take(rows), lengths: make([]float32, len(rows)),
		toCentres: learn.NewMatrix(len(rows), len(x.centres)*panelRows), rounding: float32(queries.Columns+8) / (1 << 22),
	}
	for q := range rows {
		if x.distance == Euclidean {
			b.lengths[q] = squaredLength(b.queries.Row(q))
		}
	}
	for i := range x.centres {
		x.centres[i].score(x.distance, b.queries.View(), kernel.View{Values: b.toCentres.Values[i*panelRows:], Rows: len(rows), Columns: panelRows, RowStep: b.toCentres.Columns, Step: 1})
	}
	return b
}

// limit returns the highest score that a point of a panel could have and lie within beyond of a query's farthest neighbour.
func (b *block) limit(q int, beyond float32, p *panel) float32 {
	found := b.found[b.rows[q]]
	if len(found) < cap(found) {
		return math.MaxFloat32
	}
	reach := found[len(found)-1].Distance + beyond
	if b.distance == Euclidean {
		reach *= reach
	}
	return reach - b.lengths[q] + b.rounding*(reach+b.lengths[q]+p.longest)
}

// search visits each query's own leaf first, and then those nearest to any query, so that the later ones are mostly ruled out.
func (b *block) search(homes []int) {
	nearest := slices.Repeat([]float32{math.MaxFloat32}, len(b.leaves))
	for q := range b.rows {
		for i, score := range b.toCentres.Row(q)[:len(nearest)] {
			if score += b.lengths[q]; score < nearest[i] {
				nearest[i] = score
			}
		}
	}
	order := learn.Sequence[int](len(b.leaves))
	slices.SortFunc(order, func(i, j int) int { return cmp.Compare(nearest[i], nearest[j]) })
	var active []int
	gathered, scores := learn.NewMatrix(len(b.rows), b.queries.Columns), make([]float32, len(b.rows)*panelRows)
	own := slices.Compact(slices.Clone(homes))
	for turn, i := range append(own, order...) {
		l := &b.leaves[i]
		active = active[:0]
		for q := range b.rows {
			if (homes[q] == i) == (turn < len(own)) && b.toCentres.Row(q)[i] <= b.limit(q, l.radius, &b.centres[i/panelRows]) {
				copy(gathered.Row(len(active)), b.queries.Row(q))
				active = append(active, q)
			}
		}
		for j := 0; j < len(l.panels) && len(active) > 0; j++ {
			p := &l.panels[j]
			p.score(b.distance, kernel.Dense(gathered.Values, len(active), gathered.Columns), kernel.Dense(scores, len(active), panelRows))
			for at, q := range active {
				b.consider(q, p, l.rows[j*panelRows:], (*[panelRows]float32)(scores[at*panelRows:]))
			}
		}
	}
}

// consider measures the points whose scores allow it, best first, so that the limit soon rules out the rest.
func (b *block) consider(q int, p *panel, rows []int32, scores *[panelRows]float32) {
	for marks := kernel.Marks(scores, b.limit(q, 0, p)); marks != 0; marks &= kernel.Marks(scores, b.limit(q, 0, p)) {
		best := bits.TrailingZeros64(marks)
		for rest := marks; rest != 0; rest &= rest - 1 {
			if i := bits.TrailingZeros64(rest); scores[i] < scores[best] {
				best = i
			}
		}
		marks &^= 1 << best
		b.found[b.rows[q]] = inserted(b.found[b.rows[q]], Neighbor{b.distance.between(b.queries.Row(q), b.points.Row(int(rows[best]))), rows[best]})
	}
}

// inserted keeps a list in order, and within its capacity.
func inserted(found []Neighbor, n Neighbor) []Neighbor {
	if len(found) < cap(found) {
		found = found[:len(found)+1]
	} else if !n.isBefore(found[len(found)-1]) {
		return found
	}
	at := len(found) - 1
	for ; at > 0 && n.isBefore(found[at-1]); at-- {
		found[at] = found[at-1]
	}
	found[at] = n
	return found
}
