package synth

import (
	"bytes"
	"testing"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/gopacket/gopacket/pcapgo"
)

// Other tests take a Download's settings as the truth, so its packets must bear them out.
func TestDownloadIsWhatItSays(t *testing.T) {
	for _, test := range []struct {
		name     string
		download Download
		wantData int
	}{
		{"clean", Download{}, 200},
		{"lost before the tap", Download{LoseBefore: 50}, 200},
		{"lost after the tap", Download{LoseAfter: 50}, 204},
	} {
		t.Run(test.name, func(t *testing.T) {
			var c Capture
			client, server := c.Link("10.0.0.1:40000", "192.0.2.1:443")
			d := test.download
			d.Path, d.Segments, d.Gap = Path{10 * time.Millisecond, 20 * time.Millisecond}, 200, 4*time.Millisecond
			client.Download(0, d)
			in, err := pcapgo.NewReader(bytes.NewReader(c.Pcap()))
			if err != nil {
				t.Fatal(err)
			}
			passed, data, acknowledged := map[uint32]bool{}, 0, uint32(0)
			for p := range gopacket.NewPacketSource(in, layers.LayerTypeEthernet).Packets() {
				tcp := p.TransportLayer().(*layers.TCP)
				if len(tcp.Payload) > 0 {
					passed[tcp.Seq-server.Origin-1+FullSegment] = true
					data++
				} else if next := tcp.Ack - server.Origin - 1; tcp.DstPort == 443 && tcp.ACK {
					if next < acknowledged || next > 0 && !passed[next] {
						t.Fatalf("byte %d is acknowledged out of turn", next)
					}
					acknowledged = next
				}
			}
			if data != test.wantData || acknowledged != 200*FullSegment {
				t.Errorf("%d data packets and %d bytes acknowledged, want %d and %d", data, acknowledged, test.wantData, 200*FullSegment)
			}
		})
	}
}
