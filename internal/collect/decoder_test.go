package collect

import (
	"bytes"
	"math"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"pgregory.net/rapid"

	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/synth"
	"github.com/qoescope/qoescope/internal/testenv"
)

const (
	ms = time.Millisecond
	// uptime has just wrapped, in every datagram that is built here.
	uptime = 5000
)

var (
	router       = netip.MustParseAddrPort("192.0.2.1:4000")
	home, remote = netip.MustParseAddrPort("10.0.0.7:50000"), netip.MustParseAddrPort("198.51.100.9:443")
	now          = packet.TimeOf(synth.Start)
	join         = synth.BigEndian
)

// A field is a value, and what a template says of it.
type field struct {
	enterprise uint32
	id         uint16
	value      []byte
	variable   bool
}

func u8(id uint16, n uint8) field    { return field{id: id, value: join(n)} }
func u16(id, n uint16) field         { return field{id: id, value: join(n)} }
func u32(id uint16, n uint32) field  { return field{id: id, value: join(n)} }
func u64(id uint16, n uint64) field  { return field{id: id, value: join(n)} }
func ip(id uint16, a string) field   { return field{id: id, value: netip.MustParseAddr(a).AsSlice()} }
func text(id uint16, b []byte) field { return field{id: id, value: b, variable: true} }

func (f field) by(enterprise uint32) field {
	f.enterprise = enterprise
	return f
}

func encode(fields []field) (specifiers, record []byte) {
	for _, f := range fields {
		size := uint16(len(f.value))
		if f.variable && size < 255 {
			record, size = join(record, uint8(size)), 0xffff
		} else if f.variable {
			record, size = join(record, uint8(255), size), 0xffff
		}
		if record = join(record, f.value); f.enterprise != 0 {
			specifiers = join(specifiers, f.id|0x8000, size, f.enterprise)
		} else {
			specifiers = join(specifiers, f.id, size)
		}
	}
	return specifiers, record
}

// sets returns the template set and the data set of one record.
func sets(f format, fields ...field) (template, data []byte) {
	specifiers, record := encode(fields)
	return synth.ExportSet(map[format]uint16{netFlow9: 0, ipfix: 2}[f], join(uint16(256), uint16(len(fields)), specifiers)), synth.ExportSet(256, record)
}

func message(f format, domain, number uint32, sets ...[]byte) []byte {
	body := slices.Concat(sets...)
	if f == netFlow9 {
		return join(uint16(9), uint16(len(sets)), uint32(uptime), uint32(synth.Start.Unix()), number, domain, body)
	}
	return join(uint16(10), uint16(16+len(body)), uint32(synth.Start.Unix()), number, domain, body)
}

func bare(f format, fields ...field) []byte {
	template, data := sets(f, fields...)
	return message(f, 1, 0, template, data)
}

// tcp returns a datagram that describes and holds a record from home to remote. An earlier field hides a later one.
func tcp(f format, fields ...field) []byte {
	return bare(f, append(fields, ip(8, "10.0.0.7"), ip(12, "198.51.100.9"), u16(7, 50000), u16(11, 443), u8(4, 6))...)
}

// counted is tcp with 1000 bytes in 10 packets.
func counted(f format, fields ...field) []byte {
	return tcp(f, append(fields, u32(1, 1000), u32(2, 10))...)
}

// options has its first field as its scope.
func options(f format, domain uint32, fields ...field) []byte {
	specifiers, record := encode(fields)
	template := synth.ExportSet(3, join(uint16(300), uint16(len(fields)), uint16(1), specifiers))
	if f == netFlow9 {
		template = synth.ExportSet(1, join(uint16(300), uint16(4), uint16(len(specifiers)-4), specifiers))
	}
	return message(f, domain, 0, template, synth.ExportSet(300, record))
}

