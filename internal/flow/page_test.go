package flow

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/qoescope/qoescope/internal/synth"
)

// A turn is a segment: when it passes the tap, in ms after the connection is up, and what it holds.
type turn struct {
	ms      int
	from    Direction
	payload []byte
}

func record(kind byte, size int) []byte {
	return append([]byte{kind, 3, 3, 0, 0, 20, 23}, make([]byte, size-7)...)
}

func TestPages(t *testing.T) {
	const data = 23
	path, hello, get := synth.Path{Access: 10 * ms, Internet: 20 * ms}, synth.ClientHello("a.example")[:1400], []byte("GET / HTTP/1.1\r\nHost: a.example\r\n\r\n")
	greeted := []turn{{0, Up, hello}, {22, Down, record(handshakeRecord, 1400)}, {23, Down, record(data, 900)}}
	for _, test := range []struct {
		name               string
		turns              []turn
		tls, get, response int
	}{
		{"HTTP, up to the next request", []turn{{0, Up, get}, {120, Down, record(0, 1400)}, {170, Down, record(0, 30)}, {500, Up, get}, {520, Down, record(0, 30)}}, -1, 130, 50},
		{"a connection that was opened ahead", []turn{{4000, Up, get}, {4020, Down, record(0, 300)}}, -1, 30, 0},
		{"a response that the capture cuts off", []turn{{0, Up, get}, {20, Down, record(0, 1400)}}, -1, 30, -1},
		{"a body that is cut short", []turn{{0, Up, get}, {20, Down, []byte("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nabc")}}, -1, 30, -1},
		{"100 Continue, and a timeout long after", []turn{
			{0, Up, get}, {20, Down, []byte("HTTP/1.1 100 Continue\r\n\r\n")}, {800, Down, []byte("HTTP/1.1 200 OK\r\nContent-Length: 1400\r\n\r\n")}, {820, Down, record(0, 1400)}, {9000, Down, record(0, 40)},
		}, -1, 810, 20},
		{"TLS with no request", slices.Concat(greeted, []turn{{33, Up, record(cipherChange, 64)}, {53, Down, record(data, 500)}, {20_000, Down, record(data, 160)}}), 33, -1, -1},
		{"TLS with tickets or a response, and a close long after", slices.Concat(greeted, []turn{{33, Up, record(cipherChange, 500)}, {53, Down, record(data, 500)}, {60_000, Down, record(data, 163)}}), 33, -1, -1},
		{"TLS with an alert long after a full segment", slices.Concat(greeted, []turn{{33, Up, record(cipherChange, 500)}, {53, Down, record(data, 1400)}, {20_000, Down, record(data, 31)}}), 33, 63, 0},
		{"no answer", []turn{{0, Up, get}}, -1, -1, -1},
		{"TLS 1.3, whose tickets and last alert are no response", slices.Concat(greeted, []turn{
			{33, Up, record(cipherChange, 80)}, {33, Up, record(data, 99)}, {34, Up, record(data, 400)}, {53, Down, record(data, 600)}, {54, Down, record(data, 31)}, {64, Up, record(data, 31)},
			{334, Down, record(data, 300)}, {400, Down, record(data, 700)}, {1400, Down, record(data, 24)},
		}), 33, 33 + 300 + 10, 66},
		{"TLS 1.3 with a short, quick response", slices.Concat(greeted, []turn{{33, Up, record(cipherChange, 500)}, {53, Down, record(data, 500)}, {56, Down, record(data, 300)}}), 33, 33 + 23 + 10, 0},
		{"TLS 1.2, opened ahead", slices.Concat(greeted, []turn{
			{33, Up, record(handshakeRecord, 126)}, {53, Down, record(cipherChange, 51)}, {900, Up, record(data, 120)}, {1000, Down, record(data, 1400)}, {1010, Down, record(data, 100)},
		}), 63, 63 + 100 + 10, 10},
	} {
		var c synth.Capture
		asker, resolver := c.Link("10.0.0.1:5000", "192.0.2.53:53")
		asker.Datagram(0, synth.DNSQuery(1, "a.example"))
		asker.Datagram(3*time.Second, synth.DNSQuery(1, "a.example"))
		resolver.Datagram(4*time.Second, synth.DNSAnswer(1, "a.example", 0, netip.MustParseAddrPort(serverAddress).Addr()))
		client, server := c.Link(clientAddress, serverAddress)
		at, sent := client.Connect(4*time.Second+10*ms, path), [2]uint32{}
		for i, s := range test.turns {
			[]*synth.End{client, server}[s.from].Segment(at+time.Duration(s.ms)*ms+time.Duration(i+1), synth.Segment{Seq: sent[s.from], Ack: sent[s.from.Reverse()] * uint32(s.from), Payload: s.payload})
			sent[s.from] += uint32(len(s.payload))
		}
		r := newRig()
		r.TimePages()
		p := r.play(&c).finish()[1].page
		inMS := func(d time.Duration) int { return int(max(d.Round(ms), 0)/ms + min(d, 0)) }
		if got, want := []int{inMS(p.DNS), inMS(p.Connect), inMS(p.TLS), inMS(p.Get), inMS(p.Response)}, []int{4010, 30, test.tls, test.get, test.response}; !slices.Equal(got, want) || p.Start != start {
			t.Errorf("%s: %v, want %v", test.name, got, want)
		}
	}
}
