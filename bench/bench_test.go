package main

import (
	"bytes"
	"errors"
	"io"
	"testing"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/gopacket/gopacket/pcapgo"

	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/testenv"
)

// labMix is three subscribers who each play the example capture.
func labMix(tb testing.TB) (file []byte, packets int) {
	tb.Helper()
	m, err := newMixer([]string{testenv.Repository("examples/isp.pcap.zst")})
	if err != nil {
		tb.Fatal(err)
	}
	var out bytes.Buffer
	if err := m.write(&out, mix{packets: 3 * m.packets, snapLength: 128, rounds: 1}); err != nil {
		tb.Fatal(err)
	}
	return out.Bytes(), 3 * m.packets
}

// A decoding is the packets of a file, and the sum of their ports and sequence numbers.
type decoding struct{ packets, sum int }

func withOurs(file []byte) (d decoding, err error) {
	stream, err := packet.OpenStream([]packet.Input{{Open: func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(file)), nil }}})
	var decoder packet.Decoder
	var frame packet.Frame
	var p packet.Packet
	var spent [][]byte
	for err == nil {
		if err = stream.Next(&frame); err == nil {
			decoder.Decode(&frame, &p)
			d, spent = decoding{d.packets + 1, d.sum + int(p.DstPort) + int(p.Seq)}, stream.Buffers.Exchange(spent)
		}
	}
	return d, err
}

// withGopacket takes gopacket's fastest path. It does less: no tunnels, duplicates, fragments or flow hash.
func withGopacket(file []byte) (d decoding, err error) {
	in, err := pcapgo.NewReader(bytes.NewReader(file))
	var tcp layers.TCP
	var udp layers.UDP
	var found []gopacket.LayerType
	parser := gopacket.NewDecodingLayerParser(layers.LayerTypeEthernet)
	parser.SetDecodingLayerContainer(gopacket.DecodingLayerSparse(nil).Put(new(layers.Ethernet)).Put(new(layers.IPv4)).Put(&tcp).Put(&udp))
	parser.IgnoreUnsupported = true
	for err == nil {
		var data []byte
		if data, _, err = in.ZeroCopyReadPacketData(); err == nil {
			tcp.DstPort, tcp.Seq, udp.DstPort = 0, 0, 0
			err = parser.DecodeLayers(data, &found)
			d = decoding{d.packets + 1, d.sum + int(tcp.DstPort) + int(udp.DstPort) + int(tcp.Seq)}
		}
	}
	return d, err
}

func TestBothDecodersReadTheSameMix(t *testing.T) {
	file, packets := labMix(t)
	ours, ourErr := withOurs(file)
	theirs, theirErr := withGopacket(file)
	if ours != theirs || ours.packets != packets || !errors.Is(ourErr, io.EOF) || !errors.Is(theirErr, io.EOF) {
		t.Errorf("of %d packets, we read %+v (%v) and gopacket %+v (%v)", packets, ours, ourErr, theirs, theirErr)
	}
}

func BenchmarkDecode(b *testing.B) {
	file, packets := labMix(b)
	for name, decode := range map[string]func([]byte) (decoding, error){"qoescope": withOurs, "gopacket": withGopacket} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if _, err := decode(file); !errors.Is(err, io.EOF) {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*packets), "ns/packet")
		})
	}
}
