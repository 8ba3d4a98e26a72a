package flow

import (
	"slices"

	"github.com/qoescope/qoescope/internal/packet"
)

// Limits on the data that is followed until it is acknowledged. The oldest is forgotten past them.
const (
	maxSpans       = 1 << 15
	maxOneWaySpans = 1 << 7
	maxFlightBytes = 1 << 28
	// A flight is also forgotten once it has moved or visited so many spans, less an allowance for each
	// new one. A burst of two thousand holes stays below it; a sender that means harm doesn't.
	maxToil, toilAllowance = 1 << 24, 512
)

type spanState uint8

const (
	seen     spanState = iota
	hole               // later bytes have passed the tap, but these have not
	repeated           // seen more than once, so that an acknowledgement times nothing
)

// A span is a range of sequence numbers that is not yet acknowledged.
type span struct {
	at         packet.Time // when it passed, or when it was missed
	start, end uint32
	order      uint32 // the sender's timestamp or else IP identifier; of a hole, that of the packet after it
	state      spanState
}

// before compares sequence numbers, which wrap.
func before(a, b uint32) bool { return int32(a-b) < 0 }

// A flight is one direction's unacknowledged spans, in order.
type flight struct {
	buffer     []span
	head, toil int32
}

func (f *flight) spans() []span { return f.buffer[f.head:] }

func (f *flight) push(s span, limit int) {
	if f.head > 0 && len(f.buffer) == cap(f.buffer) && 2*int(f.head) >= len(f.buffer) {
		f.buffer, f.head = f.buffer[:copy(f.buffer, f.spans())], 0
	}
	f.buffer, f.toil = append(f.buffer, s), max(f.toil-toilAllowance, 0)
	for len(f.spans()) > limit || s.end-f.buffer[f.head].end > maxFlightBytes {
		f.head++
	}
}

// cut makes seq a boundary, and returns the index of the first span that starts at or after it.
func (f *flight) cut(seq uint32) int {
	spans := f.spans()
	i, limit := 0, len(spans)
	for i < limit {
		if middle := (i + limit) / 2; before(seq, spans[middle].end) {
			limit = middle
		} else {
			i = middle + 1
		}
	}
	if i == len(spans) || !before(spans[i].start, seq) {
		return i
	}
	front := spans[i]
	front.end, spans[i].start = seq, seq
	if f.head > 0 { // the front of a flight is near the cut, so moving it is cheap
		f.head--
		copy(f.spans(), spans[:i])
		f.spans()[i], f.toil = front, f.toil+int32(i)
	} else {
		f.buffer, f.toil = slices.Insert(f.buffer, i, front), f.toil+int32(len(spans)-i)
	}
	return i + 1
}

// between returns the indexes of the spans in a range, cutting those that cross its ends.
func (f *flight) between(start, end uint32) (from, to int) {
	if f.toil > maxToil {
		*f = flight{}
	} else if len(f.spans()) > 2*maxSpans { // only cuts can get here
		f.head += maxSpans
	}
	from = f.cut(start)
	to = max(f.cut(end), from)
	f.toil += 8 * int32(to-from) // visiting costs more than moving
	return from, to
}

func (f *flight) remove(from, to int) {
	if from == to { // as for each block that a SACK repeats
		return
	}
	spans := f.spans()
	f.toil += int32(copy(spans[to-from:], spans[:from]))
	if f.head += int32(to - from); int(f.head) == len(f.buffer) {
		f.buffer, f.head = f.buffer[:0], 0
	}
}