func v5(number uint32, sampling uint16, first, last uint32) []byte {
	return join(uint16(5), uint16(1), uint32(uptime), uint32(synth.Start.Unix()), uint32(0), number, uint16(0), sampling,
		home.Addr().AsSlice(), remote.Addr().AsSlice(), uint64(0), uint32(10), uint32(1000), first, last,
		home.Port(), remote.Port(), []byte{0, 0, 6, 0}, uint64(0))
}

func item(kind uint32, contents ...any) []byte {
	b := join(contents...)
	b = append(b, make([]byte, -len(b)&3)...)
	return join(kind, uint32(len(b)), b)
}

func samples(number uint32, items ...[]byte) []byte {
	return join([]uint32{5, 1, 0xc0000201, 0, number, uptime, uint32(len(items))}, slices.Concat(items...))
}

// sample is of a packet that came in by interface 1.
func sample(source, out uint32, records ...[]byte) []byte {
	return item(1, []uint32{1, source, 100, 0, 0, 1, out, uint32(len(records))}, slices.Concat(records...))
}

func rawHeader(frame []byte) []byte {
	header := frame[:min(len(frame), 127)]
	return item(1, []uint32{1, uint32(len(frame) + 4), 4, uint32(len(header))}, header)
}

// segment is an IP packet of 1000 bytes from home to remote.
var segment = synth.TCP(home, remote, 1, synth.Segment{Payload: make([]byte, 960)})

func tunnelled() []byte {
	vxlan := synth.Encode(&layers.VXLAN{ValidIDFlag: true, VNI: 7}, gopacket.Payload(synth.Framed(segment)))
	return synth.Framed(synth.UDP(netip.MustParseAddrPort("192.0.2.8:9"), netip.MustParseAddrPort("192.0.2.9:4789"), 1, vxlan))
}

func decodeAll(d *decoder, datagrams ...[]byte) (flows []Flow) {
	for _, datagram := range datagrams {
		flows = append(flows, d.decode(router, datagram, now)...)
	}
	return flows
}

type datagrams = [][]byte

