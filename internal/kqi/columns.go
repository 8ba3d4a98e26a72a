// Package kqi predicts which page loads will be slow from their context: feature-weighted ML-kNN on a sliding window, as the KQI paper has it, and boosting.
package kqi

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/qoescope/qoescope/internal/learn"
	"github.com/qoescope/qoescope/internal/learn/tabular"
	"github.com/qoescope/qoescope/internal/table"
)

// Roles are what the user says of columns. The rest are judged by their names and cells.
type Roles struct{ Labels, Ignore, Nominal, Numeric []string }

// delays lists each KQI's column, and then the paper's names for it.
var delays = [][]string{{"dns_ms", "D_dns"}, {"tcp_ms", "D_tcp"}, {"get_ms", "D_get", "D_req"}, {"response_ms", "D_res"}}

// DelayColumns returns those of a page load's delays, in order.
func DelayColumns() (names []string) {
	for _, spellings := range delays {
		names = append(names, spellings[0])
	}
	return names
}

// The features that a time gives.
const (
	dateFeature  = "date"
	clockFeature = "time_of_day"
)

// maxFeatures is far more than a context has. A search among more would skip nothing.
const maxFeatures = 500

var (
	timeNames = []string{"time", "timestamp", "datetime", "date", "start"}
	// outcomes are known only once a page has loaded, or say nothing of the next.
	outcomes  = []string{"tls_ms", "first_packet_ms", "page_open_ms", "D_k", "D_p", "client_port", clockFeature}
	codeWords = strings.Fields("cell cellid ci cid eci nci cgi ecgi pci tac lac rac enb enodeb gnb gnodeb site sector mcc mnc plmn asn earfcn arfcn nrarfcn band channel " +
		"device phone handset model subscriber user node operator zip postcode area region group bsic psc vlan port qci")
	measureWords = strings.Fields("load usage utilization utilisation count users rate kbps mbps ms db dbm distance height size share percent latitude longitude lat lon age " +
		"rsrp rsrq sinr snr rssi rscp cqi mcs prb speed throughput")
)

func (r *Roles) namesCode(column string) bool {
	words := tabular.Words(column)
	has := func(list []string) bool {
		return slices.ContainsFunc(words, func(w string) bool { return slices.Contains(list, w) })
	}
	return !tabular.Named(r.Numeric, column) && (tabular.IsIdentifier(column) || has(codeWords) && !has(measureWords))
}

// IsText reports whether a column is to be read as text, whatever it holds.
func (r *Roles) IsText(column string) bool {
	return !tabular.Named(r.Labels, column) && (tabular.Named(slices.Concat(r.Ignore, r.Nominal, timeNames, outcomes), column) || r.namesCode(column))
}

// A Feature is a column of the context, or a part of the time.
type Feature struct {
	Name    string `json:"name"`
	Nominal bool   `json:"nominal,omitempty"`
}

// A Layout says what a table's columns are for.
type Layout struct {
	Features []Feature `json:"features"` // the date and the time of day, and then the columns by name
	Labels   []string  `json:"labels"`
	unused   []string
}

// labelColumn returns a label's column, under any of its names, or -1.
func labelColumn(t *table.Table, label string) int {
	names := []string{label}
	if i := slices.IndexFunc(delays, func(d []string) bool { return d[0] == label }); i >= 0 {
		names = delays[i]
	}
	for _, name := range names {
		if column := slices.IndexFunc(t.Columns, func(c table.Column) bool { return tabular.Named([]string{name, name + "_ms"}, c.Name) }); column >= 0 {
			return column
		}
	}
	return -1
}

func (r *Roles) labelsOf(t *table.Table) (labels []string, err error) {
	for _, label := range r.Labels {
		if i := slices.IndexFunc(delays, func(d []string) bool { return tabular.Named(d, label) }); i >= 0 {
			label = delays[i][0]
		}
		if labelColumn(t, label) < 0 {
			return nil, fmt.Errorf("%s: no column %s, which --labels names; check its spelling", t.Name, label)
		} else if !slices.Contains(labels, label) {
			labels = append(labels, label)
		}
	}
	for _, names := range delays {
		if column := labelColumn(t, names[0]); r.Labels == nil && column >= 0 && !tabular.Named(r.Ignore, t.Columns[column].Name) && !isEmpty(t, column) {
			labels = append(labels, names[0])
		}
	}
	if len(labels) == 0 || len(labels) > learn.MaxLabels {
		return nil, fmt.Errorf("%s: it needs values in some of the columns dns_ms, tcp_ms, get_ms and response_ms; or name up to %d others with --labels", t.Name, learn.MaxLabels)
	}
	return labels, nil
}

