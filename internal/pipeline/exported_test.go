package pipeline

import (
	"context"
	"errors"
	"math"
	"net"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/qoescope/qoescope/internal/collect"
	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/mos"
	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/service"
	"github.com/qoescope/qoescope/internal/subscriber"
	"github.com/qoescope/qoescope/internal/synth"
)

func newExports(tb testing.TB, local ...netip.Prefix) *Exports {
	tb.Helper()
	catalogue, catalogueErr := service.NewCatalogue()
	curves, curvesErr := mos.DefaultModel()
	if err := errors.Join(catalogueErr, curvesErr); err != nil {
		tb.Fatal(err)
	}
	return NewExports(&Config{Directory: subscriber.NewDirectory(local), Classifier: &service.Classifier{Catalogue: catalogue}, Curves: curves})
}

// exportedFlow lasts from 1 s to 25 s, and takes its ends before NAT and then any after it.
func exportedFlow(protocol packet.Protocol, addresses ...string) collect.Flow {
	var ends [4]netip.AddrPort
	for i, address := range addresses {
		ends[i], _ = netip.ParseAddrPort(address)
	}
	start := packet.TimeOf(synth.Start)
	return collect.Flow{
		Ends: [2]netip.AddrPort(ends[:2]), Translated: [2]netip.AddrPort(ends[2:]), Protocol: protocol,
		First: start.Add(time.Second), Last: start.Add(25 * time.Second), Packets: [2]uint64{960, 500}, Bytes: [2]uint64{96_000, 50_000},
	}
}

func recordOf(t *testing.T, e *Exports, f collect.Flow) (r Record) {
	t.Helper()
	if err := e.Add(&f, Each(func(added *Record) error { r = *added; return nil })); err != nil {
		t.Fatal(err)
	}
	return r
}

func TestExportedFlowsFindTheirSubscriber(t *testing.T) {
	const home, far, pool = "10.0.0.7:50000", "198.51.100.9:443", "203.0.113.1:2000"
	e := newExports(t, netip.MustParsePrefix("10.0.0.0/8"), netip.MustParsePrefix("203.0.113.0/25"), netip.MustParsePrefix("fd00::/8"))
	for _, c := range []struct {
		name                       string
		ends                       []string
		subscriber, client, server string
		bytesUp                    uint64
	}{
		{"up", []string{home, far}, "10.0.0.7", home, far, 96_000},
		{"down", []string{far, home}, "10.0.0.7", home, far, 50_000},
		{"the subscriber serves", []string{"198.51.100.9:50000", "10.0.0.7:80"}, "10.0.0.7", "10.0.0.7:80", "198.51.100.9:50000", 50_000},
		{"both local", []string{"10.0.0.1:80", home}, "10.0.0.7", home, "10.0.0.1:80", 50_000},
		{"transit", []string{far, "192.0.2.1:50000"}, "", "192.0.2.1:50000", far, 50_000},
		{"up through NAT", []string{home, far, pool, far}, "10.0.0.7", home, far, 96_000},
		{"down through NAT", []string{far, "203.0.113.200:2000", far, home}, "10.0.0.7", home, far, 50_000},
		{"down through a local pool", []string{far, pool, "", home}, "10.0.0.7", home, far, 50_000},
		{"only in the NAT source", []string{"203.0.113.200:2000", far, home}, "10.0.0.7", home, far, 96_000},
		{"down through NAT64", []string{far, pool, "[64:ff9b::c633:6409]:443", "[fd00::7]:50000"}, "fd00::/64", "[fd00::7]:50000", far, 50_000},
	} {
		f := exportedFlow(packet.TCP, c.ends...)
		r := recordOf(t, e, f)
		if r.Subscriber.String() != c.subscriber || r.Client.String() != c.client || r.Server.String() != c.server ||
			r.Bytes != [2]uint64{c.bytesUp, 146_000 - c.bytesUp} || r.Packets[flow.Up] != c.bytesUp/100 {
			t.Errorf("%s: got %q, %v to %v, %v bytes", c.name, r.Subscriber, r.Client, r.Server, r.Bytes)
		}
		if r.Period.UTC() != synth.Start.Add(20*time.Second) || r.First != f.First || r.Last != f.Last || r.Tally != nil {
			t.Errorf("%s: got %+v", c.name, r)
		}
	}
}

func TestExportedFlowsAreClassifiedWithoutGuessing(t *testing.T) {
	e := newExports(t)
	for server, want := range map[string]service.Service{
		"198.51.100.9:53": service.Control, "170.114.0.1:9999": service.MeetingVideo, "198.51.100.9:3074": service.OnlineGame, "198.51.100.9:443": service.Unknown,
	} {
		if r := recordOf(t, e, exportedFlow(packet.UDP, server, "10.0.0.7:50000")); r.Service != want || r.Source == service.ByModel {
			t.Errorf("%s: got %+v, want %v", server, r.Verdict, want)
		}
	}
}

