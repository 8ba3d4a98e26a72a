//go:build cgo

package store

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/mos"
	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/pipeline"
	"github.com/qoescope/qoescope/internal/service"
	"github.com/qoescope/qoescope/internal/subscriber"
)

// noon is when the tests' clocks start.
var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

const day = 24 * time.Hour

var always = Range{time.Unix(0, 0), time.Unix(1<<33, 0)}

// A fixture is a store with a clock of its own, and every record that it was given.
type fixture struct {
	*Store
	t       *testing.T
	opener  opener
	config  Config
	now     atomic.Int64
	random  *rand.Rand
	records []given
}

type given struct {
	pipeline.Record
	owner Owner
}

func newFixture(t *testing.T, o opener, r Retention) *fixture {
	f := &fixture{t: t, opener: o, random: rand.New(rand.NewPCG(1, 2))}
	f.now.Store(noon.Unix())
	f.config = Config{Retention: r, Now: func() time.Time { return time.Unix(f.now.Load(), 0) }}
	f.open(nil)
	t.Cleanup(func() { f.must(f.Close()) })
	return f
}

func (f *fixture) must(err error) {
	if f.t.Helper(); err != nil {
		f.t.Fatal(err)
	}
}

// open closes any store, and opens its database again, behind wrap unless that is nil.
func (f *fixture) open(wrap func(Engine) Engine) {
	if f.Store != nil {
		f.must(f.Close())
	}
	engine, err := f.opener()
	if f.must(err); wrap != nil {
		engine = wrap(engine)
	}
	f.Store, err = New(f.t.Context(), engine, f.config)
	f.must(err)
}

func (f *fixture) pass(d time.Duration) time.Time {
	return time.Unix(f.now.Add(int64(d/time.Second)), 0)
}

// batch makes records in which every field has a value.
func (f *fixture) batch(at time.Time, records int) *Batch {
	b, small := new(Batch), func() uint64 { return 1 + f.random.Uint64N(1000) }
	for range records {
		n := f.random.IntN(5)
		r := given{owner: Owner{Name: fmt.Sprint("subscriber-number-", n), Groups: []string{"all", fmt.Sprint("site:", n%2)}}}
		r.Period, r.IsFirst, r.Service = packet.TimeOf(at).Truncate(flow.SliceLength), true, service.Service(f.random.IntN(3))
		r.Client, r.Server = netip.AddrPortFrom(netip.IPv6Loopback(), uint16(small())), netip.MustParseAddrPort("192.0.2.1:443")
		r.Slice = &flow.Slice{First: r.Period.Add(time.Duration(small())), Last: r.Period.Add(time.Second), MinRTT: time.Duration(small())}
		fillNumbers(reflect.ValueOf(r.Slice).Elem(), small)
		for _, h := range []*flow.Histogram{&r.WholeRTT, &r.SideRTT[0], &r.SideRTT[1]} {
			h.Add(time.Duration(small())*time.Millisecond, small())
		}
		if f.random.IntN(4) > 0 {
			r.Tally = new(mos.Tally)
			score := mos.Score{MOS: 1 + 4*f.random.Float64(), QoO: 50, Basis: mos.Basis(1 + f.random.IntN(15))}
			for cause := range score.Costs {
				score.Costs[cause], score.Sides[cause] = f.random.Float64(), flow.Side(f.random.IntN(3))
			}
			r.Tally.Add(&score, &flow.Conditions{
				Start: r.Period, Active: time.Duration(1+f.random.IntN(10)) * time.Second, Packets: small() / 5, Bytes: small(), Loss: float64(f.random.IntN(2)), SideRTT: time.Second, DelaySide: score.Sides[mos.Delay],
			})
		}
		b.Add(&r.Record, &r.owner, Server{r.Server.Addr(), "example.org", "192.0.2.0/24"})
		f.records = append(f.records, r)
	}
	return b
}

