package main

import (
	"math"
	"testing"

	"github.com/qoescope/qoescope/internal/mos"
	"github.com/qoescope/qoescope/internal/service"
)

func TestPublishedValues(t *testing.T) {
	for _, test := range []struct {
		name      string
		got, want float64
	}{
		{"G.107 with its defaults", eModel(0, 0), 4.41},
		{"G.107 with 2% loss", eModel(0, 0.02), 4.23},
		{"G.107's Idd at 300 ms", delayImpairment(0.3), 14.76},
		{"a ladder halfway, on a logarithmic scale", ladder{{1, 5}, {100, 1}}.at(10), 3},
	} {
		if math.Abs(test.got-test.want) > 0.005 {
			t.Errorf("%s: %.3f, want %v", test.name, test.got, test.want)
		}
	}
}

// The embedded curves go stale if a reference changes and the command is not run.
func TestEmbeddedCurvesFitTheReferences(t *testing.T) {
	model, err := mos.DefaultModel()
	if err != nil {
		t.Fatal(err)
	}
	for s, r := range references() {
		name := service.Service(s).String()
		if got, recorded := model.Curves[s].RMSE(r.ratings()), model.Description.Scores["rmse_"+name]; got > 0.5 || math.Abs(got-recorded) > 1e-6 {
			t.Errorf("%s: RMSE %.3f, and %.3f when it was fitted; go run ./tools/curves", name, got, recorded)
		}
	}
}
