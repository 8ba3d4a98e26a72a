package flow

import "github.com/qoescope/qoescope/internal/packet"

// A flowTable finds flows by linear probing. Unlike a map it takes the ID that
// the decoder computed, and lets a fetcher look ahead. It is at most half full.
type flowTable struct {
	slots []slot
	size  int
}

const fewestSlots = 16

type slot struct {
	key  uint64
	flow *Flow
}

func newFlowTable() flowTable { return flowTable{slots: make([]slot, fewestSlots)} }

func (t *flowTable) mask() uint64 { return uint64(len(t.slots) - 1) }

// find returns the flow that an ID is a direction of, or nil.
func (t *flowTable) find(id packet.FlowID) *Flow {
	for i := id.Key(); ; i++ {
		if s := &t.slots[i&t.mask()]; s.key == id.Key() || s.flow == nil {
			return s.flow
		}
	}
}

func (t *flowTable) insert(f *Flow) {
	if t.size++; 2*t.size > len(t.slots) {
		t.resize(2 * len(t.slots))
	}
	t.place(slot{f.id.Key(), f})
}

func (t *flowTable) shrink() {
	if len(t.slots) > fewestSlots && 16*t.size < len(t.slots) {
		t.resize(len(t.slots) / 2)
	}
}

func (t *flowTable) resize(slots int) {
	old := t.slots
	t.slots = make([]slot, slots)
	clear(t.slots) // a new page that is read before it is written faults twice
	for _, s := range old {
		if s.flow != nil {
			t.place(s)
		}
	}
}

func (t *flowTable) place(s slot) {
	i := s.key
	for t.slots[i&t.mask()].flow != nil {
		i++
	}
	t.slots[i&t.mask()] = s
}

// remove closes the gap with the later slots that could have been in it.
func (t *flowTable) remove(f *Flow) {
	mask, gap := t.mask(), f.id.Key()
	for t.slots[gap&mask].flow != f {
		gap++
	}
	for i := gap + 1; t.slots[i&mask].flow != nil; i++ {
		if s := t.slots[i&mask]; (i-s.key)&mask >= i-gap {
			t.slots[gap&mask], gap = s, i
		}
	}
	t.slots[gap&mask] = slot{}
	t.size--
}