// fillNumbers reaches a field that is added to Slice and not to its counters.
func fillNumbers(v reflect.Value, next func() uint64) {
	switch {
	case v.Kind() == reflect.Array:
		for i := range v.Len() {
			fillNumbers(v.Index(i), next)
		}
	case v.Kind() == reflect.Struct:
		for _, field := range v.Fields() {
			fillNumbers(field, next)
		}
	case v.CanSet() && v.IsZero() && v.CanUint():
		v.SetUint(next())
	case v.CanSet() && v.IsZero() && v.CanInt():
		v.SetInt(int64(next()))
	}
}

func (f *fixture) save(at time.Time, records int) {
	f.must(f.Save(f.t.Context(), f.batch(at, records)))
}

// want adds records up as analyze does.
func (f *fixture) want(r Range, keep func(*given) bool) (t pipeline.Total) {
	for i := range f.records {
		if g := &f.records[i]; !g.Period.UTC().Before(r.From) && g.Period.UTC().Before(r.To) && keep(g) {
			t.Add(&g.Record)
		}
	}
	return t
}

func anybody(*given) bool { return true }

func (f *fixture) check(what string, got, want pipeline.Total) {
	if f.t.Helper(); !reflect.DeepEqual(got, want) {
		f.t.Fatalf("%s:\n got %+v %+v\nwant %+v %+v", what, got, got.Tally, want, want.Tally)
	}
}

// checkRange returns the range that the store covered.
func (f *fixture) checkRange(asked Range) Range {
	f.t.Helper()
	all, covered, err := f.Overview(f.t.Context(), asked)
	f.must(err)
	f.check(fmt.Sprint("overview of ", covered), all.Total.Total, f.want(covered, anybody))
	rows, _, err := f.List(f.t.Context(), Subscribers, asked, Filter{Group: "site:0"}, Listing{Order: WorstFirst, Limit: 10})
	f.must(err)
	var sum pipeline.Total
	for i, row := range rows {
		if sum.Merge(&row.Total.Total); i > 0 && row.MOS() < rows[i-1].MOS() {
			f.t.Errorf("%s is worse than the one before", row.Name)
		}
		f.check(row.Name, row.Total.Total, f.want(covered, func(g *given) bool { return g.owner.Name == row.Name }))
	}
	f.check("a group's members", sum, f.want(covered, func(g *given) bool { return g.owner.Groups[1] == "site:0" }))
	return covered
}

func TestTotalsAddUpExactly(t *testing.T) {
	onEach(t, Retention{}, func(t *testing.T, f *fixture) {
		rounds := map[bool]int{false: 40, true: 16}[f.IsShared()]
		for step := range rounds {
			now := f.pass([]time.Duration{7 * time.Second, 50 * time.Second, 25 * time.Minute, 280 * time.Hour / time.Duration(rounds)}[step%4])
			f.save(now, 20)
			f.save(now.Add(-time.Duration(f.random.Int64N(int64(2*day)))>>f.random.IntN(12)), 5) // late, for any level
			if step%3 == 0 {
				f.must(f.RollUp(t.Context()))
			}
			if step == rounds/2 {
				f.open(nil)
			}
		}
		if marks := f.currentState().Marks; marks[byDay] <= noon.Add(day).Unix() {
			t.Fatalf("nothing was rolled up: %v", marks)
		}
		f.checkRange(always)
		for range rounds / 2 {
			from := f.records[f.random.IntN(len(f.records))].Period.UTC()
			if asked := (Range{from, from.Add((time.Duration(f.random.Int64N(int64(3*day))) >> f.random.IntN(10)).Truncate(time.Minute) + 10*time.Second)}); f.checkRange(asked) != asked {
				t.Errorf("%v was widened", asked)
			}
		}
		for _, step := range []time.Duration{70 * time.Second, 5 * time.Minute, time.Hour, day} {
			series, err := f.Series(t.Context(), Groups, Range{noon.Add(-day), noon.Add(2 * day)}, Filter{Name: "all"}, step)
			f.must(err)
			var sum pipeline.Total
			for _, p := range series.Points {
				sum.Merge(&p.Total.Total)
				f.check(fmt.Sprint(step, " from ", p.Start), p.Total.Total, f.want(Range{p.Start, p.Start.Add(step)}, anybody))
			}
			f.check("a series", sum, f.want(series.Range, anybody))
		}
	})
}

// A faulty engine runs a hook in place of each commit.
type faulty struct {
	Engine
	commit func(inner func() error) error
}

