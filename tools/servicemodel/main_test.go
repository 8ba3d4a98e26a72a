package main

import (
	"testing"
	"time"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/service"
	"github.com/qoescope/qoescope/internal/testenv"
)

func TestSeriesAreCutIntoWindows(t *testing.T) {
	s := session{toIP: -14}
	for range 1000 {
		s.add(time.Second, false, 114)
	}
	if last := s.windows[len(s.windows)-1]; len(s.windows) != mostWindows || last.Packets(flow.Down) != 35 || last.Bytes(flow.Down) != 3500 {
		t.Errorf("%d windows, the last of %d packets and %d bytes", len(s.windows), last.Packets(flow.Down), last.Bytes(flow.Down))
	}
}

func TestRebuildGivesTheEmbeddedModel(t *testing.T) {
	model, err := build(testenv.Data(t, ""))
	if err != nil {
		t.Fatal(err)
	}
	got, want := model.Description, service.DefaultModel().Description
	if got.Rows != want.Rows || got.Scores["answered"] != want.Scores["answered"] || got.Scores["right_when_answered"] < 0.65 {
		t.Errorf("%d flows score %v, and the embedded model's %d score %v; rebuild it", got.Rows, got.Scores, want.Rows, want.Scores)
	}
}
