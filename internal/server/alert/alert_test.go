//go:build cgo

package alert

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/mos"
	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/pipeline"
	"github.com/qoescope/qoescope/internal/quantity"
	"github.com/qoescope/qoescope/internal/service"
	"github.com/qoescope/qoescope/internal/store"
	"github.com/qoescope/qoescope/internal/store/storetest"
	"github.com/qoescope/qoescope/internal/testenv"
)

// A world is a network whose minutes a test makes up, with the alerts on it.
type world struct {
	*Alerts
	t       *testing.T
	now     time.Time
	told    []string
	watched *storetest.Store
}

func newWorld(t *testing.T, config Config) *world {
	t.Parallel()
	w := &world{t: t, watched: storetest.Open(t), now: time.Now().Truncate(time.Hour).Add(10 * time.Minute)}
	if config.Every.Duration = time.Hour; config.Webhooks == nil {
		config.Webhooks = []string{"http://127.0.0.1/unused"} // nothing is delivered until Run
	}
	w.must(config.Check())
	w.Alerts = New(config, w.watched.Store, slog.New(slog.DiscardHandler))
	return w
}

func (w *world) must(err error) {
	if w.t.Helper(); err != nil {
		w.t.Fatal(err)
	}
}

// A use is one subscriber's minute.
type use struct {
	name, network string
	groups        []string
	score         float64
	side          flow.Side
	failed        uint64
	page          time.Duration
}

// town has towers 0 to 2 on one site, with four subscribers each, who take turns among two networks.
func town(change func(n int, u *use)) (all []use) {
	for n := range 12 {
		all = append(all, use{name: fmt.Sprint("home", n), network: fmt.Sprint("AS", n%2), groups: []string{"site:a", fmt.Sprint("tower:", n/4)}, score: 4.3, page: 300 * time.Millisecond})
		change(n, &all[n])
	}
	return all
}

func healthy(int, *use) {}

func (w *world) store(from time.Time, minutes int, uses []use) {
	b := new(store.Batch)
	for minute := range minutes {
		at := packet.Time(from.Add(time.Duration(minute) * time.Minute).UnixNano())
		for _, u := range uses {
			owner, score := store.Owner{Name: u.name, Groups: u.groups}, mos.Score{MOS: u.score, Basis: 1 << mos.Loss}
			score.Costs[mos.Loss], score.Sides[mos.Loss] = 4.4-u.score, u.side
			r := &pipeline.Record{Period: at, Slice: &flow.Slice{First: at, Last: at, Connections: flow.Count{All: 20, Bad: u.failed}}, Tally: new(mos.Tally)}
			r.Service = service.WebBrowsing
			r.Tally.Add(&score, &flow.Conditions{Start: at, Active: time.Minute, Packets: 100})
			b.Add(r, &owner, store.Server{Network: u.network})
			for range 3 {
				b.AddPage(&store.Page{Owner: owner, At: at.UTC(), Get: u.page, Network: u.network}, r.Service, "")
			}
		}
	}
	w.must(w.Alerts.store.Save(w.t.Context(), b))
}

// live lets some minutes pass, and wants the notices that then are new.
func (w *world) live(minutes int, uses []use, want ...string) {
	w.t.Helper()
	w.store(w.now, minutes, uses)
	w.now = w.now.Add(time.Duration(minutes) * time.Minute)
	w.must(w.Judge(w.t.Context(), w.now))
	waiting, err := notices.All(w.t.Context(), w.Alerts.store)
	w.must(err)
	var got []string
	for _, n := range waiting {
		if !slices.Contains(w.told, n.ID) {
			w.told, got = append(w.told, n.ID), append(got, strings.TrimSpace(fmt.Sprint(n.Alert.Rule, " ", n.Alert.Subject, " ", n.Alert.Ending)))
		}
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		w.t.Errorf("notices %q, want %q", got, want)
	}
}

