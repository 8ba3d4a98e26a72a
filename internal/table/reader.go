// Package table reads users' tables and writes results.
package table

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// sampleSize is how much of a file is searched for its header and its way of writing numbers.
	sampleSize = 256 << 10
	// maxRowSize stops a quote that is never closed, or a file that is no table, from filling memory.
	maxRowSize    = 16 << 20
	maxTitleLines = 100
	separators    = ",;\t|"
)

// A Reader reads a CSV or TSV file row by row. It finds the separator, skips a
// title and empty rows, and matches columns whatever their case, spacing or order.
type Reader struct {
	name    string
	csv     *csv.Reader
	limit   *io.LimitedReader
	skipped int // lines above the header
	header  []string
	row     []string
	decimal byte // the decimal mark, or 0 while the file has not shown it
}

// NewReader finds the header, which is the first line with all the required columns.
func NewReader(name string, in io.Reader, required ...string) (*Reader, error) {
	text := bufio.NewReaderSize(transform.NewReader(in, textunicode.BOMOverride(transform.Nop)), sampleSize)
	peeked, err := text.Peek(sampleSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	sample := string(peeked)
	r := &Reader{name: name}
	separator, headerAt, err := r.findHeader(sample, required)
	if err != nil {
		return nil, err
	}
	r.decimal = findDecimalMark(newCSV(strings.NewReader(sample[headerAt:]), separator))
	_, _ = text.Discard(headerAt) // it was peeked
	r.limit = &io.LimitedReader{R: text}
	r.csv = newCSV(r.limit, separator)
	if err := r.read(); err != nil {
		return nil, err
	}
	for r.header = slices.Clone(r.row); r.header[len(r.header)-1] == ""; {
		r.header = r.header[:len(r.header)-1]
	}
	for _, column := range required {
		if i := r.Column(column); slices.ContainsFunc(r.header[i+1:], matcher(column)) {
			return nil, r.Errorf(i, "there are two columns of this name; remove one")
		}
	}
	return r, nil
}

func newCSV(in io.Reader, separator rune) *csv.Reader {
	reader := csv.NewReader(in)
	reader.Comma, reader.FieldsPerRecord, reader.ReuseRecord = separator, -1, true
	reader.TrimLeadingSpace = separator != '\t'
	return reader
}

func (r *Reader) findHeader(sample string, required []string) (separator rune, offset int, err error) {
	missing := required
	for line := range strings.Lines(sample) {
		if strings.Contains(strings.TrimRight(line, "\r\n"), "\r") && !strings.ContainsRune(sample, 0) {
			return 0, 0, fmt.Errorf("%s: its lines end in a carriage return alone; save it as CSV with Unix or Windows line ends", r.name)
		}
		for _, separator := range separators {
			cells, _ := newCSV(strings.NewReader(line), separator).Read() // a title need not be CSV
			absent := slices.DeleteFunc(slices.Clone(required), func(column string) bool { return slices.ContainsFunc(cells, matcher(column)) })
			if len(absent) == 0 {
				return separator, offset, nil
			}
			if len(absent) < len(missing) {
				missing = absent
			}
		}
		if offset, r.skipped = offset+len(line), r.skipped+1; r.skipped == maxTitleLines {
			break
		}
	}
	if strings.ContainsRune(sample, 0) {
		return 0, 0, fmt.Errorf("%s: not UTF-8 text; save it as CSV in UTF-8", r.name)
	}
	return 0, 0, fmt.Errorf("%s: no column %s; the table needs a header line with %s", r.name, strings.Join(missing, " or "), strings.Join(required, ","))
}

// Fold reduces a name to its letters and digits in lower case, so that "RTT (ms)" equals "rtt_ms".
func Fold(name string) string {
	return strings.Map(func(c rune) rune {
		if unicode.IsLetter(c) || unicode.IsDigit(c) {
			return unicode.ToLower(c)
		}
		return -1
	}, name)
}

func matcher(column string) func(string) bool {
	column = Fold(column)
	return func(cell string) bool { return Fold(cell) == column }
}

// Header returns the columns' names as the file spells them.
func (r *Reader) Header() []string { return r.header }

// Column returns a column's index, or -1.
func (r *Reader) Column(name string) int { return slices.IndexFunc(r.header, matcher(name)) }

// Next moves to the next row that holds anything. It reports false at the end.
func (r *Reader) Next() (bool, error) {
	for {
		if err := r.read(); errors.Is(err, io.EOF) {
			return false, nil
		} else if err != nil {
			return false, err
		}
		if len(r.row) > len(r.header) && !isBlank(r.row[len(r.header):]) {
			return false, r.Errorf(-1, "%d cells, but the header has %d; put quotes around text that holds a %q", len(r.row), len(r.header), r.csv.Comma)
		}
		if !isBlank(r.row) && !slices.Equal(r.row, r.header) { // joined files repeat the header
			return true, nil
		}
	}
}

func isBlank(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return cell != "" })
}

func (r *Reader) read() (err error) {
	r.limit.N = maxRowSize
	r.row, err = r.csv.Read()
	var syntax *csv.ParseError
	switch {
	case r.limit.N == 0:
		return fmt.Errorf("%s: a row is over the limit of %d MiB; look for a quote that is not closed", r.name, maxRowSize>>20)
	case errors.As(err, &syntax):
		return fmt.Errorf("%s: line %d: %w; put the whole cell in quotes, and double those inside it", r.name, r.skipped+syntax.StartLine, syntax.Err)
	case err != nil:
		return fmt.Errorf("%s: %w", r.name, err)
	}
	for i, cell := range r.row {
		if !utf8.ValidString(cell) {
			return r.Errorf(i, "not UTF-8 text; save the file as CSV in UTF-8")
		}
		r.row[i] = strings.TrimSpace(cell)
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

// Line returns the line on which the current row starts.
func (r *Reader) Line() int {
	line, _ := r.csv.FieldPos(0)
	return r.skipped + line
}

// Errorf returns an error that names the file, the current line and a column, unless that is -1.
func (r *Reader) Errorf(column int, format string, args ...any) error {
	place := fmt.Sprintf("%s: line %d", r.name, r.Line())
	if column >= 0 && column < len(r.header) {
		place += ", column " + Printable(r.header[column])
	}
	return fmt.Errorf("%s: %w", place, fmt.Errorf(format, args...))
}
