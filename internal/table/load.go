package table

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
)

// Load reads a whole table, on every core. A column holds numbers or times if most of its cells do, and then all must.
// asText says which columns are text whatever they hold.
func Load(src Source, asText func(column string) bool) (*Table, error) {
	r, err := NewReader(src)
	if err != nil {
		return nil, err
	}
	return r.Load(asText)
}

// Guess is what a column's first cells look like.
type Guess struct {
	Kind Kind
	// IsEmpty says that none of them has a value.
	IsEmpty bool
}

// Guess looks at the first rows, before any is read. A cell that isVoid takes counts as empty.
func (r *Reader) Guess(isVoid func(cell string) bool) ([]Guess, error) {
	sample, err := r.rest.sample()
	if err != nil {
		return nil, r.named(explainRead(err))
	}
	votes, guesses := make([]typeVotes, len(r.header)), make([]Guess, len(r.header))
	for rows := r.reader(strings.NewReader(sample), 0); rows.read() == nil; {
		for i, cell := range rows.row[:min(len(rows.row), len(votes))] {
			if cell != r.header[i] && !isVoid(cell) {
				votes[i].add(cell)
			}
		}
	}
	for i, v := range votes {
		if !r.rest.nominal[r.header[i]] {
			guesses[i] = Guess{v.kind(), v.cells == 0}
		}
	}
	return guesses, nil
}

// Load is the package's, for a table whose header has been read.
func (r *Reader) Load(isText func(column string) bool) (*Table, error) {
	guesses, err := r.Guess(func(string) bool { return false })
	if err != nil {
		return nil, err
	}
	t, err := newTable(r.layout)
	if err != nil {
		return nil, err
	}
	for i, guess := range guesses {
		if guess.Kind == NumberKind && !isText(r.header[i]) {
			t.Columns[i].Kind = NumberKind
		} else {
			t.slots[i], t.texts = t.texts, t.texts+1
		}
	}
	chunks, err := InChunks(r, func(rows *Reader, _ int) ([]row, error) { return t.readRows(rows) })
	if err != nil {
		return nil, err
	}
	t.rows = slices.Concat(chunks...)
	t.dropTotal()
	for i, guess := range guesses {
		if t.Columns[i].Kind == TextKind && !isText(r.header[i]) && (guess.IsEmpty || guess.Kind == TimeKind) {
			if err := t.retype(i); err != nil {
				return nil, err
			}
		}
	}
	return t, nil
}

func newTable(l *layout) (*Table, error) {
	t, seen := &Table{Name: l.name, slots: make([]int, len(l.header))}, map[string]bool{}
	for _, name := range l.header {
		folded := Fold(name)
		if seen[folded] && folded != "" {
			return nil, fmt.Errorf("%s: there are two columns named %s; rename or remove one", l.name, Printable(name))
		}
		seen[folded], t.Columns = true, append(t.Columns, Column{Name: name})
	}
	return t, nil
}

// typeVotes counts what a column's first cells look like.
type typeVotes struct{ cells, numbers, times int }

// amount also matches a number with a unit or its sign behind it, and a duration, so that a column of those is refused and not taken for words.
var amount = regexp.MustCompile(`^[-+−－(]?(?:\p{Sc} ?|[A-Z]{3} )?(?:[\p{Nd}.,][\p{Nd}'’\p{Zs}]*(?:[.,．]\p{Nd}{3})*(?:[.,．]\p{Nd}*)?(?:[eE][-+]?\d+)?)(?:\p{Zs}?[-%\p{Sc})]|\p{Zs}[^\d\s]{1,7}|[kKMGT]i?[Bb](?:ps)?|ms|min)?$|^(?:\d+ days? )?\d+:\d\d:\d\d(?:\.\d+)?$`)

func (v *typeVotes) add(cell string) {
	const enough = 200
	if v.cells == enough || isMissingNumber(cell) {
		return
	}
	v.cells++
	if _, isPlain := plainDecimal(cell); isPlain || amount.MatchString(cell) && !isAddress(cell) {
		v.numbers++
	} else if isTime(cell) {
		v.times++
	}
}

func (v *typeVotes) kind() Kind {
	switch {
	case v.cells > 0 && 2*v.numbers >= v.cells:
		return NumberKind
	case 2*v.times > v.cells:
		return TimeKind
	}
	return TextKind
}

// retype decides a column that is times, or was empty at first.
func (t *Table) retype(column int) error {
	var votes typeVotes
	for row := range t.rows {
		votes.add(t.Text(row, column))
	}
	if votes.kind() != NumberKind && votes.cells > 0 {
		t.Columns[column].Kind = votes.kind()
		return nil
	}
	for i, row := range t.rows {
		var err error
		if row.numbers[column], err = row.layout.number(t.Text(i, column), column); err != nil {
			return t.Errorf(i, column, "%w", err)
		}
	}
	t.Columns[column].Kind = NumberKind
	return nil
}

var totalName = regexp.MustCompile(`^(?i)(grand )?(totals?|sum|all)\b[\s\d():]*$`)

// dropTotal drops a spreadsheet's last row of sums, and the notes below it.
func (t *Table) dropTotal() {
	last := len(t.rows) - 1
	for last > 0 && !t.hasNumber(last) {
		last--
	}
	if last > 0 && t.texts > 0 && totalName.MatchString(t.rows[last].texts[0]) && !totalName.MatchString(t.rows[last-1].texts[0]) {
		t.rows = t.rows[:last]
	}
}

func (t *Table) hasNumber(row int) bool {
	for i, c := range t.Columns {
		if c.Kind == NumberKind && !math.IsNaN(t.rows[row].numbers[i]) {
			return true
		}
	}
	return false
}

func (t *Table) readRows(r *Reader) (rows []row, err error) {
	var numbers []float64
	var texts []string
	for {
		if more, err := r.Next(); !more {
			return rows, err
		}
		if len(numbers) == 0 {
			few := min(len(rows)+1, 64)
			numbers, texts = make([]float64, few*len(t.Columns)), make([]string, few*t.texts)
		}
		next := row{numbers[:len(t.Columns)], texts[:t.texts], r.layout, r.Line()}
		rows, numbers, texts = append(rows, next), numbers[len(t.Columns):], texts[t.texts:]
		for i := range t.Columns {
			if t.Columns[i].Kind != NumberKind {
				next.texts[t.slots[i]] = strings.Clone(r.Text(i))
			} else if next.numbers[i], err = r.number(r.Text(i), i); err != nil || math.Abs(next.numbers[i]) > Largest {
				return nil, r.errorAt(next.line, i, numberError(err))
			}
		}
	}
}

// Largest keeps learners' sums of squares finite.
const Largest = 1e18

func numberError(err error) error {
	if err == nil {
		return fmt.Errorf("it is over the limit of %g; give the column in a larger unit", Largest)
	}
	return fmt.Errorf("%w; to train without it, name the column in --ignore", err)
}