var countCases = []struct {
	name           string
	datagrams      datagrams
	assumed        uint64
	bytes, packets [2]uint64
	stats          ExporterStats
}{
	{name: "RFC 5103", datagrams: datagrams{counted(ipfix, u64(1, 7000).by(29305), u8(2, 7).by(29305))}, bytes: [2]uint64{1000, 7000}, packets: [2]uint64{10, 7}},
	{name: "initiator", datagrams: datagrams{tcp(netFlow9, u32(231, 1), u32(232, 2), u32(298, 3), u32(299, 4))}, bytes: [2]uint64{1, 2}, packets: [2]uint64{3, 4}},
	{name: "reverse initiator", datagrams: datagrams{tcp(ipfix, u32(231, 1), u32(232, 2), u8(239, 2))}, bytes: [2]uint64{2, 1}},
	{name: "v9 out is the answer", datagrams: datagrams{counted(netFlow9, u32(23, 7000), u32(24, 7))}, bytes: [2]uint64{1000, 7000}, packets: [2]uint64{10, 7}},
	{name: "v9 out repeats in", datagrams: datagrams{counted(netFlow9, u32(23, 1000), u32(24, 10))}, bytes: [2]uint64{1000}, packets: [2]uint64{10}},
	{name: "v9 out alone", datagrams: datagrams{tcp(netFlow9, u32(23, 1000), u32(24, 10))}, bytes: [2]uint64{1000}, packets: [2]uint64{10}},
	{name: "IPFIX post counts", datagrams: datagrams{counted(ipfix, u32(23, 900), u32(24, 9))}, bytes: [2]uint64{1000}, packets: [2]uint64{10}},
	{name: "nProbe out", datagrams: datagrams{counted(ipfix, u32(23, 1000), u32(24, 10), u8(78, 0).by(35632))}, bytes: [2]uint64{1000, 1000}, packets: [2]uint64{10, 10}},
	{name: "IP over frame bytes", datagrams: datagrams{counted(ipfix, u32(352, 1180))}, bytes: [2]uint64{1000}, packets: [2]uint64{10}},
	{name: "frame bytes", datagrams: datagrams{tcp(ipfix, u32(352, 1180), u32(2, 10), u8(240, 18))}, bytes: [2]uint64{1000}, packets: [2]uint64{10}},
	{name: "delta over total", datagrams: datagrams{counted(ipfix, u32(85, 9999), u32(86, 99))}, bytes: [2]uint64{1000}, packets: [2]uint64{10}},
	{name: "running totals", datagrams: datagrams{
		tcp(ipfix, u32(85, 400), u32(86, 4), u32(150, 77)), tcp(ipfix, u32(85, 1000), u32(86, 10), u32(150, 77)), tcp(ipfix, u32(85, 1000), u32(86, 10), u32(150, 77)),
	}, bytes: [2]uint64{1000}, packets: [2]uint64{10}, stats: ExporterStats{Ignored: 1}},
	{name: "totals that start anew", datagrams: datagrams{tcp(ipfix, u32(85, 400), u32(150, 77)), tcp(ipfix, u32(85, 600), u32(150, 99))}, bytes: [2]uint64{1000}},
	{name: "variable fields", datagrams: datagrams{counted(ipfix, text(96, []byte("web")), text(82, make([]byte, 300)))}, bytes: [2]uint64{1000}, packets: [2]uint64{10}},
	{name: "NAT event", datagrams: datagrams{tcp(ipfix, u8(230, 1), ip(225, "203.0.113.1"))}, stats: ExporterStats{Ignored: 1}},
	{name: "dropped", datagrams: datagrams{counted(netFlow9, u8(89, 0x81)), counted(netFlow9, u8(233, 3))}, stats: ExporterStats{Ignored: 2}},
	{name: "impossible count", datagrams: datagrams{tcp(ipfix, u64(1, math.MaxUint64))}, stats: ExporterStats{Malformed: 1}},

	{name: "v5 header rate", datagrams: datagrams{v5(0, 1<<14|100, 0, 0)}, assumed: 7, bytes: [2]uint64{100_000}, packets: [2]uint64{1000}},
	{name: "assumed rate", datagrams: datagrams{v5(0, 0, 0, 0), counted(ipfix), counted(ipfix, u8(48, 3))}, assumed: 7, bytes: [2]uint64{21000}, packets: [2]uint64{210}},
	{name: "rate in the record", datagrams: datagrams{counted(netFlow9, u32(34, 8))}, bytes: [2]uint64{8000}, packets: [2]uint64{80}},
	{name: "rates by sampler, in a domain apart", datagrams: datagrams{
		options(netFlow9, 6, u32(1, 0), u8(48, 1), u32(50, 10)), options(netFlow9, 6, u32(1, 0), u8(48, 2), u32(50, 100)),
		counted(netFlow9, u8(48, 2)), counted(netFlow9, u8(48, 1)), counted(netFlow9, u8(48, 0)),
	}, bytes: [2]uint64{111_000}, packets: [2]uint64{1110}},
	{name: "unknown sampler", datagrams: datagrams{counted(netFlow9, u8(48, 2))}, stats: ExporterStats{WithoutRate: 1}},
	{name: "selector", datagrams: datagrams{options(ipfix, 1, u64(302, 4), u32(305, 2), u32(306, 3)), counted(ipfix, u64(302, 4))}, bytes: [2]uint64{2500}, packets: [2]uint64{25}},
	{name: "n of N", datagrams: datagrams{options(ipfix, 1, u32(149, 1), u32(309, 2), u32(310, 8)), counted(ipfix)}, bytes: [2]uint64{4000}, packets: [2]uint64{40}},
	{name: "probability", datagrams: datagrams{options(ipfix, 1, u32(144, 1), u64(311, math.Float64bits(0.1))), counted(ipfix)}, bytes: [2]uint64{10_000}, packets: [2]uint64{100}},
	{name: "another domain's rate", datagrams: datagrams{options(ipfix, 2, u32(149, 2), u32(34, 8)), counted(ipfix)}, bytes: [2]uint64{1000}, packets: [2]uint64{10}},
	{name: "another template's rate", datagrams: datagrams{options(ipfix, 1, u16(145, 257), u32(34, 8)), counted(ipfix)}, bytes: [2]uint64{1000}, packets: [2]uint64{10}},
	{name: "rate by interface", datagrams: datagrams{
		options(netFlow9, 1, u32(2, 5), u32(34, 8)), counted(netFlow9, u32(10, 5)), counted(netFlow9, u32(10, 6)),
	}, bytes: [2]uint64{9000}, packets: [2]uint64{90}},

	{name: "ingress and egress of one packet", datagrams: datagrams{
		counted(ipfix, u8(61, 0), u32(10, 1), u32(14, 2)), counted(ipfix, u8(61, 1), u32(10, 1), u32(14, 2)),
	}, bytes: [2]uint64{1000}, packets: [2]uint64{10}, stats: ExporterStats{Duplicates: 1}},
	{name: "ingress and egress of one interface", datagrams: datagrams{
		counted(ipfix, u8(61, 0), u32(10, 1), u32(14, 2)), counted(ipfix, u8(61, 1), u32(10, 2), u32(14, 1)),
	}, bytes: [2]uint64{2000}, packets: [2]uint64{20}},

	{name: "frame section", datagrams: datagrams{bare(ipfix, text(315, tunnelled()[:128]), u16(312, 1064))}, bytes: [2]uint64{1000}, packets: [2]uint64{1}},
	{name: "IP section", datagrams: datagrams{bare(ipfix, text(313, segment[:64]), u32(10, 1))}, bytes: [2]uint64{1000}, packets: [2]uint64{1}},
	{name: "sFlow's like samples all count", datagrams: datagrams{
		samples(0, sample(1, 2, rawHeader(tunnelled())), item(4413<<12|5, uint32(0)), sample(1, 2, item(1003, uint32(9)), rawHeader(synth.Framed(segment)))),
	}, bytes: [2]uint64{200_000}, packets: [2]uint64{200}},
	{name: "sFlow IPv4 record", datagrams: datagrams{
		samples(0, sample(1, 2, item(3, []uint32{1000, 6}, home.Addr().AsSlice(), remote.Addr().AsSlice(), []uint32{50000, 443, 0, 0}))),
	}, bytes: [2]uint64{100_000}, packets: [2]uint64{100}},
	{name: "sFlow egress and discard", datagrams: datagrams{
		samples(0, sample(1, 2, rawHeader(tunnelled())), sample(2, 2, rawHeader(tunnelled())), sample(1, 1<<30|1, rawHeader(tunnelled()))),
	}, bytes: [2]uint64{100_000}, packets: [2]uint64{100}, stats: ExporterStats{Duplicates: 1, Ignored: 1}},

	{name: "counts beyond the datagram", datagrams: datagrams{
		samples(0, item(3, make([]uint32, 10), uint32(math.MaxUint32))), v5(0, 0, 0, 0)[:60], counted(ipfix)[:60], counted(netFlow9)[:60], {}, {0, 7},
	}, stats: ExporterStats{Malformed: 6}},
	{name: "a variable field beyond its set", datagrams: datagrams{
		bytes.Replace(counted(ipfix, text(96, []byte("web"))), []byte("\x03web"), []byte("\x0aweb"), 1),
	}, stats: ExporterStats{Malformed: 1}},
	{name: "empty records", datagrams: datagrams{bare(ipfix, field{id: 1})}, stats: ExporterStats{Malformed: 1, WithoutTemplate: 1}},
}

