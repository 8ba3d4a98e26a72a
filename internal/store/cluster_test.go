//go:build cgo

package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/qoescope/qoescope/internal/testenv"
)

func TestAddresses(t *testing.T) {
	for text, want := range map[string]string{
		"clickhouse://localhost/db":                   "[localhost:9000] db false",
		"clickhouse://me@[::1]:1,127.0.0.1/db":        "[[::1]:1 127.0.0.1:9000] db false",
		"clickhouse://127.0.0.1,ch.example/db":        "[127.0.0.1:9440 ch.example:9440] db true",
		"clickhouse://ch.example/db?secure=false":     "[ch.example:9000] db false",
		"clickhouse://me:hunter2@ch.example/db":       "a password there would show",
		"clickhouse://ch.example/db?password=hunter2": "a password there would show",
		"clickhouse://ch.example/d;b":                 "end it with a database's name",
		"clickhouse://ch.example/db?tls=1":            `it has no option "tls"`,
		"clickhouse://ch.example/db?ca_file=none.pem": "ca_file: open none.pem",
		"http://ch.example/db":                        "write it like",
	} {
		a, err := ParseAddress(text)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(a.hosts, " ", a.database, " ", a.tlsFor(a.hosts) != nil)
		}
		if !strings.HasPrefix(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: %s, want %s", text, got, want)
		}
	}
}

func TestDocuments(t *testing.T) {
	onEach(t, Retention{}, func(t *testing.T, f *fixture) {
		notes, odd := Collection[int]{"note"}, "?'\\\"; FROM slices WHERE {x:String} $1 é"
		want := func(all ...int) {
			if got, err := notes.All(t.Context(), f.Store); t.Failed() || err != nil || !slices.Equal(got, all) {
				t.Fatalf("%v and %v, want %v", got, err, all)
			}
		}
		f.must(cmp.Or(notes.Save(t.Context(), f.Store, odd, 1), notes.Save(t.Context(), f.Store, "a", 2), notes.Save(t.Context(), f.Store, "b", 3), notes.Save(t.Context(), f.Store, odd, 4)))
		want(4, 2, 3)
		if err := f.Edit(t.Context(), func(w *Writer) error {
			_, _, err := notes.Get(t.Context(), w, "a")
			return cmp.Or(notes.Put(w, "a", 5), notes.Trim(w, 1), err, errFault)
		}); !errors.Is(err, errFault) {
			t.Fatal(err)
		}
		want(4, 2, 3)
		f.must(f.Edit(t.Context(), func(w *Writer) error { return cmp.Or(notes.Put(w, "b", 6), notes.Put(w, "b", 7), notes.Trim(w, 2)) }))
		want(2, 7)
		f.must(f.scrub(t.Context()))
		want(2, 7)
		if c, isShared := f.engine.(*cluster); isShared {
			if rows, err := countOf(t.Context(), c.front, c.database+"."+documentsTable, with("kind = 'note'")); err != nil || rows != 2 {
				t.Errorf("%d versions are left, %v", rows, err)
			}
		}
	})
}

func (f *fixture) spool(folder string) *Spool {
	p, err := f.OpenSpool(folder, 1<<20)
	f.must(err)
	return p
}

