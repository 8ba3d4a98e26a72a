//go:build cgo

package demo

import (
	"log/slog"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/qoescope/qoescope/internal/mos"
	"github.com/qoescope/qoescope/internal/network"
	"github.com/qoescope/qoescope/internal/pipeline"
	"github.com/qoescope/qoescope/internal/quantity"
	"github.com/qoescope/qoescope/internal/server/alert"
	"github.com/qoescope/qoescope/internal/server/ingest"
	"github.com/qoescope/qoescope/internal/service"
	"github.com/qoescope/qoescope/internal/store"
	"github.com/qoescope/qoescope/internal/subscriber"
)

var monday = time.Date(2027, 1, 4, 0, 0, 0, 0, time.UTC)

func must(t *testing.T, err error) {
	if t.Helper(); err != nil {
		t.Fatal(err)
	}
}

func startedAt(t *testing.T, now time.Time) *ISP {
	catalogue, err := service.NewCatalogue()
	must(t, err)
	curves, err := mos.DefaultModel()
	must(t, err)
	isp, err := New(&pipeline.Config{Directory: subscriber.NewDirectory(nil), Classifier: &service.Classifier{Catalogue: catalogue}, Curves: curves}, now)
	must(t, err)
	return isp
}

func simulateLast(t *testing.T, isp *ISP, age time.Duration, sink pipeline.Sink) {
	for _, p := range isp.Past() {
		if isp.hasBegun(age, p.Start) {
			must(t, isp.Simulate(p, sink))
		}
	}
}

func TestThePastIsThreeWeeksWithoutAGap(t *testing.T) {
	now := monday.Add(7*time.Hour + 43*time.Minute + 20*time.Second)
	past := startedAt(t, now).Past()
	end := monday.AddDate(0, 0, -21).Add(7 * time.Hour)
	for _, p := range past {
		if !p.Start.Equal(end) {
			t.Fatalf("a period starts at %v, want %v", p.Start, end)
		}
		end = p.Start.Add(p.Length)
	}
	if !end.Equal(now) {
		t.Errorf("it ends at %v, want %v", end, now)
	}
}

func TestTheCatalogueKnowsEverySite(t *testing.T) {
	simulateLast(t, startedAt(t, monday), time.Hour, pipeline.Each(func(r *pipeline.Record) error {
		if r.Service != service.Control && (r.Source != service.ByName || r.Page == nil && r.Tally == nil) {
			t.Fatalf("%s: %+v, with the score %v", r.Name, r.Verdict, r.Tally)
		}
		return nil
	}))
}

func TestTheBadHomeIsWorstWheneverItStarts(t *testing.T) {
	const apart = 7*time.Hour + 2*time.Minute // which visits every hour, and every day of the week
	for i := range 24 {
		isp := startedAt(t, monday.Add(time.Duration(i)*apart))
		for _, age := range []time.Duration{time.Hour, quantity.Day} {
			totals := map[string]*pipeline.Total{}
			for _, h := range isp.homes {
				totals[h.name] = new(pipeline.Total)
			}
			simulateLast(t, isp, age, pipeline.Each(func(r *pipeline.Record) error {
				totals[r.Subscriber.String()].Add(r)
				return nil
			}))
			for name, total := range totals {
				if name != BadHome && total.MOS() <= totals[BadHome].MOS() {
					t.Errorf("in the %v before %v, %s has %.2f and the bad home %.2f", age, isp.now, name, total.MOS(), totals[BadHome].MOS())
				}
			}
		}
	}
}

// judged returns the alerts that are open at the start, and those that have ended.
func judged(t *testing.T, isp *ISP) (open, past []alert.Alert) {
	engine, err := store.OpenEmbedded(filepath.Join(t.TempDir(), "db"), 512)
	must(t, err)
	s, err := store.New(t.Context(), engine, store.Config{Now: func() time.Time { return isp.now }})
	must(t, err)
	defer func() { must(t, s.Close()) }()
	log := slog.New(slog.DiscardHandler)
	recorder, alerts := ingest.NewRecorder(s, &ingest.Labels{Directory: isp.pipeline.Directory, Networks: new(network.Names)}, log), alert.New(alert.Config{}, s, log)
	simulateLast(t, isp, 8*quantity.Day, recorder) // as far back as a rule looks
	must(t, recorder.Flush())
	for _, at := range isp.Rounds() {
		must(t, alerts.Judge(t.Context(), at))
	}
	open, err = alerts.Open(t.Context())
	must(t, err)
	past, err = alerts.Past(t.Context())
	must(t, err)
	return open, past
}

func checkAlerts(t *testing.T, now time.Time) {
	isp := startedAt(t, now)
	open, past := judged(t, isp)
	planted := []string{"tower:" + CongestedTower, LossyNetwork, BadHome}
	for _, subject := range planted {
		if !slices.ContainsFunc(open, func(a alert.Alert) bool { return a.Subject == subject }) {
			t.Errorf("%s has no open alert", subject)
		}
	}
	for _, a := range slices.Concat(open, past) {
		isOnTower := slices.ContainsFunc(isp.homes, func(h home) bool { return h.name == a.Subject && h.tower == CongestedTower })
		usesTransit := a.Scope == store.Subscribers && a.Side == "internet" && isp.hasBegun(transitAge, a.Started)
		if !slices.Contains(planted, a.Subject) && !isOnTower && !usesTransit {
			t.Errorf("%s at %v: %s", a.Rule, a.Started, a.Summary)
		}
	}
}

func TestOnlyTheFaultsAlert(t *testing.T) {
	for name, sinceMidnight := range map[string]time.Duration{"in the quietest hour": 4*time.Hour + 10*time.Minute, "just after the peak": 23*time.Hour + 20*time.Minute} {
		t.Run(name, func(t *testing.T) { checkAlerts(t, monday.Add(sinceMidnight)) })
	}
}
