package subscriber

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/qoescope/qoescope/internal/table"
	"github.com/qoescope/qoescope/internal/testenv"
)

func second(n int) time.Time { return time.Unix(1_800_000_000+int64(n), 0) }

// A desk follows reports, and keeps the leases that it is given as a store would.
type desk struct {
	*Directory
	stored []Lease
}

func newDesk() *desk { return &desk{Directory: NewDirectory(nil)} }

// reportOf reads "SECOND EVENT SERVER/SESSION", then networks, and fields as key=value. A ~ before the second makes it the time of arrival.
func reportOf(line string) *Report {
	words := strings.Fields(line)
	at, arrived := strings.CutPrefix(words[0], "~")
	n, _ := strconv.Atoi(at)
	r := &Report{At: second(n), Stamped: !arrived, Event: map[string]Event{"start": Start, "update": Update, "stop": Stop, "reset": Reset}[words[1]]}
	r.Server, r.Session, _ = strings.Cut(words[2], "/")
	for _, word := range words[3:] {
		key, value, _ := strings.Cut(word, "=")
		if network, err := ParseNetwork(word); err == nil {
			r.Networks = append(r.Networks, network)
		} else if key == "for" {
			r.Elapsed, _ = time.ParseDuration(value + "s")
		} else {
			*map[string]*string{"user": &r.User, "imsi": &r.IMSI, "cell": &r.Cell, "station": &r.Station}[key] = value
		}
	}
	return r
}

func (d *desk) hear(t rapid.TB, lines ...string) (changed int) {
	t.Helper()
	for _, line := range lines {
		leases, err := d.Apply(reportOf(line))
		if err != nil {
			t.Fatal(line, err)
		}
		d.stored, changed = append(d.stored, leases...), changed+len(leases)
	}
	return changed
}

// kept returns each stored identity with its earliest end, newest first.
func (d *desk) kept() (leases []Lease) {
	for _, l := range d.stored {
		i := slices.IndexFunc(leases, func(k Lease) bool { return k.Session == l.Session && k.Network == l.Network && k.From.Equal(l.From) })
		if i < 0 {
			leases = append(leases, l)
		} else if !l.Until.IsZero() && (leases[i].Until.IsZero() || l.Until.Before(leases[i].Until)) {
			leases[i].Until = l.Until
		}
	}
	slices.Reverse(leases)
	return leases
}

func accountAt(d *Directory, address string, at int) *Account {
	_, account := d.Standing(netip.MustParseAddr(address), timeOf(second(at).Add(time.Second/2)))
	return account
}

// timeline spells who held 10.0.0.1, from each second at which that changes.
func timeline(d *Directory) string {
	var changes []string
	for at, before := 0, "-"; at < 1000; at++ {
		now := "-"
		if account := accountAt(d, "10.0.0.1", at); account != nil {
			now = strings.TrimSuffix(account.Name+"@"+account.Cell, "@")
		}
		if now != before {
			changes, before = append(changes, fmt.Sprint(at, ":", now)), now
		}
	}
	return strings.Join(changes, " ")
}

func readList(t *testing.T, d *Directory, text string) {
	t.Helper()
	if err := d.ReadAccounts(table.Source{Name: "a.csv", In: strings.NewReader(text)}); err != nil {
		t.Fatal(err)
	}
}