type faultyTransaction struct {
	Transaction
	engine *faulty
}

func (e *faulty) Begin(ctx context.Context, batch int64) (Transaction, error) {
	tx, err := e.Engine.Begin(ctx, batch)
	return faultyTransaction{tx, e}, err
}

func (t faultyTransaction) Commit(ctx context.Context) error {
	hook := t.engine.commit
	if t.engine.commit = nil; hook == nil {
		return t.Transaction.Commit(ctx)
	}
	return hook(func() error { return t.Transaction.Commit(ctx) })
}

var errFault = errors.New("a fault")

func TestFaultsCountNothingTwice(t *testing.T) {
	onEach(t, Retention{}, func(t *testing.T, f *fixture) {
		engine := new(faulty)
		wrap := func(inner Engine) Engine { engine.Engine = inner; return engine }
		f.open(wrap)
		for name, hook := range map[string]func(func() error) error{
			"a commit fails":      func(func() error) error { return errFault },
			"its answer is wrong": func(inner func() error) error { return cmp.Or(inner(), errFault) },
		} {
			b := f.batch(f.pass(0), 10)
			if engine.commit = hook; !errors.Is(f.Save(t.Context(), b), errFault) {
				t.Fatal(name)
			}
			f.must(f.Save(t.Context(), b))
			f.checkRange(always)
		}
		for _, isKilled := range []bool{false, true} {
			then := f.pass(0)
			f.save(then, 10)
			f.pass(2 * time.Hour)
			engine.commit = func(inner func() error) error {
				if f.save(then, 10); isKilled { // while its minute is being rolled up
					return errFault
				}
				return inner()
			}
			if err := f.RollUp(t.Context()); (err != nil) != isKilled {
				t.Fatal(err)
			}
			f.open(wrap)
			f.checkRange(always)
			f.must(f.RollUp(t.Context()))
			f.checkRange(always)
		}
	})
}

func (f *fixture) rows(table string) (n int) {
	f.must(f.engine.Query(f.t.Context(), with("SELECT count(*) FROM "+table), []any{&n}, nothing))
	return n
}

func (f *fixture) upkeep() int64 {
	f.must(f.RollUp(f.t.Context()))
	size, err := f.Expire(f.t.Context())
	f.must(cmp.Or(err, f.engine.Purge(f.t.Context())))
	return size
}

func TestRetentionByAge(t *testing.T) {
	onEach(t, Retention{Flows: time.Hour, Samples: time.Hour, Minutes: day, Hours: 3 * day, Days: 10 * day, Bytes: 1 << 40}, func(t *testing.T, f *fixture) {
		at, old := noon.Add(90*time.Second), noon.AddDate(-3, 0, 0)
		f.save(noon, 5)
		f.save(at, 5)
		ended := subscriber.Lease{Session: "ended", Network: netip.MustParsePrefix("10.0.0.1/32"), Name: "a", From: noon}
		open := subscriber.Lease{Session: "open", Network: ended.Network, Name: "b", From: at}
		f.must(f.Write(t.Context(), func(w *Writer) error {
			return w.AddLeases([]subscriber.Lease{ended, open, {Session: "ended", Network: ended.Network, Name: "a", From: noon, Until: at}})
		}))
		slice := Range{at, at.Add(10 * time.Second)}
		grain := func(l level) time.Duration {
			return time.Duration(f.engine.grain(totalsTable(Services, l))) * time.Microsecond
		}
		for _, test := range []struct{ after, covers time.Duration }{{30 * time.Minute, 10 * time.Second}, {time.Hour + grain(bySlice), time.Minute}, {day + grain(byMinute), time.Hour}, {3 * day, day}} {
			f.pass(test.after)
			f.save(old, 5) // an upload's age counts from now
			f.upkeep()
			if got := f.checkRange(slice); got.To.Sub(got.From) != test.covers {
				t.Errorf("%v later, a slice is answered by %v", test.after, got)
			}
			if series, err := f.Series(t.Context(), Services, slice, Filter{}, flow.SliceLength); err != nil || series.Step != test.covers || len(series.Points) != 1 {
				t.Errorf("%v later, the series is %+v, %v", test.after, series, err)
			}
			if flows, err := f.Flows(t.Context(), Range{old, old.Add(time.Minute)}, Filter{}, "", Listing{Limit: 100}); err != nil || len(flows) < 5 {
				t.Errorf("an old capture has %d flows, %v", len(flows), err)
			}
		}
		if leases, err := f.Leases(t.Context(), always); err != nil || len(leases) != 1 || leases[0] != open {
			t.Errorf("leases %v, %v", leases, err)
		}
		f.pass(11*day + grain(byDay))
		f.upkeep()
		for _, table := range Schema() {
			if n := f.rows(table.Name); n > map[string]int{documentsTable: 1, leasesTable: 1}[table.Name] {
				t.Errorf("%s still has %d rows", table.Name, n)
			}
		}
	})
}

