package packet

import (
	"encoding/binary"
	"fmt"
)

// LinkType is a link-layer header type of tcpdump.org's registry.
type LinkType uint16

// The link types that can be decoded.
const (
	LinkNull      LinkType = 0
	LinkEthernet  LinkType = 1
	LinkPPP       LinkType = 9
	LinkRawBSD    LinkType = 12
	LinkRawOpen   LinkType = 14
	LinkPPPSerial LinkType = 50
	LinkPPPoE     LinkType = 51
	LinkRaw       LinkType = 101
	LinkCiscoHDLC LinkType = 104
	LinkLoop      LinkType = 108
	LinkCooked    LinkType = 113
	LinkIPv4      LinkType = 228
	LinkIPv6      LinkType = 229
	LinkCooked2   LinkType = 276
)

const ethernetHeader = 14

// A layer is a kind of header: an EtherType, or a number below them for headers that have none.
type layer uint16

const (
	layerNone     layer = 0 // nothing that leads to IP
	layerAnyIP    layer = 1 // its version is in its first byte
	layerNull     layer = 2
	layerCooked   layer = 3
	layerCooked2  layer = 4
	layerHDLC     layer = 5
	layerLLC      layer = 6
	layerIPv4     layer = 0x0800
	layerERSPAN3  layer = 0x22eb
	layerEthernet layer = 0x6558
	layerVLAN     layer = 0x8100
	layerIPv6     layer = 0x86dd
	layerPPP      layer = 0x880b
	layerMPLS     layer = 0x8847
	layerMPLSCast layer = 0x8848
	layerPPPoE    layer = 0x8864
	layerQinQ     layer = 0x88a8
	layerERSPAN2  layer = 0x88be
	layerOldQinQ  layer = 0x9100
	layerOldQinQ2 layer = 0x9200

	firstEtherType = 0x0600 // below it, the field is an 802.3 length
)

var firstLayers = [...]layer{
	LinkNull: layerNull, LinkLoop: layerNull, LinkEthernet: layerEthernet, LinkCiscoHDLC: layerHDLC,
	LinkPPP: layerPPP, LinkPPPSerial: layerPPP, LinkPPPoE: layerPPPoE, LinkCooked: layerCooked, LinkCooked2: layerCooked2,
	LinkRaw: layerAnyIP, LinkRawBSD: layerAnyIP, LinkRawOpen: layerAnyIP, LinkIPv4: layerAnyIP, LinkIPv6: layerAnyIP,
}

// knownUnreadable names the link types that people most often capture by mistake.
var knownUnreadable = map[LinkType]string{
	105: " (802.11)", 127: " (802.11 radiotap)", 149: " (Apple PKTAP)", 258: " (Apple PKTAP)", 239: " (NFLOG)", 253: " (netlink)",
}

func (l LinkType) readable() bool { return int(l) < len(firstLayers) && firstLayers[l] != layerNone }

func (l LinkType) check() error {
	if l.readable() {
		return nil
	}
	return fmt.Errorf("can't read link type %d%s; capture on an Ethernet, Linux cooked, raw IP, loopback or PPP interface", l, knownUnreadable[l])
}

func etherType(b []byte) layer {
	if v := binary.BigEndian.Uint16(b); v >= firstEtherType {
		return layer(v)
	}
	return layerLLC
}

// peel reads one header below IP. It returns the next layer and the header's
// size, which exceeds len(b) where the header is incomplete.
func peel(l layer, b []byte) (next layer, size int) {
	switch l {
	case layerEthernet:
		return typed(b, ethernetHeader-2, ethernetHeader)
	case layerVLAN, layerQinQ, layerOldQinQ, layerOldQinQ2, layerHDLC:
		return typed(b, 2, 4)
	case layerCooked:
		return typed(b, 14, 16)
	case layerCooked2:
		return typed(b, 0, 20)
	case layerLLC:
		if len(b) >= 8 && string(b[:5]) == "\xaa\xaa\x03\x00\x00" { // SNAP
			return typed(b, 6, 8)
		}
	case layerNull: // the address family is in the capturing host's byte order
		if len(b) < 4 {
			return layerNone, 4
		}
		switch b[0] | b[3] {
		case 2, 10, 24, 28, 30:
			return layerAnyIP, 4
		}
	case layerPPPoE:
		return layerPPP, 6
	case layerPPP:
		return peelPPP(b)
	case layerMPLS, layerMPLSCast:
		return peelMPLS(b)
	case layerERSPAN2:
		return layerEthernet, 8
	case layerERSPAN3:
		return peelERSPAN3(b)
	}
	return layerNone, 0
}

func typed(b []byte, typeAt, size int) (layer, int) {
	if len(b) < size {
		return layerNone, size
	}
	return etherType(b[typeAt:]), size
}

func peelPPP(b []byte) (layer, int) {
	size := 0
	if len(b) >= 2 && b[0] == 0xff && b[1] == 0x03 { // address and control
		size = 2
	}
	if len(b) < size+2 {
		return layerNone, size + 2
	}
	protocol := uint16(b[size])
	if size++; protocol&1 == 0 { // not compressed to one byte
		protocol = protocol<<8 | uint16(b[size])
		size++
	}
	switch protocol {
	case 0x21, 0x57:
		return layerAnyIP, size
	case 0x281:
		return layerMPLS, size
	}
	return layerNone, size
}

// peelMPLS guesses the payload from its first four bits, as RFC 4385 has routers do.
func peelMPLS(b []byte) (layer, int) {
	if len(b) < 5 {
		return layerNone, 5
	}
	if b[2]&1 == 0 {
		return layerMPLS, 4
	}
	switch b[4] >> 4 {
	case 4, 6:
		return layerAnyIP, 4
	case 0:
		// A pseudowire's control word, unless it is the start of a frame that names IP or a VLAN.
		if len(b) < 18 || !carriesIP(etherType(b[16:])) {
			return layerEthernet, 8
		}
	}
	return layerEthernet, 4
}

func carriesIP(l layer) bool { return l == layerIPv4 || l == layerIPv6 || l == layerVLAN }

func peelERSPAN3(b []byte) (layer, int) {
	if len(b) < 12 {
		return layerNone, 12
	}
	size := 12 + 8*int(b[11]&1)
	if frameType := b[10] >> 2 & 0x1f; frameType == 2 {
		return layerAnyIP, size
	}
	return layerEthernet, size
}
