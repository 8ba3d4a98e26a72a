package view

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/mos"
	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/pipeline"
	"github.com/qoescope/qoescope/internal/service"
	"github.com/qoescope/qoescope/internal/subscriber"
	"github.com/qoescope/qoescope/internal/table"
)

// record returns a flow of 10.0.0.host that was scored for some seconds, and lost its points to loss on the access side.
func record(host byte, s service.Service, score float64, seconds int) *pipeline.Record {
	address := netip.AddrFrom4([4]byte{10, 0, 0, host})
	r := &pipeline.Record{
		IsFirst:    true,
		Subscriber: subscriber.At(address), Client: netip.AddrPortFrom(address, 40000), Server: netip.MustParseAddrPort("192.0.2.1:443"),
		Protocol: packet.TCP, Service: s, Slice: &flow.Slice{Last: packet.Time(time.Minute), Packets: [2]uint64{50, 50}, Bytes: [2]uint64{0, 1000}},
	}
	if seconds > 0 {
		r.Loss[flow.Down] = [2]flow.Count{{All: 1000, Bad: 125}, {All: 1000}}
		r.Tally = new(mos.Tally)
		r.Tally.Add(&mos.Score{MOS: score, Basis: 1 << mos.Loss, Costs: [mos.NoCause]float64{mos.Loss: 4.5 - score}}, &flow.Conditions{Packets: 100, Bytes: 1000, Active: time.Duration(seconds) * time.Second})
	}
	return r
}

