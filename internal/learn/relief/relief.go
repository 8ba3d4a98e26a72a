// Package relief weighs features by how well they part near rows whose labels differ, for rows with several labels.
package relief

import (
	"math"
	"slices"

	"github.com/qoescope/qoescope/internal/learn"
	"github.com/qoescope/qoescope/internal/learn/neighbors"
)

// Ranker is a member of the ReliefF family.
type Ranker string

// The rankers.
const (
	Unified    Ranker = "uml-relieff" // the KQI paper's algorithm 1
	ByLabel    Ranker = "ml-relieff"  // ReliefF for each label, averaged
	Regression Ranker = "rf-ml"       // RReliefF, with the labels' Hamming distance as the target's difference
)

// Rankers lists them.
func Rankers() []Ranker { return []Ranker{Unified, ByLabel, Regression} }

// Data is rows whose numeric columns run from 0 to 1. A feature may have several columns, and differs by the most that one does.
type Data struct {
	Points    learn.Matrix
	Nominal   []bool
	FeatureOf []int // by column, rising from 0
	Labels    []learn.Labels
	// LabelCount is how many labels there are.
	LabelCount int
}

func (d *Data) features() int { return d.FeatureOf[len(d.FeatureOf)-1] + 1 }

// Metric gives each column its feature's weight, or 0 for one below that.
func (d *Data) Metric(distance neighbors.Distance, weights []float64) *neighbors.Metric {
	m := &neighbors.Metric{Distance: distance, Nominal: d.Nominal, Weights: make([]float32, len(d.FeatureOf))}
	for column, feature := range d.FeatureOf {
		m.Weights[column] = float32(max(weights[feature], 0))
	}
	return m
}

// addDiffs adds to sums the mean of each feature's difference between a row and some others, times a factor.
func (d *Data) addDiffs(sums []float64, row int, others []neighbors.Neighbor, factor float64) {
	own := d.Points.Row(row)
	for _, n := range others {
		greatest := 0.0
		for column, v := range d.Points.Row(int(n.Row)) {
			greatest = max(greatest, min(math.Abs(float64(v-own[column])), 1)) // codes are whole numbers
			if column+1 == len(own) || d.FeatureOf[column+1] != d.FeatureOf[column] {
				sums[d.FeatureOf[column]] += factor * greatest / float64(len(others))
				greatest = 0
			}
		}
	}
}

// Config holds the settings that the rankers share.
type Config struct {
	Iterations, K int
	Distance      neighbors.Distance
	Seed          uint64
	// Corrects takes off what shuffled labels would give. Rows with rare labels are farther apart, so without
	// it a feature with many values seems to part them from the rest, though it is noise.
	Corrects bool
}

// A kind is the rows with the same labels.
type kind struct {
	labels learn.Labels
	tree   *neighbors.Tree
	near   []neighbors.Neighbor // to the row that was drawn
}

type ranking struct {
	*Data
	Config
	kinds []kind
	sign  float64 // -1 where the labels are shuffled
	// sums are the weights' own, or RF-ML's X. products and distances are its XY and Y.
	sums, products []float64
	distances      float64
}

