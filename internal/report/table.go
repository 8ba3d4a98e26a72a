package report

import (
	"cmp"
	"fmt"
	"html/template"
	"slices"
	"strconv"
	"time"

	"github.com/qoescope/qoescope/internal/table"
)

// A Table shows some columns of a result.
type Table struct {
	Columns []table.Column
	Rows    [][]table.Cell
	// Shown names the columns to show, in their order. Nil shows all.
	Shown []string
	// Links has, by column, the address to which a row's cell leads.
	Links map[string]func(row int) string
	// Controls has one for each row, or is nil.
	Controls []template.HTML
	// Orders is nil for a table that has all its rows, and sorts in the page. Else it has, by column, the address of the list that is sorted by it.
	Orders   map[string]string
	SortedBy string
	// Empty says why there are no rows.
	Empty string
	// IsVerbatim keeps the names and decimals of a command's result.
	IsVerbatim bool
}

// Link lets the names in a column, if the table has it, lead to their addresses.
func (t *Table) Link(column string, addressOf func(name string) string) *Table {
	at := t.indexOf(column)
	if t.Links == nil {
		t.Links = map[string]func(int) string{}
	}
	t.Links[column] = func(row int) string { return addressOf(t.Rows[row][at].Text()) }
	return t
}

func (t *Table) indexOf(column string) int {
	return slices.IndexFunc(t.Columns, func(c table.Column) bool { return c.Name == column })
}

// A heading is how a column's name is shown, and its numbers.
type heading struct {
	text string
	unit Unit
}

var headings = map[string]heading{
	"mos": {"MOS", Score}, "worst_mos": {"Its MOS", Score}, "mos_now": {"MOS now", Score}, "mos_usual": {"Usual", Score},
	"bytes_down": {"Down", Bytes}, "bytes_up": {"Up", Bytes}, "throughput_kbps": {"Speed", Kbps}, "scored_s": {"Use", Seconds},
	"rtt_ms": {"Round trip", Milliseconds}, "page_ms": {"First byte", Milliseconds}, "failed_connections": {"Unanswered", Number},
	"loss": {"Loss", Share}, "confidence": {"Confidence", Share}, "risk": {"Risk", Share}, "yesterday": {"The day before", Share}, "actual": {"What happened", Share},
	"app": {text: "Application"}, "server_ip": {text: "Server"}, "ue": {text: "UE"},
}

var scores = []string{"mos", "worst_mos", "mos_now", "mos_usual", "mos_min"}

// ownWords are the columns whose text is ours, and not users'.
var ownWords = []string{"service", "worst_service", "metric", "measure", "ending"}

type drawnColumn struct {
	Link
	IsNumber bool
	// Sort is aria-sort's value.
	Sort string
}

type drawnCell struct {
	Link
	Class string
	Grade Grade
	// Key is what a number or a time sorts by.
	Key string
}

func (t *Table) headingOf(c table.Column) heading {
	h := headings[c.Name]
	switch {
	case t.IsVerbatim && c.Decimals > 0:
		return heading{c.Name, Decimals(c.Decimals)}
	case t.IsVerbatim && c.Kind == table.IntegerKind:
		return heading{c.Name, Decimals(0)}
	case t.IsVerbatim:
		return heading{c.Name, func(v float64) string { return strconv.FormatFloat(v, 'f', -1, 64) }}
	case h.unit == nil:
		h.unit = Number
	}
	return heading{cmp.Or(h.text, Capitalised(Words(c.Name))), h.unit}
}

func (t *Table) drawCell(cell table.Cell, column table.Column, zone *time.Location) (drawn drawnCell) {
	value := cell.Float(column.Kind)
	switch {
	case column.Kind == table.IntegerKind || column.Kind == table.NumberKind:
		if drawn.Text, drawn.Class = t.headingOf(column).unit.Of(value), "number"; slices.Contains(scores, column.Name) {
			drawn.Grade = GradeOf(value)
		}
	case cell.IsEmpty():
		drawn.Text = Missing
	case column.Kind == table.TimeKind && t.IsVerbatim:
		drawn.Text = time.UnixMicro(int64(value)).In(zone).Format(time.DateTime)
	case column.Kind == table.TimeKind:
		drawn.Text, drawn.Class = Moment(time.UnixMicro(int64(value)), zone), "time"
	case column.Kind == table.TruthKind && value != 0:
		drawn.Text = "yes"
	case column.Kind == table.TruthKind:
		drawn.Text = "no"
	case slices.Contains(ownWords, column.Name) && !t.IsVerbatim:
		drawn.Text = Words(cell.Text())
	default:
		const longestUnbroken = 32
		if drawn.Text = table.Printable(cell.Text()); len(drawn.Text) > longestUnbroken {
			drawn.Class = "long"
		}
	}
	if !cell.IsEmpty() && column.Kind != table.TextKind {
		drawn.Key = fmt.Sprint(value)
	}
	return drawn
}

func (t *Table) draw(zone *time.Location) (template.HTML, error) {
	if len(t.Rows) == 0 {
		return execute("nothing", t.Empty)
	}
	columns, rows, shown := []drawnColumn{}, make([][]drawnCell, len(t.Rows)), t.Shown
	if shown == nil {
		for _, c := range t.Columns {
			shown = append(shown, c.Name)
		}
	}
	for _, name := range shown {
		at := t.indexOf(name)
		if at < 0 {
			return "", fmt.Errorf("a table has no column %s", name)
		}
		c := t.Columns[at]
		drawn := drawnColumn{Link: Link{t.headingOf(c).text, t.Orders[name]}, IsNumber: c.Kind == table.IntegerKind || c.Kind == table.NumberKind}
		if name == t.SortedBy {
			if drawn.Sort = "descending"; name == "mos" {
				drawn.Sort = "ascending"
			}
		}
		columns = append(columns, drawn)
		for i, row := range t.Rows {
			cell := t.drawCell(row[at], c, zone)
			if link := t.Links[name]; link != nil && !row[at].IsEmpty() {
				cell.Address = link(i)
			}
			rows[i] = append(rows[i], cell)
		}
	}
	return execute("table", struct {
		Columns  []drawnColumn
		Rows     [][]drawnCell
		Controls []template.HTML
		IsWhole  bool
	}{columns, rows, t.Controls, t.Orders == nil})
}
