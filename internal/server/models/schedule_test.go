package models

import (
	"testing"
	"time"

	"github.com/qoescope/qoescope/internal/server/train"
)

func TestWhenJobsAreDue(t *testing.T) {
	paris, err := time.LoadLocation("Europe/Paris")
	if err != nil {
		t.Fatal(err)
	}
	m, ran := New(Config{Zone: paris}, nil, nil), time.Date(2026, 3, 25, 0, 11, 0, 0, paris)
	for name, test := range map[string]struct {
		kind train.Kind
		last Run
		due  time.Time
	}{
		"pages each day":             {train.KQI, Run{Finished: ran}, time.Date(2026, 3, 26, 0, 10, 0, 0, paris)},
		"tiers each week":            {train.Tier, Run{Finished: ran}, time.Date(2026, 4, 1, 0, 10, 0, 0, paris)},
		"skipped tiers the next day": {train.Tier, Run{Finished: ran, Skipped: "few"}, time.Date(2026, 3, 26, 0, 10, 0, 0, paris)},
		"a failure within the hour":  {train.Tier, Run{Finished: ran, Failed: "why"}, ran.Add(time.Hour)},
	} {
		if m.isDue(test.kind, test.last, test.due.Add(-time.Second)) || !m.isDue(test.kind, test.last, test.due) {
			t.Errorf("%s: it is not first due at %v", name, test.due)
		}
	}
	if !m.isDue(train.Tier, Run{}, ran) {
		t.Error("a first start makes nothing due")
	}
}
