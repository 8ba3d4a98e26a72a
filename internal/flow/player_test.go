package flow

import (
	"math"
	"testing"
	"time"

	"github.com/qoescope/qoescope/internal/synth"
)

func TestWhetherAPlayerKeepsUp(t *testing.T) {
	const s = time.Second
	chunks := func(client *synth.End, from, to, every, takes time.Duration) {
		for at := from; at < to; at += every {
			client.FetchChunk(at, takes)
		}
	}
	for _, test := range []struct {
		name   string
		script func(first, second, server *synth.End)
		want   float64
	}{
		{"it rests between chunks", func(a, _, _ *synth.End) { chunks(a, 0, 60*s, 5*s, s) }, 1},
		{"it rests for long", func(a, _, _ *synth.End) { chunks(a, 0, 200*s, 40*s, s) }, 1},
		{"it asks again at once", func(a, _, _ *synth.End) { chunks(a, 0, 60*s, 6*s, 6*s-50*ms) }, 0},
		{"its chunks trickle", func(a, _, _ *synth.End) { chunks(a, 0, 300*s, 60*s, 60*s-50*ms) }, 0},
		{"two connections take turns", func(a, b, _ *synth.End) {
			chunks(a, 0, 60*s, 8*s, 4*s-50*ms)
			chunks(b, 4*s, 60*s, 8*s, 4*s-50*ms)
		}, 0},
		{"large acknowledgements and pings in its rests", func(a, _, server *synth.End) {
			chunks(a, 0, 200*s, 20*s, s)
			for at := s + 10*ms; at < 200*s; at += 20 * s {
				a.Datagram(at, synth.QUICShort(false, 400))
				server.Datagram(at+15*s, synth.QUICShort(false, 30))
			}
		}, 1},
		{"its requests go unanswered for three slices of four", func(a, _, _ *synth.End) {
			chunks(a, 0, 20*s, 5*s, s)
			for at := 20 * s; at < 60*s; at += 3 * s {
				a.Datagram(at, synth.QUICShort(false, 600))
			}
		}, 0.25},
		{"repeats follow its chunks", func(a, _, server *synth.End) {
			chunks(a, 0, 60*s, 5*s, s)
			for at := s + 30*ms; at < 60*s; at += 5 * s {
				server.Datagram(at, synth.QUICShort(false, 1350))
			}
		}, 1},
		{"the server keeps it waiting", func(a, _, server *synth.End) {
			a.FetchChunk(0, s)
			for at := s + 10*ms; at < 60*s; at += 8*s + 20*ms {
				a.Datagram(at, synth.QUICShort(false, 600))
				server.Datagram(at+8*s, synth.QUICShort(false, 1350))
				server.Datagram(at+8*s+ms, synth.QUICShort(false, 700))
			}
		}, 0},
		{"one long download", func(a, _, _ *synth.End) { a.FetchChunk(0, 60*s) }, math.NaN()},
		{"too short to tell", func(a, _, _ *synth.End) { chunks(a, 0, 15*s, s, s-50*ms) }, math.NaN()},
	} {
		var c synth.Capture
		first, server := c.Link(clientAddress, serverAddress)
		second, _ := c.Link("10.0.0.1:40001", serverAddress)
		test.script(first, second, server)
		var all Slice
		for _, r := range newRig().play(&c).finish() {
			all.Merge(&r.Slice)
		}
		expect(t, test.name, all.KeepsUp(), test.want, 0)
	}
}
