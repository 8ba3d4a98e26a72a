// Package learn holds what every learner shares: data, scaling, folds, scores
// and the model file. It knows nothing of networks.
package learn

import (
	"errors"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/qoescope/qoescope/internal/learn/kernel"
)

// A Matrix is rows of finite numbers.
type Matrix struct {
	Rows    int `json:"rows"`
	Columns int `json:"columns"`
	// Values has row after row. A model file holds them as bytes, after its JSON.
	Values []float32 `json:"-"`
}

// NewMatrix returns a matrix of zeros.
func NewMatrix(rows, columns int) Matrix { return Matrix{rows, columns, make([]float32, rows*columns)} }

// Row returns row i, not a copy of it.
func (m Matrix) Row(i int) []float32 { return m.Values[i*m.Columns : (i+1)*m.Columns] }

// Slice returns some rows that follow one another, not a copy of them.
func (m Matrix) Slice(from, to int) Matrix {
	return Matrix{to - from, m.Columns, m.Values[from*m.Columns : to*m.Columns]}
}

// Append adds a row.
func (m *Matrix) Append(row []float32) {
	m.Rows, m.Columns, m.Values = m.Rows+1, len(row), append(m.Values, row...)
}

// Take returns a copy of some rows.
func (m Matrix) Take(rows []int) Matrix {
	taken := NewMatrix(len(rows), m.Columns)
	InBlocks(len(rows), func(from, to int) {
		for i := from; i < to; i++ {
			copy(taken.Row(i), m.Row(rows[i]))
		}
	})
	return taken
}

// View returns the matrix as kernels take it.
func (m Matrix) View() kernel.View { return kernel.Dense(m.Values, m.Rows, m.Columns) }

// A Dataset is rows of features, each with a class. Learners need one row and one feature at the least.
type Dataset struct {
	Matrix
	Labels  []int // from 0 to Classes - 1
	Classes int
	// Weights say how often a forest draws each row. They are nil where all are equal.
	Weights []float64
}

// Subset returns a copy of some rows, without weights.
func (d *Dataset) Subset(rows []int) *Dataset {
	return &Dataset{Matrix: d.Take(rows), Labels: Pick(d.Labels, rows), Classes: d.Classes}
}

// Pick returns the values at some indexes.
func Pick[T any](values []T, indexes []int) []T {
	picked := make([]T, len(indexes))
	for i, at := range indexes {
		picked[i] = values[at]
	}
	return picked
}

// Sequence returns the numbers from 0 to n - 1.
func Sequence[T int | int32](n int) []T {
	numbers := make([]T, n)
	for i := range numbers {
		numbers[i] = T(i)
	}
	return numbers
}

// RowsByClass returns each class's rows, in order.
func (d *Dataset) RowsByClass() [][]int {
	rows := make([][]int, d.Classes)
	for i, label := range d.Labels {
		rows[label] = append(rows[label], i)
	}
	return rows
}

// A Classifier is a trained model. It is safe for concurrent use.
type Classifier interface {
	// Predict returns, for each row, the classes' shares, which sum to 1.
	Predict(rows Matrix) Matrix
	// Check reports whether a model from a file can be run on so many features and classes.
	Check(features, classes int) error
}

// ErrShape is Check's usual complaint.
var ErrShape = errors.New("its parts don't fit its features and classes")

// Names are those of a model's features and classes.
type Names struct{ Features, Classes []string }

// An Explainer is a classifier that can say why.
type Explainer interface {
	// Describe returns the whole model, in lines for a person.
	Describe(names Names) string
	// Explain says in one line why a row gets its class.
	Explain(row []float32, names Names) string
}

// Progress is told each time that a share of some work, of 1 in all, is done. It may be called from any goroutine, and may be nil.
type Progress func(share float64)

// Add tells p.
func (p Progress) Add(share float64) {
	if p != nil {
		p(share)
	}
}

// Part returns the progress of work that is a share of p's.
func (p Progress) Part(share float64) Progress { return func(done float64) { p.Add(share * done) } }

// Random returns one of a seed's independent streams.
func Random(seed uint64, stream int) *rand.Rand { return rand.New(rand.NewPCG(seed, uint64(stream))) }

// Parallel does jobs 0 to n - 1 on every core.
func Parallel(n int, job func(i int)) {
	var next atomic.Int64
	work := func() {
		for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
			job(i)
		}
	}
	var helpers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), n) - 1 {
		helpers.Go(work)
	}
	work()
	helpers.Wait()
}

// BlockRows is fixed, so that sums over blocks don't depend on the number of cores.
const BlockRows = 1024

// InBlocks is Parallel over blocks of n rows.
func InBlocks(n int, job func(from, to int)) {
	if n > 0 && n <= BlockRows { // as for a single flow, where starting helpers would cost more than the job
		job(0, n)
		return
	}
	Parallel((n+BlockRows-1)/BlockRows, func(i int) { job(i*BlockRows, min((i+1)*BlockRows, n)) })
}

// MapRows returns a matrix that fill makes row by row, on every core.
func MapRows(rows Matrix, columns int, fill func(row, out []float32)) Matrix {
	out := NewMatrix(rows.Rows, columns)
	InBlocks(rows.Rows, func(from, to int) {
		for i := from; i < to; i++ {
			fill(rows.Row(i), out.Row(i))
		}
	})
	return out
}

// Best returns the index of the first greatest share.
func Best[T float32 | float64 | int32](shares []T) (best int) {
	for i, share := range shares {
		if share > shares[best] {
			best = i
		}
	}
	return best
}

// Softmax turns scores into shares, in place.
func Softmax(scores []float32) {
	const leastExponent = -40 // no share is denormal
	top := slices.Max(scores)
	for i, score := range scores {
		scores[i] = float32(math.Exp(float64(max(score-top, leastExponent))))
	}
	Normalise(scores)
}

// Normalise scales values so that they sum to 1.
func Normalise(values []float32) {
	var sum float32
	for _, v := range values {
		sum += v
	}
	for i := range values {
		values[i] /= sum
	}
}