func show(t *testing.T, format table.Format, newView func(table.Target) View, records ...*pipeline.Record) string {
	var out bytes.Buffer
	v := newView(table.Target{Out: &out, Format: format})
	for _, r := range records {
		if err := v.Add(r); err != nil {
			t.Fatal(err)
		}
	}
	if err := v.Close(pipeline.Stats{Frames: 12345, Undecodable: 2, Duplicates: 3, NotIP: 4, Evicted: 1}); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

// pick returns some columns of a CSV result, a row to a line.
func pick(t *testing.T, result string, columns ...string) (picked string) {
	rows, err := csv.NewReader(strings.NewReader(result)).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range rows[1:] {
		var cells []string
		for _, column := range columns {
			cells = append(cells, row[slices.Index(rows[0], column)])
		}
		picked += strings.Join(cells, ",") + "\n"
	}
	return picked
}

func street() []*pipeline.Record {
	cutOff := record(4, service.Unknown, 0, 0)
	cutOff.Connections = flow.Count{All: 5, Bad: 5}
	return []*pipeline.Record{
		record(1, service.VoiceCall, 2, 10), record(1, service.OnDemandVideo, 4.5, 90), // a bad call beside a good film
		record(2, service.OnDemandVideo, 4.5, 10), record(2, service.OnDemandVideo, 0, 0),
		record(3, service.OnDemandVideo, 1, 2), // too brief to go by
		cutOff,
	}
}

func TestSummary(t *testing.T) {
	const want = `1970-01-01 00:00:00 UTC, for 1m0s: 6.0 kB in 6 flows

Service          Traffic  Flows  Scored  MOS  Main cause
on_demand_video   4.0 kB      4     75%  4.4  -
unknown           1.0 kB      1      0%    -  -
voice_call        1.0 kB      1    100%  2.0  loss on the access side
all               6.0 kB      6     67%  4.2  loss on the access side

Who suffers, among 3 subscribers judged:
Subscriber  Service     MOS  Why
10.0.0.4    -             -  5 of 5 connections got no answer
10.0.0.1    voice_call  2.0  12.5% of packets lost on the access side

Failed: 5 of 5 connections, 0 of 0 DNS lookups. Evicted: 1 flow.
Packets: 12,345 read, 2 undecodable, 3 duplicate, 4 not IP, 0 missed by the tap.
`
	if got := show(t, table.Aligned, Summary, street()...); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestSummaryFitsAScreen(t *testing.T) {
	var records []*pipeline.Record
	for i := range 200 {
		records = append(records, record(byte(i), service.Service(i%9), 2, 10))
	}
	lines := strings.Split(strings.TrimSpace(show(t, table.Aligned, Summary, records...)), "\n")
	if len(lines) > 24 || slices.ContainsFunc(lines, func(line string) bool { return len(line) > 80 }) {
		t.Errorf("%d lines:\n%s", len(lines), strings.Join(lines, "\n"))
	}
}

func TestRows(t *testing.T) {
	by := func(g Grouping) func(table.Target) View {
		return func(target table.Target) View { return Groups(target, g, 0) }
	}
	for _, test := range []struct {
		name          string
		view          func(table.Target) View
		columns, want string
	}{
		{"subscribers", by(BySubscriber), "subscriber mos worst_service worst_mos scored_share",
			"10.0.0.3,1,,,1\n10.0.0.1,4.25,voice_call,2,1\n10.0.0.2,4.5,on_demand_video,4.5,0.5\n10.0.0.4,,,,0\n"},
		{"services", by(ByService), "service flows bytes_down loss rtt_ms", "on_demand_video,4,4000,0.125,\nunknown,1,1000,,\nvoice_call,1,1000,0.125,\n"},
		{"the summary", Summary, "kind subscriber service frames",
			"total,,,12345\nservice,,on_demand_video,\nservice,,unknown,\nservice,,voice_call,\nfailing,10.0.0.4,,\nsubscriber,10.0.0.1,voice_call,\n"},
	} {
		if got := pick(t, show(t, table.CSV, test.view, street()...), strings.Fields(test.columns)...); got != test.want {
			t.Errorf("%s:\n%s\nwant\n%s", test.name, got, test.want)
		}
	}
}

func TestWhatWasNotMeasuredIsEmpty(t *testing.T) {
	ping := record(1, service.Control, 0, 0)
	ping.Protocol = packet.ICMP
	result := show(t, table.CSV, func(target table.Target) View { return Flows(target, 0, false) }, ping)
	columns := strings.Fields("client_port server_port rtt_ms rtt_min_ms rtt_access_ms rtt_internet_ms loss loss_access loss_internet jitter_ms throughput_kbps mos cause side basis")
	if got := pick(t, result, columns...); strings.Trim(got, ",\n") != "" {
		t.Errorf("%v are %s", columns, got)
	}
}

func TestOneDeadServerIsNoOutage(t *testing.T) {
	retries := record(2, service.Unknown, 0, 0)
	retries.Connections = flow.Count{All: 5, Bad: 5}
	if got := show(t, table.Aligned, Summary, retries, record(2, service.OnDemandVideo, 4.5, 60)); !strings.Contains(got, "No service scores below 4") {
		t.Error(got)
	}
}

func TestDoubts(t *testing.T) {
	for want, change := range map[string]func(r *pipeline.Record){
		"goes one way":       func(r *pipeline.Record) { r.Packets[flow.Down] = 0 },
		"the tap missed 8.0": func(r *pipeline.Record) { r.Missed, r.Packets[flow.Down] = 80, 920 },
		"with --local": func(r *pipeline.Record) {
			r.Subscriber, r.DNSQueries = subscriber.Subscriber{}, flow.Count{All: 5, Bad: 5}
		},
	} {
		film, call := record(1, service.OnDemandVideo, 4, 10), record(2, service.VoiceCall, 4, 10)
		call.Protocol = packet.UDP
		change(film)
		change(call)
		doubts := &pipeline.Doubts{Sink: Summary(table.Target{})}
		if err := errors.Join(doubts.Add(film), doubts.Add(call)); err != nil {
			t.Fatal(err)
		}
		if got := doubts.Warnings(); len(got) != 1 || !strings.Contains(got[0], want) {
			t.Errorf("%q, want %q", got, want)
		}
	}
}

func TestSizes(t *testing.T) {
	if got, want := fmt.Sprint([]string{size(999), size(1000), size(99_949), size(999_499), size(999_500), size(5e12)}), "[999 B 1.0 kB 99.9 kB 999 kB 1.0 MB 5.0 TB]"; got != want {
		t.Errorf("%s, want %s", got, want)
	}
}
