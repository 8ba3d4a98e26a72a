package report

import (
	"fmt"
	"html/template"
	"math"
	"time"
)

// Hours is a heat map of MOS, with a row for each day, the latest first, and a column for each hour.
type Hours struct {
	From, To time.Time
	// Score returns that of the periods that start at some hours, or NaN. There are two where the clocks went back.
	Score func(starts []time.Time) float64
	// Zoom returns the address of a range.
	Zoom func(from, to time.Time) string
}

func (h Hours) draw(zone *time.Location) (template.HTML, error) {
	type cell struct {
		Link
		Title  string
		Grade  Grade
		starts []time.Time
	}
	type day struct {
		Name  string
		Cells [24]cell
	}
	var days []*day
	for start := h.To.Add(-1).Truncate(time.Hour); !start.Before(h.From.Truncate(time.Hour)); start = start.Add(-time.Hour) {
		local := start.In(zone)
		if name := local.Format("Mon 2 Jan"); len(days) == 0 || days[len(days)-1].Name != name {
			days = append(days, &day{Name: name})
		}
		c := &days[len(days)-1].Cells[local.Hour()]
		c.starts = append(c.starts, start)
		if score := h.Score(c.starts); !math.IsNaN(score) {
			c.Link, c.Grade = Link{Score(score), h.Zoom(start, c.starts[0].Add(time.Hour))}, GradeOf(score)
			c.Title = fmt.Sprintf("%s: MOS %s, %s", Moment(start, zone), c.Text, c.Grade)
		}
	}
	return execute("hours", days)
}
