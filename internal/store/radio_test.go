//go:build cgo

package store

import (
	"slices"
	"testing"
	"time"

	"github.com/qoescope/qoescope/internal/radio"
)

func TestOnlyASessionsLatestScoreCounts(t *testing.T) {
	onEach(t, Retention{}, func(t *testing.T, f *fixture) {
		minute := func(n int) time.Time { return noon.Add(time.Duration(n) * time.Minute) }
		for _, p := range []radio.Prediction{
			{UE: "ann", Name: "long", End: minute(1), MOS: 1},
			{UE: "ann", Name: "short", End: minute(2), MOS: 3},
			{UE: "ann", Name: "long", End: minute(9), MOS: 4},
		} {
			f.must(f.Write(t.Context(), func(w *Writer) error { return w.AddSession(&p, "") }))
		}
		for r, want := range map[Range][]float64{{noon, minute(5)}: {3}, {minute(5), minute(10)}: {4}, {noon, minute(10)}: {3, 4}, {noon, minute(2)}: nil} {
			for _, ue := range []string{"", "ann"} {
				sessions, err := f.Sessions(t.Context(), r, ue, Listing{Limit: 10})
				var scores []float64
				for _, s := range sessions {
					scores = append(scores, s.MOS)
				}
				if err != nil || !slices.Equal(scores, want) {
					t.Errorf("%v of %q: got %v and %v, want %v", r, ue, scores, err, want)
				}
			}
		}
	})
}
