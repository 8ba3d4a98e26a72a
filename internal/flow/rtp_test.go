package flow

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/pion/rtcp"

	"github.com/qoescope/qoescope/internal/synth"
)

// lateEvery delays every nth packet.
func lateEvery(n int, by time.Duration) func(int) (time.Duration, bool) {
	return func(i int) (time.Duration, bool) { return by * time.Duration(i%n/(n-1)), false }
}

func TestRTP(t *testing.T) {
	const none = time.Microsecond // the least that a measured jitter shows
	for _, test := range []struct {
		name   string
		talk   synth.Talk
		loss   float64
		jitter time.Duration
		media  Media
	}{
		{"clean", synth.Talk{}, 0, none, AudioMedia},
		{"one in twenty lost", synth.Talk{Fate: synth.LoseEvery(20)}, 0.05, none, AudioMedia},
		{"a gap of four seconds", synth.Talk{Fate: func(i int) (time.Duration, bool) { return 0, i >= 300 && i < 500 }}, 0.1, none, AudioMedia},
		// RFC 3550's jitter is the mean change of delay from packet to packet.
		{"every other one late", synth.Talk{Fate: lateEvery(2, 8*ms)}, 0, 8 * ms, AudioMedia},
		{"reordered", synth.Talk{Fate: lateEvery(10, 50*ms)}, 0, 10 * ms, AudioMedia},
		{"a dynamic type", synth.Talk{PayloadType: 111, Clock: 48000, Fate: lateEvery(2, 8*ms)}, 0, 8 * ms, AudioMedia},
		{"video", synth.Talk{PayloadType: 96, Clock: 90000, Fate: lateEvery(2, 8*ms)}, 0, 8 * ms, VideoMedia},
		{"a clock that is no known one", synth.Talk{PayloadType: 96, Clock: 12000}, 0, 0, UnknownMedia},
	} {
		t.Run(test.name, func(t *testing.T) {
			test.talk.Length = 40 * time.Second
			r := measure(t, func(_, server *synth.End) { server.Talk(0, test.talk) })
			loss, sides := r.LossRates()
			jitter, side := r.Jitter()
			expect(t, "loss", loss, test.loss, 1e-9)
			expect(t, "loss after the tap", sides[Access], math.NaN(), 0)
			expect(t, "jitter", jitter, test.jitter, 0.02)
			expect(t, "the round trip", r.RTT(), 0, 0)
			if r.clues.Media != test.media || jitter > 0 && side != Internet {
				t.Errorf("media %d, jitter on the %v side", r.clues.Media, side)
			}
		})
	}
}

func TestOutagesOfAnyLength(t *testing.T) {
	for _, seconds := range []int{3, 45, 100} {
		r := measure(t, func(client, server *synth.End) {
			client.Talk(0, synth.Talk{Length: 200 * time.Second})
			server.Talk(0, synth.Talk{Length: 200 * time.Second, Fate: func(i int) (time.Duration, bool) { return 0, i >= 500 && i < 500+50*seconds }})
		})
		loss, _ := r.LossRates()
		expect(t, "loss", loss, float64(seconds)/200, 1e-9)
		expect(t, "the outage", r.outage(), time.Duration(seconds)*time.Second, 0)
	}
}

func TestPausesAndBFramesAreNoFault(t *testing.T) {
	r := measure(t, func(_, server *synth.End) {
		for i := range 1000 {
			sent, shown := i+i/500*250, i+i/500*250+[]int{2, -1, -1}[i%3] // a pause of 10 s halfway
			server.Datagram(time.Duration(sent)*40*ms, synth.RTP(34, uint16(i), uint32(shown*3600), 7, 900))
		}
	})
	if jitter, _ := r.Jitter(); jitter != 0 || r.outage() != 0 || r.clues.Media != VideoMedia {
		t.Errorf("jitter %v, outage %v, media %d", jitter, r.outage(), r.clues.Media)
	}
}

func TestRenumberedStreamLosesNothing(t *testing.T) {
	r := measure(t, func(_, server *synth.End) {
		for i := range 400 {
			server.Datagram(time.Duration(i)*20*ms, synth.RTP(0, uint16(i+i/200*2000), uint32(i*160), 7, 160))
		}
	})
	loss, _ := r.LossRates()
	expect(t, "loss", loss, 0, 0)
}

func TestEncryptedTrafficIsNotRTP(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	r := measure(t, func(_, server *synth.End) {
		for i := range 2000 {
			b := make([]byte, 100)
			_, _ = random.Read(b)
			server.Datagram(time.Duration(i)*ms, b)
		}
	})
	if loss, _ := r.LossRates(); r.clues.Media != NoMedia || !math.IsNaN(loss) {
		t.Errorf("media %d, loss %v", r.clues.Media, loss)
	}
}

func TestRTCPShowsWhatLiesAfterTheTap(t *testing.T) {
	for name, ports := range map[string][2]string{"on the same ports": {clientAddress, "192.0.2.1:5004"}, "on the next ports": {"10.0.0.1:40001", "192.0.2.1:5005"}} {
		t.Run(name, func(t *testing.T) {
			var c synth.Capture
			_, talker := c.Link(clientAddress, "192.0.2.1:5004")
			talker.Talk(0, synth.Talk{Length: 42 * time.Second, Fate: synth.LoseEvery(50)})
			receiver, sender := c.Link(ports[0], ports[1])
			send := func(from *synth.End, at time.Duration, report rtcp.Packet) {
				b, err := report.Marshal()
				if err != nil {
					t.Fatal(err)
				}
				from.Datagram(at, b)
			}
			// Of each 250 packets, the receiver misses the 5 that the tap did and 10 more. It holds each report for half a second.
			for i := range uint32(8) {
				at := time.Duration(i+1) * 5 * time.Second
				send(sender, at, &rtcp.SenderReport{SSRC: synth.TalkSource, NTPTime: uint64(i+1) << 32})
				send(receiver, at+560*ms, &rtcp.ReceiverReport{SSRC: 1, Reports: []rtcp.ReceptionReport{{
					SSRC: synth.TalkSource, TotalLost: (i + 1) * 15, LastSequenceNumber: synth.FirstSequence + (i+1)*250, LastSenderReport: (i + 1) << 16, Delay: 1 << 15,
				}}})
			}
			r := newRig().play(&c).finish()[0]
			_, sides := r.LossRates()
			expect(t, "loss before the tap", sides[Internet], 0.02, 1e-9)
			expect(t, "loss after it", sides[Access], 0.04, 1e-9)
			expect(t, "the access side's round trip", r.SideRTT[Access].Median(), 60*ms, bucket)
		})
	}
}

func TestBadSliceStandsApart(t *testing.T) {
	r := measure(t, func(_, server *synth.End) {
		server.Talk(0, synth.Talk{Length: time.Minute, Fate: func(i int) (time.Duration, bool) { return 0, i >= 1000 && i < 1400 && i%4 == 0 }})
	})
	for i, want := range []float64{0, 0, 0.2, 0, 0, 0} {
		expect(t, "a slice's loss", r.conditions[i].Loss, want, 0.02)
	}
}
