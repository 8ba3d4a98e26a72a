package figure

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/qoescope/qoescope/internal/kqi"
	"github.com/qoescope/qoescope/internal/report"
)

// Weights shows each ranker's last weights, and how the heaviest came to them. steps is by ranker, iteration and feature.
func Weights(features []kqi.Feature, rankers []kqi.Settings, steps [][][]float64) (cards []report.Card) {
	const mostSteps = 200
	for r, all := range steps {
		last, ranker := all[len(all)-1], string(rankers[r].Ranker)
		order, bars := kqi.ByWeight(last), report.Bars{Unit: thousandths}
		for _, feature := range order {
			bars.Items = append(bars.Items, bar(features[feature].Name, last[feature]))
		}
		if r == 0 {
			cards = append(cards, lead(fmt.Sprintf("By %s, %s has the most to do with slow pages.", ranker, bars.Items[0].Text), "A weight says that a feature goes with slow pages, and not that it causes them."))
		}
		plot := report.Plot{Name: "iteration", Unit: thousandths}
		for _, b := range first(bars.Items, report.MostLines) {
			plot.Lines = append(plot.Lines, report.Line{Name: b.Text})
		}
		for done := 1; done <= len(all); done++ {
			if (len(all)-done)%max(len(all)/mostSteps, 1) == 0 {
				plot.Steps = append(plot.Steps, strconv.Itoa(done))
				for i := range plot.Lines {
					plot.Lines[i].Values = append(plot.Lines[i].Values, all[done-1][order[i]])
				}
			}
		}
		cards = append(cards, barsCard("Weights: "+ranker, "", bars), half("Convergence: "+ranker, "The heaviest features' weights as more samples are drawn.", plot))
	}
	return cards
}

// Days compares results, among which is a baseline's for each window.
func Days(results []kqi.Result) []report.Card {
	all := make(contenders, len(results))
	for i := range results {
		all[i] = contender{string(results[i].Method), results[i].List()}
	}
	mean := func(m kqi.Measure) func(int) float64 {
		return func(i int) float64 {
			value, _ := results[i].Mean(m)
			return value
		}
	}
	wrong := mean(kqi.HammingLoss)
	order := all.ranked(wrong)
	best := order[0]
	baseline := slices.IndexFunc(results, func(r kqi.Result) bool { return r.Method == kqi.Baseline && r.Window == results[best].Window })
	cards := []report.Card{
		lead(fmt.Sprintf("The best is %s, which calls %.1f%% of delays wrongly good or bad.", all.name(best), 100*wrong(best)),
			fmt.Sprintf("Always good is wrong for %.1f%%. These are means of %d test days, each predicted from the days before it.", 100*wrong(baseline), len(results[best].Days))),
		barsCard("Hamming loss", "The share of delays called wrongly. Less is better.", all.bars(order, thousandths, 0, wrong)),
		byDay(all, results, append(first(slices.DeleteFunc(slices.Clone(order), func(i int) bool { return i == baseline }), report.MostLines-1), baseline)),
		barsCard("Precision on bad delays", "How many of those called bad were.", all.bars(order, thousandths, 1, mean(kqi.BadPrecision))),
		barsCard("Recall on bad delays", "How many of the bad ones were found.", all.bars(order, thousandths, 1, mean(kqi.BadRecall))),
	}
	return append(cards, all.sweeps(measure{"Hamming loss", thousandths, wrong}, measure{"Macro-F1", thousandths, mean(kqi.MacroF1)})...)
}

func byDay(all contenders, results []kqi.Result, shown []int) report.Card {
	var days []kqi.Day
	for _, i := range shown {
		for _, d := range results[i].Days {
			days = append(days, d.Day)
		}
	}
	days = slices.Compact(slices.Sorted(slices.Values(days)))
	plot := report.Plot{Name: "test day", Unit: thousandths}
	for _, day := range days {
		plot.Steps = append(plot.Steps, day.String())
	}
	for _, i := range shown {
		line := report.Line{Name: all.name(i), Values: slices.Repeat([]float64{math.NaN()}, len(days)), IsReference: results[i].Method == kqi.Baseline}
		for _, d := range results[i].Days {
			line.Values[slices.Index(days, d.Day)] = d.Scores[kqi.HammingLoss]
		}
		plot.Lines = append(plot.Lines, line)
	}
	return half("Hamming loss by day", "", plot)
}