func TestWhoHeldAnAddress(t *testing.T) {
	const ann, bob = " n/1 10.0.0.1 user=ann", " n/2 10.0.0.1 user=bob"
	for _, test := range []struct {
		name    string
		reports []string
		want    string
	}{
		{"one after another", []string{"10 start" + ann, "20 stop" + ann, "30 start" + bob}, "10:ann 20:- 30:bob"},
		{"a lost Stop", []string{"10 start" + ann, "30 start" + bob}, "10:ann 30:bob"},
		{"a Stop after the next Start", []string{"10 start" + ann, "30 start" + bob, "20 stop" + ann}, "10:ann 20:- 30:bob"},
		{"the same without its time", []string{"10 start" + ann, "30 start" + bob, "~40 stop" + ann}, "10:ann 30:bob"},
		{"a Stop that is timed after the next Start", []string{"10 start" + ann, "30 start" + bob, "40 stop" + ann + " for=30"}, "10:ann 30:bob"},
		{"the same in one second", []string{"10 start" + ann, "10 start" + bob, "40 stop" + ann + " for=30"}, "10:bob"},
		{"the same, and long under way", []string{"~10 start" + ann, "~12 start" + bob, "~45 stop" + ann + " for=30"}, "10:ann 12:bob"},
		{"only a Stop, after two others' Starts", []string{"20 start n/3 10.0.0.1 user=cy", "30 start" + bob, "40 stop" + ann + " for=30"}, "20:cy 30:bob"},
		{"a Start after the next Start", []string{"30 start" + bob, "10 start" + ann}, "10:ann 30:bob"},
		{"a missed Start", []string{"100 update" + ann + " for=60"}, "40:ann"},
		{"not back over an ended lease", []string{"10 start" + bob, "70 stop" + bob, "100 update" + ann + " for=60"}, "10:bob 70:ann"},
		{"not back over an open lease", []string{"10 start" + bob, "100 update" + ann + " for=60"}, "10:bob 100:ann"},
		{"only a Stop", []string{"100 stop" + ann + " for=60"}, "40:ann 100:-"},
		{"only a Stop, after another's", []string{"50 start" + bob, "70 stop" + bob, "100 stop" + ann + " for=60"}, "50:bob 70:ann 100:-"},
		{"only a Stop, and late", []string{"90 start" + bob, "~100 stop" + ann + " for=60"}, "40:ann 90:bob"},
		{"a Start after its Stop", []string{"20 stop" + ann, "10 start" + ann}, "10:ann 20:-"},
		{"the same without its time", []string{"~20 stop" + ann + " for=10", "~25 start" + ann}, "10:ann 20:-"},
		{"the same after a bare Stop", []string{"~20 stop n/1", "~25 start" + ann}, ""},
		{"an update after its Stop", []string{"10 start" + ann, "20 stop" + ann, "~25 update" + ann + " for=5"}, "10:ann 20:-"},
		{"a repeated Start takes nothing back", []string{"~10 start" + ann, "~12 start" + bob, "~15 start" + ann}, "10:ann 12:bob"},
		{"a session that lives takes it back", []string{"10 start" + ann, "20 start" + bob, "300 update" + ann + " for=290"}, "10:ann 20:bob 300:ann"},
		{"an id used again", []string{"10 start" + ann, "20 stop" + ann, "21 start" + ann}, "10:ann 20:- 21:ann"},
		{"an id used by another", []string{"10 start" + ann, "30 start n/1 10.0.0.1 user=bob", "20 stop" + ann}, "10:ann 30:bob"},
		{"a restart", []string{"10 start" + ann, "15 reset nn", "~20 reset n", "~21 start" + ann}, "10:ann 20:- 21:ann"},
		{"a late restart", []string{"30 start" + ann, "20 reset n"}, "30:ann"},
		{"an update from before a restart", []string{"10 start" + ann, "20 reset n", "15 update" + ann}, "10:ann 20:-"},
		{"a new address", []string{"10 start" + ann, "20 update n/1 10.0.0.2 user=ann for=10"}, "10:ann 20:-"},
		{"an address after the Start", []string{"10 start n/1 user=ann", "20 update" + ann + " for=10"}, "10:ann"},
		{"a new cell", []string{"10 start" + ann + " cell=a", "20 update n/1 cell=b", "30 update n/1", "40 stop n/1"}, "10:ann@a 20:ann@b 40:-"},
		{"a new cell at once", []string{"10 start" + ann + " cell=a", "10 update" + ann + " cell=b"}, "10:ann@b"},
		{"updates out of order", []string{"~30 update" + ann + " cell=b for=20", "~32 update" + ann + " cell=a for=10"}, "10:ann@b"},
		{"a second bearer", []string{"10 start n/1 10.0.0.1 imsi=7", "20 start n/2 10.0.0.1 imsi=7", "30 stop n/2", "40 stop n/1"}, "10:7 40:-"},
		{"inside a route", []string{"10 start n/1 10.0.0.0/24 user=ann", "20 start" + bob, "30 stop" + bob}, "10:ann 20:bob 30:ann"},
		{"the IMSI before a common name", []string{"10 start n/1 10.0.0.1 user=apn imsi=7", "20 update n/1 10.0.0.1 user=apn"}, "10:7"},
		{"a listed name before the IMSI", []string{"10 start n/1 10.0.0.1 user=listed imsi=7"}, "10:listed"},
		{"a station", []string{"10 start n/1 10.0.0.1 station=555"}, "10:555"},
		{"no name", []string{"10 start" + bob, "20 start n/1 10.0.0.1"}, "10:bob 20:10.0.0.1"},
	} {
		d := newDesk()
		readList(t, d.Directory, "address,name\n,listed\n")
		d.hear(t, test.reports...)
		for how, directory := range map[string]*Directory{"live": d.Directory, "restored": d.WithLeases(d.kept()), "from all versions": d.WithLeases(d.stored)} {
			if got := timeline(directory); got != test.want {
				t.Errorf("%s, %s: %q, want %q", test.name, how, got, test.want)
			}
		}
	}
}

