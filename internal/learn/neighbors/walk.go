package neighbors

import (
	"cmp"
	"math"
	"math/bits"
	"slices"

	"github.com/qoescope/qoescope/internal/learn"
	"github.com/qoescope/qoescope/internal/learn/kernel"
)

// A seeker is a query, and the nearest points that it has met.
type seeker struct {
	query []float32
	home  *box
	found []Neighbor // its capacity is k
}

// worst is what a point must come before.
func (s *seeker) worst() Neighbor {
	if len(s.found) < cap(s.found) {
		return Neighbor{math.MaxFloat32, math.MaxInt32}
	}
	return s.found[len(s.found)-1]
}

// A walk takes queries through the tree together, so that each leaf is read once for all of them.
type walk struct {
	*Tree
	*Metric
	waiting   []*seeker // a stack, with those that are in each box on the way down
	ruler     kernel.Ruler
	query     kernel.Query
	estimates [panelRows]float32
	room      float32 // for the kernels' rounding, which differs from Between's
}

func (t *Tree) walk(seekers []*seeker, m *Metric) {
	squares, columns := m.Distance != Manhattan, t.points.Columns
	w := &walk{Tree: t, Metric: m, room: 1 + float32(columns+4)/(1<<21)}
	w.ruler, w.query = kernel.Ruler{Caps: padded(m.Weights), Weights: padded(m.Weights), Squares: squares}, kernel.Query{Values: make([]float32, columns), Weights: make([]float32, columns), Squares: squares}
	for i, isNominal := range m.Nominal {
		if w.ruler.Caps[i] = math.MaxFloat32; isNominal {
			w.ruler.Caps[i] = 1
		}
	}
	for _, s := range seekers {
		w.scan(s.home, s)
	}
	if t.leaves > 1 {
		w.visit(t.root, seekers)
	}
}

// mayHold goes by the kernel's estimate, unless that is too near a tie to tell.
func (w *walk) mayHold(b *box, s *seeker) bool {
	estimate, worst := kernel.ToBox(s.query, b.low, b.high, &w.ruler), s.worst()
	return estimate*w.room < worst.Distance || estimate <= worst.Distance*w.room && Neighbor{w.toBox(s.query, b.low, b.high), b.firstRow}.isBefore(worst)
}

func (w *walk) visit(b *box, seekers []*seeker) {
	bottom := len(w.waiting)
	for _, s := range seekers {
		switch {
		case s.home == b || !w.mayHold(b, s):
		case b.rows != nil:
			w.scan(b, s)
		default:
			w.waiting = append(w.waiting, s)
		}
	}
	if inside := w.waiting[bottom:]; len(inside) > 0 {
		near := b.side(inside[len(inside)/2].query)
		w.visit(b.halves[near], inside)
		w.visit(b.halves[1-near], inside)
	}
	w.waiting = w.waiting[:bottom]
}

// scan measures the points that the kernel's estimates don't rule out.
func (w *walk) scan(b *box, s *seeker) {
	q, columns := &w.query, len(b.varying)
	q.Values, q.Weights, q.Numeric = q.Values[:columns], q.Weights[:columns], b.numeric
	for i, column := range b.varying {
		q.Values[i], q.Weights[i] = s.query[column], w.Weights[column]
	}
	constant, limit := kernel.ToBox(s.query, b.openLow, b.openHigh, &w.ruler), s.worst().Distance*w.room
	for at := 0; at < len(b.rows); at += panelRows {
		for marks := kernel.Mixed(&w.estimates, b.panels[at*columns:], q, constant, limit) & (1<<min(len(b.rows)-at, panelRows) - 1); marks != 0; marks &= marks - 1 {
			if i := bits.TrailingZeros64(marks); w.estimates[i] <= limit {
				row := b.rows[at+i]
				s.found = inserted(s.found, Neighbor{w.Between(s.query, w.points.Row(int(row))), row})
				limit = s.worst().Distance * w.room
			}
		}
	}
}

// Nearest is Search, for one query.
func (t *Tree) Nearest(query []float32, m *Metric, k int) []Neighbor {
	s := &seeker{padded(query), t.home(query), make([]Neighbor, 0, k)}
	t.walk([]*seeker{s}, m)
	return s.found
}

// Search returns each query's k nearest points, nearest first. Of equal ones the earlier row is nearer. Queries that are alike share a list.
func (t *Tree) Search(queries learn.Matrix, m *Metric, k int) [][]Neighbor {
	const together = 128
	type place struct{ leaf, query int32 }
	places, found := make([]place, queries.Rows), make([][]Neighbor, queries.Rows)
	learn.InBlocks(queries.Rows, func(from, to int) {
		for i := from; i < to; i++ {
			places[i] = place{int32(t.home(queries.Row(i)).number), int32(i)}
		}
	})
	slices.SortFunc(places, func(a, b place) int { return cmp.Compare(a.leaf, b.leaf) })
	learn.InBlocks(queries.Rows, func(from, to int) {
		block := places[from:to]
		slices.SortFunc(block, func(a, b place) int {
			if a.leaf != b.leaf {
				return cmp.Compare(a.leaf, b.leaf)
			}
			return slices.Compare(queries.Row(int(a.query)), queries.Row(int(b.query)))
		})
		var seekers []*seeker
		of, room := make([]*seeker, len(block)), make([]Neighbor, k*len(block))
		for i, p := range block {
			if query := queries.Row(int(p.query)); i == 0 || !slices.Equal(query, of[i-1].query[:len(query)]) {
				seekers = append(seekers, &seeker{padded(query), t.home(query), room[i*k : i*k : (i+1)*k]})
			}
			of[i] = seekers[len(seekers)-1]
		}
		for some := range slices.Chunk(seekers, together) {
			t.walk(some, m)
		}
		for i, p := range block {
			found[p.query] = of[i].found
		}
	})
	return found
}

// Without returns a row's neighbours, nearest first, but for itself: k from k + 1. It may leave the list as it is.
func Without(found []Neighbor, row, k int) []Neighbor {
	if at := slices.IndexFunc(found, func(n Neighbor) bool { return int(n.Row) == row }); at == 0 {
		found = found[1:]
	} else if at > 0 {
		found = slices.Concat(found[:at], found[at+1:])
	}
	return found[:min(k, len(found))]
}

// Nearer returns the first k of several lists.
func Nearer(k int, lists ...[]Neighbor) []Neighbor {
	found := make([]Neighbor, 0, k)
	for _, list := range lists {
		for _, n := range list {
			found = inserted(found, n)
		}
	}
	return found
}
