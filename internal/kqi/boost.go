package kqi

import (
	"math"
	"slices"
	"sort"

	"github.com/qoescope/qoescope/internal/learn"
	"github.com/qoescope/qoescope/internal/learn/tree"
)

const (
	// A value's history counts half after halfLife days, and the mean of all counts as priorWeight fresh samples.
	halfLife, priorWeight = 1.5, 0.3
	historyFolds          = 5
	// mostBoosted rows grow the trees. Every row counts in the histories.
	mostBoosted = 100_000
	percentiles = 100
)

// boosted has trees for each label on the numeric columns and, for each nominal one, on its value's recent history: the share of bad delays, and their mean rank.
type boosted struct {
	Numeric []int          `json:"numeric"`
	Nominal []int          `json:"nominal"`
	Labels  []boostedDelay `json:"labels"`
}

type boostedDelay struct {
	// Histories has one for each nominal column: a row of both figures for the unseen value, and then for each code.
	Histories []learn.Matrix `json:"histories"`
	Risk      tree.Logistic  `json:"risk"`
	Rank      tree.Logistic  `json:"rank"`
	Quantiles []float32      `json:"quantiles"`
}

// A tally is samples' weight, and their weighted sums of being bad and of rank.
type tally struct{ weight, bad, rank float64 }

func (t *tally) add(other tally, sign float64) {
	*t = tally{t.weight + sign*other.weight, t.bad + sign*other.bad, t.rank + sign*other.rank}
}

func (t tally) write(mean tally, out []float32) {
	weight := max(t.weight, 0) + priorWeight
	out[0], out[1] = float32((t.bad+priorWeight*mean.bad)/weight), float32((t.rank+priorWeight*mean.rank)/weight)
}

func trainBoosted(w *window, s *Settings) *boosted {
	b := &boosted{Labels: make([]boostedDelay, w.LabelCount)}
	for column, isNominal := range w.Nominal {
		if !w.varies(column) {
			continue
		}
		if isNominal {
			b.Nominal = append(b.Nominal, column)
		} else if w.Features[w.FeatureOf[column]].Name != dateFeature { // the histories' fading stands for it
			b.Numeric = append(b.Numeric, column)
		}
	}
	if b.width() == 0 { // trees need a column
		b.Numeric = []int{0}
	}
	for label := range b.Labels {
		b.trainDelay(w, label, s)
	}
	return b
}

func (w *window) varies(column int) bool {
	for row := range w.Points.Rows {
		if w.Points.Row(row)[column] != w.Points.Row(0)[column] {
			return true
		}
	}
	return false
}

// outcomesOf returns the rows where a label is known, in the seed's order, and for each whether it is bad and its delay's rank from 0 to 1.
func (w *window) outcomesOf(label int, seed uint64) (rows []int, bad, ranks []float32) {
	sorted := w.sorted[label]
	for _, row := range learn.Random(seed, 0).Perm(w.Points.Rows) {
		if v := w.delays.Row(row)[label]; v >= 0 {
			below, _ := slices.BinarySearch(sorted, v)
			upTo := below + sort.Search(len(sorted)-below, func(i int) bool { return sorted[below+i] > v })
			rows, bad, ranks = append(rows, row), append(bad, float32(w.Labels[row].Has>>label&1)), append(ranks, float32(below+upTo)/float32(2*len(sorted)))
		}
	}
	return rows, bad, ranks
}

// trainDelay gives a training row the history of the other folds, so that the trees trust it no more than they may tomorrow.
func (b *boosted) trainDelay(w *window, label int, s *Settings) {
	d := &b.Labels[label]
	rows, bad, ranks := w.outcomesOf(label, s.Seed)
	if rows == nil {
		return
	}
	var mean tally
	own, grown := make([]tally, len(rows)), min(len(rows), mostBoosted)
	for i, row := range rows {
		weight := math.Exp2((w.moments[row].days() - w.moments[0].days()) / halfLife)
		own[i] = tally{weight, weight * float64(bad[i]), weight * float64(ranks[i])}
		mean.add(tally{1, float64(bad[i]), float64(ranks[i])}, 1/float64(len(rows)))
	}
	features := learn.NewMatrix(grown, b.width())
	d.Histories = make([]learn.Matrix, len(b.Nominal))
	learn.Parallel(len(b.Nominal), func(at int) {
		codeOf, codes := func(i int) int { return int(w.Points.Row(rows[i])[b.Nominal[at]]) - unseen }, 0
		for i := range rows {
			codes = max(codes, codeOf(i)+1)
		}
		tallies := make([][1 + historyFolds]tally, codes)
		for i := range rows {
			tallies[codeOf(i)][historyFolds].add(own[i], 1)
			tallies[codeOf(i)][i%historyFolds].add(own[i], 1)
		}
		for i := range grown {
			others := tallies[codeOf(i)][historyFolds]
			others.add(tallies[codeOf(i)][i%historyFolds], -1)
			others.write(mean, features.Row(i)[len(b.Numeric)+2*at:])
		}
		d.Histories[at] = learn.NewMatrix(codes, 2)
		for code := range tallies {
			tallies[code][historyFolds].write(mean, d.Histories[at].Row(code))
		}
	})
	for i := range grown {
		b.copyNumbers(w.Points.Row(rows[i]), features.Row(i))
	}
	leaves := min(max(int(math.Sqrt(float64(grown))/8), 4), 31)
	models := tree.TrainLogistic(features, [][]float32{bad[:grown], ranks[:grown]}, leaves, tree.Config{Trees: s.Trees})
	d.Risk, d.Rank = models[0], models[1]
	for i := range percentiles + 1 {
		d.Quantiles = append(d.Quantiles, learn.Quantile(w.sorted[label], float64(i)/percentiles))
	}
}

func (b *boosted) width() int { return len(b.Numeric) + 2*len(b.Nominal) }

func (b *boosted) copyNumbers(point, features []float32) {
	for i, column := range b.Numeric {
		features[i] = point[column]
	}
}

// predict gives for a delay the one that has the expected rank.
func (b *boosted) predict(points learn.Matrix, p *Predictions) {
	learn.InBlocks(points.Rows, func(from, to int) {
		features := make([]float32, b.width())
		for label := range b.Labels {
			d := &b.Labels[label]
			for row := from; row < to && d.Quantiles != nil; row++ {
				b.copyNumbers(points.Row(row), features)
				for at, column := range b.Nominal {
					code := int(points.Row(row)[column]) - unseen
					if code < 0 || code >= d.Histories[at].Rows {
						code = 0
					}
					copy(features[len(b.Numeric)+2*at:], d.Histories[at].Row(code))
				}
				p.Risks.Row(row)[label], p.Delays.Row(row)[label] = d.Risk.Chance(features), learn.Quantile(d.Quantiles, float64(d.Rank.Chance(features)))
			}
		}
	})
}

func (b *boosted) check(columns, labels int) error {
	if len(b.Labels) != labels || slices.ContainsFunc(slices.Concat(b.Numeric, b.Nominal), func(c int) bool { return c < 0 || c >= columns }) {
		return learn.ErrShape
	}
	for _, d := range b.Labels {
		if d.Quantiles != nil && (len(d.Histories) != len(b.Nominal) || slices.ContainsFunc(d.Histories, func(h learn.Matrix) bool { return h.Rows == 0 || h.Columns != 2 }) ||
			d.Risk.Check(b.width()) != nil || d.Rank.Check(b.width()) != nil) {
			return learn.ErrShape
		}
	}
	return nil
}
