package table

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Format is a way to write a result.
type Format string

// The formats.
const (
	Aligned   Format = "table"
	CSV       Format = "csv"
	JSON      Format = "json"
	JSONLines Format = "jsonl"
	Parquet   Format = "parquet"
)

// Formats lists every format.
func Formats() []Format { return []Format{Aligned, CSV, JSON, JSONLines, Parquet} }

// FormatOf returns the format that a file's extension names, or Aligned.
func FormatOf(path string) Format {
	if format := Format(strings.ToLower(strings.TrimPrefix(filepath.Ext(path), "."))); slices.Contains(Formats(), format) {
		return format
	}
	return Aligned
}

// A Writer takes rows one at a time, in bounded memory. It does not keep a row.
type Writer interface {
	Write(row []Cell) error
	// Flush hands on the rows so far, as far as the format allows.
	Flush() error
	// Close finishes the format. It does not close what it writes to.
	Close() error
}

// A Target is where and how results are written.
type Target struct {
	Out      io.Writer
	Format   Format
	Terminal bool
	Colour   bool
	// Excerpt, unless it is nil, gets a copy of the last table.
	Excerpt *Excerpt
}

// NewWriter starts a table.
func (t Target) NewWriter(columns []Column) Writer {
	if e := t.Excerpt; e != nil {
		t.Excerpt, *e = nil, Excerpt{Columns: columns}
		return excerpting{t.NewWriter(columns), e}
	}
	out := bufio.NewWriterSize(t.Out, 64<<10) // it keeps its first error for Flush
	switch t.Format {
	case CSV:
		return newCSVWriter(out, columns)
	case JSON, JSONLines:
		return newJSONWriter(out, columns, t.Format == JSON)
	case Parquet:
		return newParquetWriter(out, columns)
	case Aligned:
		return newAlignedWriter(out, columns, t)
	}
	panic(fmt.Sprintf("table: no format %q", t.Format))
}

// A csvWriter appends cells in place: encoding/csv needs a string for each, which doubles the time of a row.
type csvWriter struct {
	out     *bufio.Writer
	columns []Column
	minutes []minute // by column
	line    []byte
}

func newCSVWriter(out *bufio.Writer, columns []Column) *csvWriter {
	header := &csvWriter{out: out, columns: make([]Column, len(columns))}
	_ = header.Write(names(columns))
	return &csvWriter{out: out, columns: columns, minutes: make([]minute, len(columns))}
}

func names(columns []Column) []Cell {
	cells := make([]Cell, len(columns))
	for i, column := range columns {
		cells[i] = Text(column.Name)
	}
	return cells
}

func (w *csvWriter) Write(row []Cell) error {
	b := w.line[:0]
	for i := range row {
		switch cell, kind := &row[i], w.columns[i].Kind; {
		case !cell.filled:
		case kind == TextKind:
			b = appendCSVText(b, cell.text)
		case kind == IntegerKind && cell.bits < 10:
			b = append(b, '0'+byte(cell.bits))
		case kind == TimeKind:
			b = w.minutes[i].appendTime(b, *cell)
		default:
			b = cell.appendValue(b, kind)
		}
		b = append(b, ',')
	}
	b[len(b)-1] = '\n'
	w.line = b
	_, err := w.out.Write(b)
	return err
}

func (w *csvWriter) Flush() error { return w.out.Flush() }
func (w *csvWriter) Close() error { return w.Flush() }

// appendCSVText puts an apostrophe before what a spreadsheet would run as a formula.
func appendCSVText(b []byte, text string) []byte {
	if c := text[0]; (c == '=' || c == '+' || c == '-' || c == '@' || c == '\t' || c == '\r') && len(text) > 1 {
		if _, err := strconv.ParseFloat(text, 64); err != nil {
			text = "'" + text
		}
	}
	if isPlain(text) {
		return append(b, text...)
	}
	return append(append(append(b, '"'), strings.ReplaceAll(text, `"`, `""`)...), '"')
}

// isPlain reports whether text can stand as it is in CSV and, within quotes, in JSON.
func isPlain(text string) bool {
	var found byte
	for i := range len(text) {
		found |= special[text[i]]
	}
	return found == 0
}

var special = func() (marks [256]byte) {
	for c := range marks {
		if c < ' ' || c == '"' || c == ',' || c == ';' || c == '\\' {
			marks[c] = 1
		}
	}
	return marks
}()

type jsonWriter struct {
	out     *bufio.Writer
	columns []Column
	keys    [][]byte
	minutes []minute
	isArray bool
	rows    int
	line    []byte
}

func newJSONWriter(out *bufio.Writer, columns []Column, isArray bool) *jsonWriter {
	w := &jsonWriter{out: out, columns: columns, minutes: make([]minute, len(columns)), isArray: isArray}
	for _, column := range columns {
		w.keys = append(w.keys, append(appendJSONText(nil, column.Name), ':'))
	}
	return w
}

func appendJSONText(b []byte, text string) []byte {
	if isPlain(text) {
		return append(append(append(b, '"'), text...), '"')
	}
	quoted, _ := json.Marshal(text) // a string always marshals
	return append(b, quoted...)
}

func (w *jsonWriter) Write(row []Cell) error {
	b := w.line[:0]
	if w.isArray && w.rows == 0 {
		b = append(b, "[\n"...)
	} else if w.isArray {
		b = append(b, ",\n"...)
	}
	w.rows++
	b = append(b, '{')
	for i, cell := range row {
		b = append(b, w.keys[i]...)
		switch kind := w.columns[i].Kind; {
		case !cell.filled:
			b = append(b, "null"...)
		case kind == TextKind:
			b = appendJSONText(b, cell.text)
		case kind == TimeKind:
			b = append(w.minutes[i].appendTime(append(b, '"'), cell), '"')
		default:
			b = cell.appendValue(b, kind)
		}
		b = append(b, ',')
	}
	if b[len(b)-1] = '}'; !w.isArray {
		b = append(b, '\n')
	}
	w.line = b
	_, err := w.out.Write(b)
	return err
}

func (w *jsonWriter) Flush() error { return w.out.Flush() }

func (w *jsonWriter) Close() error {
	if w.isArray && w.rows == 0 {
		_, _ = w.out.WriteString("[]\n")
	} else if w.isArray {
		_, _ = w.out.WriteString("\n]\n")
	}
	return w.out.Flush()
}