func isEmpty(t *table.Table, column int) bool {
	for row := range t.Rows() {
		if t.Columns[column].Kind == table.NumberKind && !math.IsNaN(t.Numbers(row)[column]) || t.Columns[column].Kind != table.NumberKind && !table.IsMissing(t.Text(row, column)) {
			return false
		}
	}
	return true
}

// holdsFractions knows a measure with an identifier's name, such as cell_temperature: all its first values are numbers, and most are not whole.
func holdsFractions(t *table.Table, column int) bool {
	balance := 0
	for row := range min(t.Rows(), 1000) {
		if v, err := t.Number(row, column); err != nil {
			return false
		} else if v == math.Trunc(v) {
			balance--
		} else if !math.IsNaN(v) {
			balance++
		}
	}
	return balance > 0
}

// neverRepeats knows a row's own number or key.
func neverRepeats(t *table.Table, column int) bool {
	const fewestRows = 100
	if t.Columns[column].Kind == table.NumberKind {
		return tabular.TellsRowsApart(t, column)
	}
	seen := map[string]bool{}
	for row := range t.Rows() {
		if seen[t.Text(row, column)] {
			return false
		}
		seen[t.Text(row, column)] = true
	}
	return t.Rows() >= fewestRows
}

// Layout judges a table's columns.
func (r *Roles) Layout(t *table.Table) (*Layout, error) {
	if err := tabular.CheckNames(t, &tabular.Roles{Ignore: slices.DeleteFunc(slices.Clone(r.Ignore), isTimeFeature), Nominal: r.Nominal, Numeric: r.Numeric}); err != nil {
		return nil, err
	}
	labels, err := r.labelsOf(t)
	if err != nil {
		return nil, err
	}
	l, taken := &Layout{Labels: labels}, timeColumns(t)
	for _, label := range labels {
		taken = append(taken, labelColumn(t, label))
	}
	for i, c := range t.Columns {
		isNumeric := c.Kind == table.NumberKind || !tabular.Named(r.Nominal, c.Name) && holdsFractions(t, i)
		isChosen := tabular.Named(r.Nominal, c.Name) || tabular.Named(r.Numeric, c.Name)
		isOutcome := tabular.Named(outcomes, c.Name) || slices.ContainsFunc(labels, func(label string) bool { return tabular.Named(PredictedColumns(label), c.Name) }) || slices.ContainsFunc(delays, func(d []string) bool { return labelColumn(t, d[0]) == i })
		switch {
		case slices.Contains(taken, i):
		case tabular.Named(r.Ignore, c.Name), isTimeFeature(c.Name), !isChosen && (isOutcome || c.Kind == table.TimeKind || isEmpty(t, i) || (c.Kind == table.NumberKind || !isNumeric) && neverRepeats(t, i)):
			l.unused = append(l.unused, c.Name)
		case tabular.Named(r.Numeric, c.Name) && !isNumeric:
			return nil, fmt.Errorf("%s: column %s: it is not numbers, or is also in --nominal; take it out of --numeric", t.Name, c.Name)
		default:
			l.Features = append(l.Features, Feature{c.Name, !isNumeric})
		}
	}
	slices.SortFunc(l.Features, func(a, b Feature) int { return strings.Compare(table.Fold(a.Name), table.Fold(b.Name)) }) // so that no result depends on the columns' order
	for _, name := range []string{clockFeature, dateFeature} {
		if !tabular.Named(r.Ignore, name) && (!tabular.Named(r.Ignore, "time") || name == dateFeature && len(timeColumns(t)) == 2) {
			l.Features = slices.Insert(l.Features, 0, Feature{Name: name})
		}
	}
	if len(l.Features) == 0 || len(l.Features) > maxFeatures {
		return nil, fmt.Errorf("%s: it has %d features, and needs 1 to %d; change --ignore", t.Name, len(l.Features), maxFeatures)
	}
	return l, nil
}

func isTimeFeature(name string) bool { return tabular.Named([]string{dateFeature, clockFeature}, name) }

// Describe says how each column was read.
func (l *Layout) Describe() string {
	var numeric, nominal, parts []string
	for _, f := range l.Features {
		if f.Nominal {
			nominal = append(nominal, f.Name)
		} else {
			numeric = append(numeric, f.Name)
		}
	}
	for i, names := range [][]string{l.Labels, numeric, nominal, l.unused} {
		if len(names) > 0 {
			parts = append(parts, [...]string{"labels", "numeric", "nominal", "not used"}[i]+": "+strings.Join(names, ", "))
		}
	}
	return strings.Join(parts, "; ")
}

// ShortName is what the columns of a label's predictions start with.
func ShortName(label string) string { return strings.TrimSuffix(label, "_ms") }

// PredictedColumns names a label's verdict, risk and delay.
func PredictedColumns(label string) []string {
	short := ShortName(label)
	return []string{short + "_bad", short + "_risk", short + "_predicted_ms"}
}
