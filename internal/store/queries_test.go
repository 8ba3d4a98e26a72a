//go:build cgo

package store

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/pipeline"
	"github.com/qoescope/qoescope/internal/radio"
	"github.com/qoescope/qoescope/internal/service"
)

func TestWhatAlertsAndTiersReadAddsUp(t *testing.T) {
	onEach(t, Retention{}, func(t *testing.T, f *fixture) {
		const name, network = "subscriber-number-1", "192.0.2.0/24"
		f.save(noon, 40)
		all, own := f.want(always, anybody), f.want(always, func(g *given) bool { return g.owner.Name == name })
		bytesOf := func(b *Brief) uint64 { return b[bytesUp] + b[bytesDown] }

		var used pipeline.Total
		f.must(f.EachUse(t.Context(), always, func(_ string, _ service.Service, one *Total) error { used.Merge(&one.Total); return nil }))
		f.check("every use", used, all)

		summaries, summariesErr := f.Summaries(t.Context(), Subscribers, []Range{always}, Filter{Name: name})
		users, usersErr := f.Users(t.Context(), []string{network}, always, Filter{Name: name})
		hours, hoursErr := f.Hours(t.Context(), Subscribers, always, Filter{Name: name})
		isKnown, knownErr := f.Has(t.Context(), Subscribers, always, name)
		f.must(errors.Join(summariesErr, usersErr, hoursErr, knownErr))
		if len(summaries) != 1 || len(users[network]) != 1 || !isKnown {
			t.Fatal(summaries, users, isKnown)
		}
		var hour Brief
		for _, b := range hours[noon.Unix()] {
			hour.Add(&b)
		}
		for what, got := range map[string]*Brief{"the summary": &summaries[0].Brief, "the network's user": &users[network][0].Brief, "the hour": &hour} {
			if bytesOf(got) != own.TotalBytes() {
				t.Errorf("%s has %d bytes, want %d", what, bytesOf(got), own.TotalBytes())
			}
		}
	})
}

func TestWhatModelsReadAndWrite(t *testing.T) {
	onEach(t, Retention{}, func(t *testing.T, f *fixture) {
		const pages, sampled = 2000, 500
		b := new(Batch)
		for i := range pages {
			b.AddPage(&Page{Name: fmt.Sprint(i), At: noon.Add(time.Duration(i) * time.Second), Connect: time.Millisecond, Header: []string{"handset"}, Cells: []string{"old"}}, service.WebBrowsing, "")
		}
		f.must(f.Write(t.Context(), func(w *Writer) error {
			return errors.Join(
				w.Add(b), w.AddRating(&radio.Rating{Session: "RATED", Value: 4}), w.AddTier(&Tier{Subscriber: "ann", Tier: "low"}),
				w.AddSample(&Sample{UE: "ann", Session: "rated", At: noon, Header: []string{"cqi"}, Cells: []string{"7"}}), w.AddSample(&Sample{UE: "bob", Session: "other", At: noon}),
			)
		}))

		var header []string
		drawn := 0
		f.must(f.SamplePages(t.Context(), always, sampled, func(h []string) error { header = h; return nil }, func(*Page) error { drawn++; return nil }))
		if fmt.Sprint(header) != "[handset]" || drawn < sampled*4/5 || drawn > sampled*6/5 {
			t.Errorf("%d pages with %v, want about %d", drawn, header, sampled)
		}

		var counters strings.Builder
		if f.must(f.WriteRatedCounters(t.Context(), 10, &counters)); counters.String() != "ue,session,time,cqi\nann,rated,2026-03-01T12:00:00Z,7\n" {
			t.Error(counters.String())
		}

		rated, ratedErr := f.LastRated(t.Context())
		tiers, tiersErr := f.Tiers(t.Context(), Filter{}, "low", Listing{Limit: 10})
		sizes, sizesErr := f.TierSizes(t.Context())
		if f.must(errors.Join(ratedErr, tiersErr, sizesErr)); rated.Sub(noon).Abs() > time.Second || len(tiers) != 1 || tiers[0].Subscriber != "ann" || fmt.Sprint(sizes) != "[{low 1}]" {
			t.Error(rated, tiers, sizes)
		}
	})
}

func TestAListOfAnyLengthHasEveryRow(t *testing.T) {
	onEach(t, Retention{}, func(t *testing.T, f *fixture) {
		const subscribers = 2100
		b := new(Batch)
		for i := range subscribers {
			r := pipeline.Record{Period: packet.TimeOf(noon), Slice: &flow.Slice{Packets: [2]uint64{1}, Bytes: [2]uint64{uint64(subscribers - i)}}}
			b.Add(&r, &Owner{Name: fmt.Sprint(i)}, Server{})
		}
		f.must(f.Save(t.Context(), b))
		for _, limit := range []int{1, 5, 100, subscribers} { // each is searched for in another way
			rows, _, err := f.List(t.Context(), Subscribers, always, Filter{}, Listing{Order: LargestFirst, Limit: limit})
			if f.must(err); len(rows) != limit {
				t.Fatalf("%d rows, want %d", len(rows), limit)
			}
			for i := range rows {
				if rows[i].Name != fmt.Sprint(i) || rows[i].TotalBytes() != uint64(subscribers-i) {
					t.Fatalf("row %d of %d is %s, with %d bytes", i, limit, rows[i].Name, rows[i].TotalBytes())
				}
			}
		}
	})
}