// Sessions take turns on an address. Their reports carry their times, and come in any order, some twice.
func TestOrderOfArrivalDoesNotMatter(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		var reports, want []string
		at := 0
		for i := range rapid.IntRange(1, 5).Draw(t, "sessions") {
			from, length := at+rapid.IntRange(1, 9).Draw(t, "gap"), rapid.IntRange(2, 50).Draw(t, "length")
			at = from + length
			who := fmt.Sprintf("n/%d 10.0.0.1 user=u%d", i, i)
			reports = append(reports, fmt.Sprint(from, " start ", who), fmt.Sprint(from+length/2, " update ", who, " for=", length/2), fmt.Sprint(at, " stop ", who, " for=", length))
			want = append(want, fmt.Sprintf("%d:u%d %d:-", from, i, at))
		}
		d := newDesk()
		d.hear(t, rapid.Permutation(slices.Concat(reports, reports[:len(reports)/2])).Draw(t, "order")...)
		if got := timeline(d.Directory); got != strings.Join(want, " ") || d.Leases() != 0 {
			t.Fatalf("got %s with %d open, want %s", got, d.Leases(), want)
		}
	})
}

func TestAnyReportsRestoreAsTheyWere(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		d := newDesk()
		pick := func(options ...string) string { return rapid.SampledFrom(options).Draw(t, "word") + " " }
		for range 30 {
			d.hear(t, pick("10", "~10", "11", "~12", "20", "~30", "200", "~400")+pick("start", "update", "update", "stop", "reset")+pick("n/1", "n/2", "m/1")+
				pick("10.0.0.1", "10.0.0.0/30", "10.0.0.1 10.0.0.2", "")+pick("user=a", "user=b", "imsi=7", "")+pick("", "for=5", "for=100"))
		}
		restored := d.WithLeases(rapid.Permutation(d.kept()).Draw(t, "order"))
		if got, want := timeline(restored), timeline(d.Directory); got != want || restored.Leases() != d.Leases() {
			t.Fatalf("restored %s with %d open, live %s with %d", got, restored.Leases(), want, d.Leases())
		}
	})
}

func TestARestoredSessionGoesOn(t *testing.T) {
	const ann = " n/1 10.0.0.1 user=ann cell=a"
	before, after := newDesk(), newDesk()
	before.hear(t, "10 start"+ann)
	after.Restore(before.kept())
	if n := after.hear(t, "~15 start"+ann, "300 update"+ann+" for=290"); n != 0 {
		t.Errorf("%d leases changed", n)
	}
	if after.hear(t, "400 stop n/1"); timeline(after.Directory) != "10:ann@a 400:-" || !after.stored[0].From.Equal(before.stored[0].From) {
		t.Error(after.stored)
	}
}