func TestASpoolCountsEachFileOnce(t *testing.T) {
	t.Parallel()
	f, engine, folder := newFixture(t, sharded(t), Retention{}), new(faulty), t.TempDir()
	f.open(func(inner Engine) Engine { engine.Engine = inner; return engine })
	for name, hook := range map[string]func(func() error) error{
		"it fails before its commit": func(func() error) error { return errFault },
		"its answer is lost":         func(inner func() error) error { return cmp.Or(inner(), errFault) },
	} {
		p := f.spool(folder)
		f.must(p.Save(t.Context(), f.batch(f.pass(0), 20)))
		f.pass(2 * day) // so that it is late for every level
		f.must(f.RollUp(t.Context()))
		if engine.commit = hook; !errors.Is(p.Send(t.Context()), errFault) {
			t.Fatal(name)
		}
		p = f.spool(folder) // after a crash
		f.must(cmp.Or(p.Save(t.Context(), f.batch(f.pass(0), 5)), p.Send(t.Context())))
		if f.checkRange(always); p.Status() != (SpoolStatus{Sent: 25}) {
			t.Errorf("%s: %+v", name, p.Status())
		}
	}

	// A commit that was thought lost arrives after the next attempt.
	p, late := f.spool(folder), make(chan error)
	f.must(p.Save(t.Context(), f.batch(f.pass(0), 10)))
	engine.commit = func(inner func() error) error { return cmp.Or(f.spool(folder).Send(t.Context()), inner()) }
	go func() { late <- p.Send(t.Context()) }()
	if err := <-late; err == nil || !strings.Contains(err.Error(), "taken this work over") {
		t.Error(err)
	}
	f.checkRange(always)

	// Once the aborted are forgotten, their rows must be gone and their claims void.
	f.must(p.Save(t.Context(), f.batch(f.pass(0), 10)))
	engine.commit = func(func() error) error { return errFault }
	c := engine.Engine.(*cluster)
	if p = f.spool(folder); p.Send(t.Context()) == nil || c.forgetAborted(t.Context(), c.layout, 0, 0) != nil {
		t.Fatal("it was not aborted, or not forgotten")
	}
	seen, err := c.snapshot(t.Context())
	if f.must(cmp.Or(err, p.Send(t.Context()))); len(seen.hidden) > 0 {
		t.Errorf("%v are still hidden", seen.hidden)
	}
	if rows, err := countOf(t.Context(), c.front, c.database+"."+slicesTable, with("1")); err != nil || int(rows) != len(f.records) {
		t.Errorf("%d slices for %d records, %v", rows, len(f.records), err)
	}
	f.checkRange(always)
}

func TestASpoolSetsDamageAsideAndKeepsToItsLimit(t *testing.T) {
	t.Parallel()
	f, folder := newFixture(t, embedded(t), Retention{}), t.TempDir()
	p := f.spool(folder)
	f.must(p.Save(t.Context(), f.batch(noon, 5)))
	files, _ := filepath.Glob(filepath.Join(folder, "*"))
	f.must(os.Truncate(files[0], 50))
	f.records = nil
	for p.Status().Bytes < 1<<20 {
		f.must(p.Save(t.Context(), f.batch(noon, 3000)))
	}
	if err := p.Save(t.Context(), new(Batch)); !errors.Is(err, ErrSpoolFull) {
		t.Error(err)
	}
	if f.must(p.Send(t.Context())); p.Status() != (SpoolStatus{Sent: uint64(len(f.records)), Damaged: 1}) {
		t.Errorf("%+v", p.Status())
	}
	f.checkRange(always)
}

func TestARollUpWaitsForAnotherWriter(t *testing.T) {
	t.Parallel()
	f := newFixture(t, sharded(t), Retention{})
	engine, err := f.opener()
	f.must(err)
	other := Join(engine, f.config)
	defer func() { f.must(other.Close()) }()
	f.save(noon, 10)
	f.must(other.Write(t.Context(), func(w *Writer) error {
		f.pass(2 * day)
		err := f.RollUp(t.Context())
		f.checkRange(always)
		return cmp.Or(err, w.Add(f.batch(noon, 10)))
	}))
	if f.must(f.RollUp(t.Context())); f.rows(totalsTable(Services, byDay)) == 0 {
		t.Error("nothing was rolled up")
	}
	f.checkRange(always)
}

// history has rows at every level, some of which have expired and some not been rolled up.
func (f *fixture) history() {
	for _, step := range []time.Duration{0, 26 * time.Hour, 26 * time.Hour, time.Hour, 5 * time.Minute} {
		f.save(f.pass(step), 30)
		f.upkeep()
	}
	f.must(f.Write(f.t.Context(), func(w *Writer) error { return w.AddTier(&Tier{Subscriber: "ann", Tier: "low"}) }))
	f.must(Uploads.Save(f.t.Context(), f.Store, "one", Upload{Rows: 7}))
}

func (f *fixture) checkHistoryOf(source *fixture) {
	f.records = source.records
	for range 2 {
		f.checkRange(always)
		if covered := f.checkRange(Range{noon, noon.Add(time.Second)}); covered.To.Sub(covered.From) < time.Minute {
			f.t.Errorf("%v has expired", covered)
		}
		f.pass(2 * day)
		f.must(f.RollUp(f.t.Context()))
	}
	if upload, _, err := Uploads.Get(f.t.Context(), f.Store, "one"); err != nil || upload.Rows != 7 || f.rows(tiersTable) != 1 {
		f.t.Errorf("%+v, %v", upload, err)
	}
}

