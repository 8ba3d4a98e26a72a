package report

import (
	"encoding/json"
	"fmt"
	"html/template"
	"math"
	"strconv"
	"time"
)

// A Timeline draws values of periods that follow one another.
type Timeline struct {
	From time.Time
	Step time.Duration
	Unit Unit
	// Low and High are the least that its axis covers.
	Low, High float64
	Lines     []Line
}

// A Line has a value for each period. NaN is a gap.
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

// timeTicks fall on round times of a zone's clock.
func timeTicks(from, to time.Time, zone *time.Location) (ticks []tick) {
	const mostTicks, day = 8, 24 * 3600
	length, step := to.Sub(from).Seconds(), 10
	for _, longer := range []int{30, 60, 120, 300, 600, 1800, 3600, 3 * 3600, 6 * 3600, 12 * 3600, day} {
		if length > float64(mostTicks*step) {
			step = longer
		}
	}
	step *= int(math.Ceil(length / float64(mostTicks*step)))
	year, month, date := from.In(zone).Date()
	for seconds := 0; ; seconds += step {
		at, layout := time.Date(year, month, date+seconds/day, 0, 0, seconds%day, 0, zone), "15:04"
		switch {
		case at.After(to):
			return ticks
		case at.Before(from):
			continue
		case seconds%day == 0:
			layout = "2 Jan"
		case step < 60:
			layout = time.TimeOnly
		}
		ticks = append(ticks, tick{percent(at.Sub(from).Seconds() / length), at.Format(layout)})
	}
}

// pathOf draws each value in the middle of its period, in a square of 1000. One between two gaps is a dot.
func pathOf(values []float64, low, high float64) string {
	var path []byte
	for i, v := range values {
		x, y := 1000*(float64(i)+0.5)/float64(len(values)), 1000*(high-v)/(high-low)
		switch {
		case math.IsNaN(v):
		case i == 0 || math.IsNaN(values[i-1]):
			path = fmt.Appendf(path, "M%.1f %.0fh0", x, y)
		default:
			path = fmt.Appendf(path, "L%.1f %.0f", x, y)
		}
	}
	return string(path)
}

func (t Timeline) draw(zone *time.Location) (template.HTML, error) {
	type drawnLine struct {
		Name        string   `json:"name"`
		Values      []string `json:"values"`
		Class, Path string   `json:"-"`
	}
	var chart struct {
		From    int64       `json:"from"`
		Step    int64       `json:"step"`
		Periods []string    `json:"periods"`
		Lines   []drawnLine `json:"lines"`
		X, Y    []tick      `json:"-"`
		Data    string      `json:"-"`
	}
	low, high, periods := t.Low, t.High, 0
	for _, line := range t.Lines {
		for _, v := range line.Values {
			if !math.IsNaN(v) {
				low, high, periods = min(low, v), max(high, v), len(line.Values)
			}
		}
	}
	if periods == 0 {
		return execute("nothing", "This was not measured in this range.")
	}
	values := valueTicks(low, max(high, low+1e-6))
	low, high = values[0], values[len(values)-1]
	for _, v := range values {
		chart.Y = append(chart.Y, tick{percent((high - v) / (high - low)), t.Unit(v)})
	}
	for i, line := range t.Lines {
		drawn := drawnLine{Name: line.Name, Class: fmt.Sprint("line", i), Path: pathOf(line.Values, low, high)}
		for _, v := range line.Values {
			drawn.Values = append(drawn.Values, t.Unit.Of(v))
		}
		if line.IsReference {
			drawn.Class = "reference"
		}
		if drawn.Path != "" {
			chart.Lines = append(chart.Lines, drawn)
		}
	}
	for i := range periods {
		start := t.From.Add(time.Duration(i) * t.Step)
		if chart.Periods = append(chart.Periods, Moment(start, zone)); t.Step < time.Minute {
			chart.Periods[i] += start.Format(":05")
		}
	}
	chart.From, chart.Step, chart.X = t.From.UnixMilli(), t.Step.Milliseconds(), timeTicks(t.From, t.From.Add(time.Duration(periods)*t.Step), zone)
	data, _ := json.Marshal(chart) // it has only text and integers
	chart.Data = string(data)
	return execute("timeline", chart)
}
