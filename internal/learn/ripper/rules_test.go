package ripper

import (
	"regexp"
	"testing"

	"github.com/qoescope/qoescope/internal/learn"
	"github.com/qoescope/qoescope/internal/synth"
)

func TestFindsPlantedRulesThroughNoise(t *testing.T) {
	planted := func(row []float32) int {
		if row[0] > 0.7 && row[1] <= 0.4 || row[2] > 0.9 {
			return 1
		}
		return 0
	}
	data := synth.Dataset(3000, 5, 2, 1, planted)
	for row := 0; row < data.Rows; row += 25 {
		data.Labels[row] ^= 1
	}
	m := Train(data, 1, nil)
	text := m.Describe(learn.Names{Features: []string{"a", "b", "c", "d", "e"}, Classes: []string{"low", "high"}})
	if accuracy := synth.Accuracy(m, synth.Dataset(2000, 5, 2, 2, planted)); accuracy < 0.99 || len(m.Rules) > 4 ||
		!regexp.MustCompile(`(?m)^if c > 0\.(89|9)\d*: high \(\d+ of \d+\)$(?s:.*)^otherwise: low`).MatchString(text) {
		t.Errorf("accuracy %v, by\n%s", accuracy, text)
	}
}

func TestNoiseAloneGivesNoRule(t *testing.T) {
	random := learn.Random(1, 1)
	if m := Train(synth.Dataset(1000, 5, 2, 1, func([]float32) int { return random.IntN(4) / 3 }), 1, nil); len(m.Rules) != 1 {
		t.Errorf("%d rules", len(m.Rules)-1)
	}
}
