package packet

import (
	"math"
	"time"
)

// Fragments are matched, not reassembled: the first holds every header that is
// measured, and the rest need only its ports. So none is copied or held back.

const (
	fragmentPatience = 2 * time.Second // short, since a busy tunnel soon reuses its 16-bit identifiers
	maxDatagrams     = 1 << 14
)

type fragment struct {
	id, offset uint32
	more       bool
}

type datagramKey struct {
	src, dst Address
	id       uint32
}

type datagram struct {
	seen             Time
	led, tunnelled   bool
	protocol         Protocol
	srcPort, dstPort uint16
	earlyParts       uint16 // fragments that overtook the first
	earlyBytes       uint32
	headerSeq        uint32 // the TCP sequence number that offset 0 would have
	size, received   uint32 // size is 0 until the last fragment comes
}

// A fragmentTable holds two generations of datagrams and drops the older when the newer is full.
type fragmentTable struct {
	newer, older map[datagramKey]datagram
	orphans      uint64
}

func (t *fragmentTable) take(p *Packet, part *fragment, size uint32) (datagramKey, datagram) {
	key := datagramKey{p.Src, p.Dst, part.id}
	d, found := t.newer[key]
	if !found {
		d = t.older[key]
		delete(t.older, key)
	}
	complete := d.size > 0 && d.received >= d.size
	if p.Time.Sub(d.seen).Abs() > fragmentPatience || complete && p.Time.Sub(d.seen).Abs() > duplicateWindow {
		d = datagram{}
	}
	d.seen = p.Time
	if d.received += size; !part.more {
		d.size = part.offset + size
	}
	return key, d
}

func (t *fragmentTable) put(key datagramKey, d datagram) {
	if t.newer == nil || len(t.newer) >= maxDatagrams {
		t.older, t.newer = t.newer, map[datagramKey]datagram{}
	}
	t.newer[key] = d
}

// lead notes a first fragment. A tunnelled packet's own header gives its whole length.
func (t *fragmentTable) lead(p *Packet, part *fragment, tunnelled bool) {
	header := uint32(p.transportHeaderSize)
	key, d := t.take(p, part, header+p.PayloadLength)
	t.orphans -= uint64(d.earlyParts)
	p.Parts += d.earlyParts
	p.Length += d.earlyBytes
	d.led, d.tunnelled, d.earlyParts, d.earlyBytes = true, tunnelled, 0, 0
	d.protocol, d.srcPort, d.dstPort, d.headerSeq = p.Protocol, p.SrcPort, p.DstPort, p.Seq-header
	t.put(key, d)
}

// follow gives a later fragment the ports of its first.
func (t *fragmentTable) follow(p *Packet, part *fragment) Outcome {
	key, d := t.take(p, part, p.PayloadLength)
	if !d.led {
		t.orphans++
		if d.earlyParts < math.MaxUint8 {
			d.earlyParts++
			d.earlyBytes += p.Length
		}
	}
	t.put(key, d)
	if !d.led || d.tunnelled {
		return Fragment
	}
	p.Protocol, p.SrcPort, p.DstPort = d.protocol, d.srcPort, d.dstPort
	p.Seq, p.Flow = d.headerSeq+part.offset, p.FlowID()
	return Decoded
}
