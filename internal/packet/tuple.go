package packet

import (
	"encoding/binary"
	"math/bits"
	"math/rand/v2"
	"net/netip"
)

// An Address is an IP address, with IPv4 mapped into IPv6. It holds no pointer
// and can be hashed in registers, which netip.Addr can't.
type Address struct{ high, low uint64 }

const mappedIPv4 = 0xffff << 32

func ipv4At(b []byte) Address { return Address{low: mappedIPv4 | uint64(binary.BigEndian.Uint32(b))} }
func ipv6At(b []byte) Address {
	return Address{binary.BigEndian.Uint64(b), binary.BigEndian.Uint64(b[8:])}
}

// AddressOf converts an address.
func AddressOf(ip netip.Addr) Address {
	b := ip.As16()
	return ipv6At(b[:])
}

// IP converts the address back.
func (a Address) IP() netip.Addr {
	if a.high == 0 && a.low>>32 == mappedIPv4>>32 {
		return netip.AddrFrom4([4]byte{byte(a.low >> 24), byte(a.low >> 16), byte(a.low >> 8), byte(a.low)})
	}
	var b [16]byte
	binary.BigEndian.PutUint64(b[:], a.high)
	binary.BigEndian.PutUint64(b[8:], a.low)
	return netip.AddrFrom16(b)
}

// Hash is the same in every run.
func (a Address) Hash() uint64 { return mix(a.high, a.low) }

func mix(a, b uint64) uint64 { return fold(a^0x9e3779b97f4a7c15, b^0xc2b2ae3d27d4eb4f) }

func fold(a, b uint64) uint64 {
	high, low := bits.Mul64(a, b)
	return high ^ low
}

// A Tuple names one direction of a flow. Tags and tunnel ids are left out, since they may differ by direction.
type Tuple struct {
	Src, Dst         Address
	SrcPort, DstPort uint16
	Protocol         Protocol
}

// Reverse returns the other direction.
func (t *Tuple) Reverse() Tuple { return Tuple{t.Dst, t.Src, t.DstPort, t.SrcPort, t.Protocol} }

// secret differs in each process, so that no sender can choose flows that collide.
var secret = [3]uint64{rand.Uint64(), rand.Uint64(), rand.Uint64() | 1}

// A FlowID stands for a tuple. The two directions of a flow differ in its lowest bit alone. It is
// a keyed hash, so a new flow takes the ID of one among a million open ones once in 10^13 times.
// It differs between runs, so no result may depend on its value.
type FlowID uint64

// Key returns what both directions share.
func (id FlowID) Key() uint64 { return uint64(id >> 1) }

// FlowID returns the tuple's ID.
func (t *Tuple) FlowID() FlowID {
	base := secret[0] + uint64(t.Protocol)<<16*secret[2]
	src := fold(t.Src.high^(base+uint64(t.SrcPort)*secret[2]), t.Src.low^secret[1])
	dst := fold(t.Dst.high^(base+uint64(t.DstPort)*secret[2]), t.Dst.low^secret[1])
	src, dst = fold(src, src^secret[0]), fold(dst, dst^secret[0]) // so that no two sums agree by their structure
	_, isLess := bits.Sub64(src, dst, 0)
	return FlowID((src+dst)<<1 | isLess)
}
