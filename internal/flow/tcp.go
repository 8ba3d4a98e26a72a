package flow

import (
	"time"

	"github.com/qoescope/qoescope/internal/packet"
)

// Payload sizes, for counting an offloaded segment as the packets that it was on the wire.
const (
	ethernetSegment = 1460
	smallestSegment = 200
	timestampOption = 12
)

// A connection is the state of a TCP flow, by the direction that sends.
type connection struct {
	senders [2]sender
	aborted bool
	stamped bool // timestamps have been echoed
	failed  bool // the client's attempt
	// awaited is when the client's first SYN passed, until it is answered or has failed.
	awaited packet.Time
}

type sender struct {
	flight flight
	origin uint32 // the sequence number of the first byte
	next   uint32 // after the highest byte seen
	mss    uint16 // what the receiver allows, or 0

	started, finished   bool
	acknowledged        bool // the receiver has been seen to acknowledge
	stalled             bool // the receiver's window is shut
	ordered             bool // its packets' order has been seen to change
	identifies, numbers bool // its packets have IP identifiers, and those count them
	syns                uint8
	nextID              uint16      // after the identifier of its newest data
	synAt               packet.Time // until it is acknowledged
	lastSent            packet.Time

	stamp        uint32 // one of its timestamps, and when that passed, until it is echoed
	stampAt      packet.Time
	newestStamp  uint32
	lastOrder    uint32 // of its last data, as in a span
	stallCounted packet.Time

	sent, lostBefore uint32 // in this slice
	lostAfter        int32  // negative if a loss of an earlier slice proved false
	disprovable      uint32 // losses after the tap that a duplicate SACK could take back
	needless         uint32 // repeats of acknowledged data, whose duplicate SACKs take nothing back
}

func (c *connection) reset() {
	for d := range c.senders {
		c.senders[d] = sender{flight: flight{buffer: emptied(c.senders[d].flight.buffer)}}
	}
	c.aborted, c.stamped, c.failed, c.awaited = false, false, false, 0
}

func (c *connection) isOpen() bool {
	up, down := &c.senders[Up], &c.senders[Down]
	return !c.aborted && (!up.finished || !down.finished) && (up.acknowledged || down.acknowledged)
}

// isReplacedBy reports whether p opens another connection between the same ports.
func (c *connection) isReplacedBy(p *packet.Packet, d Direction) bool {
	if p.Flags&(packet.SYN|packet.ACK) != packet.SYN {
		return false
	}
	s := &c.senders[d]
	return s.started && s.origin != p.Seq+1
}

func (s *sender) segmentSize() uint32 {
	if s.mss == 0 {
		return ethernetSegment
	}
	return uint32(s.mss)
}

// packets returns how many packets a run of bytes took on the wire.
func (s *sender) packets(bytes uint32, timestamps bool) uint32 {
	size := s.segmentSize()
	if bytes <= size {
		return 1
	}
	if timestamps {
		size -= timestampOption
	}
	return (bytes + size - 1) / size
}

func (f *Flow) addSegment(p *packet.Packet, d Direction) {
	c := f.tcp
	s, seq := &c.senders[d], p.Seq
	if f.countSegment(p, d); p.IsCut {
		c.awaited = 0 // it may be the answer
		return
	}
	if isRepeatedAnswer := p.Flags&packet.SYN != 0 && s.syns > 0; !isRepeatedAnswer && (d == Down || p.Flags&packet.ACK != 0) {
		f.awaitAnswer(p.Time)
		c.awaited = 0
	}
	if p.Flags&packet.RST != 0 {
		c.aborted = true
		return
	}
	if p.Flags&packet.SYN != 0 {
		f.addSYN(p, d)
		seq++
	} else if !s.started {
		s.started, s.origin, s.next = true, seq, seq
	}
	if p.Flags&packet.ACK != 0 {
		f.addAcknowledgement(p, d.Reverse())
	}
	if p.HasTimestamp {
		f.addTimestamp(p, d)
	}
	if f.page != nil {
		f.timePage(p, d, seq)
	}
	if p.PayloadLength > 0 || p.Flags&packet.FIN != 0 {
		f.addData(p, d, seq)
	}
	s.lastSent = p.Time
	if in := &f.inspector; p.PayloadLength > 0 && in.Wants(int(d)) {
		before := *in
		in.Segment(int(d), seq-s.origin, p.Payload(), int(p.PayloadLength))
		f.meter.hints.learn(f, &before)
	}
}

