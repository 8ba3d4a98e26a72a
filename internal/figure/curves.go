package figure

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/qoescope/qoescope/internal/learn/method"
	"github.com/qoescope/qoescope/internal/mos"
	"github.com/qoescope/qoescope/internal/report"
	"github.com/qoescope/qoescope/internal/service"
)

// A metric is one of the three that a curve scores.
type metric struct {
	name string
	unit report.Unit
	// of is NaN where it was not measured.
	of    func(mos.Metrics) float64
	set   func(*mos.Metrics, float64)
	isLog bool
	// low and high are the range in which most services go from good to bad.
	low, high float64
}

var metrics = []metric{
	{name: "round trip", unit: report.Milliseconds, high: 800, set: func(m *mos.Metrics, v float64) { m.RTT = time.Duration(v * float64(time.Millisecond)) }, of: func(m mos.Metrics) float64 {
		if m.RTT == 0 {
			return math.NaN()
		}
		return m.RTT.Seconds() * 1000
	}},
	{name: "loss", unit: report.Share, high: 0.15, set: func(m *mos.Metrics, v float64) { m.Loss = min(v, 1) }, of: func(m mos.Metrics) float64 { return m.Loss }},
	{name: "rate", unit: report.Kbps, isLog: true, low: 10, high: 100_000, set: func(m *mos.Metrics, v float64) { m.Kbps = v }, of: func(m mos.Metrics) float64 { return m.Kbps }},
}

func (m metric) plot(low, high float64) report.Plot {
	plot := report.Plot{Unit: report.Score, Low: 1, High: 5}
	if m.isLog {
		plot.Axis = report.LogScale(m.name, m.unit, max(low, 1), high)
	} else {
		plot.Axis = report.Scale(m.name, m.unit, 0, high)
	}
	return plot
}

// line varies the metric, and holds the others.
func (m metric) line(axis report.Axis, name string, held mos.Metrics, curve func(mos.Metrics) float64) report.Line {
	return axis.Line(name, func(v float64) float64 {
		m.set(&held, v)
		return curve(held)
	})
}

// others says at what they are held.
func (m metric) others(held mos.Metrics) string {
	var words []string
	for _, other := range metrics {
		if v := other.of(held); other.name != m.name && !math.IsNaN(v) {
			words = append(words, other.name+" "+other.unit(v))
		}
	}
	return strings.Join(words, ", ")
}

// Fits compares the contenders' scores for opinions that were held out, and draws their curves over the ratings. The first is the baseline.
func Fits(study *mos.Study, entrants []mos.Contender, scores [][]float64) []report.Card {
	all, errors := make(contenders, len(entrants)), make([]float64, len(entrants))
	for i, c := range entrants {
		all[i], errors[i] = contender{c.Name, []method.Setting{{Name: "epochs"}}}, study.Errors(scores[i], func(service.Service) bool { return true }).RMSE
		if c.Epochs > 0 {
			all[i].settings[0].Value = strconv.Itoa(c.Epochs)
		}
	}
	rmse := func(i int) float64 { return errors[i] }
	order := all.ranked(rmse)
	best := order[0]
	scatter := report.Plot{Axis: report.Scale("score", report.Score, 1, 5), Unit: report.Score, Low: 1, High: 5, DotsName: "ratings"}
	scatter.Lines = []report.Line{scatter.Line("a perfect score", func(v float64) float64 { return v })}
	scatter.Lines[0].IsReference = true
	for row, o := range study.Opinions {
		scatter.Dots = append(scatter.Dots, scatter.Dot(scores[best][row], o.MOS))
	}
	cards := append([]report.Card{
		lead(fmt.Sprintf("The best is %s, with an RMSE of %.2f points.", all.name(best), errors[best]),
			fmt.Sprintf("Each service's mean gives %.2f. The errors are of %s ratings, each scored by a curve that had not seen it.", errors[0], grouped(len(study.Opinions)))),
		barsCard("RMSE", "In points of MOS. Less is better.", all.bars(order, thousandths, 0, rmse)),
		half("Ratings against scores: "+all.name(best), "A larger dot is more ratings.", scatter),
	}, all.sweeps(measure{"RMSE", thousandths, rmse})...)
	drawn := first(slices.DeleteFunc(slices.Clone(order), func(i int) bool { return i == 0 }), report.MostLines)
	for kind, count := range study.Counts() {
		if count > 0 {
			cards = append(cards, curvesOf(service.Service(kind), study, entrants, drawn, all)...)
		}
	}
	return cards
}

