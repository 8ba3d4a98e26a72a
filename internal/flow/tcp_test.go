package flow

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/qoescope/qoescope/internal/synth"
)

const (
	size   = synth.FullSegment
	bucket = 0.016 // a histogram's error
)

var route = synth.Path{Access: 10 * ms, Internet: 30 * ms}

// full returns a stream's segment number i, and acked the acknowledgement of its first n.
func full(i int) synth.Segment {
	return synth.Segment{Seq: uint32(i * size), Payload: make([]byte, size)}
}

func acked(n int) synth.Segment { return synth.Segment{Ack: uint32(n * size)} }

func TestDownloads(t *testing.T) {
	for _, test := range []struct {
		name                     string
		download                 synth.Download
		lossAccess, lossInternet float64
	}{
		{"clean", synth.Download{}, 0, 0},
		{"a standing queue", synth.Download{Queue: 300 * ms}, 0, 0},
		{"loss before the tap", synth.Download{LoseBefore: 50}, 0, 20.0 / 1020},
		{"loss after the tap", synth.Download{LoseAfter: 50}, 20.0 / 1020, 0},
		{"loss on both sides", synth.Download{LoseBefore: 50, LoseAfter: 100}, 10.0 / 1030, 20.0 / 1030},
	} {
		t.Run(test.name, func(t *testing.T) {
			d := test.download
			d.Path, d.Segments, d.Gap = route, 1000, 8*ms
			r := measure(t, func(client, _ *synth.End) { client.Download(0, d) })
			expect(t, "the round trip", r.RTT(), 40*ms+d.Queue, bucket)
			expect(t, "the least round trip", r.MinRTT, 40*ms, 0)
			expect(t, "the access side's", r.SideRTT[Access].Median(), 10*ms+d.Queue, bucket)
			expect(t, "the internet side's", r.SideRTT[Internet].Median(), 30*ms, bucket)
			loss, sides := r.LossRates()
			expect(t, "loss", loss, test.lossAccess+test.lossInternet, 1e-9)
			expect(t, "access loss", sides[Access], test.lossAccess, 1e-9)
			expect(t, "internet loss", sides[Internet], test.lossInternet, 1e-9)
			expect(t, "the rate", r.ThroughputKbps(), size*8/8, 0.04)
		})
	}
}

func TestUploadSwapsTheSides(t *testing.T) {
	r := measure(t, func(_, server *synth.End) {
		server.Download(0, synth.Download{Path: route, Segments: 1000, Gap: 8 * ms, LoseBefore: 50})
	})
	_, sides := r.LossRates()
	expect(t, "access loss", sides[Access], 20.0/1020, 1e-9)
	expect(t, "internet loss", sides[Internet], 0, 0)
	expect(t, "the access side's round trip", r.SideRTT[Access].Median(), route.Internet, bucket)
}