func TestCounts(t *testing.T) {
	for _, c := range countCases {
		t.Run(c.name, func(t *testing.T) {
			d := newDecoder(c.assumed)
			var size, packets [2]uint64
			for _, f := range decodeAll(d, c.datagrams...) {
				if f.Ends != [2]netip.AddrPort{home, remote} || f.Protocol != packet.TCP {
					t.Errorf("a flow of %v by %v", f.Ends, f.Protocol)
				}
				for end := range f.Ends {
					size[end], packets[end] = size[end]+f.Bytes[end], packets[end]+f.Packets[end]
				}
			}
			want := c.stats
			want.Address, want.Datagrams, want.Flows, want.Last = router.Addr(), uint64(len(c.datagrams)), d.stats.Flows, synth.Start
			if size != c.bytes || packets != c.packets || *d.stats != want {
				t.Errorf("got %v bytes, %v packets, %+v\nwant %v, %v, %+v", size, packets, *d.stats, c.bytes, c.packets, want)
			}
		})
	}
}

func only(t *testing.T, flows []Flow) Flow {
	t.Helper()
	if len(flows) != 1 {
		t.Fatalf("got %d flows, want 1", len(flows))
	}
	return flows[0]
}

func TestTimes(t *testing.T) {
	seconds, millis := uint32(synth.Start.Unix()), uint64(synth.Start.UnixMilli())
	ntp := (uint64(seconds) + 2208988800) << 32
	const beforeWrap = math.MaxUint32 - 2999 // 8 s before the export
	for _, c := range []struct {
		name        string
		datagrams   datagrams
		late        time.Duration // of the arrival
		first, last time.Duration // before the export
	}{
		{"v5", datagrams{v5(0, 0, beforeWrap, 3000)}, 0, 8000 * ms, 2000 * ms},
		{"v9", datagrams{counted(netFlow9, u32(22, beforeWrap-1000), u32(21, beforeWrap))}, 0, 9000 * ms, 8000 * ms},
		{"boot time in the record", datagrams{counted(ipfix, u32(22, 1000), u32(21, 3000), u64(160, millis-9000))}, 0, 8000 * ms, 6000 * ms},
		{"boot time in options, wrapped", datagrams{
			options(ipfix, 1, u32(143, 1), u64(160, millis-9000-1<<32)), counted(ipfix, u32(22, 1000), u32(21, 3000)),
		}, 0, 8000 * ms, 6000 * ms},
		{"no boot time", datagrams{counted(ipfix, u32(22, 1000), u32(21, 3000))}, 0, 2000 * ms, 0},
		{"seconds", datagrams{counted(ipfix, u32(150, seconds-9), u32(151, seconds-2))}, 0, 9000 * ms, 2000 * ms},
		{"milliseconds", datagrams{counted(ipfix, u64(152, millis-9001), u64(153, millis-2))}, 0, 9001 * ms, 2 * ms},
		{"microseconds", datagrams{counted(ipfix, u64(154, ntp-3<<31), u64(155, ntp-1<<30))}, 0, 1500 * ms, 250 * ms},
		{"nanoseconds", datagrams{counted(ipfix, u64(156, ntp-3<<31), u64(157, ntp-1<<30))}, 0, 1500 * ms, 250 * ms},
		{"deltas", datagrams{counted(ipfix, u32(158, 9000), u32(159, 2000))}, 0, 9 * ms, 2 * ms},
		{"start and duration", datagrams{counted(ipfix, u64(152, millis-9000), u32(161, 4000))}, 0, 9000 * ms, 5000 * ms},
		{"event", datagrams{counted(netFlow9, u64(152, millis-9000), u64(323, millis-1000))}, 0, 9000 * ms, 1000 * ms},
		{"none", datagrams{counted(ipfix)}, 0, 0, 0},
		{"start after end", datagrams{counted(ipfix, u32(150, seconds), u32(151, seconds-2))}, 0, 2000 * ms, 2000 * ms},
		{"clock a little off", datagrams{v5(0, 0, 1000, 3000)}, 59 * time.Minute, 4000 * ms, 2000 * ms},
		{"clock behind", datagrams{v5(0, 0, 1000, 3000)}, 2 * time.Hour, 4000*ms - 2*time.Hour, 2000*ms - 2*time.Hour},
		{"clock ahead", datagrams{v5(0, 0, 1000, 3000)}, -2 * time.Hour, 4000*ms + 2*time.Hour, 2000*ms + 2*time.Hour},
		{"records from 1970", datagrams{counted(ipfix, u32(150, 5), u32(151, 8))}, 1000 * ms, 2000 * ms, -1000 * ms},
	} {
		t.Run(c.name, func(t *testing.T) {
			d := newDecoder(0)
			var flows []Flow
			for _, datagram := range c.datagrams {
				flows = d.decode(router, datagram, now.Add(c.late))
			}
			if f := only(t, flows); now.Sub(f.First) != c.first || now.Sub(f.Last) != c.last {
				t.Errorf("from %v to %v before, want %v to %v", now.Sub(f.First), now.Sub(f.Last), c.first, c.last)
			}
		})
	}
}

