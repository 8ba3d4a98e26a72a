package packet

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"pgregory.net/rapid"

	"github.com/qoescope/qoescope/internal/synth"
	"github.com/qoescope/qoescope/internal/testenv"
)

var (
	client4, server4 = netip.MustParseAddrPort("10.0.0.1:40000"), netip.MustParseAddrPort("192.0.2.1:443")
	client6, server6 = netip.MustParseAddrPort("[2001:db8::1]:40000"), netip.MustParseAddrPort("[2001:db8:1::1]:443")
	near, far        = netip.MustParseAddr("172.16.0.1"), netip.MustParseAddr("172.16.0.2")
	hello            = []byte("hello, subscriber")
)

// join puts headers, written in hexadecimal as their specifications lay them out, before inner.
func join(headers string, inner []byte) []byte {
	b, err := hex.DecodeString(strings.ReplaceAll(headers, " ", ""))
	if err != nil {
		panic(err)
	}
	return append(b, inner...)
}

const macs = "020000000002 020000000001 "

func overIP(protocol layers.IPProtocol, inner []byte) []byte {
	return synth.Framed(synth.Encode(synth.IP(near, far, protocol, 7), gopacket.Payload(inner)))
}

func overUDP(port uint16, inner []byte) []byte {
	return synth.Framed(synth.UDP(netip.AddrPortFrom(near, 50000), netip.AddrPortFrom(far, port), 7, inner))
}

func decodeOne(link LinkType, data []byte) (Packet, Outcome) {
	var p Packet
	outcome := new(Decoder).Decode(&Frame{Link: link, Length: len(data), Data: data}, &p)
	return p, outcome
}

func ends(p *Packet) [2]netip.AddrPort {
	return [2]netip.AddrPort{netip.AddrPortFrom(p.Src.IP(), p.SrcPort), netip.AddrPortFrom(p.Dst.IP(), p.DstPort)}
}

type wrapping struct {
	name  string
	link  LinkType
	frame []byte
}

// wrappings returns an IP packet in every link type and tunnel.
func wrappings(ip []byte) []wrapping {
	etherType, ppp, family, inIP := "0800", "21", "02", layers.IPProtocolIPv4
	if ip[0]>>4 == 6 {
		etherType, ppp, family, inIP = "86dd", "57", "1e", layers.IPProtocolIPv6
	}
	framed := synth.Framed(ip)
	return []wrapping{
		{"Ethernet", LinkEthernet, framed},
		{"Ethernet with a check sequence", LinkEthernet, append(slices.Clone(framed), 1, 2, 3, 4)},
		{"raw", LinkRaw, ip},
		{"null, little-endian", LinkNull, join(family+"000000", ip)},
		{"loop", LinkLoop, join("000000"+family, ip)},
		{"cooked", LinkCooked, join("0000 0001 0006 0200000000010000"+etherType, ip)},
		{"cooked v2", LinkCooked2, join(etherType+"0000 00000002 0001 00 06 0200000000010000", ip)},
		{"PPP", LinkPPP, join("ff03 00"+ppp, ip)},
		{"PPP, compressed", LinkPPP, join(ppp, ip)},
		{"Cisco HDLC", LinkCiscoHDLC, join("0f00"+etherType, ip)},
		{"SNAP", LinkEthernet, join(macs+"0100 aaaa03 000000"+etherType, ip)},
		{"three VLANs", LinkEthernet, join(macs+"88a8 0064 9100 0065 8100 0066"+etherType, ip)},
		{"two MPLS labels", LinkEthernet, join(macs+"8847 00010040 00011140", ip)},
		{"MPLS pseudowire", LinkEthernet, join(macs+"8847 00011140", framed)},
		{"MPLS pseudowire with a control word", LinkEthernet, join(macs+"8847 00011140 00000001", framed)},
		{"PPPoE in a VLAN", LinkEthernet, join(macs+"8100 0007 8864 1100 0001 0040 00"+ppp, ip)},
		{"IP in IP", LinkEthernet, overIP(inIP, ip)},
		{"GRE", LinkEthernet, overIP(47, join("0000"+etherType, ip))},
		{"GRE with checksum, key and sequence", LinkEthernet, overIP(47, join("b000"+etherType+"00000000 00000001 00000002", ip))},
		{"GRE bridge", LinkEthernet, overIP(47, join("2000 6558 00000001", framed))},
		{"ERSPAN I", LinkEthernet, overIP(47, join("0000 88be", framed))},
		{"ERSPAN II", LinkEthernet, overIP(47, join("1000 88be 00000001 1001 0001 00000000", framed))},
		{"ERSPAN III with a subheader", LinkEthernet, overIP(47, join("1000 22eb 00000001 2001 0001 00000000 0000 0001 0c00000000000000", framed))},
		{"VXLAN", LinkEthernet, overUDP(4789, join("08000000 00002a00", framed))},
		{"Geneve with an option", LinkEthernet, overUDP(6081, join("0200 6558 00002a00 01020301 00000000", framed))},
		{"GTP-U", LinkEthernet, overUDP(2152, join("30ff 0040 00000001", ip))},
		{"GTP-U with a 5G container", LinkEthernet, overUDP(2152, join("34ff 0040 00000002 0000 00 85 01 1009 00", ip))},
		{"L2TP", LinkEthernet, overUDP(1701, join("4002 0040 0001 0001 ff03 00"+ppp, ip))},
		{"GTP-U in VXLAN", LinkEthernet, overUDP(4789, join("08000000 00002a00", overUDP(2152, join("30ff 0040 00000001", ip))))},
	}
}

