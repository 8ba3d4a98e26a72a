package report

import (
	"html/template"
	"math"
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
	// Zooms lets a range be selected, which is for the page's script to follow.
	Zooms bool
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

func (t Timeline) draw(zone *time.Location) (template.HTML, error) {
	var c chart
	if t.Zooms {
		c.From, c.Step = t.From.UnixMilli(), t.Step.Milliseconds()
	}
	for _, line := range t.Lines {
		for i := len(c.Steps); i < len(line.Values); i++ {
			start := t.From.Add(time.Duration(i) * t.Step)
			if c.Steps = append(c.Steps, Moment(start, zone)); t.Step < time.Minute {
				c.Steps[i] += start.Format(":05")
			}
		}
	}
	if c.Steps != nil {
		c.X = timeTicks(t.From, t.From.Add(time.Duration(len(c.Steps))*t.Step), zone)
	}
	return c.draw(t.Unit, t.Low, t.High, t.Lines, nil)
}