var dayOfFlows = Retention{Flows: day, Samples: day, Minutes: 30 * day, Hours: 30 * day, Days: 30 * day, Bytes: 1 << 40}

func TestABackupHasTheWholeHistory(t *testing.T) {
	onEach(t, dayOfFlows, func(t *testing.T, f *fixture) {
		path := filepath.Join(t.TempDir(), "backup")
		f.history()
		f.must(f.Backup(t.Context(), path))
		restored := newFixture(t, func() (Engine, error) { return OpenEmbedded(path, 256) }, dayOfFlows)
		restored.now.Store(f.now.Load())
		restored.checkHistoryOf(f)
	})
}

func TestACopyResumesAndIsChecked(t *testing.T) {
	t.Parallel()
	from, to := newFixture(t, embedded(t), dayOfFlows), newFixture(t, sharded(t), dayOfFlows)
	from.history()
	to.now.Store(from.pass(time.Hour).Unix())
	to.open(nil)
	ctx, cut := context.WithCancel(t.Context())
	defer cut()
	engine := to.engine.(*cluster)
	if err := from.copyTo(ctx, to.Store, engine, func(done, all int64) {
		if 2*done > all {
			cut()
		}
	}); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	again := func() error { return from.copyTo(t.Context(), to.Store, engine, func(int64, int64) {}) }
	to.must(cmp.Or(again(), again(), to.Load(t.Context())))
	to.checkHistoryOf(from)

	to.must(engine.carryOut(t.Context(), engine.layout, deletion{table: tableNamed(totalsTable(Apps, byDay)), where: with("service = 1"), by: none}))
	if err := again(); err == nil || !strings.Contains(err.Error(), "the copy of totals_app differs") {
		t.Error(err)
	}
	from.save(noon, 1)
	if err := again(); err == nil || !strings.Contains(err.Error(), "has changed") {
		t.Error(err)
	}
}

func TestLosingAReplicaLosesNothing(t *testing.T) {
	if t.Parallel(); testenv.ClickHouseLacks(2) != "" {
		testenv.Lacks(t, testenv.ClickHouseLacks(2))
	}
	servers, err := testenv.StartClickHouse(t.TempDir(), 2, 2)
	if t.Cleanup(servers.Stop); err != nil {
		t.Fatal(err)
	}
	f := newFixture(t, sharedAt(t, servers.URL("replicated"), nil), Retention{})
	p, killed := f.spool(t.TempDir()), make(chan struct{})
	retry := func(what string, work func(context.Context) error) {
		testenv.Eventually(t, what, func() bool {
			err := work(t.Context())
			if err != nil && !errors.Is(err, ErrAway) {
				t.Fatal(err)
			}
			return err == nil
		})
	}
	for round := range 4 {
		if f.must(p.Save(t.Context(), f.batch(f.pass(10*time.Second), 200))); round == 2 {
			time.AfterFunc(150*time.Millisecond, func() { servers.Nodes[0].Kill(); close(killed) }) // which took every request so far
		}
		retry("the spool is sent", p.Send)
	}
	<-killed
	f.pass(3 * time.Minute)
	retry("it rolls up", f.RollUp)
	f.checkRange(always)

	// The replica that comes back must have it all before the other goes.
	f.must(servers.Nodes[0].Start())
	engine := f.engine.(*cluster)
	testenv.Eventually(t, "it catches up", func() bool {
		behind, err := extreme(t.Context(), engine.node(servers.Nodes[0].Address), "max(absolute_delay + inserts_in_queue + is_readonly)", with("system.replicas"), 1)
		return err == nil && behind == 0
	})
	servers.Nodes[1].Kill()
	f.checkRange(always)
}

func TestReplicatedDefinitionsAreCurrentClickHouses(t *testing.T) {
	t.Parallel()
	engine, _ := modern(t)()
	c := engine.(*cluster)
	for _, statement := range c.definitions(&layout{name: "main", isReplicated: true, isModern: true}, 1, "ch1:9000") {
		if parsed, err := valuesOf[string](t.Context(), c.front, with("SELECT formatQuery(?)", statement)); err != nil || !strings.HasPrefix(parsed[0], "CREATE") {
			t.Error(parsed, err)
		}
	}
}