func TestInnermostPacket(t *testing.T) {
	for _, want := range [][2]netip.AddrPort{{client4, server4}, {client6, server6}} {
		ip := synth.TCP(want[0], want[1], 1, synth.Segment{Seq: 5, Payload: hello})
		plain, _ := decodeOne(LinkRaw, ip)
		for _, w := range wrappings(ip) {
			p, outcome := decodeOne(w.link, w.frame)
			if outcome != Decoded || ends(&p) != want || int(p.Length) != len(ip) || !bytes.Equal(p.Payload(), hello) {
				t.Errorf("%s: outcome %d, %v, %d bytes, payload %q; want %v and %d bytes", w.name, outcome, ends(&p), p.Length, p.Payload(), want, len(ip))
			}
			if p.Flow != plain.Flow {
				t.Errorf("%s: the wrapping changed the flow", w.name)
			}
		}
	}
}

func TestOutcomes(t *testing.T) {
	ip := synth.TCP(client4, server4, 1, synth.Segment{Payload: hello})
	changed := func(at int, to ...byte) []byte {
		b := slices.Clone(ip)
		copy(b[at:], to)
		return synth.Framed(b)
	}
	for _, test := range []struct {
		name  string
		frame []byte
		want  Outcome
	}{
		{"ARP", join(macs+"0806", make([]byte, 28)), NotIP},
		{"spanning tree", join(macs+"0026 424203", make([]byte, 35)), NotIP},
		{"no bytes", nil, Malformed},
		{"half an IP header", synth.Framed(ip)[:24], Malformed},
		{"half a TCP header", synth.Framed(ip)[:44], Decoded},
		{"half its ports", synth.Framed(ip)[:36], Malformed},
		{"IP version 5", join(macs+"0800 55", ip[1:]), Malformed},
		{"IP header of 16 bytes", changed(0, 0x44), Malformed},
		{"IP length below its header's", changed(2, 0, 10), Malformed},
		{"TCP header of 16 bytes", changed(32, 0x40), Malformed},
		{"TCP header past the packet's end", changed(32, 0xf0), Malformed},
		{"more VLANs than the limit", join(macs+strings.Repeat("8100 0001", maxHeaders)+"0800", ip), Malformed},
	} {
		if _, got := decodeOne(LinkEthernet, test.frame); got != test.want {
			t.Errorf("%s: outcome %d, want %d", test.name, got, test.want)
		}
	}
}

func TestOtherTrafficOnATunnelsPortIsNoTunnel(t *testing.T) {
	for _, port := range []uint16{1701, 2152, 4754, 4789, 6081, 6635, 8472} {
		if p, outcome := decodeOne(LinkEthernet, overUDP(port, synth.RTP(0, 1, 160, 9, 160))); outcome != Decoded || p.DstPort != port {
			t.Errorf("RTP to port %d: outcome %d, %v", port, outcome, ends(&p))
		}
	}
}

func TestIPv6ExtensionHeaders(t *testing.T) {
	udp := synth.UDP(client6, server6, 0, hello)[40:]
	headers := join("2b00 000000000000"+"3c01 0000 000000000000000000000000"+"1100 000000000000", udp) // hop by hop, routing, destination
	ip := join("60000000 0000 00 40", slices.Concat(client6.Addr().AsSlice(), server6.Addr().AsSlice(), headers))
	binary.BigEndian.PutUint16(ip[4:], uint16(len(headers)))
	if p, outcome := decodeOne(LinkRaw, ip); outcome != Decoded || p.Protocol != UDP || !bytes.Equal(p.Payload(), hello) {
		t.Errorf("outcome %d, protocol %v, payload %q", outcome, p.Protocol, p.Payload())
	}
}