func TestAddresses(t *testing.T) {
	at := netip.MustParseAddrPort
	type pair = [2]netip.AddrPort
	for _, c := range []struct {
		name             string
		datagram         []byte
		ends, translated pair
	}{
		{"mapped", bare(ipfix, ip(27, "::ffff:10.0.0.7"), ip(28, "::ffff:10.0.0.8"), u32(1, 1)), pair{at("10.0.0.7:0"), at("10.0.0.8:0")}, pair{}},
		{"both families", counted(ipfix, ip(8, "0.0.0.0"), ip(12, "0.0.0.0"), ip(27, "fd00::1"), ip(28, "fd00::2")), pair{at("[fd00::1]:50000"), at("[fd00::2]:443")}, pair{}},
		{"ICMP", counted(netFlow9, u8(4, 1)), pair{at("10.0.0.7:0"), at("198.51.100.9:0")}, pair{}},
		{"NAT", counted(netFlow9, ip(225, "203.0.113.1"), u16(227, 9), ip(226, "0.0.0.0")), pair{home, remote}, pair{at("203.0.113.1:9")}},
		{"NAT64", counted(ipfix, ip(282, "fd00::2")), pair{home, remote}, pair{Destination: at("[fd00::2]:443")}},
		{"sFlow NAT", samples(0, sample(1, 2, item(1007, []uint32{1, 0xcb007101, 0}), rawHeader(tunnelled()))), pair{home, remote}, pair{at("203.0.113.1:50000")}},
	} {
		if f := only(t, decodeAll(newDecoder(0), c.datagram)); f.Ends != c.ends || f.Translated != c.translated {
			t.Errorf("%s: got %v and %v, want %v and %v", c.name, f.Ends, f.Translated, c.ends, c.translated)
		}
	}
}

