package collect

import (
	"math/bits"
	"time"

	"github.com/qoescope/qoescope/internal/packet"
)

// traceSlots take 16 MiB, once a total has been forgotten.
const traceSlots = 1 << 22

// A ledger holds flows' totals by the hash of their flowKey.
type ledger struct {
	// Most flows are reported once, and must not push out those that go on.
	once, again *recent[uint64, total]
	// traces have, in two slots for each forgotten flow, at least the second of its last record. One
	// time for all would be simpler, but would make a busy exporter's every long flow seem forgotten.
	traces []uint32
}

func newLedger(limit int) *ledger {
	l := &ledger{once: newRecent[uint64, total](limit), again: newRecent[uint64, total](limit)}
	l.once.evicted, l.again.evicted = l.trace, l.trace
	return l
}

func slotsOf(key uint64) [2]uint64 {
	return [2]uint64{key % traceSlots, bits.RotateLeft64(key, 32) % traceSlots}
}

func secondOf(t packet.Time) uint32 { return uint32(t / packet.Time(time.Second)) }

func (l *ledger) trace(key uint64, forgotten total) {
	if l.traces == nil {
		l.traces = make([]uint32, traceSlots)
	}
	for _, slot := range slotsOf(key) {
		l.traces[slot] = max(l.traces[slot], secondOf(forgotten.last))
	}
}

func (l *ledger) mayHaveForgotten(key uint64, began packet.Time) bool {
	slots := slotsOf(key)
	return l.traces != nil && min(l.traces[slots[0]], l.traces[slots[1]]) >= secondOf(began)
}

// at returns a flow's total, which is zero if the flow is new or may have been forgotten.
func (l *ledger) at(key uint64, began packet.Time) (kept *total, isForgotten bool) {
	if kept = l.again.find(key); kept != nil {
		return kept, false
	}
	if first := l.once.find(key); first != nil {
		l.once.remove(key)
		kept = l.again.at(key)
		*kept = *first
		return kept, false
	}
	if l.mayHaveForgotten(key, began) {
		return l.again.at(key), true
	}
	return l.once.at(key), false
}

func (l *ledger) remove(key uint64) {
	l.once.remove(key)
	l.again.remove(key)
}
