package tier

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat"

	"github.com/qoescope/qoescope/internal/learn"
	"github.com/qoescope/qoescope/internal/learn/kmeans"
	"github.com/qoescope/qoescope/internal/learn/tabular"
	"github.com/qoescope/qoescope/internal/table"
)

// Names are the tiers', from low to high.
var Names = []string{"low", "medium", "high"}

// A measure is one way in which subscribers consume: the sum of some products of columns.
type measure struct {
	name  string
	terms [][]int
}

// of skips what is missing, and is NaN if all is.
func (m measure) of(numbers []float64) float64 {
	sum := math.NaN()
	for _, term := range m.terms {
		product := 1.0
		for _, column := range term {
			product *= numbers[column]
		}
		if math.IsNaN(sum) {
			sum = product
		} else if !math.IsNaN(product) {
			sum += product
		}
	}
	return sum
}

// measuresOf prefers bytes: our total, or what the paper's columns multiply to. Failing that,
// it sums the columns that differ only in their first word, which is taken for an application.
func measuresOf(t *table.Table, features []int) (measures []measure) {
	if total := t.Column(totalColumn); slices.Contains(features, total) && t.Columns[total].Kind == table.NumberKind {
		return []measure{{totalColumn, [][]int{{total}}}}
	}
	volume := measure{name: "flows x duration x rate"}
	for _, column := range features {
		if t.Columns[column].Kind != table.NumberKind {
			continue
		}
		name := t.Columns[column].Name
		if app, ok := strings.CutSuffix(table.Fold(name), "flows"); ok {
			if duration, rate := t.Column(app+"Flow.Duration.Mean"), t.Column(app+"Flow.Bytes.Per.Sec"); slices.Contains(features, duration) && slices.Contains(features, rate) {
				volume.terms = append(volume.terms, []int{column, duration, rate})
			}
		}
		if at := strings.IndexAny(name, "_. "); at > 0 {
			name = "*" + name[at:]
		}
		if i := slices.IndexFunc(measures, func(m measure) bool { return table.Fold(m.name) == table.Fold(name) }); i >= 0 {
			measures[i].terms = append(measures[i].terms, []int{column})
		} else {
			measures = append(measures, measure{name, [][]int{{column}}})
		}
	}
	if volume.terms != nil {
		return []measure{volume}
	}
	return measures
}

// A Labelling is a tier for each row.
type Labelling struct {
	// Tiers are indexes of Names, or -1 for a row with nothing to go by.
	Tiers []int
	// Notes describe each tier.
	Notes []string
}

// Label clusters rows by the cube roots of what they consume. On plain values a few giants would be a tier
// of their own, and on logarithms a few idle lines would.
func Label(t *table.Table, columns tabular.Columns, seed uint64) (*Labelling, error) {
	measures := measuresOf(t, columns.Features)
	var rows []int
	var points learn.Matrix
	point := make([]float32, len(measures))
	for row := range t.Rows() {
		known := false
		for i, m := range measures {
			if point[i] = 0; !math.IsNaN(m.of(t.Numbers(row))) {
				point[i], known = float32(math.Cbrt(m.of(t.Numbers(row)))), true
			}
		}
		if known {
			rows = append(rows, row)
			points.Append(point)
		}
	}
	var clusters kmeans.Clustering
	if rows != nil {
		clusters = kmeans.Cluster(learn.FitScaling(points, learn.Linear).Apply(points), len(Names), seed)
	}
	if clusters.Centres.Rows < len(Names) {
		return nil, fmt.Errorf("%s: three tiers need three subscribers who consume differently, and it has %d; give more traffic, or check --local", t.Name, clusters.Centres.Rows)
	}
	height := func(cluster int) (sum float32) {
		for _, v := range clusters.Centres.Row(cluster) {
			sum += v
		}
		return sum
	}
	order := slices.SortedFunc(slices.Values(learn.Sequence[int](len(Names))), func(a, b int) int { return cmp.Compare(height(a), height(b)) })
	l, members := &Labelling{Tiers: slices.Repeat([]int{-1}, t.Rows())}, make([][]int, len(Names))
	for i, row := range rows {
		l.Tiers[row] = slices.Index(order, clusters.Labels[i])
		members[l.Tiers[row]] = append(members[l.Tiers[row]], row)
	}
	for tier, rows := range members {
		l.Notes = append(l.Notes, describe(t, Names[tier], rows, measures))
	}
	return l, nil
}

func describe(t *table.Table, tier string, rows []int, measures []measure) string {
	var parts []string
	for _, m := range measures {
		var values []float64
		for _, row := range rows {
			values = append(values, m.of(t.Numbers(row)))
		}
		values = slices.DeleteFunc(values, math.IsNaN)
		if slices.Sort(values); len(values) > 0 {
			parts = append(parts, fmt.Sprintf("%s %.3g (%.3g to %.3g)", m.name, stat.Quantile(0.5, stat.Empirical, values, nil), values[0], values[len(values)-1]))
		}
	}
	return fmt.Sprintf("%s: %d of %d, with a median %s", tier, len(rows), t.Rows(), tabular.Few(parts))
}

// AddTo puts the tiers in a column of the table, in place of any of that name.
func (l *Labelling) AddTo(t *table.Table, name string) {
	cells := make([]string, t.Rows())
	for row, tier := range l.Tiers {
		if tier >= 0 {
			cells[row] = Names[tier]
		}
	}
	t.SetTexts(name, cells)
}
