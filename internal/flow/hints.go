package flow

import (
	"hash/maphash"
	"time"

	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/sniff"
	"github.com/qoescope/qoescope/internal/subscriber"
)

// A generation of hints is dropped when the one after it is this old or this large.
// Applications keep addresses long past their DNS lifetime.
const (
	hintLifetime = time.Hour
	maxHints     = 1 << 13
)

// A hintKey is a server as one subscriber knows it, or one of the subscriber's own ports.
// An address can serve other names to others, so hints are never shared.
type hintKey struct {
	owner  subscriber.Key
	server packet.Address
	port   uint64 // so wide that the key has no padding, and is hashed in one piece
}

var hintSeed = maphash.MakeSeed()

// id stands for a key in a sixth of its size, as a packet.FlowID does for a tuple.
func (k hintKey) id() uint64 { return maphash.Comparable(hintSeed, k) }

type hint struct {
	resolved, greeted string
	application       sniff.Protocol
}

// hints remembers what DNS answers and earlier flows said, for flows that say nothing themselves.
type hints struct {
	newer, older map[uint64]hint
	since        packet.Time
}

func (h *hints) get(k hintKey) hint {
	if h.newer == nil && h.older == nil {
		return hint{}
	}
	id := k.id()
	if found, ok := h.newer[id]; ok {
		return found
	}
	return h.older[id]
}

func (h *hints) put(k hintKey, v hint) {
	if len(h.newer) >= maxHints {
		h.older, h.newer = h.newer, nil
	}
	if h.newer == nil {
		h.newer = map[uint64]hint{}
	}
	h.newer[k.id()] = v
}

func (h *hints) advance(now packet.Time) {
	if h.since == 0 {
		h.since = now
	} else if now.Sub(h.since).Abs() > hintLifetime {
		h.older, h.newer, h.since = h.newer, nil, now
	}
}

func (f *Flow) serverKey() hintKey { return hintKey{owner: f.owner.Key(), server: f.up.Dst} }
func (f *Flow) portKey() hintKey   { return hintKey{owner: f.owner.Key(), port: uint64(f.up.SrcPort)} }

func (h *hints) resolve(asker subscriber.Key, answer *sniff.DNSMessage) {
	for _, address := range answer.Addresses {
		h.put(hintKey{owner: asker, server: packet.AddressOf(address)}, hint{resolved: answer.Name})
	}
}

func (h *hints) resolvedName(f *Flow) string { return h.get(f.serverKey()).resolved }

// learn notes what a flow's last payload has added to what was known before it.
func (h *hints) learn(f *Flow, before *sniff.Inspector) {
	in := &f.inspector
	// These protocols' other connections are encrypted or bare data, on any port.
	spreads := in.Protocol != before.Protocol && (in.Protocol == sniff.BitTorrent || in.Protocol == sniff.FTP)
	if !spreads && in.Name == before.Name {
		return
	}
	known := h.get(f.serverKey())
	if known.greeted = in.Name; spreads {
		known.application = in.Protocol
	}
	h.put(f.serverKey(), known)
	if in.Protocol == sniff.BitTorrent && f.up.Protocol == packet.UDP {
		h.put(f.portKey(), hint{application: sniff.BitTorrent})
	}
}

func (h *hints) recall(f *Flow, c *Clues) {
	known := h.get(f.serverKey())
	c.NeighbourName = known.greeted
	if c.Application == sniff.Unknown && c.Media == NoMedia && f.up.DstPort >= firstUnprivilegedPort {
		if c.Application = known.application; c.Application == sniff.Unknown {
			c.Application = h.get(f.portKey()).application
		}
	}
}
