package flow

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/qoescope/qoescope/internal/synth"
)

func TestQUIC(t *testing.T) {
	const queued = 90 * ms // the access side's round trip under load
	random := rand.New(rand.NewPCG(1, 1))
	for _, test := range []struct {
		name string
		spin func(turn int) bool
		want time.Duration
	}{
		{"no spin bit: the handshake alone", func(int) bool { return false }, route.Access},
		{"a random spin bit", func(int) bool { return random.IntN(2) == 0 }, route.Access},
		{"a true spin bit", func(turn int) bool { return turn%2 == 1 }, queued},
	} {
		t.Run(test.name, func(t *testing.T) {
			r := measure(t, func(client, server *synth.End) {
				client.Datagram(0, synth.QUIC1.Initial(synth.FirstConnectionID, 0, synth.CryptoFrame(0, synth.ClientHello("quic.example")[5:])))
				server.Datagram(route.Internet, synth.QUIC1.Initial(nil, 0))
				client.Datagram(route.Internet+route.Access, synth.QUIC1.Initial([]byte("server's"), 1))
				for i := range 1200 { // a turn takes 12 packets
					at := time.Second + time.Duration(i)*10*ms
					client.Datagram(at, synth.QUICShort(test.spin(i/12), 40))
					server.Datagram(at+route.Internet, synth.QUICShort(test.spin(i/12), 1200))
				}
			})
			loss, _ := r.LossRates()
			expect(t, "loss", loss, math.NaN(), 0)
			expect(t, "the least round trip", r.MinRTT, 40*ms, 0)
			expect(t, "the access side's round trip", r.SideRTT[Access].Median(), test.want, bucket)
			expect(t, "the rate", r.ThroughputKbps(), 960, 0.01)
			if r.clues.Name != "quic.example" {
				t.Errorf("name %q", r.clues.Name)
			}
		})
	}
}