func TestQuality(t *testing.T) {
	answered := Quality{RTT: [2]time.Duration{10 * ms, 40 * ms}, Lost: [2]uint64{1, 2}, KnowsLoss: [2]bool{true, true}}
	nProbe := []field{u32(23, 900), u32(24, 9), u32(57595, 5), u32(57596, 20), u32(57581, 1), u32(57582, 2)}
	for _, c := range []struct {
		name     string
		datagram []byte
		want     Quality
	}{
		{"plain", counted(ipfix), Quality{}},
		{"nProbe v9", counted(netFlow9, nProbe...), answered},
		{"nProbe IPFIX", counted(ipfix, u32(23, 900), u32(24, 9), u32(123, 5).by(35632), u32(124, 20).by(35632), u32(109, 1).by(35632), u32(110, 2).by(35632)), answered},
		{"TCP's fields in UDP", counted(netFlow9, append(nProbe, u8(4, 17))...), Quality{}},
		{"sampled", counted(netFlow9, append(nProbe, u32(34, 2))...), Quality{}},
		{"Medianet", counted(netFlow9, u8(4, 17), u32(37022, 77), u32(37019, 3), u32(37023, 4000)), Quality{Lost: [2]uint64{3}, KnowsLoss: [2]bool{true}, Jitter: [2]time.Duration{4 * ms}}},
		{"Medianet, not measured", counted(netFlow9, u8(4, 17), u32(37022, 77), u32(37019, math.MaxUint32), u32(37023, math.MaxUint32)), Quality{}},
		{"Medianet, not RTP", counted(netFlow9, u8(4, 17), u32(37022, 0), u32(37019, 0)), Quality{}},
	} {
		if got := only(t, decodeAll(newDecoder(0), c.datagram)).Quality; got != c.want {
			t.Errorf("%s: got %+v, want %+v", c.name, got, c.want)
		}
	}
}

