package figure

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/qoescope/qoescope/internal/learn"
	"github.com/qoescope/qoescope/internal/report"
)

// A measure is something that each contender has a value of.
type measure struct {
	name string
	unit report.Unit
	of   func(i int) float64
}

// sweeps draws measures against each setting that is a number, and was given as a list.
func (all contenders) sweeps(measures ...measure) (cards []report.Card) {
	for setting := range all[0].settings {
		for _, m := range measures {
			if card, ok := all.sweep(setting, m); ok {
				cards = append(cards, card)
			}
		}
	}
	return cards
}

// sweep has a line for each choice of the other settings.
func (all contenders) sweep(setting int, m measure) (card report.Card, ok bool) {
	name, values, swept := all[0].settings[setting].Name, map[int]float64{}, []int{}
	for i, c := range all {
		if v, err := strconv.ParseFloat(c.settings[setting].Value, 64); err == nil && all.varies(c.method, setting) && !math.IsNaN(m.of(i)) {
			values[i], swept = v, append(swept, i)
		}
	}
	steps := slices.Compact(slices.Sorted(maps.Values(values)))
	if len(steps) < 2 {
		return card, false
	}
	plot := report.Plot{Name: name, Unit: m.unit, Low: math.Inf(1), High: math.Inf(-1)}
	for _, v := range steps {
		plot.Steps = append(plot.Steps, strconv.FormatFloat(v, 'f', -1, 64))
	}
	for _, i := range swept {
		label := all.name(i, name)
		at := slices.IndexFunc(plot.Lines, func(l report.Line) bool { return l.Name == label })
		if at < 0 {
			at, plot.Lines = len(plot.Lines), append(plot.Lines, report.Line{Name: label, Values: slices.Repeat([]float64{math.NaN()}, len(steps))})
		}
		plot.Lines[at].Values[slices.Index(steps, values[i])] = m.of(i)
	}
	note := ""
	if len(plot.Lines) > report.MostLines {
		note = fmt.Sprintf("The first %d of %d lines.", report.MostLines, len(plot.Lines))
	}
	plot.Lines = first(plot.Lines, report.MostLines)
	return half(m.name+" against "+name, note, plot), true
}

// ranked returns the contenders' places, from the least value up. NaN comes last.
func (all contenders) ranked(value func(i int) float64) []int {
	order := learn.Sequence[int](len(all))
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(-value(b), -value(a)) })
	return order
}
