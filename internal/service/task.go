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
	// Joined counts the captures that were found to be part of another's recording.
	Joined int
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

// NewTask takes the label, the group and the columns to ignore from roles. It spells the table's labels as they are spelt here.
func NewTask(t *table.Table, set FeatureSet, roles tabular.Roles) (*Task, error) {
	if lacked := set.lackedBy(t, roles.Ignore); len(lacked) > 0 {
		return nil, fmt.Errorf("%s: it lacks the %s feature %s; give captures, or a table that service features wrote", t.Name, set, tabular.Few(lacked))
	}
	label := t.Column(roles.Label)
	if label < 0 {
		return nil, fmt.Errorf("%s: no column %s; name the column of services with --label", t.Name, roles.Label)
	}
	order, err := respell(t, label)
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
	inner, err := tabular.NewTask(t, &roles, order)
	if err != nil {
		return nil, err
	}
	task := &Task{Task: inner, Set: set}
	task.group(roles.Group)
	return task, nil
}

// respell empties the labels that are no service, and returns the services of the others.
func respell(t *table.Table, label int) (services []string, err error) {
	cells, counts := make([]string, t.Rows()), [Count]int{}
	for row := range cells {
		if table.IsMissing(t.Text(row, label)) {
			continue
		}
		s, err := Parse(t.Text(row, label))
		if err != nil {
			return nil, t.Errorf(row, label, "%w", err)
		}
		if s != Unknown && s != Control {
			cells[row], counts[s] = s.String(), counts[s]+1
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
		return nil, fmt.Errorf("%s: %s, and a model needs two services; put captures in a folder for each service, or name their servers with --catalogue", t.Name, seen)
	}
	return services, nil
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
