package synth

import (
	"cmp"
	"net/netip"
	"time"
)

// An End is one host's socket. It sends by adding frames to a capture, at the times when they pass the tap.
type End struct {
	Address netip.AddrPort
	// Origin is its first TCP sequence number. Segments count from the byte after it.
	Origin  uint32
	peer    *End
	capture *Capture
}

// Link returns the two ends of a conversation between addresses with ports.
func (c *Capture) Link(clientAddress, serverAddress string) (client, server *End) {
	// The server's numbers wrap after 4 kB, so that every test crosses the wrap.
	client = &End{Address: netip.MustParseAddrPort(clientAddress), Origin: 1_000_000, capture: c}
	server = &End{Address: netip.MustParseAddrPort(serverAddress), Origin: 1<<32 - 4000, capture: c}
	client.peer, server.peer = server, client
	return client, server
}

// idAt makes IP identifiers rise with time, in whatever order a script sends.
func idAt(at time.Duration) uint16 { return uint16(at/(10*time.Microsecond)) + 1 }

// Datagram sends over UDP.
func (e *End) Datagram(at time.Duration, payload []byte) {
	e.capture.Add(at, Framed(UDP(e.Address, e.peer.Address, idAt(at), payload)))
}

// Segment sends over TCP. Its numbers are offsets in the two streams.
func (e *End) Segment(at time.Duration, s Segment) {
	if s.Seq, s.Ack = s.Seq+e.Origin+1, s.Ack+e.peer.Origin+1; s.SYN {
		s.Seq = e.Origin
	}
	var blocks [][2]uint32
	for _, block := range s.SACK {
		blocks = append(blocks, [2]uint32{block[0] + e.peer.Origin + 1, block[1] + e.peer.Origin + 1})
	}
	s.SACK = blocks
	e.capture.Add(at, Framed(TCP(e.Address, e.peer.Address, cmp.Or(s.ID, idAt(at)), s)))
}

// FullSegment is the payload of the connections that Connect opens.
const FullSegment = 1400

// A Path is the round trips from the tap to the client and to the server.
type Path struct{ Access, Internet time.Duration }

// Connect shakes hands, and returns when the last packet passed.
func (e *End) Connect(at time.Duration, path Path) time.Duration {
	e.Segment(at, Segment{SYN: true, NoACK: true, MSS: FullSegment})
	e.peer.Segment(at+path.Internet, Segment{SYN: true, MSS: FullSegment})
	e.Segment(at+path.Internet+path.Access, Segment{})
	return at + path.Internet + path.Access
}

// A Download is full segments from a server at an even pace, each acknowledged at once.
type Download struct {
	Path
	Request  []byte
	Segments int
	Gap      time.Duration
	// Every so many segments, one is lost before or after the tap and sent again a round trip later.
	LoseBefore, LoseAfter int
	// Queue is added to the access side's round trip once data flows.
	Queue time.Duration
}

// Download connects and fetches.
func (e *End) Download(at time.Duration, d Download) {
	at = e.Connect(at, d.Path) + time.Microsecond
	asked := uint32(len(d.Request))
	if asked > 0 {
		e.Segment(at, Segment{Payload: d.Request})
	}
	passing := func(i int) time.Duration { return at + d.Internet + time.Duration(i)*d.Gap }
	isEvery := func(n, i int) bool { return n > 0 && i%n == n/2 }
	repair := d.Access + d.Internet + d.Queue + d.Gap + d.Gap/2
	missing := -1 // one hole at a time, so losses must be more than a round trip apart
	for i := range d.Segments {
		data := Segment{Seq: uint32(i * FullSegment), Ack: asked, Payload: make([]byte, FullSegment)}
		if missing >= 0 && passing(missing)+repair <= passing(i) {
			missing = -1
		}
		if !isEvery(d.LoseBefore, i) {
			e.peer.Segment(passing(i), data)
		}
		answer := Segment{Seq: asked, Ack: data.Seq + FullSegment}
		if isEvery(d.LoseBefore, i) || isEvery(d.LoseAfter, i) {
			missing, answer.Ack = i, uint32(min(i+1+int((repair-1)/d.Gap), d.Segments)*FullSegment)
			e.peer.Segment(passing(i)+repair, data)
			e.Segment(passing(i)+repair+d.Access+d.Queue, answer)
			continue
		}
		if missing >= 0 {
			answer.SACK = [][2]uint32{{uint32((missing + 1) * FullSegment), answer.Ack}}
			answer.Ack = uint32(missing * FullSegment)
		}
		e.Segment(passing(i)+d.Access+d.Queue, answer)
	}
}
