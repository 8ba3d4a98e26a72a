package neighbors

import (
	"cmp"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/qoescope/qoescope/internal/learn"
	"github.com/qoescope/qoescope/internal/testenv"
)

func TestSearchIsExact(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		columns, k := rapid.IntRange(1, 20).Draw(t, "columns"), rapid.IntRange(1, 20).Draw(t, "k")
		distance := rapid.SampledFrom([]Distance{Euclidean, Manhattan}).Draw(t, "distance")
		// Few levels give ties. A far offset makes the kernels' estimates lose their digits.
		levels, offset := rapid.SampledFrom([]int{2, 1000}).Draw(t, "levels"), rapid.SampledFrom([]float32{0, 5000}).Draw(t, "offset")
		random := learn.Random(rapid.Uint64().Draw(t, "seed"), 0)
		clusters := func(rows int) learn.Matrix {
			m := learn.NewMatrix(rows, columns)
			for i := range m.Values {
				m.Values[i] = offset + float32(i/columns%5*(i%columns%3)*3) + float32(random.IntN(levels))/float32(levels)
			}
			return m
		}
		points, queries := clusters(rapid.SampledFrom([]int{1, 10, 300, 1500}).Draw(t, "points")), clusters(10)
		for q, got := range NewIndex(points, distance).Search(queries, k) {
			var all []Neighbor
			for row := range points.Rows {
				all = append(all, Neighbor{distance.between(queries.Row(q), points.Row(row)), int32(row)})
			}
			slices.SortStableFunc(all, func(a, b Neighbor) int { return cmp.Compare(a.Distance, b.Distance) })
			if want := all[:min(k, len(all))]; !slices.Equal(got, want) {
				t.Fatalf("%v, want %v", got, want)
			}
		}
	})
}

func TestDistancesCanDisagree(t *testing.T) {
	// From the origin, (3, 4) lies 5 or 7 away, and (6, 0) lies 6.
	data := &learn.Dataset{Rows: 2, Columns: 2, Values: []float32{3, 4, 6, 0}, Labels: []int{0, 1}, Classes: 2}
	for distance, want := range map[Distance]int{Euclidean: 0, Manhattan: 1} {
		if got := learn.Best(Train(data, 2, distance).Predict(learn.NewMatrix(1, 2)).Values); got != want {
			t.Errorf("%s: class %d, want %d", distance, got, want)
		}
	}
}