// Each script runs 40 times on one connection, a second apart. It returns how many segments it has sent.
func TestWhatInflatesRoundTripsAndLoss(t *testing.T) {
	type step struct {
		client, server *synth.End
		at             time.Duration
		next           int
	}
	for _, test := range []struct {
		name                  string
		script                func(s step) int
		before, after, missed uint64 // each time
	}{
		{"a delayed ACK", func(s step) int {
			s.server.Segment(s.at, full(s.next))
			s.client.Segment(s.at+210*ms, acked(s.next+1))
			return 1
		}, 0, 0, 0},
		{"an ACK for two segments far apart", func(s step) int {
			s.server.Segment(s.at, full(s.next))
			s.server.Segment(s.at+35*ms, full(s.next+1))
			s.client.Segment(s.at+45*ms, acked(s.next+2))
			return 2
		}, 0, 0, 0},
		{"an ACK that follows a hole", func(s step) int {
			s.server.Segment(s.at, full(s.next+1))
			s.client.Segment(s.at+10*ms, acked(s.next))
			s.server.Segment(s.at+400*ms, full(s.next))
			s.client.Segment(s.at+410*ms, acked(s.next+2))
			return 2
		}, 1, 0, 0},
		{"a repeated last segment", func(s step) int {
			s.server.Segment(s.at, full(s.next))
			s.server.Segment(s.at+400*ms, full(s.next))
			s.client.Segment(s.at+410*ms, acked(s.next+1))
			return 1
		}, 0, 1, 0},
		{"a needless repeat, which the receiver reports", func(s step) int {
			s.server.Segment(s.at, full(s.next))
			s.server.Segment(s.at+400*ms, full(s.next))
			s.client.Segment(s.at+401*ms, acked(s.next+1))
			s.client.Segment(s.at+410*ms, synth.Segment{Ack: uint32((s.next + 1) * size), SACK: [][2]uint32{{uint32(s.next * size), uint32((s.next + 1) * size)}}})
			return 1
		}, 0, 0, 0},
		{"reordering", func(s step) int {
			s.server.Segment(s.at, full(s.next+1))
			s.server.Segment(s.at+15*ms, full(s.next))
			s.client.Segment(s.at+25*ms, acked(s.next+2))
			return 2
		}, 0, 0, 0},
		{"a keep-alive", func(s step) int {
			s.server.Segment(s.at, full(s.next))
			s.client.Segment(s.at+10*ms, acked(s.next+1))
			s.server.Segment(s.at+500*ms, synth.Segment{Seq: uint32((s.next+1)*size - 1), Payload: []byte{0}})
			s.client.Segment(s.at+900*ms, acked(s.next+1))
			return 1
		}, 0, 0, 0},
		{"probes of a shut window", func(s step) int {
			s.server.Segment(s.at, full(s.next))
			for at := s.at; at < s.at+600*ms; at += 200 * ms {
				s.client.Segment(at+10*ms, synth.Segment{Ack: uint32((s.next + 1) * size), WindowShut: true})
				s.server.Segment(at+200*ms, synth.Segment{Seq: uint32((s.next + 1) * size), Payload: []byte{0}})
			}
			s.client.Segment(s.at+900*ms, acked(s.next+1))
			return 1
		}, 0, 0, 0},
		{"a segment that only the tap missed", func(s step) int {
			s.server.Segment(s.at, full(s.next+1))
			s.client.Segment(s.at+10*ms, acked(s.next+2))
			return 2
		}, 0, 0, 1},
	} {
		t.Run(test.name, func(t *testing.T) {
			const times = 40
			r := measure(t, func(client, server *synth.End) {
				for s := (step{client, server, client.Connect(0, route) + time.Second, 0}); s.at < (times+1)*time.Second; s.at += time.Second {
					s.next += test.script(s)
				}
			})
			expect(t, "the round trip", r.RTT(), 40*ms, bucket)
			got := [3]uint64{r.Loss[Down][Internet].Bad, r.Loss[Down][Access].Bad, r.Missed}
			if want := [3]uint64{times * test.before, times * test.after, times * test.missed}; got != want {
				t.Errorf("lost before the tap, after it and by it: %v, want %v", got, want)
			}
		})
	}
}

func TestAnswersThatTheTapMissedAreNoDelay(t *testing.T) {
	r := measure(t, func(client, server *synth.End) {
		client.Connect(0, route)
		for i := range 10 {
			at := time.Duration(i+1) * 30 * time.Second
			server.Segment(at, full(2*i))
			server.Segment(at, full(2*i+1))
			client.Segment(at+20*time.Second, acked(2*i+2))
		}
	})
	expect(t, "the round trip", r.RTT(), 40*ms, bucket)
}

func TestRepeatedSYNIsNotTimed(t *testing.T) {
	r := measure(t, func(client, _ *synth.End) {
		client.Segment(0, synth.Segment{SYN: true, NoACK: true})
		client.Connect(time.Second, route)
	})
	if r.RTT() != 0 || r.SideRTT[Internet].Median() != 0 || r.Connections != (Count{All: 1}) {
		t.Errorf("round trip %v, connections %+v", r.RTT(), r.Connections)
	}
}

func TestTimestampsTimeTheSenderWithoutAHandshake(t *testing.T) {
	r := measure(t, func(client, server *synth.End) {
		for i := range 2000 {
			at, data, answer := time.Duration(i)*5*ms, full(i), acked(i+1)
			data.Stamp, data.Echo = uint32(1000+i), uint32(5000+i-8) // the answer that passed 30 ms ago
			answer.Stamp, answer.Echo = uint32(5000+i), data.Stamp
			server.Segment(at, data)
			client.Segment(at+10*ms, answer)
		}
	})
	expect(t, "the internet side's round trip", r.SideRTT[Internet].Median(), 30*ms, bucket)
	expect(t, "the round trip", r.RTT(), 40*ms, bucket)
}

