package packet

import (
	"encoding/binary"
	"math/bits"
	"net/netip"
	"time"

	"github.com/cespare/xxhash/v2"
)

// A mirror of both directions of two ports delivers packets twice. The copy may have
// another MAC address, VLAN or TTL, so only what a router leaves alone is compared.
const (
	duplicateWindow = 10 * time.Millisecond
	// Without an IP identifier a sender's own repeat is identical too, so the copy must be closer.
	anonymousWindow = time.Millisecond
	comparedBytes   = 64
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
func (r *recentPackets) repeats(p *Packet) bool {
	window, compared := duplicateWindow, p.transport[:min(len(p.transport), comparedBytes)]
	if p.ID == 0 {
		if len(compared) < minCompared && len(p.Payload()) < int(p.PayloadLength) {
			return false
		}
		window = anonymousWindow
	}
	fingerprint := mix(xxhash.Sum64(compared)^HashAddr(p.Src), bits.RotateLeft64(HashAddr(p.Dst), 31)^uint64(p.ID)<<32^uint64(p.Length))
	bucket := &r[fingerprint%uint64(len(r))]
	for i := range bucket {
		if bucket[i].fingerprint == fingerprint && p.Time.Sub(bucket[i].at).Abs() < window {
			return true
		}
	}
	bucket[3], bucket[2], bucket[1], bucket[0] = bucket[2], bucket[1], bucket[0], sighting{fingerprint, p.Time}
	return false
}

// HashAddr returns a hash of an address that is the same in every run.
func HashAddr(a netip.Addr) uint64 {
	b := a.As16()
	return mix(binary.LittleEndian.Uint64(b[:]), binary.LittleEndian.Uint64(b[8:]))
}

func mix(a, b uint64) uint64 {
	high, low := bits.Mul64(a^0x9e3779b97f4a7c15, b^0xc2b2ae3d27d4eb4f)
	return high ^ low
}
