package flow

import (
	"fmt"
	"math"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/gopacket/gopacket/layers"

	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/subscriber"
	"github.com/qoescope/qoescope/internal/synth"
)

const (
	ms                           = time.Millisecond
	clientAddress, serverAddress = "10.0.0.1:40000", "192.0.2.1:443"
)

var start = packet.TimeOf(synth.Start)

// A result is all that the meter said of one flow.
type result struct {
	Slice
	conditions []Conditions
	ended      bool
	client     netip.AddrPort
	subscriber string
	clues      Clues
	features   *Features
	page       *Page
	shape      *Shape
}

type observer struct{ *result }

func (o observer) Slice(_ *Flow, s *Slice, c *Conditions) {
	o.Merge(s)
	o.conditions = append(o.conditions, *c)
}

func (observer) Advance(*Flow, packet.Time) packet.Time { return math.MaxInt64 }

func (o observer) End(f *Flow) {
	o.ended, o.client, o.subscriber, o.clues, o.features = true, f.Client(), f.Subscriber().String(), f.Clues(), f.Features
	o.shape, o.page = f.Shape, f.Page()
}

type rig struct {
	*Meter
	results []*result
	now     packet.Time
}

func newRig(local ...netip.Prefix) *rig {
	r := &rig{}
	r.Meter = NewMeter(subscriber.NewDirectory(local), func() Observer {
		r.results = append(r.results, new(result))
		return observer{r.results[len(r.results)-1]}
	})
	r.GathersFeatures = true
	return r
}

func (r *rig) play(c *synth.Capture) *rig {
	var decoder packet.Decoder
	for _, f := range c.Sorted() {
		var p packet.Packet
		r.now = start.Add(f.At)
		if decoder.Decode(&packet.Frame{Time: r.now, Link: packet.LinkEthernet, Length: len(f.Data), Data: f.Data}, &p) == packet.Decoded {
			r.Add(&p)
		}
	}
	return r
}

// finish returns the flows by their start.
func (r *rig) finish() []*result {
	r.Close(math.MaxInt64, r.now)
	slices.SortStableFunc(r.results, func(a, b *result) int { return int(a.First - b.First) })
	return r.results
}

// measure plays a script between two ends, which must give one flow.
func measure(t *testing.T, script func(client, server *synth.End)) *result {
	t.Helper()
	var c synth.Capture
	script(c.Link(clientAddress, serverAddress))
	return only(t, &c)
}

func only(t *testing.T, c *synth.Capture) *result {
	t.Helper()
	results := newRig().play(c).finish()
	if len(results) != 1 {
		t.Fatalf("%d flows, want 1", len(results))
	}
	return results[0]
}

