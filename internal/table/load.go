package table

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sync/errgroup"
)

const (
	chunkSize = 1 << 20
	// MaxCells bounds a table that is held whole. They take 8 GB.
	MaxCells = 1 << 30
)

// Load reads a whole table, on every core. A column holds numbers or times if most of its cells do, and then all must.
// asText says which columns are text whatever they hold.
func Load(src Source, asText func(column string) bool) (*Table, error) {
	r, err := NewReader(src)
	if err != nil {
		return nil, err
	}
	sample, err := r.rest.sample()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", src.Name, explainRead(err))
	}
	t, err := newTable(r.layout)
	if err != nil {
		return nil, err
	}
	isText := func(name string) bool { return r.rest.nominal[name] || asText(name) }
	votes := make([]typeVotes, len(r.header))
	for rows := r.reader(strings.NewReader(sample), 0); rows.read() == nil; {
		for i, cell := range rows.row[:min(len(rows.row), len(votes))] {
			if cell != r.header[i] {
				votes[i].add(cell)
			}
		}
	}
	for i, v := range votes {
		if v.kind() == NumberKind && !isText(r.header[i]) {
			t.Columns[i].Kind = NumberKind
		} else {
			t.slots[i], t.texts = t.texts, t.texts+1
		}
	}
	if err := t.readChunks(r); err != nil {
		return nil, err
	}
	t.dropTotal()
	for i, v := range votes {
		if t.Columns[i].Kind == TextKind && !isText(r.header[i]) && (v.cells == 0 || v.kind() == TimeKind) {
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

// amount also matches a number with a unit, and a duration, so that a column of those is refused and not taken for words.
var amount = regexp.MustCompile(`^[-+−(]?(?:\p{Sc} ?|[A-Z]{3} )?(?:[\p{Nd}.,][\p{Nd}'’\p{Zs}]*(?:[.,．]\p{Nd}{3})*(?:[.,．]\p{Nd}*)?(?:[eE][-+]?\d+)?)(?:\p{Zs}?[%\p{Sc})]|\p{Zs}[^\d\s]{1,7}|[kKMGT]i?[Bb](?:ps)?|ms|min)?$|^(?:\d+ days? )?\d+:\d\d:\d\d(?:\.\d+)?$`)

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

type chunk struct {
	rows []row
	err  error
}

func (t *Table) readChunks(r *Reader) error {
	var chunks []*chunk
	var workers errgroup.Group
	var failed atomic.Bool
	workers.SetLimit(runtime.GOMAXPROCS(0))
	spare := make(chan []byte, runtime.GOMAXPROCS(0)+1)
	var left []byte
	for line, atEnd := r.skipped, false; !atEnd && !failed.Load(); {
		var text []byte
		select {
		case text = <-spare:
		default:
		}
		c, before := new(chunk), line
		chunks = append(chunks, c)
		if text, left, atEnd, c.err = r.wholeRows(append(text[:0], left...), left); c.err != nil {
			break
		}
		lines := bytes.Count(text, []byte{'\n'})
		if line += lines; line > MaxCells/len(t.Columns) {
			c.err = fmt.Errorf("%s: it is over the limit of %d cells; split it, or leave out columns", t.Name, MaxCells)
			break
		}
		workers.Go(func() error {
			rows := &Reader{layout: r.layout, skipped: before}
			if bytes.IndexByte(text, '"') < 0 {
				rows.unquoted = unsafe.String(unsafe.SliceData(text), len(text)) // rows keep only copies, so the buffer can be used again
			} else {
				rows = r.reader(bytes.NewReader(text), before)
			}
			if c.rows, c.err = t.readRows(rows); c.err != nil {
				failed.Store(true)
			}
			spare <- text
			return nil
		})
	}
	_ = workers.Wait() // the chunks have the errors, so that the first in the file is reported
	for _, c := range chunks {
		if c.err != nil {
			return c.err
		}
		t.rows = append(t.rows, c.rows...)
	}
	return nil
}

// wholeRows reads on to a line end outside quotes, and puts what it has read beyond that in left.
func (r *Reader) wholeRows(text, left []byte) (whole, rest []byte, atEnd bool, err error) {
	for len(text) < maxRowSize {
		filled := len(text)
		text = slices.Grow(text, chunkSize)[:filled+chunkSize]
		for err == nil && filled < len(text) {
			var n int
			n, err = r.rest.Read(text[filled:])
			filled += n
		}
		if errors.Is(err, io.EOF) {
			return text[:filled], nil, true, nil
		} else if err != nil {
			return nil, nil, false, fmt.Errorf("%s: %w", r.name, explainRead(err))
		}
		for end, quotes := len(text)-1, bytes.Count(text, []byte{'"'}); end >= 0; end-- {
			if text[end] == '"' {
				quotes--
			} else if text[end] == '\n' && quotes%2 == 0 {
				return text[:end+1], append(left[:0], text[end+1:]...), false, nil
			}
		}
	}
	return nil, nil, false, r.errLongRow()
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
			} else if next.numbers[i], err = r.number(r.Text(i), i); err != nil || math.Abs(next.numbers[i]) > largest {
				return nil, r.errorAt(next.line, i, numberError(err))
			}
		}
	}
}

// largest keeps learners' sums of squares finite.
const largest = 1e18

func numberError(err error) error {
	if err == nil {
		return fmt.Errorf("it is over the limit of %g; give the column in a larger unit", largest)
	}
	return fmt.Errorf("%w; to train without it, name the column in --ignore", err)
}
