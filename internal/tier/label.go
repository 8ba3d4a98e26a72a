package tier

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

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

var (
	volumeWords = []string{"bytes", "octets", "kb", "mb", "gb", "tb", "kib", "mib", "gib", "megabytes", "gigabytes", "data", "traffic", "volume"}
	// notVolumeWords make a rate, a packet's size or a plan's allowance of those.
	notVolumeWords = []string{"per", "rate", "packet", "size", "cap", "quota", "limit", "allowance", "plan", "share", "time"}
)

// measuresOf prefers bytes: our total, what the paper's columns multiply to, or the columns that are named as volumes.
func measuresOf(t *table.Table, features []int) []measure {
	numeric := slices.DeleteFunc(slices.Clone(features), func(column int) bool { return t.Columns[column].Kind != table.NumberKind })
	if total := t.Column(totalColumn); slices.Contains(numeric, total) {
		return []measure{{totalColumn, [][]int{{total}}}}
	}
	products, wordsOf := measure{name: "flows x duration x rate"}, map[int][]string{}
	for _, column := range numeric {
		wordsOf[column] = tabular.Words(t.Columns[column].Name)
		if app, ok := strings.CutSuffix(table.Fold(t.Columns[column].Name), "flows"); ok {
			if duration, rate := t.Column(app+"Flow.Duration.Mean"), t.Column(app+"Flow.Bytes.Per.Sec"); slices.Contains(numeric, duration) && slices.Contains(numeric, rate) {
				products.terms = append(products.terms, []int{column, duration, rate})
			}
		}
	}
	if products.terms != nil {
		return []measure{products}
	}
	if volumes := sumBy(numeric, func(column int) (unit string) {
		for _, word := range wordsOf[column] {
			if slices.Contains(notVolumeWords, word) {
				return ""
			} else if slices.Contains(volumeWords, word) {
				unit = word
			}
		}
		return unit
	}); volumes != nil {
		return volumes
	}
	return sumBy(numeric, func(column int) string { return strings.Join(wordsOf[column][max(len(wordsOf[column])-1, 0):], "") })
}

// sumBy makes a measure of the columns of each kind but "".
func sumBy(columns []int, kindOf func(column int) string) (measures []measure) {
	for _, column := range columns {
		kind := kindOf(column)
		if i := slices.IndexFunc(measures, func(m measure) bool { return m.name == kind }); i >= 0 {
			measures[i].terms = append(measures[i].terms, []int{column})
		} else if kind != "" {
			measures = append(measures, measure{kind, [][]int{{column}}})
		}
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
	if t.Column("kind") >= 0 && t.Column("frames") >= 0 {
		return nil, fmt.Errorf("%s: it is a summary, whose rows are not subscribers; give the capture, or what analyze --by flow wrote", t.Name)
	}
	measures := measuresOf(t, columns.Features)
	var rows []int
	var points learn.Matrix
	point := make([]float32, len(measures))
	for row := range t.Rows() {
		known := false
		for i, m := range measures {
			point[i] = 0
			if value := m.of(t.Numbers(row)); !math.IsNaN(value) {
				point[i], known = float32(math.Cbrt(value)), true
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
		return nil, fmt.Errorf("%s: three tiers need three subscribers who consume differently, and it has %d; give more rows with numbers or, for a capture, check --local", t.Name, clusters.Centres.Rows)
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
			parts = append(parts, fmt.Sprintf("%s from %s to %s", m.name, roughly(values[0]), roughly(values[len(values)-1])))
		}
	}
	return fmt.Sprintf("%s: %d of %d, with %s", tier, len(rows), t.Rows(), tabular.Few(parts))
}

func roughly(v float64) string {
	if v >= 100 {
		return strconv.FormatFloat(v, 'f', 0, 64)
	}
	return strconv.FormatFloat(v, 'g', 3, 64)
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
