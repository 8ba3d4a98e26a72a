package mlknn

import (
	"cmp"
	"math"
	"os"
	"slices"
	"testing"

	"github.com/qoescope/qoescope/internal/learn"
	"github.com/qoescope/qoescope/internal/learn/neighbors"
	"github.com/qoescope/qoescope/internal/table"
	"github.com/qoescope/qoescope/internal/testenv"
)

func search(points, queries learn.Matrix, k int) [][]neighbors.Neighbor {
	m := &neighbors.Metric{Nominal: make([]bool, points.Columns), Weights: slices.Repeat([]float32{1}, points.Columns)}
	return neighbors.NewTree(points, learn.Sequence[int32](points.Rows), m).Search(queries, m, k)
}

func TestWorkedByHand(t *testing.T) {
	points := learn.Matrix{Rows: 6, Columns: 1, Values: []float32{0, 1, 10, 11, 13, 50}}
	labels := []learn.Labels{{Has: 1, Known: 1}, {Has: 1, Known: 1}, {Known: 1}, {Known: 1}, {Has: 1, Known: 1}, {}}
	// The prior is 4/7. Rows with the label have 1, 1 and 0 such neighbours, and the others 0 and 0.
	want := []float64{4.0 * 2 / 5 / (4.0*2/5 + 3.0*3/4), 4.0 * 3 / 5 / (4.0*3/5 + 3.0*1/4), 4.0 / 7}
	p, got := Fit(labels, 1, search(points, points, 2), 1), make([]float32, 1)
	for i, found := range search(points, learn.Matrix{Rows: 3, Columns: 1, Values: []float32{9, -5, 60}}, 1) {
		if p.Chances(labels, found, got); math.Abs(float64(got[0])-want[i]) > 1e-6 {
			t.Errorf("query %d: %v, want %v", i, got[0], want[i])
		}
	}
}

func readMulan(t *testing.T, name string, count int) (points learn.Matrix, labels []learn.Labels) {
	file, err := os.Open(testenv.Data(t, "tables/multilabel/"+name+".arff"))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }() // it was only read
	rows, err := table.Load(table.Source{Name: name, In: file}, func(string) bool { return false })
	if err != nil {
		t.Fatal(err)
	}
	points = learn.NewMatrix(rows.Rows(), len(rows.Columns)-count)
	for row := range rows.Rows() {
		own := learn.Labels{Known: 1<<count - 1}
		for i := range rows.Columns {
			if i < points.Columns {
				points.Row(row)[i] = float32(rows.Numbers(row)[i])
			} else if rows.Text(row, i) == "1" {
				own.Has |= 1 << (i - points.Columns)
			}
		}
		labels = append(labels, own)
	}
	return points, labels
}

// measures returns a row's Hamming loss, one-error, coverage, ranking loss and average precision.
func measures(truth learn.Labels, chances []float32) (m [5]float64) {
	order := learn.Sequence[int](len(chances))
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(chances[b], chances[a]) })
	var relevant, others float64
	for rank, label := range order {
		has, _ := truth.Of(label)
		if has != (chances[label] > 0.5) {
			m[0] += 1 / float64(len(order))
		}
		if has {
			relevant++
			m[2], m[3], m[4] = float64(rank), m[3]+others, m[4]+relevant/float64(rank+1)
		} else if others++; rank == 0 {
			m[1] = 1
		}
	}
	m[3], m[4] = m[3]/max(relevant*others, 1), m[4]/relevant
	return m
}

// The references are an independent implementation's, to four decimals.
func TestMulansSets(t *testing.T) {
	for _, test := range []struct {
		name   string
		labels int
		want   [5]float64
	}{{"emotions", 6, [5]float64{.2937, .4059, 2.4901, .2829, .6938}}, {"yeast", 14, [5]float64{.1980, .2345, 6.4144, .1715, .7585}}} {
		points, labels := readMulan(t, test.name+"-train", test.labels)
		queries, truth := readMulan(t, test.name+"-test", test.labels)
		p, chances, got := Fit(labels, test.labels, search(points, points, 11), 10), make([]float32, test.labels), [5]float64{}
		for row, found := range search(points, queries, 10) {
			p.Chances(labels, found, chances)
			for i, value := range measures(truth[row], chances) {
				got[i] += value / float64(queries.Rows)
			}
		}
		if t.Logf("%s: %.4f", test.name, got); !slices.EqualFunc(got[:], test.want[:], func(a, b float64) bool { return math.Abs(a-b) < 0.0001 }) {
			t.Errorf("%s: %.4f, want %v", test.name, got, test.want)
		}
	}
}
