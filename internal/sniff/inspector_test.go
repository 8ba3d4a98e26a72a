package sniff

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/qoescope/qoescope/internal/synth"
	"github.com/qoescope/qoescope/internal/testenv"
)

const site = "video.example.com"

// converse gives an inspector whole TCP payloads, from the client and the server in turn.
func converse(payloads ...string) (in Inspector) {
	var offsets [2]uint32
	for i, payload := range payloads {
		if d := i % 2; payload != "" && in.Wants(d) {
			in.Segment(d, offsets[d], []byte(payload), len(payload))
			offsets[d] += uint32(len(payload))
		}
	}
	return in
}

func record(body []byte) string {
	return string(append(binary.BigEndian.AppendUint16([]byte{22, 3, 3}, uint16(len(body))), body...))
}

func certificate(t *testing.T, subject string) []byte {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{Subject: pkix.Name{CommonName: subject}},
		&x509.Certificate{Subject: pkix.Name{CommonName: "Example Root CA 1.0"}}, key.Public(), key)
	if err != nil {
		t.Fatal(err)
	}
	return der
}

func TestStreams(t *testing.T) {
	hello := synth.ClientHello(site)
	for _, test := range []struct {
		name     string
		payloads []string
		want     Inspector
	}{
		{"TLS", []string{string(hello)}, Inspector{Name: site, Protocol: TLS}},
		{"a hello in two records", []string{record(hello[5:40]) + record(hello[40:])}, Inspector{Name: site, Protocol: TLS}},
		{"a hello to an address", []string{string(synth.ClientHello("192.0.2.1"))}, Inspector{Protocol: TLS}},
		{"a certificate alone", []string{string(synth.ClientHello("192.0.2.1")), record(certificate(t, "*.example.com"))}, Inspector{Name: "example.com", Protocol: TLS}},
		{"TLS after a proxy's CONNECT", []string{"CONNECT " + site + ":443 HTTP/1.1\r\n\r\n", "HTTP/1.1 200 OK\r\n\r\n", string(hello)}, Inspector{Name: site, Protocol: TLS}},
		{"TLS met midway", []string{"\x17\x03\x03\x00\x20 encrypted"}, Inspector{Protocol: TLS}},
		{"HTTP", []string{"GET / HTTP/1.1\r\nhOsT:  Video.Example.COM.:8080\r\n\r\n"}, Inspector{Name: site, Protocol: HTTP}},
		{"a host in the next segment", []string{"GET / HTTP/1.1\r\nHost: video.exa", "", "mple.com\r\n\r\n"}, Inspector{Name: site, Protocol: HTTP}},
		{"a host in the body", []string{"POST / HTTP/1.0\r\n\r\nHost: a.example\r\n"}, Inspector{Protocol: HTTP}},
		{"a host that a terminal would obey", []string{"GET / HTTP/1.1\r\nHost: a\x1b[2J.example\r\n\r\n"}, Inspector{Protocol: HTTP}},
		{"a host that a spreadsheet would run", []string{"GET / HTTP/1.1\r\nHost: =cmd.example\r\n\r\n"}, Inspector{Protocol: HTTP}},
		{"a host too long", []string{"GET / HTTP/1.1\r\nHost: " + strings.Repeat("a", 254) + "\r\n\r\n"}, Inspector{Protocol: HTTP}},
		{"video over HTTP", []string{"GET / HTTP/1.1\r\n\r\n", "HTTP/1.1 206 OK\r\nContent-Type: Video/MP4\r\n\r\n"}, Inspector{Protocol: HTTP, Content: Video}},
		{"radio", []string{"GET / HTTP/1.0\r\n\r\n", "HTTP/1.0 200 OK\r\nicy-name: Jazz\r\nContent-Type: audio/mpeg\r\n\r\n"}, Inspector{Protocol: Icecast, Content: Audio}},
		{"RTSP", []string{"OPTIONS rtsp://camera/1 RTSP/1.0\r\n\r\n"}, Inspector{Protocol: RTSP}},
		{"RTMP", []string{"\x03" + strings.Repeat("r", 1459), "", strings.Repeat("r", 77)}, Inspector{Protocol: RTMP}},
		{"BitTorrent", []string{"\x13BitTorrent protocol"}, Inspector{Protocol: BitTorrent}},
		{"SSH", []string{"", "SSH-2.0-OpenSSH_9.2\r\n"}, Inspector{Protocol: SSH}},
		{"anything else", []string{"hello", "world"}, Inspector{}},
	} {
		if got := converse(test.payloads...); got.Name != test.want.Name || got.Protocol != test.want.Protocol || got.Content != test.want.Content {
			t.Errorf("%s: got %q, %v, content %d; want %q, %v, content %d", test.name, got.Name, got.Protocol, got.Content, test.want.Name, test.want.Protocol, test.want.Content)
		}
	}
}

// lateHello has the name after a dummy ECH extension and 1,500 bytes of key share, as Chrome's shuffle may have it.
func lateHello() []byte {
	sized := func(b []byte) []byte { return append(binary.BigEndian.AppendUint16(nil, uint16(len(b))), b...) }
	extensions := slices.Concat([]byte{0xfe, 0x0d}, sized([]byte("decoy.example")), []byte{0, 51}, sized(make([]byte, 1500)),
		[]byte{0, 0}, sized(sized(append([]byte{0}, sized([]byte(site))...))))
	return append([]byte{1, 0}, sized(slices.Concat([]byte{3, 3}, make([]byte, 33), sized([]byte{0x13, 1}), []byte{1, 0}, sized(extensions)))...)
}