func (f *Flow) countSegment(p *packet.Packet, d Direction) {
	s := &f.tcp.senders[d]
	packets, headers, left := s.packets(p.PayloadLength, p.HasTimestamp), p.Length-p.PayloadLength, p.PayloadLength
	if packets > 1 {
		size := s.segmentSize()
		if p.HasTimestamp {
			size -= timestampOption
		}
		for ; packets > 1 && (!f.shaped || f.Features != nil); packets-- {
			f.count(d, p.Time, headers+size, size)
			left -= size
		}
		f.Totals.Packets[d] += uint64(packets - 1)
		f.Totals.Bytes[d] += uint64(packets-1) * uint64(headers+size)
		left -= (packets - 1) * size
	}
	f.count(d, p.Time, headers+left, left)
}

func (f *Flow) addSYN(p *packet.Packet, d Direction) {
	c := f.tcp
	s := &c.senders[d]
	if s.syns == 0 && d == Up && p.Flags&packet.ACK == 0 {
		f.slice.Connections.All++
		if !s.started && !c.senders[Down].started {
			c.awaited = p.Time
		}
	} else if server := &c.senders[Down]; d == Up && server.syns > 0 && !server.acknowledged && c.awaited == 0 && !c.failed && p.Flags&packet.ACK == 0 {
		c.awaited = p.Time // the answer passed the tap, but did not arrive
	}
	if !s.started || s.syns > 0 && s.origin != p.Seq+1 { // SYN cookies differ each time
		s.started, s.origin, s.next, s.synAt = true, p.Seq+1, p.Seq+1, p.Time
	}
	s.syns = min(s.syns+1, 2)
	if p.MSS > 0 {
		// Neither end sends more than the smaller offer.
		for i := range c.senders {
			if other := &c.senders[i]; other.mss == 0 || p.MSS < other.mss {
				other.mss = max(p.MSS, smallestSegment)
			}
		}
	}
}

// awaitAnswer counts the client's attempt as failed once it has waited too long.
func (f *Flow) awaitAnswer(now packet.Time) {
	if c := f.tcp; c.awaited != 0 && now.Sub(c.awaited) >= Patience {
		f.slice.Connections.Bad++
		c.awaited, c.failed = 0, true
	}
}

// addTimestamp times the way to a sender of data and back: from a timestamp going there to its echo.
func (f *Flow) addTimestamp(p *packet.Packet, d Direction) {
	s, peer := &f.tcp.senders[d], &f.tcp.senders[d.Reverse()]
	if peer.stampAt != 0 && p.Flags&packet.ACK != 0 && !before(p.Echo, peer.stamp) {
		if p.PayloadLength > 0 {
			f.path.bound(f.slice, d.beforeTap(), p.Time.Sub(peer.stampAt), p.Time.Sub(max(s.lastSent, peer.stampAt)), p.Time)
		}
		peer.stampAt, f.tcp.stamped = 0, true
	}
	// Only a value's first packet can be timed, and one that is never echoed must not block the rest.
	if fresh := before(s.newestStamp, p.Timestamp) || s.lastSent == 0; fresh {
		if (s.stampAt == 0 || p.Time.Sub(s.stampAt) > 5*time.Second) && (s.lastSent != 0 || s.syns > 0) {
			s.stamp, s.stampAt = p.Timestamp, p.Time
		}
		s.newestStamp = p.Timestamp
	}
}

func (f *Flow) closeTCPSlice(now packet.Time) {
	if f.ended && f.tcp.senders[Up].syns > 1 { // it was repeated, so it is not merely cut short by the capture's end
		now = now.Add(Patience)
	}
	f.awaitAnswer(now)
	// A repeat shows only if the tap has both copies, so one that misses a fifth hides a third of the loss.
	missesMuch := 5*f.slice.Missed > uint64(f.tcp.senders[Up].sent)+uint64(f.tcp.senders[Down].sent)
	for d := Up; d <= Down; d++ {
		s, loss := &f.tcp.senders[d], &f.slice.Loss[d]
		if !f.hidesOrder(s) && !missesMuch {
			loss[d.beforeTap()] = Count{uint64(s.sent), uint64(s.lostBefore)}
			loss[d.afterTap()] = Count{uint64(s.sent), uint64(max(s.lostAfter, 0))}
		}
		s.sent, s.lostBefore, s.lostAfter = 0, 0, min(s.lostAfter, 0)
	}
}
