//go:build cgo

package store

import (
	"errors"
	"slices"
	"testing"

	"github.com/qoescope/qoescope/internal/radio"
	"github.com/qoescope/qoescope/internal/subscriber"
)

func (f *fixture) erase(name string) bool {
	wasFound, err := f.Erase(f.t.Context(), func(erase func() error) error { return erase() }, name)
	f.must(err)
	return wasFound
}

func (f *fixture) texts(column, table string) (all []string) {
	var text string
	f.must(f.engine.Query(f.t.Context(), sqlf("SELECT %s FROM %s ORDER BY %[1]s", column, table), []any{&text}, func() error {
		all = append(all, text)
		return nil
	}))
	return all
}

func TestErasureTakesNobodyElse(t *testing.T) {
	onEach(t, Retention{}, func(t *testing.T, f *fixture) {
		const imsi = "001019876543210"
		f.must(f.Write(t.Context(), func(w *Writer) error {
			return errors.Join(
				w.AddTier(&Tier{Subscriber: "Alice"}), w.AddTier(&Tier{Subscriber: "alice"}), w.AddTier(&Tier{Subscriber: imsi}), w.AddTier(&Tier{Subscriber: "Bob"}),
				w.AddLeases([]subscriber.Lease{{Name: "Alice", IMSI: imsi, From: noon}}), w.AddSample(&Sample{UE: imsi, At: noon}), w.AddSample(&Sample{UE: "BOB", At: noon}),
			)
		}))
		for _, step := range []struct {
			name       string
			wasFound   bool
			tiers, ues []string
		}{
			{"ALICE", false, []string{imsi, "Alice", "Bob", "alice"}, []string{imsi, "BOB"}},
			{"Alice", true, []string{imsi, "Bob", "alice"}, []string{"BOB"}},
			{"Bob", true, []string{imsi, "alice"}, nil},
		} {
			wasFound := f.erase(step.name)
			if tiers, ues := f.texts("name", tiersTable), f.texts("ue", countersTable); wasFound != step.wasFound || !slices.Equal(tiers, step.tiers) || !slices.Equal(ues, step.ues) {
				t.Errorf("got %v, %q and %q, want %+v", wasFound, tiers, ues, step)
			}
		}
	})
}

func TestErasureTakesTheRatingsOfAUEsSessions(t *testing.T) {
	onEach(t, Retention{}, func(t *testing.T, f *fixture) {
		staying := map[radio.Rating]bool{
			{Session: "CALL-1"}: false, {Session: "scored"}: false, {Session: "Ann@2026-03-01T12:00:00Z"}: false, {UE: "ann"}: false,
			{Session: "call-2"}: true, {UE: "bob", Session: "call-1"}: true, {Session: "joann@2026-03-01T12:00:00Z"}: true, {Session: "ann@example.org"}: true,
		}
		f.must(f.Write(t.Context(), func(w *Writer) error {
			err := errors.Join(w.AddSample(&Sample{UE: "ann", Session: "call-1", At: noon}), w.AddSample(&Sample{UE: "bob", Session: "call-2", At: noon}),
				w.AddSession(&radio.Prediction{UE: "ann", Name: "scored"}, ""))
			for r := range staying {
				err = errors.Join(err, w.AddRating(&r))
			}
			return err
		}))
		f.erase("ann")
		left, err := f.Ratings(t.Context(), len(staying))
		f.must(err)
		for r, stays := range staying {
			if slices.Contains(left, r) != stays {
				t.Errorf("the rating of %q, session %q, stays: %v", r.UE, r.Session, !stays)
			}
		}
	})
}

func TestErasureTakesTheWarningsOfStoredReceipts(t *testing.T) {
	onEach(t, Retention{}, func(t *testing.T, f *fixture) {
		f.must(Uploads.Save(t.Context(), f.Store, "key", Upload{Rows: 7, Warnings: []string{"ann has several rows for each time"}}))
		f.erase("ann")
		if all, err := Uploads.All(t.Context(), f.Store); err != nil || len(all) != 1 || all[0].Rows != 7 || all[0].Warnings != nil {
			t.Errorf("%+v, %v", all, err)
		}
	})
}
