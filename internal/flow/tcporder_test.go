package flow

import (
	"math"
	"testing"
	"time"

	"github.com/qoescope/qoescope/internal/synth"
)

// Each case is a burst of four segments within one timestamp, on a path of 20 µs. They pass 50 µs apart.
func TestLossAndReorderingWithinATimestamp(t *testing.T) {
	type sent struct{ segment, id int }
	const bursts, us = 50, time.Microsecond
	for _, test := range []struct {
		name, client, server string
		passing              []sent
		arrivedTwice         bool
		before, after        float64
	}{
		{"overtaken", clientAddress, serverAddress, []sent{{1, 1}, {2, 2}, {0, 0}, {3, 3}}, false, 0, 0},
		{"overtaken, and sent again in vain", clientAddress, serverAddress, []sent{{1, 1}, {2, 2}, {0, 3}, {0, 0}, {3, 4}}, true, 0, 0},
		{"lost before the tap", clientAddress, serverAddress, []sent{{1, 1}, {2, 2}, {0, 3}, {3, 4}}, false, 0.2, 0},
		{"lost after the tap", clientAddress, serverAddress, []sent{{0, 0}, {1, 1}, {2, 2}, {0, 3}, {3, 4}}, false, 0, 0.2},
		{"IPv6 can't tell", "[fd00::1]:40000", "[2001:db8::1]:443", []sent{{1, 1}, {2, 2}, {0, 0}, {3, 3}}, false, math.NaN(), math.NaN()},
	} {
		t.Run(test.name, func(t *testing.T) {
			var c synth.Capture
			client, server := c.Link(test.client, test.server)
			client.Connect(0, synth.Path{Access: 10 * us, Internet: 10 * us})
			for burst := range bursts {
				at, first := time.Duration(burst+1)*10*ms, 4*burst
				for _, p := range test.passing {
					data := full(first + p.segment)
					data.ID, data.Stamp, at = uint16(1+5*burst+p.id), uint32(100+10*burst), at+50*us
					server.Segment(at, data)
				}
				answer := acked(first + 4)
				if test.arrivedTwice {
					answer.SACK = [][2]uint32{{uint32(first * size), uint32((first + 1) * size)}}
				}
				client.Segment(at+10*us, answer)
			}
			_, sides := only(t, &c).LossRates()
			expect(t, "the loss before the tap", sides[Internet], test.before, 1e-9)
			expect(t, "the loss after it", sides[Access], test.after, 1e-9)
		})
	}
}
