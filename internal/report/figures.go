package report

import (
	"html/template"
	"time"
)

// HTML is a figure that a template has made.
type HTML template.HTML

func (h HTML) draw(*time.Location) (template.HTML, error) { return template.HTML(h), nil }

// A Notice is a sentence that stands out: a verdict, or why there is nothing to show.
type Notice struct {
	Grade        Grade
	Text, Detail string
	Links        []Link
}

func (n Notice) draw(*time.Location) (template.HTML, error) { return execute("notice", n) }

// A List has a line of text for each item.
type List []string

func (l List) draw(*time.Location) (template.HTML, error) { return execute("list", l) }

// Tiles are a row of headline figures.
type Tiles []Tile

// A Tile is one.
type Tile struct {
	Label, Value, Note, Address string
	Grade                       Grade
}

func (t Tiles) draw(*time.Location) (template.HTML, error) { return execute("tiles", t) }

// Bars compare values. One below 0 has only its number.
type Bars struct {
	Unit Unit
	// Whole is the least value that fills the width.
	Whole float64
	Items []Bar
}

// A Bar is one.
type Bar struct {
	Link
	Value float64
}

func (b Bars) draw(*time.Location) (template.HTML, error) {
	type drawn struct {
		Link
		Shown string
		Width percent
	}
	most, bars := max(b.Whole, 1e-300), make([]drawn, len(b.Items))
	for _, bar := range b.Items {
		if !isGap(bar.Value) {
			most = max(most, bar.Value)
		}
	}
	for i, bar := range b.Items {
		if bars[i] = (drawn{bar.Link, b.Unit.Of(bar.Value), 0}); bar.Value > 0 {
			bars[i].Width = percent(min(bar.Value/most, 1))
		}
	}
	return execute("bars", bars)
}
