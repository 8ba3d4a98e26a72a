package flow

import (
	"time"

	"github.com/qoescope/qoescope/internal/packet"
)

// A sending says when a packet left its sender, beside another. It tells one that was overtaken or copied from one that was sent again.
type sending uint8

const (
	sentEarlier sending = iota
	sentWith            // at the same moment, for all that shows
	sentLater
)

// furthestOvertaken is in packets. It is short, because some hosts' identifiers are random.
const furthestOvertaken = 128

// compare takes the other packet's order, as in a span.
func (s *sender) compare(p *packet.Packet, order uint32) sending {
	switch {
	case !p.HasTimestamp && uint16(order) == p.ID:
		return sentWith
	case !p.HasTimestamp && uint16(order)-p.ID <= furthestOvertaken, p.HasTimestamp && before(p.Timestamp, order):
		return sentEarlier
	case !p.HasTimestamp || p.Timestamp != order:
		return sentLater
	// A timestamp lasts a millisecond or more, in which a sender nearby can have learnt of a loss.
	case !s.numbers:
		return sentWith
	case int16(p.ID-s.nextID) < 0:
		return sentEarlier
	}
	return sentLater
}

// followIDs takes each packet of data before next has passed it.
func (s *sender) followIDs(p *packet.Packet, seq uint32) {
	ahead := p.ID - s.nextID
	if !before(seq, s.next) {
		s.identifies = s.identifies || p.ID != 0
		s.numbers = s.identifies && uint32(ahead) < furthestOvertaken+(seq-s.next)/s.segmentSize()
	} else if int16(ahead) < 0 {
		return
	}
	s.nextID = p.ID + uint16(s.packets(p.PayloadLength, p.HasTimestamp))
}

// hidesOrder says that a packet that is sent again can't be told from a copy, or from one that was overtaken: it has
// no identifier, as in IPv6, and comes within one timestamp. Its loss would be a guess.
func (f *Flow) hidesOrder(s *sender) bool {
	const tick = time.Millisecond
	return !s.identifies && min(f.path.floor[Access], f.path.floor[Internet]) > 0 && f.path.wholeFloor() < tick && f.slice.WholeRTT.Median() < tick
}