func TestOffloadedSegmentsCountAsOnTheWire(t *testing.T) {
	r := measure(t, func(client, server *synth.End) {
		at := client.Connect(0, route)
		for i := range 20 {
			server.Segment(at+time.Duration(i+1)*20*ms, synth.Segment{Seq: uint32(i * 10 * size), Payload: make([]byte, 10*size)})
		}
		server.Segment(at+time.Second, full(199))
	})
	loss, _ := r.LossRates()
	expect(t, "loss", loss, 1.0/201, 1e-9)
	expect(t, "the longest packet down", r.features.Vector()[slices.Index(FeatureNames(), "down_len_max")], size+40, 0)
}

func TestOffloadedSegmentsCountAlikeAfterTheOpening(t *testing.T) {
	var c synth.Capture
	client, server := c.Link(clientAddress, serverAddress)
	at := client.Connect(0, route)
	for i := range 30 {
		server.Segment(at+time.Duration(i+1)*3*time.Second, synth.Segment{Seq: uint32(i * 10 * size), Payload: make([]byte, 10*size)})
	}
	r := newRig()
	r.GathersFeatures = false
	if got := r.play(&c).order[0].Totals; got.Packets[Down] != 1+300 || got.Bytes[Down] != 44+300*(size+40) {
		t.Errorf("%+v", got)
	}
}

func TestOneWayMirror(t *testing.T) {
	var c synth.Capture
	client, _ := c.Link(clientAddress, serverAddress)
	client.Download(0, synth.Download{Path: route, Segments: 1000, Gap: 8 * ms, LoseBefore: 50, LoseAfter: 100})
	c.Frames = slices.DeleteFunc(c.Frames, func(f synth.Frame) bool { return f.Data[26] == 10 }) // those from the client
	r := only(t, &c)
	loss, _ := r.LossRates()
	expect(t, "loss", loss, 30.0/1030, 1e-9)
	expect(t, "the round trip", r.RTT(), 0, 0)
}

func TestLossStaysWithinOne(t *testing.T) {
	r := measure(t, func(client, server *synth.End) {
		at := client.Connect(0, route)
		for i := range 200 {
			server.Segment(at+time.Duration(i+1)*100*ms, full(0))
		}
	})
	loss, _ := r.LossRates()
	expect(t, "loss", loss, 199.0/200, 1e-9)
}

func TestUnansweredSYNs(t *testing.T) {
	syn := synth.Segment{SYN: true, NoACK: true}
	for _, test := range []struct {
		name   string
		script func(client, server *synth.End)
		failed uint64
	}{
		{"answered", func(client, _ *synth.End) { client.Connect(0, route) }, 0},
		{"refused", func(client, server *synth.End) { client.Segment(0, syn); server.Segment(ms, synth.Segment{RST: true}) }, 0},
		{"cut off by the capture's end", func(client, _ *synth.End) { client.Segment(0, syn) }, 0},
		{"answered unseen", func(client, _ *synth.End) { client.Segment(0, syn); client.Segment(40*ms, synth.Segment{}) }, 0},
		{"answered in vain", func(client, server *synth.End) {
			for at := time.Duration(0); at < 20*time.Second; at += 2 * time.Second {
				client.Segment(at, syn)
				server.Segment(at+30*ms, synth.Segment{SYN: true})
			}
		}, 1},
		{"answered at the second try", func(client, server *synth.End) {
			client.Segment(0, syn)
			server.Segment(30*ms, synth.Segment{SYN: true})
			client.Connect(time.Second, route)
		}, 0},
		{"repeated in vain", func(client, _ *synth.End) { client.Segment(0, syn); client.Segment(time.Second, syn) }, 1},
	} {
		if got, want := measure(t, test.script).Connections, (Count{1, test.failed}); got != want {
			t.Errorf("%s: connections %+v, want %+v", test.name, got, want)
		}
	}
}