func TestExportedFlowsAreScoredOnlyOnEvidence(t *testing.T) {
	e := newExports(t)
	slow := collect.Quality{RTT: [2]time.Duration{20 * ms, 900 * ms}}
	lossy := collect.Quality{Lost: [2]uint64{40}, KnowsLoss: [2]bool{true}}
	for _, c := range []struct {
		name     string
		protocol packet.Protocol
		quality  collect.Quality
		packets  uint64
		sampled  bool
		scoredOn *mos.Metrics
		cause    mos.Cause
		side     flow.Side
	}{
		{"slow access", packet.TCP, slow, 960, false, &mos.Metrics{RTT: 920 * ms, Loss: math.NaN()}, mos.Delay, flow.Access},
		{"retransmissions", packet.TCP, lossy, 400, false, &mos.Metrics{Loss: 0.1}, mos.Loss, flow.UnknownSide},
		{"RTP loss", packet.UDP, lossy, 360, false, &mos.Metrics{Loss: 0.1}, mos.Loss, flow.Internet},
		{name: "sampled", protocol: packet.TCP, quality: slow, packets: 960, sampled: true},
		{name: "near idle", protocol: packet.TCP, quality: slow, packets: 5},
		{name: "too few for loss", protocol: packet.TCP, quality: lossy, packets: 60},
		{name: "jitter alone", protocol: packet.UDP, quality: collect.Quality{Jitter: [2]time.Duration{ms}}, packets: 960},
	} {
		f := exportedFlow(c.protocol, "198.51.100.9:5060", "10.0.0.7:50000")
		f.Quality, f.Packets, f.Sampled = c.quality, [2]uint64{c.packets}, c.sampled
		r := recordOf(t, e, f)
		if (r.Tally != nil) != (c.scoredOn != nil) {
			t.Fatalf("%s: got %+v", c.name, r.Tally)
		} else if r.Tally == nil {
			continue
		}
		want, _ := e.config.Curves.Score(r.Service, &flow.Conditions{Active: time.Second, RTT: c.scoredOn.RTT, Loss: c.scoredOn.Loss, HeldKbps: math.NaN(), SharedKbps: math.NaN()}, [2]float64{})
		got := r.Tally.Total()
		if math.Abs(got.MOS-want.MOS) > 0.001 || got.Cause != c.cause || got.Side != c.side || r.Tally.ScoredTime() != 24*time.Second {
			t.Errorf("%s: got %+v over %v, want %.3f, %v, %v", c.name, got, r.Tally.ScoredTime(), want.MOS, c.cause, c.side)
		}
		if (r.RTT()-c.scoredOn.RTT).Abs() > c.scoredOn.RTT/50 || r.SideRTT[flow.Access].Median() < r.SideRTT[flow.Internet].Median() {
			t.Errorf("%s: the round trip is %v", c.name, r.RTT())
		}
	}
}

func TestExportsAllocateNothing(t *testing.T) {
	e, f := newExports(t), exportedFlow(packet.TCP, "198.51.100.9:443", "10.0.0.7:50000")
	f.Quality.RTT = [2]time.Duration{20 * ms, 30 * ms}
	refusal := errors.New("full")
	var sink Sink = Each(func(*Record) error { return refusal })
	var err error
	if n := testing.AllocsPerRun(100, func() { err = e.Add(&f, sink) }); n != 0 || !errors.Is(err, refusal) {
		t.Errorf("%v allocations, and %v", n, err)
	}
}

// BenchmarkExports goes from a socket to records, and includes the cost of sending.
func BenchmarkExports(b *testing.B) {
	var exporter synth.Exporter
	flows := make([]synth.Exported, 30)
	for i := range flows {
		flows[i] = synth.Exported{
			Src: netip.AddrPortFrom(netip.AddrFrom4([4]byte{byte(20 + 5*i), 1, 1, 1}), 443), Dst: netip.AddrPortFrom(netip.AddrFrom4([4]byte{10, 0, 0, byte(i)}), 50000),
			Protocol: 6, Bytes: 9000, Packets: 9, End: synth.Start,
		}
	}
	b.Run("9 fields", func(b *testing.B) { benchmarkExports(b, exporter.Template(), exporter.Data(flows...)) })

	// A router's template, whose other fields are routes, interfaces and flags.
	fields := []uint16{8, 4, 12, 4, 7, 2, 11, 2, 4, 1, 1, 4, 2, 4, 22, 4, 21, 4, 10, 4, 14, 4, 15, 4, 18, 4, 16, 4, 17, 4, 9, 1, 13, 1, 6, 1, 5, 1, 61, 1, 89, 1, 48, 2, 234, 4, 235, 4, 52, 1, 53, 1, 58, 2}
	var records []byte
	for _, f := range flows[:18] {
		records = synth.BigEndian(records, f.Src.Addr().AsSlice(), f.Dst.Addr().AsSlice(), f.Src.Port(), f.Dst.Port(), f.Protocol, []uint32{9000, 9, 0, 0, 1, 2}, make([]byte, 36))
	}
	header := synth.BigEndian([]uint32{9<<16 | 18, 0, 0, 0, 0})
	template := synth.ExportSet(0, synth.BigEndian(uint16(256), uint16(len(fields)/2), fields))
	b.Run("27 fields", func(b *testing.B) {
		benchmarkExports(b, slices.Concat(header, template), slices.Concat(header, synth.ExportSet(256, records)))
	})
}

func benchmarkExports(b *testing.B, template, data []byte) {
	b.Helper()
	must := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	c, err := collect.Listen(collect.Config{Listen: netip.MustParseAddrPort("127.0.0.1:0"), Exporters: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}}, nil)
	must(err)
	socket, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(c.Addr()))
	must(err)
	send := func(datagram []byte) {
		_, err := socket.Write(datagram)
		must(err)
	}
	ctx, cancel := context.WithCancel(b.Context())
	defer cancel()
	e, records := newExports(b), 0
	var sink Sink = Each(func(*Record) error { records++; return nil })
	b.ResetTimer()
	send(template)
	send(data)
	must(c.Run(ctx, func(flows []collect.Flow) {
		for i := range flows {
			must(e.Add(&flows[i], sink))
		}
		if records < b.N {
			send(data)
		} else {
			cancel()
		}
	}))
	b.ReportMetric(float64(records)/b.Elapsed().Seconds(), "flows/s")
	must(socket.Close())
}
