package relief

import (
	"math"
	"slices"
	"testing"

	"github.com/qoescope/qoescope/internal/learn"
)

func weightsOf(ranker Ranker, d *Data, iterations, k int) []float64 {
	return Rank(ranker, d, Config{Iterations: iterations, K: k, Seed: 1})[iterations-1]
}

// Each of these four rows has a hit that differs by 1 in the second feature, and a miss that differs by 0.5 in the first, which is nearer.
func TestWorkedByHand(t *testing.T) {
	good, bad := learn.Labels{Known: 3}, learn.Labels{Has: 3, Known: 3}
	d := &Data{learn.Matrix{Rows: 4, Columns: 2, Values: []float32{0, 0, 0, 7, 0.5, 0, 0.5, 7}}, []bool{false, true}, []int{0, 1}, []learn.Labels{good, good, bad, bad}, 2}
	for _, test := range []struct {
		ranker Ranker
		k      int
		want   []float64
	}{{Unified, 1, []float64{1 + 2*0.5, 1 - 2}}, {ByLabel, 1, []float64{0.5, -1}}, {Regression, 2, []float64{0.5, -1}}} {
		if got := weightsOf(test.ranker, d, 1, test.k); !slices.EqualFunc(got, test.want, func(a, b float64) bool { return math.Abs(a-b) < 1e-9 }) {
			t.Errorf("%s: %v, want %v", test.ranker, got, test.want)
		}
	}
}

func TestEachRankerPutsPlantedCausesFirst(t *testing.T) {
	random := learn.Random(1, 1)
	d := &Data{Nominal: []bool{false, true, false, true, false, true, false, true}, FeatureOf: learn.Sequence[int](8), LabelCount: 4}
	for range 4000 {
		row := make([]float32, 8)
		for i := range row {
			if row[i] = random.Float32(); d.Nominal[i] {
				row[i] = float32(random.IntN(2 + 2*i))
			}
		}
		labels := learn.Labels{Known: 15 &^ (1 << random.IntN(20))} // some are missing
		for label := range d.LabelCount {
			if isSlow := row[3] < 2 || label < 2 && row[4] > 0.7 || label >= 2 && row[5] > 8; isSlow != (random.IntN(20) == 0) {
				labels.Has |= 1 << label & labels.Known
			}
		}
		d.Points.Append(row)
		d.Labels = append(d.Labels, labels)
	}
	for _, ranker := range Rankers() {
		if w := weightsOf(ranker, d, 1000, 10); slices.Min(w[3:6]) <= max(slices.Max(w[:3]), slices.Max(w[6:])) {
			t.Errorf("%s: %.3f", ranker, w)
		}
	}
}

func TestCorrectedWeightsDoNotFavourManyValues(t *testing.T) {
	random := learn.Random(2, 2)
	d := &Data{Nominal: []bool{false, true, false}, FeatureOf: learn.Sequence[int](3), LabelCount: 4}
	for range 3000 {
		row, labels := []float32{random.Float32(), float32(random.IntN(30)), random.Float32()}, learn.Labels{Known: 15}
		for label := range d.LabelCount {
			if float64(row[0])+0.2*random.NormFloat64() > 0.8 {
				labels.Has |= 1 << label
			}
		}
		d.Points.Append(row)
		d.Labels = append(d.Labels, labels)
	}
	for _, ranker := range Rankers() {
		if w := Rank(ranker, d, Config{Iterations: 1000, K: 10, Corrects: true})[999]; w[0] <= max(w[1], w[2]) {
			t.Errorf("%s: %.3f", ranker, w)
		}
	}
}