func TestRateCountsOnlyWhereTheNetworkSetIt(t *testing.T) {
	for _, test := range []struct {
		name     string
		download synth.Download
		wantKbps float64
	}{
		{"paced by the server", synth.Download{}, math.NaN()},
		{"behind a standing queue", synth.Download{Queue: 200 * ms}, 560},
	} {
		d := test.download
		d.Path, d.Segments, d.Gap = route, 450, 20*ms
		c := measure(t, func(client, _ *synth.End) { client.Download(0, d) }).conditions[0]
		expect(t, test.name+": the held rate", c.HeldKbps, test.wantKbps, 0.02)
	}
}

func TestSparseFlowGathersEvidenceOfLoss(t *testing.T) {
	for _, test := range []struct {
		name                string
		segments, loseEvery int
		want                float64
	}{
		{"a few losses", 60, 20, math.NaN()},
		{"a few losses in enough packets", 100, 20, 5.0 / 105},
		{"many losses", 40, 4, 0.2},
	} {
		r := measure(t, func(client, _ *synth.End) {
			client.Download(0, synth.Download{Path: route, Segments: test.segments, Gap: 500 * ms, LoseAfter: test.loseEvery})
		})
		expect(t, test.name, r.conditions[test.segments/20-1].Loss, test.want, 0.01)
	}
}

func TestShortFlowsPoolTheirEvidenceOfLoss(t *testing.T) {
	var c synth.Capture
	for i := range 40 {
		client, _ := c.Link(fmt.Sprintf("10.0.0.1:%d", 40000+i), serverAddress)
		client.Download(time.Duration(i)*200*ms, synth.Download{Path: route, Segments: 19, Gap: 8 * ms, LoseAfter: 20})
	}
	expect(t, "the last flow's loss", newRig().play(&c).finish()[39].conditions[0].Loss, 0.05, 1e-9)
}

func TestOldLossGivesWayToCleanPackets(t *testing.T) {
	r := measure(t, func(client, server *synth.End) {
		client.Download(0, synth.Download{Path: route, Segments: 200, Gap: 20 * ms, LoseAfter: 10})
		for i := range 50 {
			at := 10*time.Second + time.Duration(i)*190*ms
			server.Segment(at, full(200+i))
			client.Segment(at+10*ms, acked(201+i))
		}
	})
	expect(t, "the second slice's loss", r.conditions[1].Loss, 0, 0)
}

func TestLateMirrorCopiesAreNoLoss(t *testing.T) {
	for _, queue := range []time.Duration{0, 300 * ms} { // the copy passes after or before the acknowledgement
		var c synth.Capture
		client, _ := c.Link(clientAddress, serverAddress)
		client.Download(0, synth.Download{Path: route, Segments: 1000, Gap: 8 * ms, LoseAfter: 100, Queue: queue})
		for _, f := range c.Frames {
			c.Add(f.At+150*ms, f.Data)
		}
		r := only(t, &c)
		if lost := r.Loss[Down]; lost[Access].Bad != 10 || lost[Internet].Bad != 0 {
			t.Errorf("behind a queue of %v, the loss is %+v, want 10 after the tap", queue, lost)
		}
	}
}

func (r *result) outage() (sum time.Duration) {
	for _, c := range r.conditions {
		sum += c.Outage
	}
	return sum
}

func TestStalls(t *testing.T) {
	for _, test := range []struct {
		name              string
		segments, repeats int
		want              time.Duration
	}{
		{"one timeout", 5, 1, 0},
		{"a transfer that waits", 5, 5, 31 * time.Second},
		{"a receiver that has left", 5, 7, time.Minute},
		{"a message to a sleeping phone", 1, 5, 0},
	} {
		r := measure(t, func(client, server *synth.End) {
			at := client.Connect(0, route) + time.Second
			for i := range test.segments {
				server.Segment(at, full(i))
			}
			for i := range test.repeats {
				server.Segment(at+time.Second<<(i+1)-time.Second, full(0))
			}
		})
		expect(t, test.name, r.outage(), test.want, 0)
	}
}

func TestNearIdleFlowGivesNoEvidence(t *testing.T) {
	r := measure(t, func(client, server *synth.End) {
		at := client.Connect(0, synth.Path{Access: 900 * ms, Internet: 30 * ms})
		server.Segment(at+ms, full(0))
		server.Segment(at+2*time.Second, full(0))
	})
	if loss, _ := r.LossRates(); !math.IsNaN(loss) || r.conditions[0].Active != 0 {
		t.Errorf("loss %v and conditions %+v, from five packets", loss, r.conditions[0])
	}
}
