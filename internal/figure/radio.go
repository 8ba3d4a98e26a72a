package figure

import (
	"fmt"

	"github.com/qoescope/qoescope/internal/radio"
	"github.com/qoescope/qoescope/internal/report"
)

// Counters shows how well each feature and each counter tells ratings apart. The weights are sorted.
func Counters(weights []radio.Weight) []report.Card {
	features, counters := report.Bars{Unit: report.Number}, report.Bars{Unit: report.Share}
	for _, w := range weights {
		features.Items = append(features.Items, bar(w.Feature, w.F))
	}
	for _, c := range radio.ByCounter(weights) {
		counters.Items = append(counters.Items, bar(c.Best.Counter, c.Share))
	}
	if len(counters.Items) == 0 {
		return nil
	}
	return []report.Card{
		lead(fmt.Sprintf("%s tells ratings apart best.", counters.Items[0].Text), "F compares a feature's spread between ratings with its spread within them. Chance alone gives about 1."),
		barsCard("Features", "ANOVA's F.", features), barsCard("Counters", "Each one's share of all features' F.", counters),
	}
}
