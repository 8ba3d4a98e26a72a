package packet

import "encoding/binary"

const (
	protocolIPv4     Protocol = 4
	protocolIPv6     Protocol = 41
	protocolMPLS     Protocol = 137
	protocolEthernet Protocol = 143

	// In rising order.
	portL2TP       = 1701
	portGTP        = 2152
	portGRE        = 4754
	portVXLAN      = 4789
	portGeneve     = 6081
	portMPLS       = 6635
	portLinuxVXLAN = 8472
)

// mayBeTunnel rules out most packets at a glance.
func (p *Packet) mayBeTunnel() bool {
	return p.Protocol != TCP && (p.Protocol != UDP || p.DstPort-portL2TP <= portLinuxVXLAN-portL2TP || p.SrcPort == portGTP || p.SrcPort == portL2TP)
}

// tunnel returns the layer that a decoded packet carries and where in its payload
// that starts, or layerNone. Ports alone are no proof, so each header is checked.
func (p *Packet) tunnel() (inner layer, size int) {
	switch p.Protocol {
	case UDP:
		return udpTunnel(p.SrcPort, p.DstPort, p.Payload())
	case protocolIPv4, protocolIPv6:
		return layerAnyIP, 0
	case GRE:
		return greHeader(p.Payload())
	case protocolMPLS:
		return layerMPLS, 0
	case protocolEthernet:
		return layerEthernet, 0
	}
	return layerNone, 0
}

func udpTunnel(src, dst uint16, b []byte) (layer, int) {
	if len(b) < 8 {
		return layerNone, 0
	}
	switch {
	case dst == portGTP || src == portGTP:
		return gtpHeader(b)
	case dst == portL2TP || src == portL2TP:
		return l2tpHeader(b)
	case (dst == portVXLAN || dst == portLinuxVXLAN) && b[0]&0x7f == 0x08:
		return layerEthernet, 8
	case dst == portGeneve && b[0]>>6 == 0 && b[1]&0x3f == 0:
		return innerType(b[2:]), 8 + 4*int(b[0]&0x3f)
	case dst == portMPLS:
		return layerMPLS, 0
	case dst == portGRE:
		return greHeader(b)
	}
	return layerNone, 0
}

// innerType reads the EtherType of a tunnel's payload, if it is one that can lead to IP.
func innerType(b []byte) layer {
	switch l := etherType(b); l {
	case layerIPv4, layerIPv6, layerEthernet, layerMPLS, layerPPP, layerERSPAN2, layerERSPAN3:
		return l
	}
	return layerNone
}

// greHeader follows RFC 2890, and RFC 2637 for PPTP's acknowledgement number.
func greHeader(b []byte) (layer, int) {
	const checksum, routing, key, sequence, acknowledgement = 0x8000, 0x4000, 0x2000, 0x1000, 0x0080
	if len(b) < 4 {
		return layerNone, 0
	}
	flags, inner, size := binary.BigEndian.Uint16(b), innerType(b[2:]), 4
	if flags&routing != 0 {
		return layerNone, 0
	}
	for _, field := range [...]uint16{checksum, key, sequence, acknowledgement} {
		if flags&field != 0 {
			size += 4
		}
	}
	if inner == layerERSPAN2 && flags&sequence == 0 { // type I has no header of its own
		return layerEthernet, size
	}
	return inner, size
}

// gtpHeader follows 3GPP TS 29.281. Only a G-PDU of version 1 holds a subscriber's packet.
func gtpHeader(b []byte) (layer, int) {
	const extension, optionalFields = 0x04, 0x07
	if b[0]>>4 != 3 || b[1] != 0xff {
		return layerNone, 0
	}
	if b[0]&optionalFields == 0 {
		return layerAnyIP, 8
	}
	size := 12
	for b[0]&extension != 0 && size < len(b) && b[size-1] != 0 {
		if b[size] == 0 {
			return layerNone, 0
		}
		size += 4 * int(b[size])
	}
	return layerAnyIP, size
}

// l2tpHeader follows RFC 2661, for data messages.
func l2tpHeader(b []byte) (layer, int) {
	const length, sequence, offset, priority = 0x40, 0x08, 0x02, 0x01
	if b[0]&^(length|sequence|offset|priority) != 0 || b[1] != 2 {
		return layerNone, 0
	}
	size := 6
	if b[0]&length != 0 {
		size += 2
	}
	if b[0]&sequence != 0 {
		size += 4
	}
	if b[0]&offset != 0 && len(b) >= size+2 {
		size += 2 + int(binary.BigEndian.Uint16(b[size:]))
	}
	return layerPPP, size
}
