package packet

import "encoding/binary"

// maxHeaders bounds the headers read in a frame, and so how deep tunnels nest.
const maxHeaders = 32

// An Outcome says what became of a frame.
type Outcome uint8

// The outcomes of Decode.
const (
	Decoded   Outcome = iota
	NotIP             // ARP, spanning tree and the like
	Malformed         // its headers contradict themselves or were not captured
	Duplicate         // the mirror delivered it before
	Fragment          // it counts with the first fragment of its datagram
)

// A Decoder turns frames into packets. It remembers recent frames, to match
// fragments and mirror duplicates. The zero value is ready to use.
type Decoder struct {
	fragments fragmentTable
	recent    recentPackets
	// Cut counts the packets that are so.
	Cut uint64
}

// Orphans returns the number of fragments whose first fragment has not come.
func (d *Decoder) Orphans() uint64 { return d.fragments.orphans }

// Decode fills p with the innermost IP packet of a frame, if it returns Decoded.
func (d *Decoder) Decode(frame *Frame, p *Packet) Outcome {
	if !frame.Link.readable() {
		return Malformed
	}
	l, b := firstLayers[frame.Link], frame.Data
	uncaptured := max(frame.Length-len(b), 0)
	if l == layerEthernet { // the common case, without a turn of the loop
		if len(b) < ethernetHeader {
			return Malformed
		}
		l, b = etherType(b[ethernetHeader-2:]), b[ethernetHeader:]
	}
	for range maxHeaders {
		var size int
		if l != layerIPv4 && l != layerIPv6 && l != layerAnyIP {
			if l, size = peel(l, b); size > len(b) {
				return Malformed
			} else if l == layerNone {
				return NotIP
			}
			b = b[size:]
			continue
		}

		*p = Packet{}
		p.Time, p.Parts = frame.Time, 1
		var part fragment
		if !p.decodeIP(b, uncaptured, &part) {
			return Malformed
		}
		if part.offset > 0 {
			if p.Flow = p.FlowID(); d.recent.repeats(p, part.offset) {
				return Duplicate
			}
			return d.fragments.follow(p, &part)
		}
		if !p.decodeTransport() {
			return Malformed
		}
		tunnelled := false
		if p.mayBeTunnel() {
			l, size = p.tunnel()
			b = p.Payload()
			tunnelled = l != layerNone && size < len(b) && (p.Protocol != UDP || holdsPacket(l, b[size:]))
		}
		if p.Flow = p.FlowID(); !tunnelled && d.recent.repeats(p, 0) {
			return Duplicate
		}
		if p.IsCut {
			d.Cut++
		}
		if part.more {
			d.fragments.lead(p, &part, tunnelled)
		}
		if !tunnelled {
			return Decoded
		}
		uncaptured = int(p.PayloadLength) - len(b)
		b = b[size:]
	}
	return Malformed
}

// holdsPacket keeps other traffic that happens to use a tunnel's port from being
// taken for a tunnel: the inner headers must lead to IP, or to a frame that is plainly not.
func holdsPacket(l layer, b []byte) bool {
	const arp, lldp = 0x0806, 0x88cc
	for range maxHeaders {
		switch l {
		case layerIPv4, layerIPv6, layerAnyIP:
			return len(b) > 0 && (b[0] >= 0x45 && b[0] <= 0x4f || b[0]>>4 == 6)
		case arp, lldp:
			return true
		}
		var size int
		if l, size = peel(l, b); l == layerNone || size > len(b) {
			return false
		}
		b = b[size:]
	}
	return false
}

// decodeIP leaves everything after the IP headers in p.transport and p.PayloadLength.
func (p *Packet) decodeIP(b []byte, uncaptured int, part *fragment) bool {
	if len(b) < 20 {
		return false
	}
	var header, length int
	switch b[0] >> 4 {
	case 4:
		header, length = int(b[0]&15)*4, int(binary.BigEndian.Uint16(b[2:]))
		p.Src, p.Dst = ipv4At(b[12:]), ipv4At(b[16:])
		p.Protocol, p.ID = Protocol(b[9]), binary.BigEndian.Uint16(b[4:])
		field := binary.BigEndian.Uint16(b[6:])
		*part = fragment{id: uint32(p.ID), offset: uint32(field&0x1fff) * 8, more: field&0x2000 != 0}
	case 6:
		if len(b) < 40 {
			return false
		}
		p.Src, p.Dst = ipv6At(b[8:]), ipv6At(b[24:])
		p.Protocol, header = skipExtensions(b, part)
		if length = int(binary.BigEndian.Uint16(b[4:])); length > 0 || p.Protocol == noNextHeader {
			length += 40
		}
	default:
		return false
	}
	if length == 0 { // an offloaded segment, whose length the network card fills in
		length = min(len(b)+uncaptured, maxFrame)
	}
	if header < 20 || header > len(b) || header > length {
		return false
	}
	b = b[header:min(len(b), length)] // without the link's padding
	if p.Protocol == authentication && part.offset == 0 && len(b) >= 2 {
		size := (int(b[1]) + 2) * 4
		if size > len(b) {
			return false
		}
		p.Protocol, b, header = Protocol(b[0]), b[size:], header+size
	}
	p.Length, p.PayloadLength, p.transport = uint32(length), uint32(length-header), b
	return true
}