func TestTheCapTakesFlowsBeforeTotals(t *testing.T) {
	onEach(t, Retention{Flows: 3 * day, Samples: 3 * day, Minutes: 14 * day, Hours: 90 * day, Days: 800 * day, Bytes: 20 << 20}, func(t *testing.T, f *fixture) {
		for range 8 {
			f.save(f.pass(time.Hour), map[bool]int{false: 15_000, true: 3000}[f.IsShared()])
		}
		limit := &f.Store.config.Retention.Bytes
		if f.IsShared() { // which has no least size
			*limit = f.upkeep() * 3 / 4
		}
		if size, slices := f.upkeep(), f.rows(slicesTable); size > *limit || slices == 0 || slices == len(f.records) {
			t.Errorf("%d bytes, with %d of %d slices", size, slices, len(f.records))
		}
		f.checkRange(always)
	})
}

func TestErasureLeavesNoTrace(t *testing.T) {
	onEach(t, Retention{}, func(t *testing.T, f *fixture) {
		const name, imsi = "subscriber-number-1", "001019876543210"
		f.save(noon.Add(-2*day), 50)
		b := f.batch(noon, 50)
		b.AddPage(&Page{Name: name, IMSI: imsi, At: noon, DNS: -1, Connect: -1, Get: -1, Response: -1}, service.WebBrowsing, "")
		f.must(f.Write(t.Context(), func(w *Writer) error {
			return errors.Join(w.Add(b), w.AddTier(&Tier{Subscriber: name}), w.AddSample(&Sample{UE: imsi, At: noon}), w.AddLeases([]subscriber.Lease{{Name: name, IMSI: imsi, From: noon}}))
		}))
		others := func(g *given) bool { return g.owner.Name != name }
		var batches []*Batch // which are stored meanwhile
		for range 20 {
			one := f.batch(noon, 1)
			if others(&f.records[len(f.records)-1]) {
				batches = append(batches, one)
			}
		}
		var writing errgroup.Group
		writing.Go(func() (err error) {
			for _, b := range batches {
				err = cmp.Or(err, f.Save(t.Context(), b))
			}
			return err
		})
		wasFound, err := f.Erase(t.Context(), func(erase func() error) error { return erase() }, name)
		if f.must(errors.Join(err, writing.Wait())); !wasFound {
			t.Error("it found no row")
		}
		rows, _, err := f.List(t.Context(), Subscribers, always, Filter{}, Listing{Limit: 10})
		f.must(err)
		var sum pipeline.Total
		for i := range rows {
			sum.Merge(&rows[i].Total.Total)
		}
		f.check("the others", sum, f.want(always, others))
		for _, table := range []string{pagesTable, tiersTable, countersTable, leasesTable} {
			if f.rows(table) > 0 {
				t.Errorf("%s still has a row", table)
			}
		}
		var files []string
		if d, isFile := f.engine.(*duck); isFile {
			files, _ = filepath.Glob(d.path + "*")
		}
		for _, file := range files {
			if text, err := os.ReadFile(file); err != nil || bytes.Contains(text, []byte(name)) || bytes.Contains(text, []byte(imsi)) {
				t.Errorf("%s holds the name, or %v", file, err)
			}
		}
	})
}

