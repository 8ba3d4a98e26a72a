package report

import (
	"cmp"
	"html/template"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"
)

// A Plot draws values against evenly spaced steps of something other than time.
type Plot struct {
	Axis
	Unit Unit
	// Low and High are the least that its axis of values covers, and must enclose the dots.
	Low, High float64
	Lines     []Line
	Dots      []Dot
	DotsName  string
}

// An Axis names each step.
type Axis struct {
	Name  string
	Steps []string
	// Values has each step's number, if it is a scale.
	Values []float64
	// stepOf is the inverse of Values.
	stepOf func(float64) float64
}

const stepsPerTick = 20

// Scale returns an axis of round numbers that encloses a range, which is not empty.
func Scale(name string, unit Unit, low, high float64) Axis {
	return scale(name, unit, valueTicks(low, high), func(v float64) float64 { return v }, func(v float64) float64 { return v })
}

// LogScale is Scale by powers of ten.
func LogScale(name string, unit Unit, low, high float64) Axis {
	ticks := []float64{math.Floor(math.Log10(low))}
	for last := ticks[0]; len(ticks) == 1 || last < math.Log10(high); ticks = append(ticks, last) {
		last++
	}
	return scale(name, unit, ticks, math.Log10, func(v float64) float64 { return math.Pow(10, v) })
}

func scale(name string, unit Unit, ticks []float64, forth, back func(float64) float64) Axis {
	length := (ticks[1] - ticks[0]) / stepsPerTick
	a := Axis{Name: name, stepOf: func(v float64) float64 { return (forth(v) - ticks[0]) / length }}
	for i := range (len(ticks)-1)*stepsPerTick + 1 {
		v := back(ticks[0] + float64(i)*length)
		a.Values, a.Steps = append(a.Values, v), append(a.Steps, unit(v))
	}
	return a
}

// Line returns a function's value at each step of a scale.
func (a Axis) Line(name string, f func(float64) float64) Line {
	line := Line{Name: name}
	for _, v := range a.Values {
		line.Values = append(line.Values, f(v))
	}
	return line
}

// A Dot is one observation.
type Dot struct{ step, value float64 }

// Dot places one on a scale.
func (a Axis) Dot(x, y float64) Dot { return Dot{a.stepOf(x), y} }

// gathered draws the dots that would cover each other as one, whose area grows with their number.
func gathered(dots []Dot, steps int, low, high float64) (drawn []drawnDot) {
	const rows, leastRadius, greatestRadius = 40, 2, 8
	counts, most := map[[2]float64]float64{}, 16.0
	for _, d := range dots {
		if step := math.Round(d.step); step >= 0 && step < float64(steps) {
			at := [2]float64{middleOf(step, steps), math.Round(rows*(high-d.value)/(high-low)) / rows}
			counts[at]++
			most = max(most, counts[at])
		}
	}
	for _, at := range slices.SortedFunc(maps.Keys(counts), func(a, b [2]float64) int { return cmp.Or(cmp.Compare(a[0], b[0]), cmp.Compare(a[1], b[1])) }) {
		radius := max(leastRadius, greatestRadius*math.Sqrt(counts[at]/most))
		drawn = append(drawn, drawnDot{percent(at[0]), percent(at[1]), strconv.FormatFloat(radius, 'f', 1, 64)})
	}
	return drawn
}

func (p Plot) draw(*time.Location) (template.HTML, error) {
	const mostTicks = 8
	c, every, from := chart{Axis: p.Name, DotsName: p.DotsName}, 1, 0
	if p.Values != nil {
		every = stepsPerTick
	} else if len(p.Steps) > mostTicks { // steps that count up to a round number get round ticks
		every = int(valueTicks(0, float64(len(p.Steps)))[1])
		from = (len(p.Steps) - 1) % every
	}
	for i, step := range p.Steps {
		if c.Steps = append(c.Steps, p.Name+": "+step); i%every == from {
			c.X = append(c.X, tick{percent(middleOf(float64(i), len(p.Steps))), step})
		}
	}
	return c.draw(p.Unit, p.Low, p.High, p.Lines, p.Dots)
}
