package console

import (
	"math"
	"time"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/quantity"
	"github.com/qoescope/qoescope/internal/report"
	"github.com/qoescope/qoescope/internal/server/alert"
	"github.com/qoescope/qoescope/internal/service"
	"github.com/qoescope/qoescope/internal/store"
)

const (
	usualDays = alert.UsualDays
	// The heat map and the usual values go back no further than longestHistory.
	longestHistory = 28 * quantity.Day
	mostPoints     = 180
)

// A history is one subject's traffic in the page's range, and by the hour also before it.
type history struct {
	*visit
	*store.Series
	hours map[int64]map[service.Service]store.Brief
}

func (v *visit) history(d store.Dimension, f store.Filter) (h *history, err error) {
	h = &history{visit: v}
	return h, together(func() (err error) {
		h.Series, err = v.Store.Series(v.ctx, d, v.asked, f, max(v.asked.Step(mostPoints), v.finestStep()))
		return err
	}, func() (err error) {
		h.hours, err = v.Store.Hours(v.ctx, d, store.Range{From: v.mapped().Add(-usualDays * quantity.Day), To: v.asked.To}, f)
		return err
	})
}

func (v *visit) finestStep() time.Duration {
	if v.StepAt == nil {
		return 0
	}
	return v.StepAt(v.asked.From)
}

// mapped returns where the heat map starts.
func (v *visit) mapped() time.Time {
	return v.asked.To.Add(-min(max(v.asked.To.Sub(v.asked.From), usualDays*quantity.Day), longestHistory))
}

// addHour takes nil for all services.
func (h *history) addHour(sum *store.Brief, start time.Time, only *service.Service) {
	for kind, brief := range h.hours[start.Unix()] {
		if only == nil || *only == kind {
			sum.Add(&brief)
		}
	}
}

// usual returns what the hours of a period came to on the days before.
func (h *history) usual(start time.Time, length time.Duration, only *service.Service) *store.Brief {
	var sum store.Brief
	for hour := start.Truncate(time.Hour); hour.Before(start.Add(min(length, quantity.Day))); hour = hour.Add(time.Hour) {
		for day := range usualDays {
			h.addHour(&sum, hour.Add(-time.Duration(day+1)*quantity.Day), only)
		}
	}
	return &sum
}

func scoreOf(b *store.Brief) float64 {
	score, _ := b.MOS()
	return score
}

func (h *history) periods() int { return int(h.To.Sub(h.From) / h.Step) }

// line has a gap wherever there was no traffic.
func (h *history) line(name string, value func(*store.Point) float64) report.Line {
	line := report.Line{Name: name, Values: make([]float64, h.periods())}
	for i := range line.Values {
		line.Values[i] = math.NaN()
	}
	for i := range h.Points {
		line.Values[h.Points[i].Start.Sub(h.From)/h.Step] = value(&h.Points[i])
	}
	return line
}

func (h *history) chart(title, note string, unit report.Unit, low, high float64, lines ...report.Line) report.Card {
	return report.Card{Title: title, Note: note, IsHalf: true, Figure: report.Timeline{From: h.From, Step: h.Step, Unit: unit, Low: low, High: high, Lines: lines, Zooms: true}}
}

func (h *history) scores() report.Card {
	usual := report.Line{Name: "Usual at this hour", Values: make([]float64, h.periods()), IsReference: true}
	for i := range usual.Values {
		usual.Values[i] = scoreOf(h.usual(h.From.Add(time.Duration(i)*h.Step), h.Step, nil))
	}
	return h.chart("MOS", "1 is bad, 5 is excellent. Drag to zoom.", report.Score, 3, 5, h.line("MOS", func(p *store.Point) float64 { return p.MOS() }), usual)
}

func (h *history) sides(value func(*store.Point, flow.Side) float64) []report.Line {
	return []report.Line{
		h.line("Access side", func(p *store.Point) float64 { return value(p, flow.Access) }),
		h.line("Internet side", func(p *store.Point) float64 { return value(p, flow.Internet) }),
	}
}

func milliseconds(d time.Duration) float64 {
	if d == 0 {
		return math.NaN()
	}
	return d.Seconds() * 1000
}

func (h *history) delays() report.Card {
	return h.chart("Delay", "The median round trip from the tap.", report.Milliseconds, 0, 20,
		h.sides(func(p *store.Point, side flow.Side) float64 { return milliseconds(p.SideRTT[side].Median()) })...)
}

func (h *history) losses() report.Card {
	return h.chart("Loss", "Of the data packets sent.", report.Share, 0, 0.01, h.sides(func(p *store.Point, side flow.Side) float64 {
		_, sides := p.LossRates()
		return sides[side]
	})...)
}

func (h *history) rates() report.Card {
	stored := time.Now().Add(-h.Alerts.Lag)
	rate := func(d flow.Direction) func(*store.Point) float64 {
		return func(p *store.Point) float64 {
			if p.Start.Add(h.Step).After(stored) { // it would look like a fall
				return math.NaN()
			}
			return 8 * float64(p.Bytes[d]) / h.Step.Seconds()
		}
	}
	return h.chart("Rate", "The mean of each whole period.", report.Rate, 0, 1000, h.line("Down", rate(flow.Down)), h.line("Up", rate(flow.Up)))
}

func (h *history) heat() report.Card {
	return report.Card{Title: "MOS by hour and day", Note: "Choose an hour to see it.", Figure: report.Hours{From: h.mapped(), To: h.asked.To, Zoom: h.zoomed, Score: func(starts []time.Time) float64 {
		var sum store.Brief
		for _, start := range starts {
			h.addHour(&sum, start, nil)
		}
		return scoreOf(&sum)
	}}}
}
