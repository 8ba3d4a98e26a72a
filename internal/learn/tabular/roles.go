// Package tabular learns from users' tables: it decides what each column is for, encodes
// features, orders classes, and trains and scores models without letting test rows leak.
package tabular

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/qoescope/qoescope/internal/table"
)

// Roles are what the user says of columns. The rest are judged by their names and cells.
type Roles struct {
	Label, Group             string
	Ignore, Nominal, Numeric []string
}

// Named reports whether a list has a column's name, whatever its case or spacing.
func Named(names []string, column string) bool {
	folded := table.Fold(column)
	return slices.ContainsFunc(names, func(name string) bool { return name != "" && table.Fold(name) == folded })
}

var (
	wordStart = regexp.MustCompile(`([a-z])([A-Z])`)
	// identifier matches a name in lower case, with its words apart.
	identifier = regexp.MustCompile(`^(|row|index.*|s n|name|unnamed \d+|source decimal|(src|source|dst|client) ip .*|(.* )?(msisdn|imsi|imei|iccid|supi)( .*)?` +
		`|(row|line|subscriber|user|customer|cust|client|account|contract|host|full|first|last) ?(number|num|no|nr|name|id)?` +
		`|(.* )?(id|uuid|key|code|no|nr|number|ip|ipv4|ipv6|address|addr|mac|phone|telephone|email))$`)
	notWord = regexp.MustCompile(`[^\pL\pN]+`)
)

// Words returns a name's words in lower case, however they are joined.
func Words(name string) []string {
	return strings.Fields(strings.ToLower(notWord.ReplaceAllString(wordStart.ReplaceAllString(name, "$1 $2"), " ")))
}

// HasWord reports whether a column's name has one of some words, which are in lower case.
func HasWord(column string, words []string) bool {
	return slices.ContainsFunc(Words(column), func(word string) bool { return slices.Contains(words, word) })
}

// IsIdentifier goes by a column's name.
func IsIdentifier(column string) bool {
	return identifier.MatchString(strings.Join(Words(column), " "))
}

func (r *Roles) namesIdentifier(column string) bool {
	return IsIdentifier(column) && !Named(r.Nominal, column) && !Named(r.Numeric, column)
}

// timeNames mark times that are written as numbers.
var timeNames = []string{"date", "week", "month", "year", "period", "timestamp"}

// Results are the columns that predictions add. They are never learnt from.
var Results = []string{"prediction", "confidence", "why"}

// IsText reports whether a column is to be read as text, whatever it holds.
func (r *Roles) IsText(column string) bool {
	return Named(slices.Concat([]string{r.Label, r.Group}, r.Ignore, r.Nominal, Results), column) || r.namesIdentifier(column)
}

// Columns are indexes of a table's, by what they are for.
type Columns struct{ Features, Identifiers, Times []int }

// CheckNames refuses roles for a column that a table lacks.
func CheckNames(t *table.Table, r *Roles) error {
	for flag, names := range map[string][]string{"--ignore": r.Ignore, "--nominal": r.Nominal, "--numeric": r.Numeric, "--group": {r.Group}} {
		if i := slices.IndexFunc(names, func(name string) bool { return name != "" && name != NoGroup && t.Column(name) < 0 }); i >= 0 {
			return fmt.Errorf("%s: no column %s, which %s names; check its spelling", t.Name, names[i], flag)
		}
	}
	return nil
}

// ErrNoFeatures says that every column is for something else.
var ErrNoFeatures = errors.New("no column is left to learn from; give a table with some measures, or name one in --numeric or --nominal")

// Sort finds the features. Times and identifiers are none: they would teach a model which row it has, and not what is in it.
func (r *Roles) Sort(t *table.Table) (c Columns, err error) {
	if err := CheckNames(t, r); err != nil {
		return c, err
	}
	for i, column := range t.Columns {
		switch {
		case Named(slices.Concat([]string{r.Label, r.Group}, r.Ignore, Results), column.Name):
		case Named(r.Numeric, column.Name) && column.Kind != table.NumberKind:
			return c, fmt.Errorf("%s: column %s: most of its cells are not numbers; take it out of --numeric", t.Name, column.Name)
		case Named(r.Nominal, column.Name) || Named(r.Numeric, column.Name):
			c.Features = append(c.Features, i)
		case column.Kind == table.TimeKind || Named(timeNames, column.Name):
			c.Times = append(c.Times, i)
		case r.namesIdentifier(column.Name) || t.HoldsAddresses(i) || TellsRowsApart(t, i):
			c.Identifiers = append(c.Identifiers, i)
		default:
			c.Features = append(c.Features, i)
		}
	}
	if len(c.Features) == 0 {
		return c, fmt.Errorf("%s: %w", t.Name, ErrNoFeatures)
	}
	folded := make([]string, len(t.Columns))
	for i, column := range t.Columns {
		folded[i] = table.Fold(column.Name)
	}
	slices.SortStableFunc(c.Features, func(a, b int) int { return strings.Compare(folded[a], folded[b]) }) // so that no result depends on the columns' order
	return c, nil
}

// TellsRowsApart knows numbers that count the rows, and text that hardly ever repeats.
func TellsRowsApart(t *table.Table, column int) bool {
	const fewestRows = 10
	rows, seen := min(t.Rows(), 1000), map[string]bool{}
	for row := range rows {
		if t.Columns[column].Kind != table.NumberKind {
			seen[t.Text(row, column)] = true
		} else if t.Numbers(row)[column] != t.Numbers(0)[column]+float64(row) {
			return false
		}
	}
	return rows >= fewestRows && (len(seen) == 0 || 10*len(seen) > 9*rows)
}

// Describe says how a table's columns were read.
func (c Columns) Describe(t *table.Table) string {
	nominal := slices.DeleteFunc(slices.Clone(c.Features), func(i int) bool { return t.Columns[i].Kind == table.NumberKind })
	parts := []string{fmt.Sprintf("%s: %d rows, %d numeric features", t.Name, t.Rows(), len(c.Features)-len(nominal))}
	for _, part := range []struct {
		what    string
		columns []int
	}{{"nominal", nominal}, {"not learnt from", slices.Concat(c.Identifiers, c.Times)}} {
		var names []string
		for _, column := range t.Written(part.columns) {
			names = append(names, column.Name)
		}
		if names != nil {
			parts = append(parts, part.what+": "+Few(names))
		}
	}
	return strings.Join(parts, "; ")
}

// Few lists the first names, and counts the rest.
func Few(names []string) string {
	const most = 6
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most-1], ", "), len(names)-most+1)
	}
	return strings.Join(names, ", ")
}
