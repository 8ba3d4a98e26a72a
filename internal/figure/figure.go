// Package figure turns each command's results into the cards of its report.
package figure

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/qoescope/qoescope/internal/learn/method"
	"github.com/qoescope/qoescope/internal/report"
	"github.com/qoescope/qoescope/internal/table"
)

// A report stays small enough to send: it has at most so many bars in a card, and so many cards of a kind.
const mostBars, mostAlike = 30, 12

func first[T any](items []T, most int) []T { return items[:min(len(items), most)] }

func grouped[N int | uint64](n N) string { return humanize.Comma(int64(n)) }

func lead(text, detail string) report.Card {
	return report.Card{Figure: report.Notice{Text: text, Detail: detail}}
}

func half(title, note string, figure report.Figure) report.Card {
	return report.Card{Title: title, Note: note, IsHalf: true, Figure: figure}
}

func bar(name string, value float64) report.Bar {
	return report.Bar{Text: table.Printable(name), Value: value}
}

// barsCard says so where it leaves some out.
func barsCard(title, note string, bars report.Bars) report.Card {
	if len(bars.Items) > mostBars {
		note += fmt.Sprintf(" The first %d of %s.", mostBars, grouped(len(bars.Items)))
	}
	bars.Items = first(bars.Items, mostBars)
	return half(title, note, bars)
}

// Result shows what the command wrote. A wide one has the columns that a terminal shows.
func Result(e *table.Excerpt) report.Card {
	const mostColumns = 26
	t := &report.Table{Columns: e.Columns, Rows: e.Rows, IsVerbatim: true, Empty: "There are no rows."}
	for _, c := range e.Columns {
		if !c.Detail || len(e.Columns) <= mostColumns {
			t.Shown = append(t.Shown, c.Name)
		}
	}
	card := report.Card{Title: "The result", Figure: t}
	if e.All > len(e.Rows) {
		card.Note = fmt.Sprintf("The first %d of %s rows.", len(e.Rows), grouped(e.All))
	}
	return card
}

// A contender is a method with its settings.
type contender struct {
	method   string
	settings []method.Setting
}

type contenders []contender

// varies reports whether a setting tells some of a method's contenders apart.
func (all contenders) varies(name string, setting int) bool {
	values := map[string]bool{"": true} // a setting that some have no use for follows from another
	for _, c := range all {
		if c.method == name {
			values[c.settings[setting].Value] = true
		}
	}
	return len(values) > 2
}

// name gives a contender's method, and those of its settings that vary, but for the ones that are left out.
func (all contenders) name(i int, without ...string) string {
	words := []string{table.Printable(all[i].method)}
	for at, s := range all[i].settings {
		if s.Value != "" && !slices.Contains(without, s.Name) && all.varies(all[i].method, at) {
			words = append(words, s.Name+" "+s.Value)
		}
	}
	return strings.Join(words, ", ")
}

// bars has one for each contender, in an order.
func (all contenders) bars(order []int, unit report.Unit, whole float64, value func(i int) float64) report.Bars {
	bars := report.Bars{Unit: unit, Whole: whole}
	for _, i := range order {
		bars.Items = append(bars.Items, bar(all.name(i), value(i)))
	}
	return bars
}