func TestDefaultRules(t *testing.T) {
	for name, test := range map[string]struct {
		fault func(int, *use)
		want  []string
	}{
		"none": {healthy, nil},
		"one home": {func(n int, u *use) {
			if n == 5 {
				u.score = 1.2
			}
		}, []string{"subscriber-mos home5"}},
		"a tower": {func(n int, u *use) {
			if n/4 == 1 {
				u.score = 1.5
			}
		}, []string{"group-mos tower:1"}},
		"the whole site": {func(_ int, u *use) { u.score = 1.5 }, []string{"group-mos site:a"}},
		"a transit link": {func(n int, u *use) {
			if n%2 == 1 {
				u.score, u.side = 1.2, flow.Internet
			}
		}, []string{"network-mos AS1"}},
		"slow pages": {func(_ int, u *use) { u.page = 3 * time.Second }, []string{"service-pages web_browsing"}},
		"a line is cut": {func(n int, u *use) {
			if n == 0 {
				u.failed = 20
			}
		}, []string{"subscriber-connections home0"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, Config{})
			w.live(15, town(healthy))
			w.live(15, town(test.fault), test.want...)
			w.live(5, town(test.fault))
			var resolved []string
			for _, notice := range test.want {
				resolved = append(resolved, notice+" recovered")
			}
			w.live(15, town(healthy), resolved...)
		})
	}
}

// only has one rule in force.
func only(r Rule) Config {
	c := Config{Rules: []Rule{r}}
	for _, other := range Defaults() {
		c.Rules = append(c.Rules, Rule{Name: other.Name, Disabled: true})
	}
	return c
}

func scoring(score float64) []use { return []use{{name: "home", score: score}} }

var poorHome = Rule{Name: "poor", Scope: store.Subscribers, Metric: MOS, Limit: new(3.0)}

func TestEvidenceHysteresisAndSilence(t *testing.T) {
	w := newWorld(t, only(poorHome))
	w.live(1, scoring(2))
	silence, err := w.Silence(t.Context(), Silence{Subject: "home", Until: w.now.Add(3 * time.Minute)})
	w.must(err)
	w.live(1, scoring(2))
	if open, err := w.Open(t.Context()); err != nil || len(open) != 1 || open[0].HeldBy != silence.ID || open[0].Summary != "subscriber home: MOS 2.0, from loss on the access side" {
		t.Errorf("%+v, %v", open, err)
	}
	w.live(3, scoring(2), "poor home")
	w.live(5, scoring(3.2))
	w.live(5, scoring(2.9))
	w.live(5, scoring(3.4), "poor home recovered")
	w.live(5, scoring(3.1))
	w.live(5, scoring(2), "poor home")
	w.live(10, nil)
	w.live(60, nil, "poor home no_data")
}

func TestUsualIsByTheHour(t *testing.T) {
	w := newWorld(t, only(Rule{Name: "unusual", Scope: store.Subscribers, Metric: MOS, Worse: new(0.8)}))
	yesterday := w.now.Add(-quantity.Day).Truncate(time.Hour)
	w.store(yesterday, 60, scoring(3))
	w.store(yesterday.Add(time.Hour), 60, scoring(4.2))
	w.live(10, append(scoring(2.6), use{name: "new", score: 1}))
	w.live(60, scoring(2.6), "unusual home")
}

