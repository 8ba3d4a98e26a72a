package table

import (
	"bufio"
	"bytes"
	"strconv"
	"time"

	"github.com/rivo/uniseg"
)

// measuredRows are held back to find the columns' widths. Later rows widen a column if they must.
const measuredRows = 1000

// Style is a way to show text, numbered as terminals do.
type Style uint8

// The styles. None carries meaning alone.
const (
	Plain  Style = 0
	Bold   Style = 1
	Red    Style = 31
	Green  Style = 32
	Yellow Style = 33
)

// Paint returns text in a style, if the target takes colour.
func (t Target) Paint(style Style, text string) string {
	if !t.Colour || style == Plain {
		return text
	}
	return "\x1b[" + strconv.Itoa(int(style)) + "m" + text + "\x1b[0m"
}

// Styled returns the cell in a style, which only the table format shows.
func (c Cell) Styled(style Style) Cell {
	c.style = style
	return c
}

type shownCell struct {
	text  string
	width int
	style Style
}

type alignedWriter struct {
	out     *bufio.Writer
	target  Target
	columns []Column
	shown   []int // indexes of columns
	widths  []int
	held    [][]shownCell
	rows    int
	line    []byte
	minute  minute
}

func newAlignedWriter(out *bufio.Writer, columns []Column, target Target) *alignedWriter {
	w := &alignedWriter{out: out, target: target, columns: columns}
	var header []shownCell
	for i, column := range columns {
		if !column.Detail || !target.Terminal {
			name := Printable(column.Name)
			w.shown = append(w.shown, i)
			header = append(header, shownCell{name, width(name), Bold})
		}
	}
	w.widths = make([]int, len(w.shown))
	w.hold(header)
	return w
}

func width(text string) int {
	for i := range len(text) {
		if text[i] >= 0x80 {
			return uniseg.StringWidth(text)
		}
	}
	return len(text)
}

func (w *alignedWriter) Write(row []Cell) error {
	cells := make([]shownCell, len(w.shown))
	for at, i := range w.shown {
		text := w.show(row[i], w.columns[i])
		cells[at] = shownCell{text, width(text), row[i].style}
	}
	w.hold(cells)
	if w.rows++; w.rows < measuredRows {
		return nil
	}
	return w.release()
}

func (w *alignedWriter) show(cell Cell, column Column) string {
	switch {
	case !cell.filled:
		return "-"
	case column.Kind == TextKind:
		return Printable(cell.text)
	case column.Kind == NumberKind && column.Decimals > 0:
		return strconv.FormatFloat(cell.number(), 'f', column.Decimals, 64)
	case column.Kind == TimeKind && w.target.Terminal:
		return time.UnixMicro(int64(cell.bits)).UTC().Format(time.RFC3339)
	case column.Kind == TimeKind:
		w.line = w.minute.appendTime(w.line[:0], cell)
		return string(w.line)
	}
	w.line = cell.appendValue(w.line[:0], column.Kind)
	return string(w.line)
}

func (w *alignedWriter) hold(cells []shownCell) {
	for i, cell := range cells {
		w.widths[i] = max(w.widths[i], cell.width)
	}
	w.held = append(w.held, cells)
}

func (w *alignedWriter) release() error {
	for _, cells := range w.held {
		b := w.line[:0]
		for i, cell := range cells {
			column, padding := w.columns[w.shown[i]], w.widths[i]-cell.width
			if column.Kind == IntegerKind || column.Kind == NumberKind || column.Right {
				b, padding = appendSpaces(b, padding), 0
			}
			b = appendSpaces(append(b, w.target.Paint(cell.style, cell.text)...), padding+2)
		}
		w.line = append(bytes.TrimRight(b, " "), '\n')
		if _, err := w.out.Write(w.line); err != nil {
			return err
		}
	}
	w.held = w.held[:0]
	return nil
}

func appendSpaces(b []byte, n int) []byte {
	for range n {
		b = append(b, ' ')
	}
	return b
}

func (w *alignedWriter) Close() error { return w.Flush() }

func (w *alignedWriter) Flush() error {
	if err := w.release(); err != nil {
		return err
	}
	return w.out.Flush()
}
