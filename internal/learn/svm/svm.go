// Package svm holds the linear support-vector machine.
package svm

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"gonum.org/v1/gonum/blas/blas32"

	"github.com/qoescope/qoescope/internal/learn"
)

// A Model has a plane for each pair of classes.
type Model struct {
	Classes int `json:"classes"`
	// Planes has each pair's weights and then its bias, by the first class and then the second. The first's side is positive.
	Planes learn.Matrix `json:"planes"`
}

func pairsOf(classes int) (pairs [][2]int) {
	for first := range classes {
		for second := first + 1; second < classes; second++ {
			pairs = append(pairs, [2]int{first, second})
		}
	}
	return pairs
}

// Train minimises half the squared weights plus cost times the hinge loss.
func Train(data *learn.Dataset, cost float64, seed uint64, progress learn.Progress) *Model {
	pairs, byClass := pairsOf(data.Classes), data.RowsByClass()
	m := &Model{data.Classes, learn.NewMatrix(len(pairs), data.Columns+1)}
	learn.Parallel(len(pairs), func(i int) {
		separate(m.Planes.Row(i), data.Matrix, byClass[pairs[i][0]], byClass[pairs[i][1]], float32(cost), learn.Random(seed, i))
		progress.Add(1 / float64(len(pairs)))
	})
	return m
}

// separate finds one plane. The solver treats the bias as a weight, and so penalises how far it
// moves. Starting again from where it got to, until it stays there, leaves it free, as it should be.
func separate(plane []float32, all learn.Matrix, first, second []int, cost float32, random *rand.Rand) {
	const mostStarts = 50
	var terms []term
	for side, rows := range [][]int{first, second} {
		for _, row := range rows {
			terms = append(terms, term{point: all.Row(row), sign: float32(1 - 2*side), length: dot(all.Row(row), all.Row(row)) + biasWeight(all.Columns)})
		}
	}
	bias, start := &plane[all.Columns], float32(0)
	for range mostStarts {
		descend(plane, terms, cost, random)
		moved := *bias - start
		if max(moved, -moved) < tolerance {
			return
		}
		start, *bias = *bias, *bias+moved
	}
}

const tolerance = 0.01

// biasWeight is the square of the constant feature that gives the bias: as large as all the standardised ones together.
func biasWeight(features int) float32 { return float32(features) }

// A term is one row's part of the dual problem.
type term struct {
	point               []float32
	sign, length, alpha float32
}

func dot(a, b []float32) float32 { return blas32.Implementation().Sdot(len(a), a, 1, b, 1) }

func margin(plane, point []float32) float32 { return dot(point, plane) + plane[len(point)] }

// descend is dual coordinate descent with shrinking (Hsieh and others, 2008, algorithm 3).
func descend(plane []float32, terms []term, cost float32, random *rand.Rand) {
	const mostRounds, unbounded = 1000, math.MaxFloat32
	active, lastHigh, lastLow := len(terms), float32(unbounded), float32(-unbounded)
	for range mostRounds {
		random.Shuffle(active, func(i, j int) { terms[i], terms[j] = terms[j], terms[i] })
		var high, low float32
		for i := 0; i < active; i++ {
			t := &terms[i]
			slope := t.sign*margin(plane, t.point) - 1
			if t.alpha == 0 && slope > lastHigh || t.alpha == cost && slope < lastLow {
				active--
				terms[i], terms[active] = terms[active], terms[i]
				i--
			} else if alpha := min(max(t.alpha-slope/t.length, 0), cost); alpha != t.alpha {
				change := (alpha - t.alpha) * t.sign
				blas32.Implementation().Saxpy(len(t.point), change, t.point, 1, plane, 1)
				plane[len(t.point)] += change * biasWeight(len(t.point))
				t.alpha, high, low = alpha, max(high, slope), min(low, slope)
			}
		}
		switch {
		case high-low > tolerance:
			lastHigh, lastLow = cmp.Or(high, unbounded), cmp.Or(low, -unbounded)
		case active < len(terms):
			active, lastHigh, lastLow = len(terms), unbounded, -unbounded
		default:
			return
		}
	}
}

// score gives each class its least margin over a rival, so one that beats all others wins.
func (m *Model) score(pairs [][2]int, row, scores []float32) {
	for i := range scores {
		scores[i] = math.MaxFloat32
	}
	for i, pair := range pairs {
		lead := margin(m.Planes.Row(i), row)
		scores[pair[0]], scores[pair[1]] = min(scores[pair[0]], lead), min(scores[pair[1]], -lead)
	}
}

// Predict turns margins into shares. They rank rows by sureness, and are not calibrated.
func (m *Model) Predict(rows learn.Matrix) learn.Matrix {
	pairs := pairsOf(m.Classes)
	return learn.MapRows(rows, m.Classes, func(row, out []float32) {
		m.score(pairs, row, out)
		learn.Softmax(out)
	})
}

// Check is that of a learn.Classifier.
func (m *Model) Check(features, classes int) error {
	if m.Classes != classes || m.Planes.Rows != classes*(classes-1)/2 || m.Planes.Columns != features+1 {
		return learn.ErrShape
	}
	return nil
}

// strongest returns the features with the greatest positive pulls.
func strongest(pulls []float32, most int) []int {
	order := slices.DeleteFunc(learn.Sequence[int](len(pulls)), func(i int) bool { return pulls[i] <= 0 })
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(pulls[b], pulls[a]) })
	return order[:min(most, len(order))]
}

// Describe lists the features that weigh most between each two classes.
func (m *Model) Describe(names learn.Names) string {
	var text strings.Builder
	for i, pair := range pairsOf(m.Classes) {
		weights := m.Planes.Row(i)[:m.Planes.Columns-1]
		sizes := make([]float32, len(weights))
		for j, w := range weights {
			sizes[j] = max(w, -w)
		}
		fmt.Fprintf(&text, "%s and not %s, by the greatest weights for a standard deviation:\n", names.Classes[pair[1]], names.Classes[pair[0]])
		for _, j := range strongest(sizes, 8) {
			fmt.Fprintf(&text, "  %+.2f  %s\n", -weights[j], names.Features[j])
		}
	}
	return text.String()
}

// Explain names the standardised features that most set the row's class ahead of its closest rival.
func (m *Model) Explain(row []float32, names learn.Names) string {
	pairs, scores := pairsOf(m.Classes), make([]float32, m.Classes)
	m.score(pairs, row, scores)
	best, pulls := learn.Best(scores), make([]float32, len(row))
	for i, pair := range pairs {
		for side, sign := range []float32{1, -1} {
			if pair[side] == best && sign*margin(m.Planes.Row(i), row) == scores[best] {
				for j, v := range row {
					pulls[j] = sign * v * m.Planes.Row(i)[j]
				}
			}
		}
	}
	var reasons []string
	for _, j := range strongest(pulls, 3) {
		if name := names.Features[j]; strings.Contains(name, learn.Is) {
			reasons = append(reasons, learn.Test{Feature: j, Threshold: 0.5, Above: row[j] > 0}.Describe(names))
		} else if row[j] > 0 {
			reasons = append(reasons, "high "+name)
		} else {
			reasons = append(reasons, "low "+name)
		}
	}
	return cmp.Or(strings.Join(reasons, ", "), "no feature stands out")
}