func TestNoticesAreRetriedAndSentOnce(t *testing.T) {
	var mutex sync.Mutex
	var bodies []string
	failures := 1
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mutex.Lock()
		defer mutex.Unlock()
		if body, _ := io.ReadAll(r.Body); r.URL.Path != "/hook" || failures == 0 {
			bodies = append(bodies, r.URL.Path+" "+string(body))
		} else {
			failures--
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	t.Cleanup(receiver.Close)
	config := only(poorHome)
	config.Webhooks, config.Alertmanagers = []string{receiver.URL + "/hook"}, []string{receiver.URL}
	w := newWorld(t, config)
	for _, score := range []float64{2, 2, 4} { // the server starts anew for each
		w.Alerts = New(w.config, w.Alerts.store, w.log)
		w.store(w.now, 5, []use{{name: "<b>", score: score}})
		w.now = w.now.Add(5 * time.Minute)
		w.must(w.Judge(t.Context(), w.now))
		ctx, stop := context.WithCancel(t.Context())
		var running sync.WaitGroup
		running.Go(func() { w.Run(ctx) })
		testenv.Eventually(t, "no notice waits", func() bool { waiting, err := notices.All(ctx, w.Alerts.store); return err == nil && waiting == nil })
		stop()
		running.Wait()
	}
	slices.Sort(bodies)
	got := strings.Join(bodies, "\n")
	managed := `/api/v2/alerts \[{"labels":{"alertname":"poor",.*"startsAt":"[^"]+","endsAt":"[^"]+"}\]\n`
	if want := managed + managed + `/hook {"status":"firing","text":"\[firing\] subscriber \\u0026lt;b.*\n/hook {"status":"resolved",.*"ending":"recovered".*`; !regexp.MustCompile(`^` + want + `$`).MatchString(got) {
		t.Errorf("received:\n%s", got)
	}
}

func TestManyLoneTroublesHideNoSharedOne(t *testing.T) {
	w := newWorld(t, only(Rule{Name: "pages", Scope: store.Groups, Metric: PageMs, Limit: new(80.0), Evidence: 10}))
	uses := func(shared time.Duration) (all []use) {
		for n := range mostNew + 3 {
			if all = append(all, use{name: fmt.Sprint("home", n), groups: []string{fmt.Sprint("flat", n)}, score: 4, page: 3 * time.Second}); n >= mostNew {
				all[n].groups, all[n].page = []string{"tower"}, shared
			}
		}
		return all
	}
	w.live(5, uses(time.Second))
	w.live(1, uses(time.Second), "pages tower")
	w.live(5, uses(20*time.Millisecond), "pages tower recovered")
}

func TestSilencesNameNoSubscriberUnderPseudonyms(t *testing.T) {
	rename := func(name string) string {
		if name == "" || strings.HasPrefix(name, "anon-") {
			return name
		}
		return fmt.Sprintf("anon-%x", name)
	}
	for name, test := range map[string]struct {
		subject, stored string
		isOld           bool
		told            string
	}{
		"a subscriber":                 {"ann", rename("ann"), false, "tower tower:new"},
		"one from before pseudonyms":   {"ann", "ann", true, "tower tower:new"},
		"a group that is not seen yet": {"tower:new", rename("tower:new"), false, "poor " + rename("ann")},
		"a known group":                {"tower:old", "tower:old", false, "poor " + rename("ann")},
	} {
		t.Run(name, func(t *testing.T) {
			config := only(poorHome)
			config.Rules = append(config.Rules, Rule{Name: "tower", Scope: store.Groups, Metric: PageMs, Limit: new(80.0), Evidence: 10, Members: 1})
			w := newWorld(t, config)
			w.Rename = rename
			w.live(5, []use{{name: rename("eve"), groups: []string{"tower:old"}, score: 4}})
			silence := Silence{ID: "old", Subject: test.subject, Until: w.now.Add(time.Hour)}
			if test.isOld {
				w.must(silences.Save(t.Context(), w.Alerts.store, silence.ID, silence))
			} else {
				_, err := w.Silence(t.Context(), silence)
				w.must(err)
			}
			if all, err := w.Silences(t.Context()); err != nil || len(all) != 1 || all[0].Subject != test.stored {
				t.Errorf("stored %+v, %v", all, err)
			}
			slow := use{name: rename("bob"), groups: []string{"tower:new"}, score: 4, page: time.Second}
			if test.subject == "tower:old" {
				slow.groups = []string{test.subject}
			}
			w.live(5, []use{{name: rename("ann"), score: 2}, slow}, test.told)
		})
	}
}

func TestARulesNetworksTakeOneQuery(t *testing.T) {
	w := newWorld(t, only(Rule{Name: "far", Scope: store.Networks, Metric: MOS, Limit: new(3.0)}))
	// Network n has n users who suffer, and one who doesn't.
	uses := func(networks int) (all []use) {
		for n := 1; n <= networks; n++ {
			all = append(all, use{name: "content", network: fmt.Sprint("AS", n), score: 3.1})
			for user := range n {
				all = append(all, use{name: fmt.Sprint("home", n, "-", user), network: fmt.Sprint("AS", n), score: 1.2, side: flow.Internet})
			}
		}
		return all
	}
	for _, step := range []struct {
		networks int
		told     []string
	}{{4, []string{"far AS3", "far AS4"}}, {5, []string{"far AS5"}}} {
		w.live(5, uses(step.networks), step.told...)
		if reads := w.watched.Reads("slices"); reads != 1 {
			t.Errorf("%d networks take %d queries", step.networks, reads)
		}
	}
	open, err := w.Open(t.Context())
	w.must(err)
	for _, alert := range open {
		if alert.Subject != fmt.Sprint("AS", alert.Affected) {
			t.Errorf("%s has %d affected", alert.Subject, alert.Affected)
		}
	}
}
