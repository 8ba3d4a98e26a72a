package main

import (
	"math"
	"testing"

	"github.com/qoescope/qoescope/internal/mos"
	"github.com/qoescope/qoescope/internal/service"
)

func TestLadderIsStraightOnALogarithmicScale(t *testing.T) {
	if got := (ladder{{1, 5}, {100, 1}}).at(10); math.Abs(got-3) > 1e-12 {
		t.Errorf("halfway it gives %v", got)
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
