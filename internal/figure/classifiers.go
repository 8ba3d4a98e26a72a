package figure

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/qoescope/qoescope/internal/learn/method"
	"github.com/qoescope/qoescope/internal/learn/tabular"
	"github.com/qoescope/qoescope/internal/report"
)

var thousandths = report.Decimals(3)

// Classifiers compares results, of which the first is the baseline's.
func Classifiers(results []tabular.Result, classes []string) []report.Card {
	all, totals := make(contenders, len(results)), make([]tabular.Trial, len(results))
	for i := range results {
		all[i], totals[i] = contender{string(results[i].Method), results[i].List()}, results[i].Total()
	}
	f1, accuracy := func(i int) float64 { return totals[i].Macro().F1 }, func(i int) float64 { return totals[i].Accuracy() }
	seconds := func(i int) float64 {
		return (totals[i].Training + totals[i].Predicting).Seconds() / float64(len(results[i].Trials))
	}
	passedOn := func(i int) float64 {
		if results[i].Method != method.Cascade {
			return math.NaN()
		}
		return 1 - float64(totals[i].Filtered)/float64(totals[i].Rows())
	}
	order := all.ranked(func(i int) float64 { return -f1(i) })
	best := order[0]
	cards := []report.Card{
		lead(fmt.Sprintf("The best is %s, with a macro-F1 of %.3f and an accuracy of %.3f.", all.name(best), f1(best), accuracy(best)),
			fmt.Sprintf("Always the commonest class gives %.3f and %.3f. The scores are of %s rows, each predicted by a model that had not seen it.", f1(0), accuracy(0), grouped(totals[best].Rows()))),
		barsCard("Macro-F1", "Each class counts the same.", all.bars(order, thousandths, 1, f1)),
		barsCard("Time", "To train and test one fold.", all.bars(order, func(v float64) string { return thousandths(v) + " s" }, 0, seconds)),
	}
	sweeps := all.sweeps(measure{"Accuracy", thousandths, accuracy}, measure{"Macro-F1", thousandths, f1}, measure{"The network's share of rows", report.Share, passedOn})
	var curves, matrices []report.Card
	hasMatrix := map[method.Name]bool{method.Baseline: true}
	for _, i := range order {
		if totals[i].Stages != nil && len(curves) < mostAlike {
			curves = append(curves, learningCurves(all.name(i, "epochs"), totals[i].Stages)...)
		}
		if !hasMatrix[results[i].Method] {
			hasMatrix[results[i].Method], matrices = true, append(matrices, confusion(all.name(i), totals[i], classes))
		}
	}
	return slices.Concat(cards, curves, sweeps, matrices)
}

func confusion(name string, total tabular.Trial, classes []string) report.Card {
	const mostClasses = 60
	card := half("Confusion matrix: "+name, "Accuracy "+thousandths(total.Accuracy())+".", report.Matrix{Classes: classes, Counts: total.Confusion})
	if len(classes) > mostClasses {
		card.Figure = report.Notice{Text: "There are too many classes to draw.", Detail: "--by class gives the matrix as a table."}
	}
	return card
}

func learningCurves(name string, stages []tabular.Stage) (cards []report.Card) {
	for _, m := range []struct {
		name string
		of   func(tabular.Test) float64
	}{{"accuracy", func(t tabular.Test) float64 { return t.Accuracy() }}, {"cross-entropy", tabular.Test.Loss}} {
		plot := report.Plot{Name: "epochs", Unit: thousandths, Low: math.Inf(1), High: math.Inf(-1), Lines: []report.Line{{Name: "unseen rows"}, {Name: "training rows"}}}
		for _, s := range stages {
			plot.Steps = append(plot.Steps, strconv.Itoa(s.Epochs))
			plot.Lines[0].Values, plot.Lines[1].Values = append(plot.Lines[0].Values, m.of(s.Unseen)), append(plot.Lines[1].Values, m.of(s.Seen))
		}
		cards = append(cards, half("Learning curve: "+name, "Its "+m.name+", over all folds.", plot))
	}
	return cards
}