func TestALaterFormatIsRefused(t *testing.T) {
	onEach(t, Retention{}, func(t *testing.T, f *fixture) {
		f.must(stateDocuments.Save(t.Context(), f.Store, "", state{Version: Version + 1}))
		if err := f.Load(t.Context()); err == nil || !strings.Contains(err.Error(), "upgrade qoescope") {
			t.Error(err)
		}
	})
}

func TestAGroupHasOnlyTheTrafficOfAMembersTimeInIt(t *testing.T) {
	onEach(t, Retention{}, func(t *testing.T, f *fixture) {
		visit := func(b *Batch, at time.Time, cell string, bytes uint64) {
			first := packet.TimeOf(at)
			b.Add(&pipeline.Record{Period: first, Slice: &flow.Slice{First: first, Last: first, Packets: [2]uint64{1}, Bytes: [2]uint64{bytes}}}, &Owner{Name: "mobile", Groups: []string{cell}}, Server{})
		}
		for round, isRolledUp := range []bool{false, true, true} { // the last round is late for every level
			b := new(Batch)
			visit(b, noon.Add(2*time.Second), "cell:B", 1)
			visit(b, noon.Add(time.Second), "cell:A", 100)
			if f.must(f.Save(t.Context(), b)); isRolledUp {
				f.pass(2 * day)
				f.must(f.RollUp(t.Context()))
			}
			for cell, bytes := range map[string]uint64{"cell:A": 100, "cell:B": 1, "": 101} {
				rows, _, err := f.List(t.Context(), Subscribers, always, Filter{Group: cell}, Listing{Limit: 10})
				if f.must(err); len(rows) != 1 || rows[0].TotalBytes() != bytes*uint64(round+1) || rows[0].Groups[0] != cmp.Or(cell, "cell:B") {
					t.Errorf("round %d, %q: %+v", round, cell, rows)
				}
			}
		}
	})
}

func TestASeriesKeepsToItsLimit(t *testing.T) {
	onEach(t, Retention{}, func(t *testing.T, f *fixture) {
		for _, seconds := range []int64{49_970, 49_990, 54_900, 300_010, 329_000} {
			series, err := f.Series(t.Context(), Services, Range{noon, noon.Add(time.Duration(seconds) * time.Second)}, Filter{}, 10*time.Second)
			if f.must(err); series.To.Sub(series.From)/series.Step > MostPoints {
				t.Errorf("%d s get a step of %v", seconds, series.Step)
			}
		}
	})
}

func TestPagesOfAnySizeGiveOneOrder(t *testing.T) {
	onEach(t, Retention{}, func(t *testing.T, f *fixture) {
		b, at := new(Batch), packet.TimeOf(noon)
		// The worst first, of equals the longer use, then the unscored by size, and nobody's last.
		want := []struct {
			name           string
			score          float64
			seconds, bytes int
		}{{"worst", 2, 1, 1}, {"long", 3, 9, 1}, {"short", 3, 8, 50}, {"best", 4, 1, 1}, {"large", 0, 0, 20}, {"small", 0, 0, 10}, {"", 1, 9, 99}}
		for _, w := range want {
			r := pipeline.Record{Period: at, Slice: &flow.Slice{First: at, Last: at, Packets: [2]uint64{1}, Bytes: [2]uint64{uint64(w.bytes)}}}
			if w.seconds > 0 {
				r.Tally = new(mos.Tally)
				r.Tally.Add(&mos.Score{MOS: w.score, Basis: 1}, &flow.Conditions{Active: time.Duration(w.seconds) * time.Second})
			}
			b.Add(&r, &Owner{Name: w.name}, Server{})
		}
		f.must(f.Save(t.Context(), b))
		for limit := 1; limit <= len(want); limit++ {
			for offset := range len(want) - limit + 1 {
				rows, _, err := f.List(t.Context(), Subscribers, always, Filter{}, Listing{Order: WorstFirst, Offset: offset, Limit: limit})
				if f.must(err); len(rows) != limit {
					t.Fatalf("%d rows from %d on, want %d", len(rows), offset, limit)
				}
				for i, row := range rows {
					if row.Name != want[offset+i].name {
						t.Errorf("row %d of %d from %d on is %q, want %q", i, limit, offset, row.Name, want[offset+i].name)
					}
				}
			}
		}
	})
}