// drawPieces cuts n bytes into up to most pieces, in any order.
func drawPieces(t *rapid.T, n, most int) (pieces [][2]int) {
	cuts := append(rapid.SliceOfNDistinct(rapid.IntRange(1, n-1), 0, most-1, rapid.ID).Draw(t, "cuts"), 0, n)
	slices.Sort(cuts)
	for i := range cuts[1:] {
		pieces = append(pieces, [2]int{cuts[i], cuts[i+1]})
	}
	return rapid.Permutation(pieces).Draw(t, "order")
}

func TestHelloInAnySegments(t *testing.T) {
	stream := []byte(record(lateHello()))
	testenv.Property(t, func(t *rapid.T) {
		var in Inspector
		for _, piece := range drawPieces(t, len(stream), 6) {
			if in.Wants(0) {
				in.Segment(0, uint32(piece[0]), stream[piece[0]:piece[1]], piece[1]-piece[0])
			}
		}
		if in.Name != site {
			t.Fatalf("name %q", in.Name)
		}
	})
}

func TestHelloCutBySnapLengthGivesNoHalfName(t *testing.T) {
	hello := synth.ClientHello(site)
	for captured := range hello {
		var in Inspector
		if in.Segment(0, 0, hello[:captured], len(hello)); in.Name != "" && in.Name != site {
			t.Fatalf("%d bytes give %q", captured, in.Name)
		}
	}
}

func TestQUICHelloInAnyFrames(t *testing.T) {
	hello := lateHello()
	testenv.Property(t, func(t *rapid.T) {
		version := rapid.SampledFrom([]synth.QUICVersion{synth.QUIC1, synth.QUIC2}).Draw(t, "version")
		packets := [3][][]byte{{{1}}, {{2, 0, 0, 0, 0}}, {{0, 0}}} // a ping, an acknowledgement and padding come first
		for _, piece := range drawPieces(t, len(hello), 20) {
			i := rapid.IntRange(0, 2).Draw(t, "packet")
			packets[i] = append(packets[i], synth.CryptoFrame(piece[0], hello[piece[0]:piece[1]]))
		}
		var in Inspector
		for i, id := range [][]byte{synth.FirstConnectionID, synth.FirstConnectionID, []byte("the server's")} {
			if b := version.Initial(id, byte(i), packets[i]...); in.Wants(0) {
				in.Datagram(0, b, len(b))
			}
		}
		if in.Name != site || in.Protocol != QUIC {
			t.Fatalf("name %q, protocol %v", in.Name, in.Protocol)
		}
	})
}

var datagrams = []struct {
	payload string
	want    Protocol
}{
	{"\x00\x01\x00\x00\x21\x12\xa4\x42transaction!", STUN},
	{"\x16\xfe\xfd\x00\x00\x00\x00\x00\x00", DTLS},
	{"INVITE sip:bob@example.com SIP/2.0\r\n", SIP},
	{"d1:ad2:id20:abcdefghij0123456789e1:q4:ping", BitTorrent},
	{"\x01\x00\x00\x00" + strings.Repeat("k", 144), WireGuard},
	{strings.Repeat("\x47"+strings.Repeat("v", 187), 7), MPEGTS},
	{"\xff\xff\xff\xffgetstatus", Quake},
	{"\x0d12345678Q043" + "CHLO\x01\x00\x00\x00SNI\x00\x11\x00\x00\x00" + site, QUIC},
	{"nothing that is known", Unknown},
}

func TestDatagrams(t *testing.T) {
	for _, test := range datagrams {
		var in Inspector
		if in.Datagram(0, []byte(test.payload), len(test.payload)); in.Protocol != test.want || (in.Name == site) != (test.want == QUIC) {
			t.Errorf("%q: got %v, name %q; want %v", test.payload, in.Protocol, in.Name, test.want)
		}
	}
}

func checkName(t *testing.T, name string) {
	if len(name) > 253 || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789.-_") != "" {
		t.Errorf("%q is no host's name", name)
	}
}

func FuzzSegments(f *testing.F) {
	hello := []byte(record(lateHello()))
	f.Add(hello[:100], hello[100:], uint16(100), false)
	f.Add([]byte("GET / HTTP/1.1\r\nHost: a.example\r\n"), []byte("HTTP/1.1 200 OK\r\nContent-Type: video/mp4\r\n"), uint16(0), true)
	f.Add([]byte("\x16\x03\x03\x00\x10\x06\x03\x55\x04\x03\x0c\x03a.b"), []byte{}, uint16(0), true)
	f.Fuzz(func(t *testing.T, first, second []byte, offset uint16, answers bool) {
		var in Inspector
		in.Segment(0, 0, first, len(first))
		direction := 0
		if answers {
			direction = 1
		}
		in.Segment(direction, uint32(offset), second, len(second))
		checkName(t, in.Name)
	})
}

// FuzzDatagrams also seals its input, since a fuzzer can't get past the cipher.
func FuzzDatagrams(f *testing.F) {
	f.Add(synth.CryptoFrame(0, lateHello()))
	f.Add(synth.QUIC2.Initial(synth.FirstConnectionID, 0))
	for _, test := range datagrams {
		f.Add([]byte(test.payload))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, b := range [][]byte{data, synth.QUIC1.Initial(synth.FirstConnectionID, 0, data[:min(len(data), 8000)])} {
			var in Inspector
			in.Datagram(0, b, len(b))
			checkName(t, in.Name)
		}
	})
}

func TestAFewBytesHoldLittleMemory(t *testing.T) {
	var in Inspector
	in.Segment(0, maxGreeting-1, []byte{1}, 1)
	if held := len(in.greeting.bytes); held > 0 {
		t.Errorf("one byte holds %d", held)
	}
}