// Rank returns the features' weights as they stand after each iteration. The last are the result.
func Rank(ranker Ranker, d *Data, c Config) (steps [][]float64) {
	r := &ranking{Data: d, Config: c, sign: 1, sums: make([]float64, d.features()), products: make([]float64, d.features())}
	running := slices.Repeat([]float64{1}, d.features())
	metric := d.Metric(c.Distance, running)
	random, rankings := learn.Random(c.Seed, 0), []*ranking{r}
	if r.sortIntoKinds(d.Labels, metric); c.Corrects && ranker != Regression { // whose neighbours don't depend on labels
		chance := &ranking{Data: d, Config: c, sums: r.sums, sign: -1}
		chance.sortIntoKinds(learn.Pick(d.Labels, learn.Random(c.Seed, 1).Perm(len(d.Labels))), metric)
		rankings = append(rankings, chance)
	}
	for done := 1.0; done <= float64(c.Iterations); done++ {
		row := random.IntN(d.Points.Rows)
		for _, each := range rankings {
			each.search(row, metric)
			switch ranker {
			case Unified:
				each.addUnified(row)
			case ByLabel:
				each.addByLabel(row)
			case Regression:
				each.addRegression(row)
			}
		}
		weights := make([]float64, len(running))
		switch ranker {
		case Unified:
			for i, sum := range r.sums {
				running[i], weights[i] = 1+sum/float64(c.Iterations), 1+sum/done
			}
			metric = d.Metric(c.Distance, running)
		case ByLabel:
			for i, sum := range r.sums {
				weights[i] = sum / done
			}
		case Regression:
			for i, x := range r.sums {
				const tiny = 1e-12 // where no labels differ, or all do, that term is 0
				weights[i] = r.products[i]/max(r.distances, tiny) - (x-r.products[i])/max(done-r.distances, tiny)
			}
		}
		steps = append(steps, weights)
	}
	return steps
}

func (r *ranking) sortIntoKinds(all []learn.Labels, metric *neighbors.Metric) {
	rows := map[learn.Labels][]int32{}
	for row, labels := range all {
		if rows[labels] == nil {
			r.kinds = append(r.kinds, kind{labels: labels})
		}
		rows[labels] = append(rows[labels], int32(row))
	}
	learn.Parallel(len(r.kinds), func(i int) { r.kinds[i].tree = neighbors.NewTree(r.Points, rows[r.kinds[i].labels], metric) })
}

func (r *ranking) search(row int, metric *neighbors.Metric) {
	const worthCores = 50_000
	one := func(i int) {
		r.kinds[i].near = neighbors.Without(r.kinds[i].tree.Nearest(r.Points.Row(row), metric, r.K+1), row, r.K)
	}
	if r.Points.Rows >= worthCores {
		learn.Parallel(len(r.kinds), one)
		return
	}
	for i := range r.kinds {
		one(i)
	}
}

// nearest returns the drawn row's neighbours among the kinds that are wanted.
func (r *ranking) nearest(wanted func(learn.Labels) bool) []neighbors.Neighbor {
	var lists [][]neighbors.Neighbor
	for _, k := range r.kinds {
		if wanted(k.labels) {
			lists = append(lists, k.near)
		}
	}
	return neighbors.Nearer(r.K, lists...)
}

// addUnified is equation 9, whose q - 2t is the labels that differ less those that agree.
func (r *ranking) addUnified(row int) {
	for factor := -r.LabelCount; factor <= r.LabelCount; factor++ {
		r.addDiffs(r.sums, row, r.nearest(func(other learn.Labels) bool {
			same, differing := r.Labels[row].Compare(other)
			return differing-same == factor
		}), r.sign*float64(factor))
	}
}

func (r *ranking) addByLabel(row int) {
	for label := range r.LabelCount {
		own, isKnown := r.Labels[row].Of(label)
		among := func(isHit bool) []neighbors.Neighbor {
			return r.nearest(func(other learn.Labels) bool {
				has, known := other.Of(label)
				return known && (has == own) == isHit
			})
		}
		if hits, misses := among(true), among(false); isKnown && len(hits) > 0 && len(misses) > 0 {
			r.addDiffs(r.sums, row, hits, -r.sign/float64(r.LabelCount))
			r.addDiffs(r.sums, row, misses, r.sign/float64(r.LabelCount))
		}
	}
}

func (r *ranking) addRegression(row int) {
	near := r.nearest(func(other learn.Labels) bool { return other.Known&r.Labels[row].Known != 0 })
	r.addDiffs(r.sums, row, near, 1)
	for i, n := range near {
		same, differing := r.Labels[row].Compare(r.Labels[n.Row])
		share := float64(differing) / float64(same+differing) / float64(len(near))
		r.addDiffs(r.products, row, near[i:i+1], share)
		r.distances += share
	}
}
