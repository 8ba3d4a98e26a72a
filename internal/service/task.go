package service

import (
	"fmt"
	"slices"

	"github.com/qoescope/qoescope/internal/learn/tabular"
	"github.com/qoescope/qoescope/internal/table"
)

// A Task is a table's labelled flows, with one set of features.
type Task struct {
	*tabular.Task
	Set FeatureSet
}

// IsText reports whether a column of a table of flows is no feature.
func IsText() func(column string) bool {
	features := map[string]bool{}
	for _, name := range FeatureColumns(FeatureSets()...) {
		features[table.Fold(name)] = true
	}
	return func(column string) bool { return !features[table.Fold(column)] }
}

func (s FeatureSet) lackedBy(t *table.Table, ignored []string) []string {
	return slices.DeleteFunc(s.Names(), func(name string) bool { return t.Column(name) >= 0 || tabular.Named(ignored, name) })
}

// SetOf returns the set of which a table lacks the smallest share.
func SetOf(t *table.Table) FeatureSet {
	if len(Paper.lackedBy(t, nil))*len(Shape.Names()) < len(Shape.lackedBy(t, nil))*len(Paper.Names()) {
		return Paper
	}
	return Shape
}

// groupings keep a test from rewarding a model that only knows a recording again. The first that tells rows apart is used.
var groupings = []string{"capture", "file", "session", "subscriber", "server_ip"}

// NewTask takes the label, the group and the columns to ignore from roles. It spells the table's labels as they are spelt here.
func NewTask(t *table.Table, set FeatureSet, roles tabular.Roles) (*Task, error) {
	if lacked := set.lackedBy(t, roles.Ignore); len(lacked) > 0 {
		return nil, fmt.Errorf("%s: it lacks the %s feature %s; give captures, or a table that service features wrote", t.Name, set, tabular.Few(lacked))
	}
	label := t.Column(roles.Label)
	if label < 0 {
		return nil, fmt.Errorf("%s: no column %s; name the column of services with --label", t.Name, roles.Label)
	}
	rows, order, err := respell(t, label)
	if err != nil {
		return nil, err
	}
	roles.Numeric = slices.DeleteFunc(set.Names(), func(name string) bool { return t.Column(name) < 0 })
	roles.Ignore = slices.DeleteFunc(slices.Clone(roles.Ignore), func(name string) bool { return t.Column(name) < 0 && tabular.Named(set.Names(), name) })
	for _, column := range t.Columns {
		if !tabular.Named(roles.Numeric, column.Name) {
			roles.Ignore = append(roles.Ignore, column.Name)
		}
	}
	for _, name := range groupings {
		if column := t.Column(name); roles.Group == "" && column >= 0 && slices.ContainsFunc(rows, func(row int) bool { return t.Text(row, column) != t.Text(rows[0], column) }) {
			roles.Group = name
		}
	}
	task, err := tabular.NewTask(t, &roles, order)
	return &Task{task, set}, err
}

// respell empties the labels that are no service, and returns the other rows and their services.
func respell(t *table.Table, label int) (rows []int, services []string, err error) {
	cells, counts := make([]string, t.Rows()), [Count]int{}
	for row := range cells {
		if table.IsMissing(t.Text(row, label)) {
			continue
		}
		s, err := Parse(t.Text(row, label))
		if err != nil {
			return nil, nil, t.Errorf(row, label, "%w", err)
		}
		if s != Unknown && s != Control {
			cells[row], rows, counts[s] = s.String(), append(rows, row), counts[s]+1
		}
	}
	t.SetTexts(t.Columns[label].Name, cells)
	for s, n := range counts {
		if n > 0 {
			services = append(services, Service(s).String())
		}
	}
	if len(services) < 2 {
		seen := "no flow has a label"
		if services != nil {
			seen = "every flow with a label is " + services[0]
		}
		return nil, nil, fmt.Errorf("%s: %s, and a model needs two services; put captures in a folder for each service, or name their servers with --catalogue", t.Name, seen)
	}
	return rows, services, nil
}

// carriers are all known where the table doesn't say.
func (t *Task) carriers() (known carriers) {
	tcp, web := t.Table.Column(overTCP), t.Table.Column(overWeb)
	if tcp < 0 || web < 0 {
		return carriers{{true, true}, {true, true}}
	}
	for _, row := range t.Rows {
		numbers := t.Table.Numbers(row)
		known[int(oneIf(numbers[tcp] > 0))][int(oneIf(numbers[web] > 0))] = true
	}
	return known
}

// Lonely returns the services whose flows are all in one group, so that no test can get them right.
func (t *Task) Lonely() (services []string) {
	first, several := map[int]string{}, map[int]bool{}
	for i, group := range t.Groups {
		if known, seen := first[t.Labels[i]]; !seen {
			first[t.Labels[i]] = group
		} else if known != group {
			several[t.Labels[i]] = true
		}
	}
	for class, name := range t.Classes {
		if t.Groups != nil && !several[class] {
			services = append(services, name)
		}
	}
	return services
}