func TestMissed(t *testing.T) {
	template, data := sets(ipfix, u32(1, 1))
	for name, build := range map[string]func(uint32) []byte{
		"v5":    func(n uint32) []byte { return v5(n, 0, 0, 0) },
		"v9":    func(n uint32) []byte { return message(netFlow9, 1, n) },
		"IPFIX": func(n uint32) []byte { return message(ipfix, 1, n, template, data) },
		"sFlow": func(n uint32) []byte { return samples(n) },
	} {
		for _, c := range []struct {
			numbers []uint32
			want    uint64
		}{
			{[]uint32{7, 8, 9}, 0}, {[]uint32{7, 8, 12, 13}, 3}, {[]uint32{math.MaxUint32, 1}, 1},
			{[]uint32{900, 0, 1, 2, 4}, 1}, {[]uint32{1, 3, 2, 4}, 1}, {[]uint32{1, 1, 2}, 0},
		} {
			d := newDecoder(0)
			for _, n := range c.numbers {
				decodeAll(d, build(n))
			}
			if d.stats.Missed != c.want {
				t.Errorf("%s %v: missed %d, want %d", name, c.numbers, d.stats.Missed, c.want)
			}
		}
	}
}

func TestTemplatesBelongToTheirStream(t *testing.T) {
	template, data := sets(ipfix, ip(8, "10.0.0.7"), ip(12, "10.0.0.8"), u32(1, 1))
	withdrawal := func(set, id uint16) []byte { return synth.ExportSet(set, join(id, uint16(0))) }
	for _, c := range []struct {
		name     string
		from     string
		datagram []byte
		flows    int
	}{
		{"the same", "192.0.2.1:4000", message(ipfix, 1, 0, data), 1},
		{"another exporter", "192.0.2.2:4000", message(ipfix, 1, 0, data), 0},
		{"another port", "192.0.2.1:4001", message(ipfix, 1, 0, data), 0},
		{"another domain", "192.0.2.1:4000", message(ipfix, 2, 0, data), 0},
		{"another format", "192.0.2.1:4000", message(netFlow9, 1, 0, data), 0},
		{"withdrawn", "192.0.2.1:4000", message(ipfix, 1, 0, withdrawal(2, 256), data), 0},
		{"all withdrawn", "192.0.2.1:4000", message(ipfix, 1, 0, withdrawal(2, 2), data), 0},
		{"all options withdrawn", "192.0.2.1:4000", message(ipfix, 1, 0, withdrawal(3, 3), data), 1},
	} {
		d := newDecoder(0)
		decodeAll(d, message(ipfix, 1, 0, template))
		flows := d.decode(netip.MustParseAddrPort(c.from), c.datagram, now)
		if len(flows) != c.flows || d.stats.WithoutTemplate != uint64(1-c.flows) || d.stats.Malformed != 0 {
			t.Errorf("%s: %d flows and %+v, want %d", c.name, len(flows), *d.stats, c.flows)
		}
	}
}

func TestTemplatesInUseOutliveAFlood(t *testing.T) {
	template, data := sets(ipfix, ip(8, "10.0.0.7"), ip(12, "10.0.0.8"), u32(1, 1))
	d, used := newDecoder(0), message(ipfix, 0, 0, data)
	for domain := range uint32(2 * maxTemplates) {
		if decodeAll(d, message(ipfix, domain, 0, template)); domain%1000 == 0 {
			only(t, decodeAll(d, used))
		}
	}
	if templates, streams := len(d.templates.entries), len(d.sequences.entries); templates != maxTemplates || streams != maxStreams {
		t.Errorf("%d templates and %d streams are kept", templates, streams)
	}
}