// curvesOf has a card for each metric that varies among a service's ratings.
func curvesOf(kind service.Service, study *mos.Study, entrants []mos.Contender, drawn []int, all contenders) (cards []report.Card) {
	var ratings []mos.Rating
	curves := make([]func(mos.Metrics) float64, len(drawn))
	for at, i := range drawn {
		curves[at], ratings = study.Curve(entrants[i], kind)
	}
	medians, values := mos.Metrics{Loss: math.NaN(), Kbps: math.NaN()}, make([][]float64, len(metrics))
	for at, m := range metrics {
		for _, r := range ratings {
			if v := m.of(r.Metrics); !math.IsNaN(v) {
				values[at] = append(values[at], v)
			}
		}
		if slices.Sort(values[at]); values[at] != nil {
			m.set(&medians, values[at][len(values[at])/2])
		}
	}
	for at, m := range metrics {
		sorted := values[at]
		if sorted == nil || sorted[0] == sorted[len(sorted)-1] {
			continue
		}
		plot := m.plot(sorted[0], sorted[len(sorted)-1])
		for at, i := range drawn {
			plot.Lines = append(plot.Lines, m.line(plot.Axis, all.name(i), medians, curves[at]))
		}
		for _, r := range ratings {
			plot.Dots = append(plot.Dots, plot.Dot(m.of(r.Metrics), r.MOS))
		}
		note := "Fitted to all its ratings."
		if plot.DotsName = "ratings"; m.others(medians) != "" {
			note = "Fitted to all its ratings, and drawn at their medians: " + m.others(medians) + "."
		}
		cards = append(cards, half(report.Capitalised(report.Words(kind.String()))+" against "+m.name, note, plot))
	}
	return cards
}

// Sensitivity draws the score at each point as one metric varies, and what each service bears for a target.
func Sensitivity(model *mos.Model, points []mos.Row, target float64) []report.Card {
	delays, losses := report.Bars{Unit: report.Milliseconds}, report.Bars{Unit: report.Share}
	var cards []report.Card
	for at, m := range metrics {
		var lines []report.Line
		plot := m.plot(m.low, m.high)
		isUniform := !slices.ContainsFunc(points, func(p mos.Row) bool { return m.others(p.Metrics()) != m.others(points[0].Metrics()) })
		for _, p := range points {
			name, held := report.Words(p.Service.String()), model.Completed(p.Service, p.Metrics())
			if !isUniform {
				name += " (" + m.others(p.Metrics()) + ")"
			}
			if len(lines) == mostBars || slices.ContainsFunc(lines, func(l report.Line) bool { return l.Name == name }) {
				continue
			}
			lines = append(lines, m.line(plot.Axis, name, held, func(at mos.Metrics) float64 { return model.Rate(p.Service, at) }))
			if limits := model.Limits(p.Service, held, target); at == 0 {
				delays.Items = append(delays.Items, bar(name, limits.Seconds*1000))
			} else if at == 1 {
				losses.Items = append(losses.Items, bar(name, limits.Loss))
			}
		}
		note := ""
		if isUniform && m.others(points[0].Metrics()) != "" {
			note = "At " + m.others(points[0].Metrics()) + "."
		}
		for plot.Lines = range slices.Chunk(lines, report.MostLines) {
			cards = append(cards, half("MOS against "+m.name, note, plot))
		}
	}
	goal := "For a MOS of " + report.Number(target) + "."
	return append([]report.Card{half("The longest round trip", goal, delays), half("The most loss", goal, losses)}, cards...)
}