// expect allows a share of the wanted value. NaN stands for not measured.
func expect[T time.Duration | float64](t *testing.T, what string, got, want T, share float64) {
	t.Helper()
	g, w := float64(got), float64(want)
	if math.IsNaN(g) != math.IsNaN(w) || math.Abs(g-w) > share*w {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

func TestWhoIsTheClient(t *testing.T) {
	const public, other = "198.51.100.7:40000", "192.0.2.1:443"
	speaks := func(a, _ *synth.End) { a.Datagram(0, nil) }
	opens := func(a, _ *synth.End) { a.Connect(0, route) }
	for _, test := range []struct {
		name, a, b, local      string
		script                 func(a, b *synth.End)
		wantClient, subscriber string
	}{
		{"a private opener", clientAddress, other, "", opens, clientAddress, "10.0.0.1"},
		{"a private host that is called", public, "100.64.0.9:22", "", opens, "100.64.0.9:22", "100.64.0.9"},
		{"a public opener", public, other, "", opens, public, "198.51.100.7"},
		{"a public IPv6 opener", "[2001:db8::5]:40000", "[2001:db8:1::1]:443", "", opens, "[2001:db8::5]:40000", "2001:db8::/64"},
		{"a listed network", public, other, "192.0.2.0/24", opens, other, "192.0.2.1"},
		{"transit, once networks are listed", public, other, "203.0.113.0/24", opens, public, ""},
		{"a scanner", public, other, "", func(a, b *synth.End) {
			a.Segment(0, synth.Segment{SYN: true, NoACK: true})
			b.Segment(ms, synth.Segment{RST: true})
		}, public, ""},
		{"a one-way mirror, from the handshake", "198.51.100.7:2000", "192.0.2.1:8443", "", func(_, b *synth.End) {
			b.Segment(0, synth.Segment{SYN: true})
		}, "198.51.100.7:2000", ""},
		{"a one-way mirror, midway", public, other, "", func(_, b *synth.End) { b.Segment(0, full(0)) }, public, ""},
		{"discovery", clientAddress, "224.0.0.251:5353", "", speaks, clientAddress, "10.0.0.1"},
		{"a television channel", clientAddress, "239.1.1.1:5000", "", speaks, "239.1.1.1:5000", "239.1.1.1"},
		{"the operator's gateway", "10.0.0.10:20000", "100.64.0.1:20002", "", speaks, "100.64.0.1:20002", "100.64.0.1"},
		{"a relay, in mid-call", "192.0.2.1:3478", public, "", speaks, public, ""},
	} {
		var c synth.Capture
		var local []netip.Prefix
		if test.local != "" {
			local = append(local, netip.MustParsePrefix(test.local))
		}
		test.script(c.Link(test.a, test.b))
		if got := newRig(local...).play(&c).finish()[0]; got.client.String() != test.wantClient || got.subscriber != test.subscriber {
			t.Errorf("%s: client %v of subscriber %q, want %s of %q", test.name, got.client, got.subscriber, test.wantClient, test.subscriber)
		}
	}
}

func TestWhereFlowsEnd(t *testing.T) {
	for _, test := range []struct {
		name   string
		script func(client, server *synth.End)
		want   int
	}{
		{"the last ACK, and a repeated FIN", func(client, server *synth.End) {
			at := client.Connect(0, route)
			client.Segment(at+ms, synth.Segment{FIN: true})
			server.Segment(at+30*ms, synth.Segment{FIN: true, Ack: 1})
			server.Segment(at+3*time.Second, synth.Segment{FIN: true, Ack: 1})
			client.Segment(at+4*time.Second, synth.Segment{Seq: 1, Ack: 1})
		}, 1},
		{"ports used again", func(client, _ *synth.End) {
			client.Connect(0, route)
			client.Origin += 1 << 20
			client.Connect(time.Second, route)
		}, 2},
		{"an open connection's silence", func(client, server *synth.End) { server.Segment(client.Connect(0, route)+4*time.Minute, full(0)) }, 1},
		{"a long silence", func(client, server *synth.End) { server.Segment(client.Connect(0, route)+6*time.Minute, full(0)) }, 2},
	} {
		var c synth.Capture
		test.script(c.Link(clientAddress, serverAddress))
		if got := len(newRig().play(&c).finish()); got != test.want {
			t.Errorf("%s: %d flows, want %d", test.name, got, test.want)
		}
	}
}

func TestFlowsExpireOnAQuietLink(t *testing.T) {
	var c synth.Capture
	client, _ := c.Link(clientAddress, serverAddress)
	client.Connect(0, route)
	client.Datagram(0, nil)
	r := newRig().play(&c)
	for _, step := range []struct {
		at   time.Duration
		open int
	}{{time.Minute, 2}, {3 * time.Minute, 1}, {6 * time.Minute, 0}} {
		if r.Advance(start.Add(step.at)); r.Load().Flows != step.open {
			t.Errorf("after %v, %d flows are open, want %d", step.at, r.Load().Flows, step.open)
		}
	}
	if len(r.lines) != 0 || len(r.order) != 0 || !r.results[0].ended || !r.results[1].ended {
		t.Errorf("%d lines and %d flows are still held", len(r.lines), len(r.order))
	}
}

func TestScanDisplacesNoRealFlow(t *testing.T) {
	var c synth.Capture
	client, _ := c.Link(clientAddress, serverAddress)
	client.Connect(0, route)
	for port := range 1000 {
		scanner, _ := c.Link("198.51.100.7:40000", fmt.Sprintf("10.0.0.2:%d", port))
		scanner.Segment(time.Second, synth.Segment{SYN: true, NoACK: true})
	}
	r := newRig().play(&c)
	if evicted := r.Trim(Load{Flows: 100, Lone: 1000}, r.now); r.Load().Flows > 100 || evicted+r.Load().Flows != 1001 {
		t.Errorf("%d evicted and %d left", evicted, r.Load().Flows)
	}
	if slices.ContainsFunc(r.results, func(f *result) bool { return f.client.String() == clientAddress }) {
		t.Error("the real flow, though the oldest, must stay")
	}
}

func TestScanIsTrimmedFromItsOldestOn(t *testing.T) {
	var c synth.Capture
	for i := range 100 { // every third flow has two packets
		client, _ := c.Link(fmt.Sprintf("10.0.0.1:%d", 40000+i), serverAddress)
		if client.Datagram(time.Duration(i)*time.Millisecond, nil); i%3 == 0 {
			client.Datagram(time.Second, []byte("more"))
		}
	}
	r := newRig().play(&c)
	for _, step := range []struct{ lone, evicted, lastPort int }{{60, 6, 40008}, {60, 0, 40008}, {59, 1, 40010}, {0, 59, 40098}} {
		evicted := r.Trim(Load{Flows: 100, Lone: step.lone}, r.now)
		if last := r.results[len(r.results)-1].client; evicted != step.evicted || int(last.Port()) != step.lastPort || r.Load() != (Load{34 + step.lone, step.lone}) {
			t.Fatalf("%+v: %d evicted up to %v, which leaves %+v", step, evicted, last, r.Load())
		}
	}
}

func TestNames(t *testing.T) {
	const resolved = "resolved.example"
	for _, test := range []struct{ name, asker, greeting, want string }{
		{"from DNS", "10.0.0.1:5353", "", resolved},
		{"from TLS before DNS", "10.0.0.1:5353", "greeted.example", "greeted.example"},
		{"from DNS behind encrypted hellos", "10.0.0.1:5353", "cloudflare-ech.com", resolved},
		{"never from another subscriber's DNS", "10.0.0.2:5353", "", ""},
	} {
		var c synth.Capture
		client, server := c.Link(clientAddress, serverAddress)
		asker, resolver := c.Link(test.asker, "192.0.2.53:53")
		asker.Datagram(0, synth.DNSQuery(1, resolved))
		resolver.Datagram(ms, synth.DNSAnswer(1, resolved, layers.DNSResponseCodeNoErr, server.Address.Addr()))
		if at := client.Connect(2*ms, route); test.greeting != "" {
			client.Segment(at+ms, synth.Segment{Payload: synth.ClientHello(test.greeting)})
		}
		if got := newRig().play(&c).finish()[1].clues.Name; got != test.want {
			t.Errorf("%s: name %q, want %q", test.name, got, test.want)
		}
	}
}

func TestFailedDNS(t *testing.T) {
	var c synth.Capture
	asker, resolver := c.Link(clientAddress, "192.0.2.53:53")
	asker.Datagram(0, synth.DNSQuery(9, "unanswered.example"))
	asker.Datagram(time.Second, synth.DNSQuery(9, "unanswered.example"))
	for id, code := range []layers.DNSResponseCode{layers.DNSResponseCodeNoErr, layers.DNSResponseCodeNXDomain, layers.DNSResponseCodeServFail} {
		asker.Datagram(5*time.Second, synth.DNSQuery(uint16(id), "a.example"))
		resolver.Datagram(5*time.Second+20*ms, synth.DNSAnswer(uint16(id), "a.example", code))
	}
	asker.Datagram(6*time.Second, synth.DNSQuery(10, "cut-off-by-the-end.example"))
	if got, want := only(t, &c).DNSQueries, (Count{All: 5, Bad: 2}); got != want {
		t.Errorf("queries %+v, want %+v", got, want)
	}
}

// FuzzMeter plays any packets between two ends. Each takes 12 bytes of the script, and then its payload.
func FuzzMeter(f *testing.F) {
	f.Add([]byte("\x02\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x03\x09\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x21\x05\x00\x09\x00\x00\x00\x01\x00\x05\xc8\x00"))
	f.Add(slices.Repeat(append([]byte("\x80\x14\x00\x00\x00\x00\x00\x00\x00\x00\x00\x20"), synth.RTP(0, 1, 160, 7, 20)...), 8))
	f.Fuzz(func(t *testing.T, script []byte) {
		var c synth.Capture
		client, server := c.Link(clientAddress, serverAddress)
		var at time.Duration
		for len(script) >= 12 {
			b, from := script[:12], [2]*synth.End{client, server}[script[0]&1]
			payload := script[12:min(12+int(b[11]), len(script))]
			script, at = script[12+len(payload):], at+time.Duration(b[1])*time.Duration(b[1])*ms/4
			number := func(i int) uint32 { return uint32(int8(b[i]))<<(b[i+1]%25) + uint32(b[i+1]) }
			if b[0]&0x80 != 0 {
				from.Datagram(at, payload)
				continue
			}
			s := synth.Segment{Seq: number(2), Ack: number(4), SYN: b[0]&2 != 0, FIN: b[0]&4 != 0, RST: b[0]&8 != 0, NoACK: b[0]&16 != 0, WindowShut: b[0]&64 != 0}
			if s.Payload, s.Stamp, s.Echo = append(slices.Clone(payload), make([]byte, 8*int(b[10]))...), uint32(b[7]), uint32(b[9]); b[0]&32 != 0 {
				s.SACK = [][2]uint32{{number(6), number(8)}}
			}
			from.Segment(at, s)
		}
		for _, r := range newRig().play(&c).finish() {
			if loss, _ := r.LossRates(); loss < 0 || loss > 1 || r.MinRTT < 0 || r.RTT() < r.MinRTT || r.ThroughputKbps() < 0 {
				t.Errorf("loss %v, round trip %v, least %v, rate %v", loss, r.RTT(), r.MinRTT, r.ThroughputKbps())
			}
		}
	})
}

func TestANameAndALineAreTheSubscribersInAnyCell(t *testing.T) {
	for name, test := range map[string]struct {
		user, cell, wantName string
		wantLines            int
	}{
		"the same cell":      {"ann", "a", "example.com", 1},
		"another cell":       {"ann", "b", "example.com", 1},
		"another subscriber": {"bob", "a", "", 2},
	} {
		var c synth.Capture
		client, server := c.Link(clientAddress, serverAddress)
		asker, resolver := c.Link("10.0.0.1:50000", "192.0.2.53:53")
		asker.Datagram(0, synth.DNSQuery(1, "example.com"))
		resolver.Datagram(ms, synth.DNSAnswer(1, "example.com", layers.DNSResponseCodeNoErr, server.Address.Addr()))
		client.Connect(2*time.Second, route)
		r, home := newRig(), netip.MustParsePrefix("10.0.0.1/32")
		r.directory.Restore([]subscriber.Lease{
			{Session: "n/1", Network: home, Name: "ann", Cell: "a", From: synth.Start, Until: synth.Start.Add(time.Second)},
			{Session: "n/1", Network: home, Name: test.user, Cell: test.cell, From: synth.Start.Add(time.Second)},
		})
		if got := r.play(&c).order[1].resolvedName; got != test.wantName || len(r.lines) != test.wantLines {
			t.Errorf("%s: the name %q and %d lines, want %q and %d", name, got, len(r.lines), test.wantName, test.wantLines)
		}
	}
}
