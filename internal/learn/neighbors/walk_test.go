package neighbors

import (
	"cmp"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/qoescope/qoescope/internal/learn"
	"github.com/qoescope/qoescope/internal/testenv"
)

func TestMetric(t *testing.T) {
	for distance, want := range map[Distance]float64{Euclidean: 2*0.25 + 3, Manhattan: 2*0.5 + 3} {
		m := Metric{distance, []bool{false, true, true}, []float32{2, 3, 5}}
		if got := m.Between([]float32{0.25, 7, 4}, []float32{0.75, 70, 4}); math.Abs(float64(got)-want) > 1e-6 {
			t.Errorf("%s: %v, want %v", distance, got, want)
		}
	}
}

func TestTreeAgreesWithBruteForce(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		random, columns, k := learn.Random(rapid.Uint64().Draw(t, "seed"), 0), rapid.IntRange(1, 20).Draw(t, "columns"), rapid.IntRange(1, 20).Draw(t, "k")
		shaping, m, levels := &Metric{}, &Metric{Distance: rapid.SampledFrom([]Distance{Euclidean, Manhattan}).Draw(t, "distance")}, make([]int, columns)
		for i := range levels {
			levels[i] = []int{1, 2, 10, 1000}[random.IntN(4)] // the few make ties
			m.Nominal, m.Weights = append(m.Nominal, random.IntN(2) == 0), append(m.Weights, []float32{0, 1, 1, 3 * random.Float32()}[random.IntN(4)])
			shaping.Nominal, shaping.Weights = m.Nominal, append(shaping.Weights, random.Float32())
		}
		draw := func(rows, least int) learn.Matrix {
			points := learn.NewMatrix(rows, columns)
			for i := range points.Values {
				if points.Values[i] = float32(least + random.IntN(levels[i%columns]-least)); !m.Nominal[i%columns] {
					points.Values[i] /= float32(levels[i%columns])
				}
			}
			return points
		}
		points, queries := draw(1+random.IntN(3000), 0), draw(12, -1)
		tree := NewTree(points, learn.Sequence[int32](points.Rows), []*Metric{m, shaping}[random.IntN(2)])
		for q, got := range tree.Search(queries, m, k) {
			want := make([]Neighbor, points.Rows)
			for row := range want {
				want[row] = Neighbor{m.Between(queries.Row(q), points.Row(row)), int32(row)}
			}
			slices.SortStableFunc(want, func(a, b Neighbor) int { return cmp.Compare(a.Distance, b.Distance) })
			if want = want[:min(k, len(want))]; !slices.Equal(got, want) || !slices.Equal(tree.Nearest(queries.Row(q), m, k), want) {
				t.Fatalf("query %d: %v, want %v", q, got, want)
			}
		}
	})
}

func TestARowIsLeftOutByIndex(t *testing.T) {
	twins := []Neighbor{{0, 1}, {0, 2}, {0, 3}}
	for row, want := range map[int][]Neighbor{1: {{0, 2}, {0, 3}}, 2: {{0, 1}, {0, 3}}, 9: {{0, 1}, {0, 2}}} {
		if got := Without(twins, row, 2); !slices.Equal(got, want) {
			t.Errorf("without %d: %v", row, got)
		}
	}
}
