package train

import (
	"math"
	"slices"

	"github.com/qoescope/qoescope/internal/kqi"
	"github.com/qoescope/qoescope/internal/learn/tabular"
	"github.com/qoescope/qoescope/internal/table"
)

// The columns that page loads always have, after their time. Any others are context from uploads.
var (
	identityColumns = []string{"subscriber", "imsi"}
	nominalColumns  = []string{"group", "cell", "website", "server_network", "dns_ip", "protocol", "service"}
	delayColumns    = kqi.DelayColumns()
	pageColumns     = slices.Concat([]string{"time"}, identityColumns, nominalColumns, delayColumns)
)

const noPages shortage = "there are no page loads with delays in the last 15 days; capture web traffic, or upload page samples"

// loadPages returns the page loads, and roles that leave out whatever identifies a subscriber.
func loadPages(job Job) (t *table.Table, roles *kqi.Roles, err error) {
	header, err := job.header(InputFile, noPages)
	if err != nil {
		return nil, nil, err
	}
	roles = &kqi.Roles{Ignore: personalColumns(header), Nominal: slices.Clone(nominalColumns)}
	var worded []string
	if len(header) > len(pageColumns) {
		if worded, err = findWords(job, roles); err != nil {
			return nil, nil, err
		}
	}
	err = job.read(InputFile, func(src table.Source) error {
		r, err := table.NewReader(src, pageColumns...)
		if err == nil {
			t, err = r.Load(func(column string) bool { return roles.IsText(column) || slices.Contains(worded, column) })
		}
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	if !hasDelays(t) {
		return nil, nil, noPages
	}
	textOf := func(name string) func(int) string {
		column := t.Column(name)
		return func(row int) string { return t.Text(row, column) }
	}
	v := newVeil(t.Rows(), textOf("subscriber"), textOf("imsi"))
	for i, c := range t.Columns {
		if c.Kind == table.TextKind && i != t.Column("time") && !slices.Contains(roles.Ignore, c.Name) {
			v.cover(t, i, tabular.Named(nominalColumns, c.Name))
		}
	}
	return t, roles, nil
}

// findWords returns the columns of context that are not all numbers. Uploads can disagree on a column, and that must not stop
// training for as long as they are kept, so it makes those nominal that have both.
func findWords(job Job, roles *kqi.Roles) (worded []string, err error) {
	err = job.read(InputFile, func(src table.Source) error {
		r, err := table.NewReader(src, pageColumns...)
		if err != nil {
			return err
		}
		hasWords, hasNumbers := make([]bool, len(r.Header())), make([]bool, len(r.Header()))
		var context []int
		for i, name := range r.Header() {
			if !tabular.Named(pageColumns, name) {
				context = append(context, i)
			}
		}
		more, err := r.Next()
		for ; more; more, err = r.Next() {
			for _, i := range context {
				if v, err := r.Number(i); err != nil || math.Abs(v) > table.Largest {
					hasWords[i] = true
				} else if !math.IsNaN(v) {
					hasNumbers[i] = true
				}
			}
		}
		for i, name := range r.Header() {
			if hasWords[i] {
				worded = append(worded, name)
			}
			if hasWords[i] && hasNumbers[i] {
				roles.Nominal = append(roles.Nominal, name)
			}
		}
		return err
	})
	return worded, err
}

// hasDelays reports whether there are the two rows that samples need.
func hasDelays(t *table.Table) bool {
	rows := 0
	for row := 0; row < t.Rows() && rows < 2; row++ {
		if slices.ContainsFunc(delayColumns, func(name string) bool { return t.Has(row, t.Column(name)) }) {
			rows++
		}
	}
	return rows == 2
}
