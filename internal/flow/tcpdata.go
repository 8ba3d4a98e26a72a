package flow

import (
	"time"

	"github.com/qoescope/qoescope/internal/packet"
)

// addData finds loss. Bytes that pass the tap a round trip late were lost before
// it; bytes that pass it twice without being acknowledged were lost after it.
func (f *Flow) addData(p *packet.Packet, d Direction, seq uint32) {
	s := &f.tcp.senders[d]
	now := span{at: p.Time, start: seq, end: seq + p.PayloadLength, order: uint32(p.ID)}
	if p.HasTimestamp {
		now.order = p.Timestamp
	}
	if p.Flags&packet.FIN != 0 {
		s.finished = true
		now.end++
	} else if p.PayloadLength == 1 && s.isProbe(&now) {
		return
	}
	if distance := int32(seq - s.next); distance > maxFlightBytes || distance < -maxFlightBytes {
		s.flight.remove(0, len(s.flight.spans())) // no window is this wide: start afresh
		s.next = seq
	}
	isOld := before(seq, s.next)
	if isOld && s.isCopy(p, &now) {
		return
	}
	s.ordered, s.lastOrder = s.ordered || s.lastOrder != 0 && s.lastOrder != now.order, now.order
	if p.PayloadLength > 0 {
		s.sent += s.packets(p.PayloadLength, p.HasTimestamp)
		f.beginDelivery(p, d)
	}
	if isOld {
		f.addOldData(p, d, now)
		now.start = s.next
	} else if seq != s.next {
		s.push(span{at: now.at, start: s.next, end: seq, order: now.order, state: hole})
	}
	s.followIDs(p, seq)
	if before(s.next, now.end) {
		s.push(now)
		s.next = now.end
	}
}

// isCopy knows a mirror's duplicate that came too late for the decoder: a sender's own repeat has a new order.
func (s *sender) isCopy(p *packet.Packet, now *span) bool {
	if !s.ordered && !s.numbers || before(s.next, now.end) {
		return false
	}
	from, to := s.flight.between(now.start, now.end)
	if from == to { // it has been acknowledged
		return s.compare(p, s.lastOrder) <= sentWith
	}
	old := &s.flight.spans()[from]
	return old.state != hole && s.compare(p, old.order) <= sentWith
}

// isProbe knows a keep-alive, which repeats the last acknowledged byte, and a probe of a shut window.
func (s *sender) isProbe(one *span) bool {
	spans := s.flight.spans()
	// With no acknowledgements to see, a repeated last byte is a keep-alive unless it was a message of its own.
	awaited := len(spans) > 0 && (s.acknowledged || spans[len(spans)-1].start == one.start)
	return s.stalled || one.end == s.next && !awaited
}

func (s *sender) push(next span) {
	if s.acknowledged {
		s.flight.push(next, maxSpans)
		return
	}
	// On a one-way mirror nothing will be timed, and nothing would ever leave the flight.
	if spans := s.flight.spans(); len(spans) >= maxOneWaySpans/2 {
		if last := &spans[len(spans)-1]; last.state == seen && next.state == seen && last.end == next.start && next.end-last.start < maxFlightBytes/2 {
			last.end = next.end
			return
		}
	}
	s.flight.push(next, maxOneWaySpans)
}

func (f *Flow) addOldData(p *packet.Packet, d Direction, now span) {
	s := &f.tcp.senders[d]
	from, to := s.flight.between(now.start, now.end)
	var lateBytes, repeatedBytes uint32
	for i, spans := from, s.flight.spans(); i < to; i++ {
		old := &spans[i]
		soon, sent := now.at.Sub(old.at) < f.path.reorderWindow(), s.compare(p, old.order)
		switch {
		case old.state == hole:
			if !soon && sent != sentEarlier {
				lateBytes += old.end - old.start
			}
			old.state = seen
		case soon && now.order == old.order && sent != sentLater: // a copy, made by the network or a slow mirror
			continue
		default:
			repeatedBytes += old.end - old.start
			old.state = repeated
		}
		old.at, old.order = now.at, now.order
	}
	if p.PayloadLength == 0 {
		return
	}
	if lateBytes > 0 {
		lost := s.packets(min(lateBytes, p.PayloadLength), p.HasTimestamp)
		s.lostBefore += lost
		s.sent += lost
	}
	if repeatedBytes > 0 {
		lost := s.packets(min(repeatedBytes, p.PayloadLength), p.HasTimestamp)
		s.lostAfter += int32(lost)
		s.disprovable += lost
		f.noteStall(d, now.at)
	} else if from == to {
		s.needless++
	}
}

// noteStall counts the time that a transfer has waited in vain. A lone message is no transfer, since its
// receiver may be asleep, and the wait is capped, since its receiver may have left.
func (f *Flow) noteStall(d Direction, now packet.Time) {
	const longestStall = time.Minute
	s, since := &f.tcp.senders[d], f.runs[d].mark
	isTransfer := since != 0 && s.acknowledged && !s.stalled && s.next-s.flight.spans()[0].start > s.segmentSize()
	if isTransfer && now.Sub(since) >= shortestOutage+4*(f.path.latest[Access]+f.path.latest[Internet]) {
		upTo := min(now, since.Add(longestStall))
		f.addOutage(upTo.Sub(max(since, s.stallCounted)), d.afterTap())
		s.stallCounted = upTo
	}
}