func TestRestartCountsNoTotalTwice(t *testing.T) {
	before, after := newDecoder(0), newDecoder(0)
	old, fresh := u32(150, uint32(synth.Start.Unix()-90)), u32(150, uint32(synth.Start.Unix()-5))
	decodeAll(before, tcp(ipfix, old, u32(85, 500)))
	after.restore(before.state().encode(), now.Add(-10*time.Second))
	flows := decodeAll(after, tcp(ipfix, old, u32(85, 600)), tcp(ipfix, old, u32(85, 650)), tcp(ipfix, fresh, u32(85, 7)))
	if len(flows) != 2 || flows[0].Bytes[Source] != 50 || flows[1].Bytes[Source] != 7 {
		t.Errorf("got %+v, want 50 and 7 bytes", flows)
	}
}

func TestAFullLedgerCountsNoTotalTwice(t *testing.T) {
	const room, reports, each = 4, 10, 1000
	for name, test := range map[string]struct {
		between, othersReports int
		want, wantDropped      uint64
	}{
		"room for all":            {1, 1, reports * each, 0},
		"a crowd of single flows": {2 * room, 1, (reports - 1) * each, 1},
		"a crowd that goes on":    {2 * room, 2, 2 * each, reports - 2},
	} {
		d := newDecoder(0)
		d.totals = newLedger(room)
		report := func(id int, total uint32) (sum uint64) {
			for _, f := range decodeAll(d, tcp(ipfix, u32(148, uint32(id)), u32(150, uint32(synth.Start.Unix()-600)), u32(85, total))) {
				sum += f.Bytes[Source]
			}
			return sum
		}
		var long, others uint64
		for i := range reports {
			long += report(1, uint32(i+1)*each)
			for other := range test.between {
				for n := range test.othersReports {
					others += report(100*(i+1)+other, uint32(n+1))
				}
			}
		}
		if long != test.want || others != uint64(reports*test.between*test.othersReports) || d.stats.WithoutBaseline != test.wantDropped {
			t.Errorf("%s: %d bytes, want %d; %d of others; %+v", name, long, test.want, others, *d.stats)
		}
	}
}

// isSound reports whether a decoder gives only flows that can be stored, and can save what it learnt.
func isSound(datagrams ...[]byte) bool {
	d, again := newDecoder(0), newDecoder(0)
	for _, f := range decodeAll(d, datagrams...) {
		if !f.Ends[Source].IsValid() || !f.Ends[Destination].IsValid() || f.Ends[Source].Addr().Is4In6() || f.First > f.Last ||
			now.Sub(f.Last).Abs() > maxSkew+latestReport || max(f.Bytes[Source], f.Bytes[Destination]) > maxCount {
			return false
		}
	}
	saved := d.state().encode()
	again.restore(saved, now)
	return bytes.Equal(again.state().encode(), saved)
}

func TestDamagedDatagramsGiveSoundFlows(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		for _, c := range countCases {
			var damaged datagrams
			for _, datagram := range c.datagrams {
				if datagram = slices.Clone(datagram); len(datagram) > 0 {
					datagram[rapid.IntRange(0, len(datagram)-1).Draw(t, "at")] = rapid.Byte().Draw(t, "byte")
				}
				damaged = append(damaged, datagram)
			}
			if !isSound(damaged...) {
				t.Fatalf("%s: %x", c.name, damaged)
			}
		}
	})
}

func FuzzDecode(f *testing.F) {
	for _, c := range countCases {
		f.Add(c.datagrams[0], c.datagrams[len(c.datagrams)-1])
	}
	f.Fuzz(func(t *testing.T, first, second []byte) {
		if !isSound(first, second) {
			t.Fail()
		}
	})
}
