package table

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/transform"
)

// A Field is a JSON object's key and value. A string is without its quotes, and null is "".
type Field struct {
	Key, Value string
	// Nests says that the value is an object or an array, as JSON.
	Nests bool
}

// Objects returns the fields of a JSON object, or of each in an array of them.
func Objects(value string) (objects [][]Field, err error) {
	in := json.NewDecoder(strings.NewReader(value))
	if strings.HasPrefix(value, "[") {
		_, _ = in.Token() // it was just seen
	}
	for err == nil && in.More() {
		var object []Field
		object, err = readObject(in)
		objects = append(objects, object)
	}
	return objects, err
}

// A jsonTable reads objects, in an array or one after another. A key that an object lacks is an empty cell.
type jsonTable struct {
	Dialect
	name     string
	rewinder *rewinder // nil unless torn objects are left out
	limit    *io.LimitedReader
	in       *json.Decoder
	isArray  bool
	objects  int
	hasWhole bool // an object was whole
	header   []string
	columns  map[string]int
	isFixed  bool     // a live table's header is out, and later keys are dropped
	rows     []string // each joined by cellBreak, which takes far less memory than its cells
	held     int64    // bytes that the rows have taken
}

// cellBreak is never in UTF-8.
const cellBreak = "\xff"

func jsonRows(in io.Reader, size int64, isArray bool, src Source) (NextRow, error) {
	var err error
	if src.Suffices == nil {
		if in, _, err = within(maxWholeSize, in, size); err != nil {
			return nil, err
		}
	}
	t := &jsonTable{Dialect: src.Dialect, name: src.Name, isArray: isArray, columns: map[string]int{}}
	if t.Skip != nil && !isArray {
		t.rewinder = &rewinder{in: in}
		in = t.rewinder
	}
	t.limit = &io.LimitedReader{R: in, N: math.MaxInt64}
	if t.startDecoder(); isArray {
		_, _ = t.in.Token() // it was just seen
	}
	for err == nil && (t.Suffices == nil || !t.hasBegun() && len(t.rows) < maxTitleLines) {
		err = t.read()
	}
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, err
	case len(t.rows) == 1 && !slices.ContainsFunc(strings.Split(t.rows[0], cellBreak), func(cell string) bool { return !strings.HasPrefix(cell, "{") && !strings.HasPrefix(cell, "[") }):
		return nil, errors.New(`it has an object for each column, and not for each row; in pandas, write it with orient="records"`)
	}
	hasBegun := t.Suffices != nil && t.hasBegun()
	for _, name := range t.Expected {
		if hasBegun && !slices.ContainsFunc(t.header, matcher(name)) {
			t.columns[Fold(name)], t.header = len(t.header), append(t.header, name)
		}
	}
	t.rows, t.isFixed = slices.Insert(t.rows, 0, strings.Join(t.header, cellBreak)), true
	return func() (row []string, _ error) {
		for err == nil && len(t.rows) == 0 {
			err = t.read()
		}
		if len(t.rows) == 0 {
			return nil, err
		}
		row, t.rows = strings.Split(t.rows[0], cellBreak), t.rows[1:]
		return row, nil
	}, nil
}

// startDecoder starts afresh, since neither a decoder nor the validator gets over an error.
func (t *jsonTable) startDecoder() {
	t.in = json.NewDecoder(transform.NewReader(t.limit, encoding.UTF8Validator))
}

// hasBegun reports whether a live table is past any objects of another kind.
func (t *jsonTable) hasBegun() bool {
	return t.rows != nil && (t.Expected == nil || slices.ContainsFunc(t.Expected, func(name string) bool { return slices.ContainsFunc(t.header, matcher(name)) }))
}

// read adds the next object's rows, or returns io.EOF.
func (t *jsonTable) read() error {
	if t.Suffices != nil || t.Unnest == nil { // else one object may hold every row
		t.limit.N = maxRowSize
	}
	rows, err := t.next()
	switch {
	case t.limit.N == 0 && t.Suffices == nil:
		return fmt.Errorf("row %d: it is over the limit of %d MiB; give an object for each row, and look for a quote that is not closed", t.objects, maxRowSize>>20)
	case errors.Is(err, errNoMore):
		return io.EOF
	case errors.Is(err, encoding.ErrInvalidUTF8):
		return t.skipTorn(errors.New("not UTF-8 text; " + useEncoding))
	case err != nil:
		return t.skipTorn(fmt.Errorf("row %d: %s; each row must be a whole JSON object", t.objects, err.Error())) // its EOF is not the table's
	}
	if t.rewinder != nil {
		t.rewinder.forgetBefore(t.in.InputOffset())
	}
	t.hasWhole = true
	for _, fields := range rows {
		t.add(fields)
	}
	if len(t.header) > maxColumns {
		return errTooWide
	} else if t.held > maxWholeSize && t.Suffices == nil {
		return errTooLarge
	}
	return nil
}

// skipTorn goes on after an object that could not be read, or returns why the table ends there.
func (t *jsonTable) skipTorn(cause error) error {
	switch {
	case t.rewinder == nil || !t.hasWhole:
		return cause
	case t.rewinder.err != nil && !errors.Is(t.rewinder.err, io.EOF):
		return t.rewinder.err
	}
	t.Skip(fmt.Errorf("%s: %w", t.name, cause))
	t.rewinder.skipObject()
	t.startDecoder()
	return nil
}

var errNoMore = errors.New("no more objects")

func (t *jsonTable) next() ([][]Field, error) {
	if t.in.More() {
		t.objects++
		object, err := readObject(t.in)
		if err != nil || t.Unnest == nil {
			return [][]Field{object}, err
		}
		return t.Unnest(object)
	}
	if t.isArray {
		if _, err := t.in.Token(); err != nil {
			return nil, err
		}
	}
	if _, err := t.in.Token(); errors.Is(err, io.EOF) {
		return nil, errNoMore
	} else if _, isSyntax := errors.AsType[*json.SyntaxError](err); err != nil && !isSyntax {
		return nil, err
	}
	return nil, errors.New("there is more after the rows")
}

func (t *jsonTable) add(fields []Field) {
	row := make([]string, len(t.header))
	for _, f := range fields {
		column, known := t.columns[f.Key]
		if !known && t.isFixed {
			column, known = t.columns[Fold(f.Key)]
		} else if !known {
			column, known = len(t.header), true
			t.columns[f.Key], t.header, row = column, append(t.header, f.Key), append(row, "")
		}
		if known {
			row[column] = f.Value
		}
	}
	const stringHeader = 16
	joined := strings.Join(row, cellBreak)
	t.rows, t.held = append(t.rows, joined), t.held+int64(stringHeader+len(joined))
}

func readObject(in *json.Decoder) (fields []Field, err error) {
	if start, err := in.Token(); errors.Is(err, encoding.ErrInvalidUTF8) {
		return nil, err
	} else if start != json.Delim('{') {
		return nil, errors.New("not an object")
	}
	for in.More() {
		var raw json.RawMessage
		key, err := in.Token()
		if err == nil {
			err = in.Decode(&raw)
		}
		value := ""
		if err == nil && (raw[0] == '"' || raw[0] == 'n') {
			err = json.Unmarshal(raw, &value)
		} else {
			value = string(raw)
		}
		if err != nil {
			return nil, err
		}
		fields = append(fields, Field{fmt.Sprint(key), value, raw[0] == '{' || raw[0] == '['})
	}
	_, err = in.Token()
	return fields, err
}
