// Package synth builds packets and captures whose truth is known, for tests and
// benchmarks. It encodes with gopacket, so it shares no code with the decoder.
package synth

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/gopacket/gopacket/pcapgo"
)

// Start is when every capture begins. It is on the hour, so it starts a slice and any interval.
var Start = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

// A Frame is an Ethernet frame, and when it passed the tap after Start.
type Frame struct {
	At   time.Duration
	Data []byte
}

// A Capture is frames in any order. Its files have them by time.
type Capture struct {
	Frames []Frame
	// SnapLength cuts the frames in a file, unless it is 0.
	SnapLength int
}

// Add appends a frame.
func (c *Capture) Add(at time.Duration, data []byte) { c.Frames = append(c.Frames, Frame{at, data}) }

// Sorted returns the frames by time.
func (c *Capture) Sorted() []Frame {
	return slices.SortedStableFunc(slices.Values(c.Frames), func(a, b Frame) int { return cmp.Compare(a.At, b.At) })
}

// Pcap returns the capture as a pcap file.
func (c *Capture) Pcap() []byte {
	var file bytes.Buffer
	out := pcapgo.NewWriterNanos(&file)
	must(out.WriteFileHeader(1<<18, layers.LinkTypeEthernet))
	for _, f := range c.Sorted() {
		data := f.Data[:min(len(f.Data), cmp.Or(c.SnapLength, len(f.Data)))]
		must(out.WritePacket(gopacket.CaptureInfo{Timestamp: Start.Add(f.At), CaptureLength: len(data), Length: len(f.Data)}, data))
	}
	return file.Bytes()
}

// must panics, since only a mistake in a test can make building fail.
func must(err error) {
	if err != nil {
		panic(err)
	}
}

// Encode joins layers, outermost first, and fills in their lengths.
func Encode(parts ...gopacket.SerializableLayer) []byte {
	buffer := gopacket.NewSerializeBuffer()
	must(gopacket.SerializeLayers(buffer, gopacket.SerializeOptions{FixLengths: true}, parts...))
	return buffer.Bytes()
}

// Ethernet returns the header of a frame that carries the given type.
func Ethernet(carries layers.EthernetType) *layers.Ethernet {
	return &layers.Ethernet{SrcMAC: net.HardwareAddr{2, 0, 0, 0, 0, 1}, DstMAC: net.HardwareAddr{2, 0, 0, 0, 0, 2}, EthernetType: carries}
}

// IP returns a header of the addresses' version. IPv6 has no place for id.
func IP(src, dst netip.Addr, protocol layers.IPProtocol, id uint16) gopacket.SerializableLayer {
	if src.Is4() {
		return &layers.IPv4{Version: 4, TTL: 64, Id: id, Protocol: protocol, SrcIP: src.AsSlice(), DstIP: dst.AsSlice()}
	}
	return &layers.IPv6{Version: 6, HopLimit: 64, NextHeader: protocol, SrcIP: src.AsSlice(), DstIP: dst.AsSlice()}
}

// Framed puts an IP packet in an Ethernet frame.
func Framed(ip []byte) []byte {
	if ip[0]>>4 == 4 {
		return Encode(Ethernet(layers.EthernetTypeIPv4), gopacket.Payload(ip))
	}
	return Encode(Ethernet(layers.EthernetTypeIPv6), gopacket.Payload(ip))
}

// UDP returns an IP packet.
func UDP(src, dst netip.AddrPort, id uint16, payload []byte) []byte {
	header := &layers.UDP{SrcPort: layers.UDPPort(src.Port()), DstPort: layers.UDPPort(dst.Port())}
	return Encode(IP(src.Addr(), dst.Addr(), layers.IPProtocolUDP, id), header, gopacket.Payload(payload))
}

// A Segment is a TCP packet.
type Segment struct {
	Seq, Ack      uint32
	SYN, FIN, RST bool
	NoACK         bool
	WindowShut    bool
	ID            uint16      // the IP identifier that an End gives it, in place of one by the time
	MSS           uint16      // no option if 0
	Stamp, Echo   uint32      // no option if Stamp is 0
	SACK          [][2]uint32 // each block's start and end
	Payload       []byte
}

// TCP returns an IP packet.
func TCP(src, dst netip.AddrPort, id uint16, s Segment) []byte {
	header := &layers.TCP{
		SrcPort: layers.TCPPort(src.Port()), DstPort: layers.TCPPort(dst.Port()), Seq: s.Seq, Ack: s.Ack,
		SYN: s.SYN, FIN: s.FIN, RST: s.RST, ACK: !s.NoACK,
	}
	if !s.WindowShut {
		header.Window = 60000
	}
	option := func(kind layers.TCPOptionKind, words ...uint32) {
		var value []byte
		for _, word := range words {
			value = binary.BigEndian.AppendUint32(value, word)
		}
		pad := layers.TCPOption{OptionType: layers.TCPOptionKindNop}
		header.Options = append(header.Options, pad, pad, layers.TCPOption{OptionType: kind, OptionData: value})
	}
	if s.MSS > 0 {
		header.Options = append(header.Options, layers.TCPOption{OptionType: layers.TCPOptionKindMSS, OptionData: binary.BigEndian.AppendUint16(nil, s.MSS)})
	}
	if s.Stamp > 0 {
		option(layers.TCPOptionKindTimestamps, s.Stamp, s.Echo)
	}
	var edges []uint32
	for _, block := range s.SACK {
		edges = append(edges, block[:]...)
	}
	if edges != nil {
		option(layers.TCPOptionKindSACK, edges...)
	}
	return Encode(IP(src.Addr(), dst.Addr(), layers.IPProtocolTCP, id), header, gopacket.Payload(s.Payload))
}
