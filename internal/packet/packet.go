// Package packet reads capture files and interfaces, and decodes frames down to the innermost
// IP packet. It copies no packet and allocates nothing per packet.
package packet

import (
	"strconv"
	"time"
)

// Time is a capture's clock, in nanoseconds since the Unix epoch.
type Time int64

// TimeOf converts a calendar time.
func TimeOf(t time.Time) Time { return Time(t.UnixNano()) }

// Median returns the middle one of three times, which one that is damaged can't move far.
func Median(a, b, c Time) Time { return max(min(a, b), min(max(a, b), c)) }

// Sub returns t - earlier.
func (t Time) Sub(earlier Time) time.Duration { return time.Duration(t - earlier) }

// Add returns t + d.
func (t Time) Add(d time.Duration) Time { return t + Time(d) }

// Truncate rounds t down to a multiple of d since the epoch.
func (t Time) Truncate(d time.Duration) Time { return t - t%Time(d) }

// UTC returns t as a calendar time.
func (t Time) UTC() time.Time { return time.Unix(0, int64(t)).UTC() }

// Protocol is an IP protocol number.
type Protocol uint8

// The protocols that are told apart after decoding.
const (
	ICMP   Protocol = 1
	IGMP   Protocol = 2
	TCP    Protocol = 6
	UDP    Protocol = 17
	GRE    Protocol = 47
	ESP    Protocol = 50
	ICMPv6 Protocol = 58
	EIGRP  Protocol = 88
	OSPF   Protocol = 89
	PIM    Protocol = 103
	VRRP   Protocol = 112
	SCTP   Protocol = 132
)

var protocolNames = [256]string{
	ICMP: "icmp", IGMP: "igmp", TCP: "tcp", UDP: "udp", GRE: "gre", ESP: "esp", ICMPv6: "icmpv6",
	EIGRP: "eigrp", OSPF: "ospf", PIM: "pim", VRRP: "vrrp", SCTP: "sctp",
}

// String returns the protocol's name, or its number where it has none here.
func (p Protocol) String() string {
	if name := protocolNames[p]; name != "" {
		return name
	}
	return strconv.Itoa(int(p))
}

// HasPorts reports whether the protocol's header starts with two ports.
func (p Protocol) HasPorts() bool { return p == TCP || p == UDP || p == SCTP }

// Flags are the flags of a TCP header.
type Flags uint8

// The TCP flags, as they lie in the header.
const (
	FIN Flags = 1 << iota
	SYN
	RST
	PSH
	ACK
)

// A Packet is the innermost IP packet of a frame. It points into the frame's bytes.
type Packet struct {
	// Most packets of an open flow are measured from the first 64 bytes alone, which are one cache line.
	Time          Time
	Flow          FlowID
	Length        uint32 // IP bytes on the wire
	PayloadLength uint32 // bytes on the wire after the transport header

	Seq, Ack        uint32
	Timestamp, Echo uint32 // the TCP timestamp option, if HasTimestamp
	ID              uint16 // IPv4 identification; 0 on IPv6
	Window          uint16
	MSS             uint16 // the TCP option, or 0
	Parts           uint16 // 1, plus the fragments that overtook this one and count in Length
	Flags           Flags
	HasTimestamp    bool
	IsCut           bool // a TCP segment of which only the ports were captured; it passes for one without payload
	// Lead is the first byte of a UDP payload, if HasLead.
	Lead                byte
	HasLead             bool
	sackStart, sackEnd  uint8
	transportHeaderSize uint8
	_                   [8]byte

	Tuple
	transport []byte
}

// Payload returns what was captured of the bytes after the transport header.
func (p *Packet) Payload() []byte { return p.transport[p.transportHeaderSize:] }

// SACK returns the whole blocks of the selective-acknowledgement option, eight bytes each.
func (p *Packet) SACK() []byte {
	if p.sackEnd == 0 {
		return nil
	}
	return p.transport[p.sackStart:p.sackEnd]
}
