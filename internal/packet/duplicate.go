package packet

import (
	"bytes"
	"encoding/binary"
	"time"
)

// A mirror of both directions of two ports delivers packets twice. The copy may have
// another MAC address, VLAN or TTL, so only what a router leaves alone is compared.
const (
	// duplicateWindow allows for a queue between the two ports, and is below TCP's shortest timeout.
	duplicateWindow = 100 * time.Millisecond
	// Without an IP identifier or a timestamp, TCP's fast retransmission is identical too, so the copy must be closer.
	anonymousWindow = time.Millisecond
	// minCompared is a UDP header and enough payload to tell two packets of a stream apart.
	minCompared = 14
	// compared takes in a TCP header with its timestamps and first selective acknowledgement.
	compared = 48
)

// masks, from index i on, keeps all but the last i of the compared bytes.
var masks = [64 + compared]byte(append(bytes.Repeat([]byte{0xff}, compared), make([]byte, 64)...))

type sighting struct {
	fingerprint uint64
	at          Time
}

// recentPackets holds the last four packets of each bucket, which fill one cache line.
type recentPackets [1024][4]sighting

// repeats reports whether the same packet was just seen, and remembers it otherwise.
// A datagram's fragments may differ in nothing but their offset.
func (r *recentPackets) repeats(p *Packet, offset uint32) bool {
	size := len(p.transport)
	if size < minCompared && p.ID == 0 && (p.IsCut || size-int(p.transportHeaderSize) < int(p.PayloadLength)) {
		return false
	}
	// Reading past the packet and masking spares a branch on its length, which no processor can predict.
	b := p.transport[:cap(p.transport)]
	if len(b) < compared {
		b = append(make([]byte, 0, compared), b...)
	}
	short := compared - size
	start, mask := (*[compared]byte)(b[:compared]), (*[compared]byte)(masks[short&^(short>>63)&63:])
	word := func(i int) uint64 {
		return binary.LittleEndian.Uint64(start[i:]) & binary.LittleEndian.Uint64(mask[i:])
	}
	contents := mix(word(0), word(8)) + 3*mix(word(16), word(24)) + 5*mix(word(32), word(40))
	// The bucket must be the same in every run, which a flow's ID is not.
	contents = mix(contents^p.Src.low, uint64(offset)<<48^uint64(p.ID)<<32^uint64(p.Length))
	seen, fingerprint := &r[contents%uint64(len(r))], contents^uint64(p.Flow)
	if seen[0].isOf(p, fingerprint) || seen[1].isOf(p, fingerprint) || seen[2].isOf(p, fingerprint) || seen[3].isOf(p, fingerprint) {
		return true
	}
	seen[3], seen[2], seen[1], seen[0] = seen[2], seen[1], seen[0], sighting{fingerprint, p.Time}
	return false
}

func (s *sighting) isOf(p *Packet, fingerprint uint64) bool {
	if s.fingerprint != fingerprint {
		return false
	}
	apart := max(p.Time-s.at, s.at-p.Time)
	return apart < Time(anonymousWindow) || apart < Time(duplicateWindow) && (p.ID != 0 || p.HasTimestamp || p.Protocol != TCP || p.Flags&SYN != 0)
}
