package flow

import "github.com/qoescope/qoescope/internal/packet"

// A flowTable finds flows by linear probing. Unlike a map it takes the hash that
// the decoder computed, and lets a fetcher look ahead. It is at most half full.
type flowTable struct {
	slots []slot
	size  int
}

const fewestSlots = 16

type slot struct {
	hash uint64
	flow *Flow
}

func (t *flowTable) mask() uint64 { return uint64(len(t.slots) - 1) }

// find returns a tuple's flow and its direction in that, or nil.
func (t *flowTable) find(tuple *packet.Tuple, hash uint64) (*Flow, Direction) {
	for i := hash; t.size > 0; i++ {
		s := &t.slots[i&t.mask()]
		if s.flow == nil {
			break
		}
		if s.hash != hash {
			continue
		}
		if sameFlow, sameWay := s.flow.up.Matches(tuple); sameFlow && sameWay {
			return s.flow, Up
		} else if sameFlow {
			return s.flow, Down
		}
	}
	return nil, Up
}

func (t *flowTable) insert(f *Flow) {
	if t.size++; 2*t.size > len(t.slots) {
		t.resize(max(2*len(t.slots), fewestSlots))
	}
	t.place(slot{f.up.FlowHash(), f})
}

func (t *flowTable) shrink() {
	if len(t.slots) > fewestSlots && 16*t.size < len(t.slots) {
		t.resize(len(t.slots) / 2)
	}
}

func (t *flowTable) resize(slots int) {
	old := t.slots
	t.slots = make([]slot, slots)
	for _, s := range old {
		if s.flow != nil {
			t.place(s)
		}
	}
}

func (t *flowTable) place(s slot) {
	i := s.hash
	for t.slots[i&t.mask()].flow != nil {
		i++
	}
	t.slots[i&t.mask()] = s
}

// remove closes the gap with the later slots that could have been in it.
func (t *flowTable) remove(f *Flow) {
	mask, gap := t.mask(), f.up.FlowHash()
	for t.slots[gap&mask].flow != f {
		gap++
	}
	for i := gap + 1; t.slots[i&mask].flow != nil; i++ {
		if s := t.slots[i&mask]; (i-s.hash)&mask >= i-gap {
			t.slots[gap&mask], gap = s, i
		}
	}
	t.slots[gap&mask] = slot{}
	t.size--
}
