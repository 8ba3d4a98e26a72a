// Package table reads users' tables and writes results.
package table

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// sampleSize is how much of a file is searched for its header and its way of writing numbers.
const sampleSize = 256 << 10

// A layout is how one file writes its rows.
type layout struct {
	name, unit string
	header     []string
	separator  rune
	decimal    byte   // the decimal mark, or 0 while the file has not shown it
	percent    []bool // by column: its header has a percent sign
}

// errorAt names the file, a line and a column, unless that is -1.
func (l *layout) errorAt(line, column int, cause error) error {
	place := fmt.Sprintf("%s: %s %d", l.name, l.unit, line)
	if column >= 0 && column < len(l.header) {
		place += ", column " + Printable(l.header[column])
	}
	return fmt.Errorf("%s: %w", place, abridged{cause})
}

func (l *layout) named(cause error) error { return fmt.Errorf("%s: %w", l.name, cause) }

// An abridged error quotes only the start of a long cell.
type abridged struct{ error }

func (a abridged) Unwrap() error { return a.error }

func (a abridged) Error() string {
	const mostQuoted = 200
	text := a.error.Error()
	quoted, _ := strconv.QuotedPrefix(text[max(strings.IndexByte(text, '"'), 0):]) // it may quote nothing
	if cell, _ := strconv.Unquote(quoted); utf8.RuneCountInString(cell) > mostQuoted {
		return strings.Replace(text, quoted, strconv.Quote(fmt.Sprintf("%.*s…", mostQuoted, cell)), 1)
	}
	return text
}

// A Reader reads a table row by row. It finds the separator, skips a title and
// empty rows, and matches columns whatever their case, spacing or order.
type Reader struct {
	*layout
	rest    *stream // after the header
	csv     *csv.Reader
	limit   *rowLimiter
	skipped int // lines before those that csv reads
	row     []string
	// unquoted is text that has no quote, and is split in csv's place since that is twice as fast.
	unquoted string
	skip     func(error) // nil unless torn rows are left out
	hasBegun bool        // a row was whole
}

// NewReader finds the header, which is the first line with all the required columns. With none, it goes by the lines' shape.
func NewReader(src Source, required ...string) (*Reader, error) {
	s, header, sample, err := findHeader(src, required)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", src.Name, err)
	}
	l := &layout{name: src.Name, unit: s.unit, separator: header.separator, decimal: '.'}
	first := l.reader(strings.NewReader(sample[header.offset:]), s.skipped+header.line)
	if err := first.read(); err != nil {
		return nil, err
	}
	for l.header = slices.Clone(first.row); len(l.header) > 1 && l.header[len(l.header)-1] == ""; {
		l.header = l.header[:len(l.header)-1]
	}
	for _, name := range l.header {
		l.percent = append(l.percent, strings.Contains(name, "%"))
	}
	for _, column := range required {
		if i := first.Column(column); slices.ContainsFunc(l.header[i+1:], matcher(column)) {
			return nil, first.Errorf(i, "there are two columns of this name; remove one")
		}
	}
	end := header.offset + int(first.csv.InputOffset())
	if len(l.header) > maxColumns {
		return nil, l.named(errTooWide)
	} else if end == sampleSize {
		return nil, l.named(errLongHeader)
	}
	if !s.converted {
		l.decimal = findDecimalMark(first.csv)
	}
	_, _ = s.Discard(end) // it was peeked
	r := l.reader(s, s.skipped+strings.Count(sample[:end], "\n"))
	if r.rest, r.skip = s, src.Skip; r.skip != nil && !s.converted {
		r.csv = nil
	}
	return r, nil
}

func findHeader(src Source, required []string) (s *stream, header candidate, sample string, err error) {
	if s, err = src.open(); err == nil {
		sample, err = s.sample()
	}
	if err != nil {
		return nil, header, "", explainRead(err)
	}
	allowed := separators
	if s.converted {
		allowed = ","
	}
	find := func(text string) (candidate, error) { return headerWith(text, allowed, required) }
	if len(required) == 0 {
		find = func(text string) (candidate, error) { return headerByShape(text, allowed) }
	}
	switch header, err = find(sample); {
	case err != nil && strings.ContainsRune(sample, 0):
		err = errors.New("it is no table; give CSV, TSV, JSON Lines, xlsx, Parquet or ARFF")
	case len(sample) == sampleSize && !strings.Contains(sample, "\n") && err != nil:
		err = errLongHeader
	case (err != nil || len(header.cells) == 1) && hasLateHeader(sample, find):
		err = errLongTitle
	case err != nil && s.isSheet:
		err = fmt.Errorf("%w, on the first visible sheet that has cells", err)
	}
	return s, header, sample, err
}

