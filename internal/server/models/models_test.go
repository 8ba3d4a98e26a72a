//go:build cgo

package models

import (
	"cmp"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/qoescope/qoescope/internal/radio"
	"github.com/qoescope/qoescope/internal/server/train"
	"github.com/qoescope/qoescope/internal/store"
	"github.com/qoescope/qoescope/internal/store/storetest"
)

func TestTwentyModelsAreKept(t *testing.T) {
	for name, test := range map[string]struct {
		promoted int // how many of the first
		oldest   string
	}{"each is promoted": {22, "02"}, "only the first": {1, "00"}, "none": {0, "02"}} {
		s := storetest.Open(t)
		storetest.Must(t, s.Edit(t.Context(), func(w *store.Writer) (err error) {
			for n := range 22 {
				model := Model{ID: fmt.Sprintf("%02d", n), Kind: train.Tier, Test: &Test{Promoted: n < test.promoted}}
				if model.Test.Promoted {
					err = cmp.Or(err, choices.Put(w, string(model.Kind), choice{ID: model.ID}))
				}
				err = cmp.Or(err, keep(t.Context(), w, model, nil))
			}
			return err
		}))
		all, err := descriptions.All(t.Context(), s.Store)
		if err != nil || len(all) != 20 || all[0].ID != test.oldest || !slices.ContainsFunc(all, func(m Model) bool { return m.ID == "21" }) {
			t.Errorf("%s: %d are kept, from %s on: %v", name, len(all), all[0].ID, err)
		}
	}
}

func TestNewRatingsOutlastARestart(t *testing.T) {
	s := storetest.Open(t)
	started := func() *Models { // its jobs fail for want of a program, which is a run too
		return New(Config{Command: []string{filepath.Join(t.TempDir(), "absent")}, Folder: t.TempDir(), Zone: time.UTC}, s.Store, slog.New(slog.DiscardHandler))
	}
	rate := func() error {
		return s.Write(t.Context(), func(w *store.Writer) error { return w.AddRating(&radio.Rating{Session: "call", Value: 4}) })
	}
	var finished time.Time
	job := func(kind train.Kind) func() error {
		return func() error {
			run, err := started().Train(t.Context(), kind)
			finished = run.Finished
			return err
		}
	}
	for _, step := range []struct {
		name  string
		do    func() error
		isDue bool
	}{
		{"a job without ratings", job(train.Radio), false}, {"ratings", rate, true}, {"another kind's job", job(train.Tier), true}, {"its job", job(train.Radio), false}, {"more ratings", rate, true},
	} {
		storetest.Must(t, step.do())
		if isDue, err := started().needsTraining(t.Context(), train.Radio, finished); err != nil || isDue != step.isDue {
			t.Errorf("after %s it is due: %v, %v", step.name, isDue, err)
		}
	}
}
