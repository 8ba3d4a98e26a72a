// Package flow turns packets into flows, and measures each flow's delay, loss,
// jitter and rate on both sides of the tap, a slice of time at a time.
package flow

import (
	"cmp"
	"net/netip"
	"time"

	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/sniff"
	"github.com/qoescope/qoescope/internal/subscriber"
)

// How long a flow may be silent before it has ended.
const (
	openTCPTimeout   = 5 * time.Minute
	closedTCPTimeout = 40 * time.Second // also an unanswered one's: it outlasts a SYN's fifth retry
	dnsTimeout       = 15 * time.Second
	otherTimeout     = 2 * time.Minute
	shortestTimeout  = dnsTimeout
)

// Patience is how long a SYN or a DNS query may go unanswered before it has failed.
const Patience = 3 * time.Second

const (
	dnsPort               = 53
	firstUnprivilegedPort = 1024
	// fullSize is a payload that a sender with less to say would not have sent.
	fullSize = 1000
)

// Totals are a flow's packets and IP bytes by direction, with offloaded segments counted as they were on the wire.
type Totals struct{ Packets, Bytes [2]uint64 }

// An Observer follows one flow. It must not keep the flow after End.
type Observer interface {
	// Slice takes a finished slice, which is the observer's until it calls Meter.Recycle, and the conditions that held in it.
	Slice(f *Flow, s *Slice, c *Conditions)
	// Advance tells the time, about once a slice. While the flow is silent, it is not called again before next.
	Advance(f *Flow, now packet.Time) (next packet.Time)
	End(f *Flow)
}

// A Flow is both directions of a conversation, and how it has been measured so far.
type Flow struct {
	// What every packet touches comes first, to share cache lines.
	slice         *Slice
	sliceEnd      packet.Time
	Last          packet.Time
	wake          packet.Time // before which a silent flow needs no attention
	tcp           *connection
	line          *line
	activeSeconds uint16 // a bit for each second of the slice that carried data
	answered      bool   // packets other than resets have gone both ways
	ended         bool
	lone          bool // it has had one packet
	local         bool // the client is a subscriber whether or not it is answered
	usesDNSPort   bool
	adoptable     bool
	spoke         [2]bool
	shaped        bool // its opening is over
	outageSide    Side
	id            packet.FlowID // of up
	lineAtLast    [2]uint64
	media         *media
	inspector     sniff.Inspector
	player        *player
	page          *pageTimer
	// Shape is nil before the first payload, for DNS, and once it is forgotten.
	Shape *Shape
	// Features is nil unless the meter is told to gather them.
	Features *Features
	Totals   Totals
	runs     [2]run

	up           packet.Tuple
	First        packet.Time
	owner        subscriber.Subscriber
	resolvedName string
	lineAtStart  [2]uint64
	path         path
	evidence     *evidence
	opening      *Features // once they have gone past it
	quic         *quicTimer
	queries      []query
	outage       time.Duration // proven in this slice
	observer     Observer
	meter        *Meter
}

// Client returns the subscriber's end or, failing that, the one that opened the flow.
func (f *Flow) Client() netip.AddrPort { return netip.AddrPortFrom(f.up.Src.IP(), f.up.SrcPort) }

// Server returns the other end.
func (f *Flow) Server() netip.AddrPort { return netip.AddrPortFrom(f.up.Dst.IP(), f.up.DstPort) }

// Protocol returns the flow's IP protocol.
func (f *Flow) Protocol() packet.Protocol { return f.up.Protocol }

// Subscriber returns whose flow this is. A foreign opener counts once it is answered, so scanners are nobody.
func (f *Flow) Subscriber() subscriber.Subscriber {
	if f.local || f.adoptable && f.answered {
		return f.owner
	}
	return subscriber.Subscriber{}
}

// Packets returns the packets of both directions so far.
func (f *Flow) Packets() uint64 { return f.Totals.Packets[Up] + f.Totals.Packets[Down] }

// Clues are what a flow's contents and its neighbours say about its service.
type Clues struct {
	// Name is the server's name, from the flow's own greeting if Greeted, and else from DNS.
	Name    string
	Greeted bool
	// NeighbourName is what the subscriber's other flows call the same server.
	NeighbourName string
	Application   sniff.Protocol
	Content       sniff.Content
	Media         Media
}

// SharedFront is the name in the outer ClientHello of every site behind Cloudflare's encrypted one.
const SharedFront = "cloudflare-ech.com"

// Name returns the server's name, from TLS, QUIC or HTTP, or else from DNS.
func (f *Flow) Name() string {
	if name := f.inspector.Name; name != "" && (name != SharedFront || f.resolvedName == "") {
		return name
	}
	return f.resolvedName
}

// Clues returns what is known so far.
func (f *Flow) Clues() Clues {
	c := Clues{Name: f.Name(), Application: f.inspector.Protocol, Content: f.inspector.Content}
	c.Greeted = c.Name != "" && c.Name == f.inspector.Name
	if f.media != nil {
		c.Media = f.media.kind
		if c.Application == sniff.Unknown && f.media.reports > 1 && c.Media == NoMedia {
			c.Application = sniff.RTCP
		}
	}
	if !c.Greeted && c.Application != sniff.DNS && c.Application != sniff.BitTorrent { // a resolver or a peer has no neighbours
		f.meter.hints.recall(f, &c)
	}
	return c
}

func (f *Flow) directionOf(p *packet.Packet) Direction { return Direction(p.Flow^f.id) & 1 }

