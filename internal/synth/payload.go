package synth

import (
	"crypto/tls"
	"encoding/binary"
	"net"
	"net/netip"
	"time"

	"github.com/gopacket/gopacket/layers"
)

// ClientHello returns the first record that Go's TLS client sends to a server of this name.
func ClientHello(name string) []byte {
	client, server := net.Pipe()
	defer func() { _ = server.Close() }() // it ends the handshake
	go func() { _ = tls.Client(client, &tls.Config{ServerName: name}).Handshake() }()
	record := make([]byte, 1<<14)
	n, err := server.Read(record)
	must(err)
	return record[:n]
}

// DNSQuery asks for a name's IPv4 address.
func DNSQuery(id uint16, name string) []byte { return Encode(question(id, name)) }

// DNSAnswer answers DNSQuery, by way of an alias as content networks do.
func DNSAnswer(id uint16, name string, code layers.DNSResponseCode, addresses ...netip.Addr) []byte {
	m, alias := question(id, name), []byte("edge.cdn.example")
	m.QR, m.ResponseCode = true, code
	m.Answers = []layers.DNSResourceRecord{{Name: []byte(name), Type: layers.DNSTypeCNAME, Class: layers.DNSClassIN, CNAME: alias}}
	for _, address := range addresses {
		record := layers.DNSResourceRecord{Name: alias, Type: layers.DNSTypeA, Class: layers.DNSClassIN, IP: address.AsSlice()}
		if address.Is6() {
			record.Type = layers.DNSTypeAAAA
		}
		m.Answers = append(m.Answers, record)
	}
	return Encode(m)
}

func question(id uint16, name string) *layers.DNS {
	return &layers.DNS{ID: id, RD: true, Questions: []layers.DNSQuestion{{Name: []byte(name), Type: layers.DNSTypeA, Class: layers.DNSClassIN}}}
}

// RTP returns a packet with size bytes of media.
func RTP(payloadType uint8, sequence uint16, stamp, source uint32, size int) []byte {
	b := binary.BigEndian.AppendUint16([]byte{0x80, payloadType}, sequence)
	b = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(b, stamp), source)
	return append(b, make([]byte, size)...)
}

// A Talk is one direction of a call, with a packet every TalkGap.
type Talk struct {
	Length      time.Duration
	PayloadType uint8
	Clock       uint32 // ticks a second; 8000 if 0
	// Fate says how late packet i passes the tap, or that it doesn't. If it is nil, all are on time.
	Fate func(i int) (late time.Duration, lost bool)
}

// Every Talk has these.
const (
	TalkGap    = 20 * time.Millisecond
	TalkSource = 0x5eed
	// FirstSequence makes the numbers wrap after two seconds.
	FirstSequence = 1<<16 - 100
)

// Talk sends RTP.
func (e *End) Talk(at time.Duration, t Talk) {
	ticks := max(t.Clock, 8000) / uint32(time.Second/TalkGap)
	for i := range int(t.Length / TalkGap) {
		var late time.Duration
		var lost bool
		if t.Fate != nil {
			late, lost = t.Fate(i)
		}
		if !lost {
			e.Datagram(at+time.Duration(i)*TalkGap+late, RTP(t.PayloadType, uint16(FirstSequence+i), uint32(i)*ticks, TalkSource, 160))
		}
	}
}

// LoseEvery is the Fate that loses one packet in n.
func LoseEvery(n int) func(int) (time.Duration, bool) {
	return func(i int) (time.Duration, bool) { return 0, i%n == n/2 }
}
