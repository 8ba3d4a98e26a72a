package packet

import (
	"encoding/binary"
	"time"

	"github.com/cespare/xxhash/v2"
)

// A mirror of both directions of two ports delivers packets twice. The copy may have
// another MAC address, VLAN or TTL, so only what a router leaves alone is compared.
const (
	duplicateWindow = 10 * time.Millisecond
	// Without an IP identifier a sender's own repeat is identical too, so the copy must be closer.
	anonymousWindow = time.Millisecond
	// minCompared is a UDP header and enough payload to tell two packets of a stream apart.
	minCompared = 14
)

type sighting struct {
	fingerprint uint64
	at          Time
}

// recentPackets holds the last four packets of each bucket, which fill one cache line.
type recentPackets [1024][4]sighting

// repeats reports whether the same packet was just seen, and remembers it otherwise.
// A datagram's fragments may differ in nothing but their offset.
func (r *recentPackets) repeats(p *Packet, offset uint32) bool {
	window := duplicateWindow
	if p.ID == 0 {
		if len(p.transport) < minCompared && len(p.Payload()) < int(p.PayloadLength) {
			return false
		}
		window = anonymousWindow
	}
	fingerprint := mix(hashStart(p.transport)^p.Src.Hash(), p.Dst.Hash()^uint64(offset)<<48^uint64(p.ID)<<32^uint64(p.Length))
	b := &r[fingerprint%uint64(len(r))]
	if b[0].fingerprint == fingerprint || b[1].fingerprint == fingerprint || b[2].fingerprint == fingerprint || b[3].fingerprint == fingerprint {
		for _, seen := range b {
			if seen.fingerprint == fingerprint && p.Time.Sub(seen.at).Abs() < window {
				return true
			}
		}
	}
	b[3], b[2], b[1], b[0] = b[2], b[1], b[0], sighting{fingerprint, p.Time}
	return false
}

// hashStart hashes up to 64 bytes. Its reads overlap rather than branch on the length, which no processor can predict.
func hashStart(b []byte) uint64 {
	const step = 16
	last := len(b) - step
	if last < 0 {
		return xxhash.Sum64(b)
	}
	at := func(i int) uint64 {
		words := (*[step]byte)(b[i : i+step])
		return mix(binary.LittleEndian.Uint64(words[:]), binary.LittleEndian.Uint64(words[8:]))
	}
	return at(0) + 3*at(min(step, last)) + 5*at(min(2*step, last)) + 7*at(min(3*step, last))
}