func (f *Flow) timeout() time.Duration {
	switch {
	case f.tcp != nil && f.tcp.isOpen():
		return openTCPTimeout
	case f.tcp != nil:
		return closedTCPTimeout
	case f.inspector.Protocol == sniff.DNS:
		return dnsTimeout
	}
	return otherTimeout
}

// expired is also true of a flow from the future, which a clock that was set back leaves behind.
func (f *Flow) expired(now packet.Time) bool {
	silence := now.Sub(f.Last)
	return silence > f.timeout() || silence < -openTCPTimeout
}

func (f *Flow) add(p *packet.Packet) {
	d := f.directionOf(p)
	if f.slice == nil || p.Time >= f.sliceEnd {
		f.closeSlice(p.Time)
		f.openSlice(p.Time)
	}
	s := f.slice
	s.First, s.Last, f.Last = min(s.First, p.Time), max(s.Last, p.Time), max(f.Last, p.Time)
	s.Packets[d] += uint64(p.Parts)
	s.Bytes[d] += uint64(p.Length)
	f.line.bytes[d] += uint64(p.Length)
	f.lineAtLast[Up], f.lineAtLast[Down] = f.line.bytes[Up], f.line.bytes[Down] // one wide read would wait for the write above
	second := min(uint64(f.sliceEnd-p.Time-1)/uint64(time.Second), uint64(SliceLength/time.Second-1))
	f.activeSeconds |= uint16(min(p.PayloadLength, 1)) << (second & 15)
	if !f.answered && p.Flags&packet.RST == 0 {
		f.spoke[d] = true
		f.answered = f.spoke[d.Reverse()]
	}
	if f.player != nil && p.PayloadLength > 0 {
		f.addToPlayer(p.Time, d, p.PayloadLength)
	} else if f.player == nil && f.Totals.Bytes[Down] >= playerBytes && (f.tcp != nil || f.isQUIC()) {
		f.joinPlayer(p.Time)
	}
	if f.tcp != nil {
		f.addSegment(p, d)
		return
	}
	f.count(d, p.Time, p.Length, p.PayloadLength)
	f.addBurst(p, d)
	if p.HasLead {
		f.addDatagram(p, d)
	}
}

// count takes a packet as it was on the wire.
func (f *Flow) count(d Direction, at packet.Time, length, payload uint32) {
	f.Totals.Packets[d]++
	f.Totals.Bytes[d] += uint64(length)
	if !f.shaped && payload > 0 {
		f.addShape(d, at, payload)
	}
	if f.Features == nil {
		return
	}
	if f.opening == nil && f.Shape != nil && f.Shape.isOver(at) {
		f.opening = new(*f.Features)
	}
	f.Features.Add(d, at, length)
}

func (f *Flow) addShape(d Direction, at packet.Time, payload uint32) {
	const pastGreeting = 16 // payloads
	if f.Shape == nil {
		f.Shape = f.meter.spareShapes.Get()
		*f.Shape = Shape{opened: f.First}
	}
	if f.shaped = !f.Shape.Add(d, at, payload); f.Shape.packets == pastGreeting && f.meter.IsKnown != nil && f.meter.IsKnown(f) {
		f.ForgetShape()
	}
}

// OpeningEnds returns when the flow will have shown how it behaves, as far as its packets so far tell.
func (f *Flow) OpeningEnds() packet.Time {
	if f.Shape != nil && f.Shape.packets >= openingPayloads || f.Shape == nil && f.Packets() >= openingPayloads {
		return f.First.Add(ShortestOpening)
	}
	return f.First.Add(LongestOpening)
}

// OpeningFeatures returns the paper's features of the packets that Shape covers, or nil.
func (f *Flow) OpeningFeatures() *Features { return cmp.Or(f.opening, f.Features) }

// ForgetShape spares the flow's later packets the work, once its service is decided.
func (f *Flow) ForgetShape() {
	if f.Shape != nil {
		f.meter.spareShapes.Put(f.Shape)
	}
	f.Shape, f.shaped = nil, true
}

func (f *Flow) addDatagram(p *packet.Packet, d Direction) {
	if f.usesDNSPort && f.addDNS(p) {
		return
	}
	if in := &f.inspector; in.Wants(int(d)) {
		before := *in
		in.Datagram(int(d), p.Payload(), int(p.PayloadLength))
		f.meter.hints.learn(f, &before)
	}
	if f.inspector.Protocol == sniff.QUIC {
		f.addQUIC(p, d)
	} else if f.mayCarryMedia(p) {
		f.addMedia(p, d)
	}
}

func (f *Flow) end(now packet.Time) {
	f.ended = true
	f.closeSlice(now)
	f.observer.End(f)
}

func (f *Flow) openSlice(at packet.Time) {
	f.slice = f.meter.spareSlices.Get()
	f.slice.reset()
	f.slice.First = at
	f.sliceEnd = at.Truncate(SliceLength).Add(SliceLength)
	f.lineAtStart = f.line.bytes
}

func (f *Flow) closeSlice(now packet.Time) {
	if f.slice == nil {
		return
	}
	f.path.flush(f.slice)
	if f.tcp != nil {
		f.closeTCPSlice(now)
	}
	if f.media != nil {
		f.media.closeSlice(f.slice, f.ended || now.Sub(f.Last) > time.Second)
	}
	f.expireQueries(now)
	conditions := &f.meter.conditions
	f.judge(conditions)
	if f.observer == nil {
		f.observer = f.meter.observe()
	}
	s := f.slice
	f.slice, f.activeSeconds, f.runs[Up].bulk, f.runs[Down].bulk = nil, 0, bulk{}, bulk{}
	f.observer.Slice(f, s, conditions)
}
