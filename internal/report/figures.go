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

// Tiles are a row of headline figures.
type Tiles []Tile

// A Tile is one.
type Tile struct {
	Label, Value, Note, Address string
	Grade                       Grade
}

func (t Tiles) draw(*time.Location) (template.HTML, error) { return execute("tiles", t) }

// Bars compare values of 0 or more.
type Bars struct {
	Unit  Unit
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
	most, bars := 1e-300, make([]drawn, len(b.Items))
	for _, bar := range b.Items {
		most = max(most, bar.Value)
	}
	for i, bar := range b.Items {
		bars[i] = drawn{bar.Link, b.Unit.Of(bar.Value), percent(bar.Value / most)}
	}
	return execute("bars", bars)
}
