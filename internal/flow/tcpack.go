package flow

import (
	"encoding/binary"
	"time"

	"github.com/qoescope/qoescope/internal/packet"
)

const (
	// longestAckDelay is above the 200 ms for which Linux and Windows hold an acknowledgement at most.
	longestAckDelay = 250 * time.Millisecond
	// radioSleep is a silence after which a mobile's first answer includes waking up.
	radioSleep = 2 * time.Second
	// firstTimeout is the longest that a sender waits on a path that it has not timed (RFC 6298, section 5.7).
	firstTimeout = 3 * time.Second
)

// A cover is the data that an acknowledgement is the first to cover.
type cover struct {
	bytes, packets uint32
	newest         packet.Time // when the last of it passed the tap
	untimed        bool        // some was sent twice or never seen, so what caused the answer is unknown
}

// addAcknowledgement reads what p acknowledges of the data sent in direction d.
func (f *Flow) addAcknowledgement(p *packet.Packet, d Direction) {
	s := &f.tcp.senders[d]
	s.acknowledged, s.stalled = true, p.Window == 0
	if d == Down {
		f.line.acknowledges = true
	}
	if !s.started {
		return
	}
	if s.synAt != 0 && !before(p.Ack, s.origin) {
		f.timeSYN(p, d)
	}
	var c cover
	if unseen := p.Ack - s.next; int32(unseen) > 0 && unseen < maxFlightBytes {
		s.flight.push(span{start: s.next, end: p.Ack, state: hole}, maxSpans)
		s.next = p.Ack
	}
	if spans := s.flight.spans(); len(spans) > 0 && before(spans[0].start, p.Ack) && !before(s.next, p.Ack) {
		f.take(s, 0, s.flight.cut(p.Ack), p, &c)
	}
	blocks := p.SACK()
	for i := 0; i < len(blocks); i += 8 {
		start, end := binary.BigEndian.Uint32(blocks[i:]), binary.BigEndian.Uint32(blocks[i+4:])
		if i == 0 && isDuplicateSACK(p.Ack, start, end, blocks[8:]) {
			s.takeBack(s.packets(end-start, p.HasTimestamp))
			c.untimed = true
		} else if end-start < maxFlightBytes && s.next-start < maxFlightBytes {
			from, to := s.flight.between(start, end)
			f.take(s, from, to, p, &c)
		}
	}
	if c.bytes > 0 {
		f.deliver(p.Time, d, c.bytes)
		if !c.untimed {
			f.timeCover(p, d, &c)
		}
	}
	if s.stalled {
		f.runs[d].start = p.Time // the receiver sets the pace, not the network
	}
}

// timeSYN skips a handshake in which a SYN was repeated, since the answer may be to either.
func (f *Flow) timeSYN(p *packet.Packet, d Direction) {
	s, receiver := &f.tcp.senders[d], &f.tcp.senders[d.Reverse()]
	// If the tap missed the answer itself, a later packet acknowledges the SYN.
	isAnswer := receiver.syns == 1 && (p.Flags&packet.SYN != 0 || p.Ack == s.origin && p.Seq == receiver.origin)
	if s.syns == 1 && isAnswer {
		f.path.measure(f.slice, d.afterTap(), p.Time.Sub(s.synAt), 1)
		f.path.timings++
	}
	s.synAt = 0
}

// take moves spans from the flight into c. A hole that is acknowledged was lost by the tap alone.
func (f *Flow) take(s *sender, from, to int, p *packet.Packet, c *cover) {
	for _, taken := range s.flight.spans()[from:to] {
		bytes := taken.end - taken.start
		packets := s.packets(bytes, p.HasTimestamp)
		if taken.state == hole && bytes > 1 {
			f.slice.Missed += uint64(packets)
			s.sent += packets
		}
		c.bytes, c.packets = c.bytes+bytes, c.packets+packets
		c.newest, c.untimed = max(c.newest, taken.at), c.untimed || taken.state != seen
	}
	s.flight.remove(from, to)
}

// isDuplicateSACK follows RFC 2883: the first block lies below the acknowledgement or within the second.
func isDuplicateSACK(ack, start, end uint32, rest []byte) bool {
	return !before(ack, end) || len(rest) >= 8 && !before(start, binary.BigEndian.Uint32(rest)) && !before(binary.BigEndian.Uint32(rest[4:]), end)
}

// takeBack uncounts the loss of what the receiver got twice.
func (s *sender) takeBack(packets uint32) {
	excused := min(packets, s.needless)
	disproved := min(packets-excused, s.disprovable)
	s.needless -= excused
	s.disprovable -= disproved
	s.lostAfter -= int32(disproved)
	// No repeat was counted for the rest, so one of each pair filled a hole, and the other had only been overtaken.
	overtaken := min(packets-excused-disproved, s.lostBefore)
	s.lostBefore, s.sent = s.lostBefore-overtaken, s.sent-overtaken
}

// timeCover times the newest segment covered, unless the receiver may have held its answer back.
func (f *Flow) timeCover(p *packet.Packet, d Direction, c *cover) {
	s, side, rtt := &f.tcp.senders[d], d.afterTap(), p.Time.Sub(c.newest)
	if rtt > firstTimeout+4*f.path.latest[side] { // the sender would have repeated it, so the tap missed the first answer
		return
	}
	f.path.timings += c.packets
	prompt := c.bytes > s.segmentSize() || len(p.SACK()) > 0 || f.path.nearFloor(side, rtt)
	if spans := s.flight.spans(); !prompt && len(spans) > 0 && spans[0].state == seen {
		// Data close behind would have arrived by now, had there been no queue.
		prompt = spans[0].at.Sub(c.newest) <= max(floorMargin, rtt/2) && s.next-spans[0].start >= s.segmentSize()/2
	}
	if !prompt && f.path.floor[side] > 0 {
		awake := c.newest.Sub(f.tcp.senders[d.Reverse()].lastSent) < radioSleep
		prompt = awake && rtt > f.path.floor[side]+longestAckDelay
	}
	if prompt {
		f.path.measure(f.slice, side, rtt, uint64(c.packets))
	}
}