// Extension headers of IPv6. IPv4 shares the authentication header.
const (
	hopByHop           Protocol = 0
	routing            Protocol = 43
	fragmentation      Protocol = 44
	authentication     Protocol = 51
	noNextHeader       Protocol = 59
	destinationOptions Protocol = 60
)

// skipExtensions returns an IPv6 packet's protocol and the size of its headers,
// which exceeds len(b) where they are incomplete.
func skipExtensions(b []byte, part *fragment) (Protocol, int) {
	next, at := Protocol(b[6]), 40
	for part.offset == 0 && (next == hopByHop || next == routing || next == fragmentation || next == destinationOptions) {
		if at+8 > len(b) {
			return next, at + 8
		}
		size := 8 + 8*int(b[at+1])
		if next == fragmentation {
			field := binary.BigEndian.Uint16(b[at+2:])
			size, *part = 8, fragment{id: binary.BigEndian.Uint32(b[at+4:]), offset: uint32(field &^ 7), more: field&1 != 0}
		}
		next, at = Protocol(b[at]), at+size
	}
	return next, at
}

func (p *Packet) decodeTransport() bool {
	if !p.Protocol.HasPorts() {
		return true
	}
	b, header := p.transport, 8
	if len(b) < 4 {
		return false
	}
	p.SrcPort, p.DstPort = binary.BigEndian.Uint16(b), binary.BigEndian.Uint16(b[2:])
	switch p.Protocol {
	case UDP:
		if len(b) > header {
			p.Lead, p.HasLead = b[header], true
		}
	case SCTP:
		header = 12
	case TCP:
		if len(b) < 14 { // IPv6 at the old default snap length of 68 has no more
			p.IsCut, p.transportHeaderSize = true, uint8(len(b))
			isWhole := p.PayloadLength >= 20
			p.PayloadLength = 0
			return isWhole
		}
		if header = int(b[12]>>4) * 4; header < 20 {
			return false
		}
		p.Seq, p.Ack, p.Flags = binary.BigEndian.Uint32(b[4:]), binary.BigEndian.Uint32(b[8:]), Flags(b[13])
		if p.Window = 0xffff; len(b) >= 16 {
			p.Window = binary.BigEndian.Uint16(b[14:])
		}
		p.decodeOptions(b[:min(header, len(b))])
	}
	if uint32(header) > p.PayloadLength {
		return false
	}
	p.PayloadLength -= uint32(header)
	p.transportHeaderSize = uint8(min(header, len(b)))
	return true
}

// decodeOptions keeps what it can of options that are damaged or cut by the snap length.
func (p *Packet) decodeOptions(header []byte) {
	const end, padding, maxSegment, sack, timestamp = 0, 1, 2, 5, 8
	at := 20
	if len(header) >= 32 && binary.BigEndian.Uint32(header[20:]) == padding<<24|padding<<16|timestamp<<8|10 { // RFC 7323's layout
		p.HasTimestamp, p.Timestamp, p.Echo, at = true, binary.BigEndian.Uint32(header[24:]), binary.BigEndian.Uint32(header[28:]), 32
	}
	for at+1 < len(header) && header[at] != end {
		kind, size := header[at], int(header[at+1])
		if kind == padding {
			at++
			continue
		}
		if size < 2 {
			return
		}
		value := header[at+2 : min(at+size, len(header))]
		switch {
		case kind == timestamp && len(value) == 8:
			p.HasTimestamp, p.Timestamp, p.Echo = true, binary.BigEndian.Uint32(value), binary.BigEndian.Uint32(value[4:])
		case kind == sack:
			p.sackStart, p.sackEnd = uint8(at+2), uint8(at+2+len(value)&^7)
		case kind == maxSegment && len(value) == 2:
			p.MSS = binary.BigEndian.Uint16(value)
		}
		at += size
	}
}
