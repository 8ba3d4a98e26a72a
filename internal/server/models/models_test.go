//go:build cgo

package models

import (
	"cmp"
	"fmt"
	"slices"
	"testing"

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