func explainRead(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) && !strings.Contains(err.Error(), ";") {
		return errors.New("it is cut off; copy the file again")
	}
	return err
}

func (l *layout) reader(in io.Reader, skipped int) *Reader {
	limit := &rowLimiter{in: in, separator: byte(l.separator)}
	return &Reader{layout: l, csv: newCSV(limit, l.separator), limit: limit, skipped: skipped}
}

// Name returns the file's.
func (r *Reader) Name() string { return r.name }

// Header returns the columns' names as the file spells them.
func (r *Reader) Header() []string { return r.header }

// Column returns a column's index, or -1.
func (r *Reader) Column(name string) int { return slices.IndexFunc(r.header, matcher(name)) }

// Next moves to the next row that holds anything. It reports false at the end.
func (r *Reader) Next() (bool, error) {
	for range maxEmptyRows + 1 {
		err := r.read()
		if err == nil && len(r.row) > len(r.header) && !isBlank(r.row[len(r.header):]) {
			err = tornRow{r.Errorf(-1, "%d cells, but the header has %d; put quotes around text that holds a %q", len(r.row), len(r.header), r.separator)}
		}
		switch _, isTorn := errors.AsType[tornRow](err); {
		case isTorn && r.skip != nil && r.hasBegun:
			r.skip(err)
		case errors.Is(err, io.EOF):
			return false, nil
		case err != nil:
			return false, err
		case !isBlank(r.row) && !slices.Equal(r.row, r.header): // joined files repeat the header
			r.hasBegun = true
			return true, nil
		}
	}
	return false, r.named(errEmptyRows)
}

// split takes a line of the unquoted text, and reports whether its cells need no checking or trimming.
func (r *Reader) split() (isPlain bool) {
	line, rest, _ := strings.Cut(r.unquoted, "\n")
	line = strings.TrimSuffix(line, "\r")
	row, start, separator, others := r.row[:0], 0, byte(r.separator), 0
	for i := range len(line) {
		if c := line[i]; c == separator {
			row, start = append(row, line[start:i]), i+1
		} else if c-'!' > '~'-'!' {
			others++
		}
	}
	row = append(row, line[start:])
	r.row, r.unquoted = row, rest
	r.skipped++
	return others == 0
}

func (r *Reader) readUnquoted() error {
	if r.unquoted == "" {
		return io.EOF
	} else if r.split() {
		return nil
	}
	return r.clean()
}

func (r *Reader) read() (err error) {
	if r.csv == nil && r.skip != nil {
		return r.readLine()
	} else if r.csv == nil {
		return r.readUnquoted()
	}
	r.limit.startRow()
	if r.row, err = r.csv.Read(); r.limit.err != nil { // csv would blame the row's syntax
		return r.named(r.limit.err)
	} else if err != nil {
		return r.explain(err)
	}
	return r.clean()
}

func (r *Reader) explain(err error) error {
	if syntax, ok := errors.AsType[*csv.ParseError](err); ok {
		return tornRow{r.errorAt(r.skipped+syntax.StartLine, -1, fmt.Errorf("%w; put the whole cell in quotes, and double those inside it", syntax.Err))}
	}
	return r.named(explainRead(err))
}

func (r *Reader) clean() error {
	for i, cell := range r.row {
		if !utf8.ValidString(cell) {
			return tornRow{r.Errorf(i, "not UTF-8 text; "+useEncoding)}
		}
		if cell = strings.TrimSpace(cell); strings.HasSuffix(cell, "\x00") { // as fixed-width fields are padded
			cell = strings.TrimSpace(strings.TrimRight(cell, "\x00"))
		}
		r.row[i] = cell
	}
	return nil
}

// Text returns a cell of the current row. It is "" for a column that the file or the row lacks.
func (r *Reader) Text(column int) string {
	if column < 0 || column >= len(r.row) {
		return ""
	}
	return r.row[column]
}

// Number returns a cell of the current row, or NaN where it is empty or says that it has no value.
// A percent sign, in the cell or its header, divides it by 100.
func (r *Reader) Number(column int) (float64, error) {
	value, err := r.number(r.Text(column), column)
	if err != nil {
		return 0, r.errorAt(r.Line(), column, err)
	}
	return value, nil
}

// Line returns the line on which the current row starts.
func (r *Reader) Line() int {
	if r.csv == nil {
		return r.skipped
	}
	line, _ := r.csv.FieldPos(0)
	return r.skipped + line
}

// Errorf returns an error that names the file, the current line and a column, unless that is -1.
func (r *Reader) Errorf(column int, format string, args ...any) error {
	return r.errorAt(r.Line(), column, fmt.Errorf(format, args...))
}