func TestLengthIsTheWires(t *testing.T) {
	whole := synth.TCP(client4, server4, 1, synth.Segment{Payload: make([]byte, 30000)})
	offloaded := slices.Clone(whole)
	offloaded[2], offloaded[3] = 0, 0
	for name, ip := range map[string][]byte{"with an IP length": whole, "with IP length 0": offloaded} {
		for _, snap := range []int{len(ip), 96, 40} {
			var p Packet
			if outcome := new(Decoder).Decode(&Frame{Link: LinkRaw, Length: len(ip), Data: ip[:snap]}, &p); outcome != Decoded || p.Length != 30040 || p.PayloadLength != 30000 {
				t.Errorf("%s, cut to %d: outcome %d, length %d, payload %d", name, snap, outcome, p.Length, p.PayloadLength)
			}
		}
	}
}

func TestSegmentFieldsSurviveEncoding(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		number := func(name string) uint32 { return rapid.Uint32().Draw(t, name) }
		flag := func(name string) bool { return rapid.Bool().Draw(t, name) }
		s := synth.Segment{
			Seq: number("seq"), Ack: number("ack"), SYN: flag("syn"), FIN: flag("fin"), RST: flag("rst"), NoACK: flag("no ack"),
			MSS: uint16(number("mss")), Stamp: number("stamp"), Echo: number("echo"), Payload: rapid.SliceOfN(rapid.Byte(), 0, 40).Draw(t, "payload"),
		}
		var blocks []byte
		for range rapid.IntRange(0, 2).Draw(t, "blocks") {
			block := [2]uint32{number("start"), number("end")}
			s.SACK, blocks = append(s.SACK, block), binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(blocks, block[0]), block[1])
		}
		p, outcome := decodeOne(LinkEthernet, synth.Framed(synth.TCP(client4, server4, 1, s)))
		has := func(f Flags) bool { return p.Flags&f != 0 }
		if outcome != Decoded || p.Seq != s.Seq || p.Ack != s.Ack || p.MSS != s.MSS ||
			has(SYN) != s.SYN || has(FIN) != s.FIN || has(RST) != s.RST || has(ACK) == s.NoACK ||
			p.HasTimestamp != (s.Stamp > 0) || p.HasTimestamp && (p.Timestamp != s.Stamp || p.Echo != s.Echo) ||
			!bytes.Equal(p.SACK(), blocks) || !bytes.Equal(p.Payload(), s.Payload) {
			t.Fatalf("outcome %d, %+v", outcome, p)
		}
	})
}

func TestFlowID(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		tuple := rapid.Custom(func(t *rapid.T) Tuple {
			small := func() byte { return rapid.ByteRange(0, 2).Draw(t, "part") }
			address := func() Address { return AddressOf(netip.AddrFrom4([4]byte{10, 0, small(), small()})) }
			return Tuple{address(), address(), uint16(small()), uint16(small()), Protocol(small())}
		})
		a, b := tuple.Draw(t, "a"), tuple.Draw(t, "b")
		if sameFlow := a == b || a == b.Reverse(); (a.FlowID().Key() == b.FlowID().Key()) != sameFlow {
			t.Fatalf("same flow: %v, but keys %x and %x", sameFlow, a.FlowID().Key(), b.FlowID().Key())
		}
		if back := a.Reverse(); back != a && a.FlowID()^back.FlowID() != 1 {
			t.Fatal("the directions must differ in the lowest bit alone")
		}
	})
}

func TestMirrorDuplicates(t *testing.T) {
	segment := synth.Segment{Seq: 1, Payload: hello}
	first, first6 := synth.TCP(client4, server4, 1, segment), synth.TCP(client6, server6, 0, segment)
	stamped6 := synth.TCP(client6, server6, 0, synth.Segment{Stamp: 7, Payload: hello})
	routed := slices.Clone(first)
	routed[8]-- // its time to live
	for _, test := range []struct {
		name          string
		first, second []byte
		after         time.Duration
		want          Outcome
	}{
		{"a copy", first, synth.Framed(first), 50 * time.Microsecond, Duplicate},
		{"a copy one hop on, in a VLAN", first, join(macs+"8100 0007 0800", routed), 2 * time.Millisecond, Duplicate},
		{"a copy in a tunnel", first, overUDP(2152, join("30ff 0040 00000001", first)), time.Millisecond, Duplicate},
		{"a retransmission", first, synth.Framed(synth.TCP(client4, server4, 2, segment)), time.Millisecond, Decoded},
		{"the same bytes much later", first, synth.Framed(first), 200 * time.Millisecond, Decoded},
		{"an IPv6 copy", first6, synth.Framed(first6), 50 * time.Microsecond, Duplicate},
		{"a copy from behind a shaper", first, synth.Framed(first), 80 * time.Millisecond, Duplicate},
		{"a late IPv6 copy with a timestamp", stamped6, synth.Framed(stamped6), 80 * time.Millisecond, Duplicate},
		{"an IPv6 retransmission", first6, synth.Framed(first6), 5 * time.Millisecond, Decoded},
	} {
		var d Decoder
		var p Packet
		d.Decode(&Frame{Link: LinkRaw, Data: test.first}, &p)
		if got := d.Decode(&Frame{Time: Time(test.after), Link: LinkEthernet, Data: test.second}, &p); got != test.want {
			t.Errorf("%s: outcome %d, want %d", test.name, got, test.want)
		}
	}
}

