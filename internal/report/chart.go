package report

import (
	"encoding/json"
	"fmt"
	"html/template"
	"math"
	"strconv"
)

// MostLines is how many a chart can tell apart.
const MostLines = 6

// A Line has a value for each of a chart's steps. NaN is a gap.
type Line struct {
	Name   string
	Values []float64
	// IsReference draws it in grey.
	IsReference bool
}

// A percent is a share of a chart's width or height, so that the chart fits any screen and its text keeps its size.
type percent float64

func (p percent) String() string { return strconv.FormatFloat(100*float64(p), 'f', 2, 64) + "%" }

type tick struct {
	At   percent
	Text string
}

// valueTicks returns round values that enclose a range, which is not empty.
func valueTicks(low, high float64) (ticks []float64) {
	const mostSteps = 4
	step := math.Pow(10, math.Floor(math.Log10((high-low)/mostSteps)))
	for _, factor := range []float64{2, 2.5, 2} { // to 2, 5 and 10
		if (high-low)/step > mostSteps*(1+1e-9) {
			step *= factor
		}
	}
	for i := math.Floor(low/step + 1e-9); i <= math.Ceil(high/step-1e-9); i++ {
		ticks = append(ticks, i*step)
	}
	return ticks
}

func isGap(v float64) bool { return math.IsNaN(v) || math.IsInf(v, 0) }

// middleOf returns where a step lies, as a share of the width.
func middleOf(step float64, steps int) float64 { return (step + 0.5) / float64(steps) }

// pathOf draws each value in the middle of its step, in a square of 1000. One between two gaps is a dot.
func pathOf(values []float64, low, high float64) string {
	var path []byte
	for i, v := range values {
		x, y := 1000*middleOf(float64(i), len(values)), 1000*(high-v)/(high-low)
		switch {
		case isGap(v):
		case i == 0 || isGap(values[i-1]):
			path = fmt.Appendf(path, "M%.1f %.0fh0", x, y)
		default:
			path = fmt.Appendf(path, "L%.1f %.0f", x, y)
		}
	}
	return string(path)
}

type drawnLine struct {
	Name        string   `json:"name"`
	Values      []string `json:"values"`
	Class, Path string   `json:"-"`
}

type drawnDot struct {
	X, Y   percent
	Radius string
}

// A chart is what its template and the script need. From and Step, in milliseconds, let it zoom.
type chart struct {
	From  int64       `json:"from,omitzero"`
	Step  int64       `json:"step,omitzero"`
	Steps []string    `json:"steps"`
	Lines []drawnLine `json:"lines"`
	X, Y  []tick      `json:"-"`
	Dots  []drawnDot  `json:"-"`

	Axis, DotsName, Data string `json:"-"`
}

// draw takes the least that the axis of values covers.
func (c *chart) draw(unit Unit, low, high float64, lines []Line, dots []Dot) (template.HTML, error) {
	hasValues := false
	for _, line := range lines {
		for _, v := range line.Values {
			if !isGap(v) {
				low, high, hasValues = min(low, v), max(high, v), true
			}
		}
	}
	if !hasValues {
		return execute("nothing", "This was not measured in this range.")
	}
	values := valueTicks(low, max(high, low+0.01))
	low, high = values[0], values[len(values)-1]
	for _, v := range values {
		c.Y = append(c.Y, tick{percent((high - v) / (high - low)), unit(v)})
	}
	for i, line := range lines {
		drawn := drawnLine{Name: line.Name, Class: fmt.Sprint("line", i), Path: pathOf(line.Values, low, high)}
		for _, v := range line.Values {
			drawn.Values = append(drawn.Values, unit.Of(v))
		}
		if line.IsReference {
			drawn.Class = "reference"
		}
		if drawn.Path != "" {
			c.Lines = append(c.Lines, drawn)
		}
	}
	c.Dots = gathered(dots, len(c.Steps), low, high)
	data, _ := json.Marshal(c) // it has only text and integers
	c.Data = string(data)
	return execute("chart", c)
}
