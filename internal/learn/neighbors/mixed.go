package neighbors

import (
	"math"
	"slices"

	"github.com/qoescope/qoescope/internal/learn"
	"github.com/qoescope/qoescope/internal/learn/kernel"
)

// A Metric sums over columns a weight times their gap, which is squared if it is Euclidean. No root is taken.
// A nominal column holds codes, whose gap is 0 or 1. Weights are not negative.
type Metric struct {
	Distance Distance  `json:"distance"`
	Nominal  []bool    `json:"nominal"`
	Weights  []float32 `json:"weights"`
}

// term takes a gap that is not negative. Its conversions forbid fused multiplies, so it is the same on every processor.
func (m *Metric) term(column int, gap float32, squares bool) float32 {
	switch {
	case m.Nominal[column] && gap > 0:
		return m.Weights[column]
	case squares:
		return float32(m.Weights[column] * float32(gap*gap))
	}
	return float32(m.Weights[column] * gap)
}

func positivePart(v float32) float32 {
	bits := math.Float32bits(v)
	return math.Float32frombits(bits &^ uint32(int32(bits)>>31))
}

// toBox is the distance to the nearest place in a box. It rounds as Between does, so it is never above that of a point inside.
func (m *Metric) toBox(query, low, high []float32) (sum float32) {
	squares := m.Distance != Manhattan
	for i, v := range query[:len(m.Weights)] {
		sum += m.term(i, positivePart(low[i]-v)+positivePart(v-high[i]), squares)
	}
	return sum
}

// Between returns the distance of two points.
func (m *Metric) Between(a, b []float32) float32 { return m.toBox(a, b, b) }

// A Tree finds exact neighbours among points with nominal and numeric columns, of which there are some tens at most. It
// splits first on the columns that weigh most, so that a query seldom leaves the points that share its heavy values.
type Tree struct {
	points learn.Matrix
	root   *box
	leaves int
}

// boxRows is few enough panels to stay in the first-level cache while a block's queries pass.
const boxRows = 4 * panelRows

// A box bounds some points. It has two halves, or else it is a leaf.
type box struct {
	low, high []float32 // padded to whole groups, as queries are
	firstRow  int32
	halves    [2]*box
	column    int // -1 where all its points are alike
	threshold float32

	number  int
	rows    []int32
	varying []int // its columns that are not constant, the numeric ones first
	numeric int
	panels  []float32
	// The box without bounds on the columns that vary, for what the others add.
	openLow, openHigh []float32
}

// NewTree takes some rows of points, one at the least, which it reorders. It can be searched by any metric, but is shaped for this one.
func NewTree(points learn.Matrix, rows []int32, m *Metric) *Tree {
	t := &Tree{points: points, root: grow(points, rows, m)}
	var number func(b *box)
	number = func(b *box) {
		if b.rows != nil {
			b.number, t.leaves = t.leaves, t.leaves+1
			return
		}
		number(b.halves[0])
		number(b.halves[1])
	}
	number(t.root)
	return t
}

func padded(values []float32) []float32 {
	whole := make([]float32, kernel.Padded(len(values)))
	copy(whole, values)
	return whole
}

func grow(points learn.Matrix, rows []int32, m *Metric) *box {
	b := &box{low: padded(points.Row(int(rows[0]))), high: padded(points.Row(int(rows[0]))), firstRow: slices.Min(rows), column: -1}
	for _, row := range rows {
		for i, v := range points.Row(int(row)) {
			if v < b.low[i] {
				b.low[i] = v
			} else if v > b.high[i] {
				b.high[i] = v
			}
		}
	}
	var widest float32
	for i := range points.Columns {
		if width := m.term(i, b.high[i]-b.low[i], m.Distance != Manhattan); width > widest {
			b.column, widest = i, width
		}
	}
	if len(rows) <= boxRows {
		b.fill(points, rows, m.Nominal)
		return b
	}
	middle := b.divide(points, rows)
	parts, growHalf := [2][]int32{rows[:middle], rows[middle:]}, learn.Parallel
	if len(rows) < 64*boxRows {
		growHalf = func(_ int, job func(int)) { job(0); job(1) }
	}
	growHalf(2, func(i int) { b.halves[i] = grow(points, parts[i], m) })
	return b
}

// divide puts first the rows up to a sample's median, and returns how many those are. Points that are alike go by their rows.
func (b *box) divide(points learn.Matrix, rows []int32) (middle int) {
	const sampled = 63
	if b.column < 0 {
		slices.Sort(rows)
		return len(rows) / 2
	}
	var sample [sampled]float32
	for i := range sample {
		sample[i] = points.Row(int(rows[i*len(rows)/sampled]))[b.column]
	}
	slices.Sort(sample[:])
	if b.threshold = sample[sampled/2]; b.threshold == b.high[b.column] {
		b.threshold = math.Nextafter32(b.threshold, b.low[b.column])
	}
	for i, row := range rows {
		if points.Row(int(row))[b.column] <= b.threshold {
			rows[i], rows[middle], middle = rows[middle], row, middle+1
		}
	}
	return middle
}

func (b *box) fill(points learn.Matrix, rows []int32, nominal []bool) {
	for _, wantsNominal := range []bool{false, true} {
		b.numeric = len(b.varying)
		for i := range nominal {
			if nominal[i] == wantsNominal && b.low[i] < b.high[i] {
				b.varying = append(b.varying, i)
			}
		}
	}
	b.openLow, b.openHigh = slices.Clone(b.low), slices.Clone(b.high)
	for _, i := range b.varying {
		b.openLow[i], b.openHigh[i] = -math.MaxFloat32, math.MaxFloat32
	}
	slices.Sort(rows)
	b.rows, b.panels = rows, make([]float32, (len(rows)+panelRows-1)/panelRows*panelRows*len(b.varying))
	for at, row := range rows {
		for i, column := range b.varying {
			b.panels[(at/panelRows*len(b.varying)+i)*panelRows+at%panelRows] = points.Row(int(row))[column]
		}
	}
}

// side returns the half that a query lies in.
func (b *box) side(query []float32) int {
	if b.column >= 0 && query[b.column] > b.threshold {
		return 1
	}
	return 0
}

func (t *Tree) home(query []float32) *box {
	b := t.root
	for b.rows == nil {
		b = b.halves[b.side(query)]
	}
	return b
}