// fragments cuts an IP packet's payload every 400 bytes.
func fragments(ip []byte) (parts [][]byte) {
	const size = 400
	header := 20
	if ip[0]>>4 == 6 {
		header = 40
	}
	for at := 0; header+at < len(ip); at += size {
		body, more := ip[header+at:min(header+at+size, len(ip))], uint16(0)
		if header+at+size < len(ip) {
			more = 1
		}
		part := slices.Clone(ip[:header])
		if header == 20 {
			binary.BigEndian.PutUint16(part[2:], uint16(header+len(body)))
			binary.BigEndian.PutUint16(part[6:], more<<13|uint16(at/8))
		} else {
			binary.BigEndian.PutUint16(part[4:], uint16(8+len(body)))
			part = append(binary.BigEndian.AppendUint16(append(part, part[6], 0), uint16(at)|more), 0, 0, 0, 9)
			part[6] = 44
		}
		parts = append(parts, append(part, body...))
	}
	return parts
}

func TestFragmentsCountWithTheirFlowInAnyOrder(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		want := rapid.SampledFrom([][2]netip.AddrPort{{client4, server4}, {client6, server6}}).Draw(t, "ends")
		parts := rapid.Permutation(fragments(synth.UDP(want[0], want[1], 9, make([]byte, 1500)))).Draw(t, "parts")
		var d Decoder
		var packets, length int
		for _, part := range parts {
			var p Packet
			if d.Decode(&Frame{Link: LinkRaw, Data: part}, &p) == Decoded && ends(&p) == want {
				packets, length = packets+int(p.Parts), length+int(p.Length)
			}
		}
		if packets != len(parts) || length != len(slices.Concat(parts...)) || d.Orphans() != 0 {
			t.Fatalf("%d packets, %d bytes, %d orphans", packets, length, d.Orphans())
		}
	})
}

func TestFragmentedTunnelGivesTheInnerPacketOnce(t *testing.T) {
	inner := synth.UDP(client4, server4, 1, make([]byte, 1472))
	var d Decoder
	var lengths []uint32
	for _, part := range fragments(overUDP(2152, join("30ff 05dc 00000001", inner))[ethernetHeader:]) {
		var p Packet
		if d.Decode(&Frame{Link: LinkRaw, Data: part}, &p) == Decoded {
			lengths = append(lengths, p.Length)
		}
	}
	if !slices.Equal(lengths, []uint32{1500}) {
		t.Errorf("packets of %v bytes, want one of 1500", lengths)
	}
}

func TestFragmentWithoutItsFirstIsAnOrphan(t *testing.T) {
	var d Decoder
	last := fragments(synth.UDP(client4, server4, 9, make([]byte, 500)))[1]
	if outcome := d.Decode(&Frame{Link: LinkRaw, Data: last}, new(Packet)); outcome != Fragment || d.Orphans() != 1 {
		t.Errorf("outcome %d, %d orphans", outcome, d.Orphans())
	}
}

func TestDecodeAllocatesNothing(t *testing.T) {
	var d Decoder
	var p Packet
	var frame Frame
	all := wrappings(synth.TCP(client4, server4, 1, synth.Segment{Stamp: 1, Payload: hello}))
	allocations := testing.AllocsPerRun(10, func() {
		for _, w := range all {
			frame = Frame{Time: frame.Time.Add(time.Second), Link: w.link, Data: w.frame}
			d.Decode(&frame, &p)
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func FuzzDecode(f *testing.F) {
	for _, ip := range [][]byte{
		synth.TCP(client4, server4, 1, synth.Segment{MSS: 1400, Stamp: 1, SACK: [][2]uint32{{1, 2}}, Payload: hello}),
		fragments(synth.UDP(client6, server6, 0, make([]byte, 500)))[0],
	} {
		for _, w := range wrappings(ip) {
			f.Add(uint16(w.link), w.frame, uint16(0))
		}
	}
	f.Fuzz(func(t *testing.T, link uint16, data []byte, uncaptured uint16) {
		var p Packet
		if new(Decoder).Decode(&Frame{Link: LinkType(link), Length: len(data) + int(uncaptured), Data: data}, &p) != Decoded {
			return
		}
		if len(p.Payload()) > int(p.PayloadLength) || p.PayloadLength >= p.Length || len(p.SACK())%8 != 0 {
			t.Errorf("%+v contradicts itself", p)
		}
	})
}
