// Package neighbors finds exact nearest neighbours, and classifies by them.
package neighbors

import (
	"cmp"
	"math"
	"slices"

	"github.com/qoescope/qoescope/internal/learn"
	"github.com/qoescope/qoescope/internal/learn/kernel"
)

// Distance is a metric.
type Distance string

// The distances.
const (
	Euclidean Distance = "euclidean"
	Manhattan Distance = "manhattan"
)

// between adds in a fixed order, and its conversions forbid fused multiplies, so it is the same on every processor.
func (d Distance) between(a, b []float32) float32 {
	var even, odd float32
	if d == Manhattan {
		for i, x := range a {
			even, odd = odd, even+math.Float32frombits(math.Float32bits(x-b[i])&^(1<<31))
		}
		return even + odd
	}
	for i, x := range b[:len(a)] {
		even, odd = odd, even+float32((x-a[i])*(x-a[i]))
	}
	return float32(math.Sqrt(float64(even + odd)))
}

// panelRows fill four vector registers, and leafRows a second-level cache.
const panelRows, leafRows = 64, 256

// A panel is points as columns, so that a kernel scores them together. Scores are estimates: of
// the distance or, if that is Euclidean, of its square less the query's squared length.
type panel struct {
	columns, start []float32
	longest        float32 // squared length
}

func squaredLength(point []float32) (sum float32) {
	for _, v := range point {
		sum += v * v
	}
	return sum
}

func newPanel(distance Distance, points learn.Matrix, rows []int32) panel {
	p := panel{columns: make([]float32, points.Columns*panelRows), start: slices.Repeat([]float32{float32(math.Inf(1))}, panelRows)}
	for i, row := range rows {
		point, factor := points.Row(int(row)), float32(1)
		if p.start[i] = 0; distance == Euclidean {
			p.start[i], factor = squaredLength(point), -2
			p.longest = max(p.longest, p.start[i])
		}
		for j, v := range point {
			p.columns[j*panelRows+i] = factor * v
		}
	}
	return p
}

func (p *panel) score(distance Distance, queries, scores kernel.View) {
	run := kernel.Product
	if distance == Manhattan {
		run = kernel.Manhattan
	}
	run(scores, kernel.Repeated(p.start, queries.Rows), queries, kernel.Dense(p.columns, queries.Columns, panelRows))
}

// A leaf is points that lie close together.
type leaf struct {
	rows   []int32
	radius float32
	panels []panel
}

// An Index holds points in leaves, so that a search can skip those that the triangle inequality rules out.
type Index struct {
	distance Distance
	points   learn.Matrix
	leaves   []leaf
	centres  []panel
}

// NewIndex keeps points, of which there must be one.
func NewIndex(points learn.Matrix, distance Distance) *Index {
	x := &Index{distance: distance, points: points}
	for parts := [][]int32{learn.Sequence[int32](points.Rows)}; len(parts) > 0; {
		halves := make([][]int32, 2*len(parts))
		learn.Parallel(len(parts), func(i int) {
			if len(parts[i]) > leafRows {
				halves[2*i], halves[2*i+1] = bisect(points, parts[i])
			}
		})
		for _, part := range parts {
			if len(part) <= leafRows {
				x.leaves = append(x.leaves, leaf{rows: part})
			}
		}
		parts = slices.DeleteFunc(halves, func(half []int32) bool { return half == nil })
	}
	centres := learn.NewMatrix(len(x.leaves), points.Columns)
	learn.Parallel(len(x.leaves), func(i int) { x.fill(&x.leaves[i], centres.Row(i)) })
	for few := range slices.Chunk(learn.Sequence[int32](len(x.leaves)), panelRows) {
		x.centres = append(x.centres, newPanel(distance, centres, few))
	}
	return x
}

func (x *Index) fill(l *leaf, centre []float32) {
	for _, row := range l.rows {
		for j, v := range x.points.Row(int(row)) {
			centre[j] += v / float32(len(l.rows))
		}
	}
	for _, row := range l.rows {
		l.radius = max(l.radius, x.distance.between(centre, x.points.Row(int(row))))
	}
	for few := range slices.Chunk(l.rows, panelRows) {
		l.panels = append(l.panels, newPanel(x.distance, x.points, few))
	}
}

func dot(a, b []float32) float32 {
	var s0, s1, s2, s3 float32
	for ; len(a) >= 4 && len(b) >= 4; a, b = a[4:], b[4:] {
		s0, s1, s2, s3 = s0+a[0]*b[0], s1+a[1]*b[1], s2+a[2]*b[2], s3+a[3]*b[3]
	}
	for i, v := range a {
		s0 += v * b[i]
	}
	return s0 + s1 + s2 + s3
}

// bisect cuts rows across the line between two means of a sample, where that leaves whole panels.
func bisect(points learn.Matrix, rows []int32) (near, far []int32) {
	const sampled, rounds = 48, 4
	axis, point := make([]float32, points.Columns), func(i int) []float32 { return points.Row(int(rows[i*len(rows)/sampled])) }
	means := [2][]float32{slices.Clone(point(0)), slices.Clone(point(sampled / 2))}
	var cut float32
	for round := 0; ; round++ {
		for j := range axis {
			axis[j] = means[1][j] - means[0][j]
		}
		if cut = (dot(axis, means[0]) + dot(axis, means[1])) / 2; round == rounds {
			break
		}
		var counts [2]float32
		for i := range sampled {
			side := 0
			if dot(axis, point(i)) > cut {
				side = 1
			}
			counts[side]++
			for j, v := range point(i) {
				means[side][j] += (v - means[side][j]) / counts[side]
			}
		}
	}
	type placed struct {
		at  float32
		row int32
	}
	line, before := make([]placed, len(rows)), 0
	for i, row := range rows {
		if line[i] = (placed{dot(axis, points.Row(int(row))), row}); line[i].at <= cut {
			before++
		}
	}
	slices.SortFunc(line, func(a, b placed) int { return cmp.Compare(a.at, b.at) })
	for i := range line {
		rows[i] = line[i].row
	}
	before = min(max(before, len(rows)/8), len(rows)*7/8) // so that the depth stays logarithmic
	before = min(max((before+panelRows/2)/panelRows, 1), (len(rows)-1)/panelRows) * panelRows
	return rows[:before], rows[before:]
}