func TestOneAccountThroughReloads(t *testing.T) {
	const header = "address,name,group,site,tower,plan,down_kbps\n"
	d := newDesk()
	readList(t, d.Directory, header+",ann,north,Oslo,t1,,\n10.9.0.1,ann,,,,gold,500\n10.9.0.2,bob\n10.0.0.0/24,pool\n")
	d.hear(t, "10 start n/1 10.0.0.1 user=ann imsi=7 cell=c", "20 update n/1 10.0.0.1 2001:db8:1::/56 user=ann", "10 start n/2 10.0.0.2 user=bob")
	ann, bob := accountAt(d.Directory, "10.0.0.1", 30), accountAt(d.Directory, "10.9.0.2", 30)
	if want := []string{"cell:c", "north", "plan:gold", "site:Oslo", "tower:t1"}; !slices.Equal(ann.Groups, want) || ann.DownKbps != 500 || ann.IMSI != "7" {
		t.Errorf("%+v", ann)
	}
	listed := accountAt(d.Directory, "10.9.0.1", 30)
	if accountAt(d.Directory, "2001:db8:1:ff::9", 30) != ann || accountAt(d.Directory, "10.0.0.2", 30) != bob || listed.hash != ann.hash || len(listed.Groups) != 4 {
		t.Error("a subscriber is split")
	}
	if got := timeline(d.Directory); got != "0:pool 10:ann@c" {
		t.Error(got)
	}
	if d.ReadAccounts(table.Source{In: strings.NewReader(header + ",ann,south\nnowhere,bob\n")}) == nil || accountAt(d.Directory, "10.0.0.1", 30) != ann {
		t.Error("a bad table took effect")
	}
	readList(t, d.Directory, header+",ann,south,,,,900\n10.9.0.2,bob\n")
	if now := accountAt(d.Directory, "10.0.0.1", 30); !slices.Equal(now.Groups, []string{"cell:c", "south"}) || now.DownKbps != 900 || ann.DownKbps != 500 {
		t.Errorf("was %+v, is %+v", ann, now)
	}
	if accountAt(d.Directory, "10.9.0.2", 30) != bob || accountAt(d.Directory, "10.0.0.2", 30) != bob || accountAt(d.Directory, "10.9.0.1", 30) != nil {
		t.Error("the reload changed bob, or kept a row that is gone")
	}
}

func TestPseudonyms(t *testing.T) {
	d := newDesk()
	d.Rename = func(name string) string { return "#" + strings.TrimPrefix(name, "#") }
	readList(t, d.Directory, "address,name,group\n,ann,north\n")
	d.hear(t, "10 start n/1 10.0.0.1 user=ann imsi=7")
	if a := accountAt(d.WithLeases(d.kept()), "10.0.0.1", 10); a.Name != "#ann" || a.IMSI != "#7" || a.Group != "north" || d.stored[0].Name != "#ann" || d.stored[0].IMSI != "#7" {
		t.Errorf("%+v from %+v", a, d.stored)
	}
	if d.Forget("ann"); d.Leases() != 0 {
		t.Error("the name did not find its pseudonym")
	}
}

func TestForgetting(t *testing.T) {
	const ann, bob = " n/1 10.0.0.1 user=ann", " n/2 10.0.0.1 user=bob"
	d := newDesk()
	check := func(want string) {
		t.Helper()
		if got := timeline(d.Directory); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	d.hear(t, "10 start"+bob, "50 stop"+bob)
	d.Expire(second(50))
	check("10:bob 50:-")
	d.Expire(second(60))
	d.hear(t, "100 update"+ann+" for=90")
	check("60:ann")
	d.Forget("ann")
	check("")
	d.hear(t, "200 update"+ann+" for=190", "300 stop"+ann)
	check("200:ann 300:-")
	if d.Expire(second(400)); len(d.book.sessions)+len(d.book.holders)+d.book.networks.Size()+int(d.book.held.Load()) != 0 {
		t.Error("something is left")
	}
}

func TestALateStopSparesALeaseOlderThanTheHorizon(t *testing.T) {
	const ann, bob = " n/1 10.0.0.1 user=ann", " n/2 10.0.0.1 user=bob"
	d := newDesk()
	d.hear(t, "10 start"+ann, "30 start"+bob)
	d.Expire(second(100))
	if d.hear(t, "200 stop"+ann+" for=190"); timeline(d.Directory) != "30:bob" {
		t.Error(timeline(d.Directory))
	}
}

func TestSilence(t *testing.T) {
	d := newDesk()
	d.hear(t, "0 start n/1 10.0.0.1 user=quiet", "0 start n/2 10.0.0.2 user=gone", "600 update n/2")
	end := second(600).Add(MaxSilence)
	if early, ended := d.EndSilent(end), d.EndSilent(end.Add(time.Hour)); len(early) != 0 || len(ended) != 1 || ended[0].Name != "gone" || !ended[0].Until.Equal(end) {
		t.Error(early, ended)
	}
	if d.hear(t, "900000 update n/2 10.0.0.2 for=900000"); d.Leases() != 2 {
		t.Errorf("%d are open", d.Leases())
	}
}

func TestSilenceAfterARestart(t *testing.T) {
	const restart = 1_000_000 // long after the sessions began
	for name, test := range map[string]struct {
		report    string
		wantEnded []string
	}{
		"its server sends updates":     {"update n/9 10.0.0.9 user=other", []string{"ann"}},
		"only another server does":     {"update m/9 10.0.0.9 user=other", nil},
		"its server sends only Starts": {"start n/9 10.0.0.9 user=other", nil},
		"it goes on":                   {"update n/1", nil},
	} {
		before, d := newDesk(), newDesk()
		before.hear(t, "0 start n/1 10.0.0.1 user=ann", "600 update n/1")
		d.Restore(before.kept())
		d.hear(t, fmt.Sprint(restart, " ", test.report))
		end := second(restart).Add(MaxSilence)
		if early := slices.Concat(d.EndSilent(second(restart)), d.EndSilent(end)); len(early) != 0 {
			t.Errorf("%s: %v ended early", name, early)
		}
		d.hear(t, fmt.Sprint(restart+7200, " ", test.report))
		var ended []string
		for _, l := range d.EndSilent(end.Add(time.Hour)) {
			if ended = append(ended, l.Name); !l.Until.Equal(end) {
				t.Errorf("%s: it ended at %v, want %v", name, l.Until, end)
			}
		}
		if !slices.Equal(ended, test.wantEnded) {
			t.Errorf("%s: %q ended, want %q", name, ended, test.wantEnded)
		}
	}
}

func TestEndedLeasesMakeRoomAndOpenOnesStay(t *testing.T) {
	d := newDesk()
	d.book.limit = 10
	line := func(i int, event string) string { return fmt.Sprintf("%d %s n/%d 10.0.0.%d user=u", i, event, i, i) }
	for i := range 100 {
		d.hear(t, line(i, "start"), line(i, "stop"), fmt.Sprintf("%d start n/bare%d", i, i))
	}
	for i := 100; i < 110; i++ {
		d.hear(t, line(i, "start"))
	}
	if _, err := d.Apply(reportOf(line(110, "start"))); !errors.Is(err, ErrFull) || d.Leases() != 10 || len(d.book.sessions) != 10 {
		t.Errorf("%v with %d open", err, d.Leases())
	}
	d.hear(t, line(101, "update"), line(102, "stop"), line(110, "start"))
}

func TestLookupsDuringChanges(t *testing.T) {
	d := newDesk()
	d.hear(t, "0 start n/1 10.0.0.1 user=ann")
	var group sync.WaitGroup
	group.Go(func() {
		for i := range 20_000 {
			if a := accountAt(d.Directory, "10.0.0.1", 1000+i); a == nil || a.Name != "ann" {
				t.Errorf("%+v", a)
				return
			}
		}
	})
	for i := range 200 {
		readList(t, d.Directory, fmt.Sprintf("address,name,group\n,ann,g%d\n", i))
		d.hear(t, fmt.Sprintf("%d update n/1 cell=c%d", i+1, i))
		d.Expire(second(i))
	}
	group.Wait()
}

func BenchmarkStanding(b *testing.B) {
	address := func(i int) netip.Addr { return netip.AddrFrom4([4]byte{10, byte(i >> 16), byte(i >> 8), byte(i)}) }
	for _, n := range []int{0, 100_000} {
		d := NewDirectory(nil)
		for i := range n {
			name := strconv.Itoa(i)
			d.book.insert(&lease{session: d.book.session(name), network: netip.PrefixFrom(address(i), 32), until: never}, identity{name: name})
		}
		b.Run(fmt.Sprint(n, " leases"), func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				d.Standing(address(i*7919%100_000), 1)
			}
		})
	}
}
