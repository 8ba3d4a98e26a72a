package flow

import (
	"math"
	"slices"
	"testing"
	"time"

	"gonum.org/v1/gonum/stat"
	"pgregory.net/rapid"

	"github.com/qoescope/qoescope/internal/synth"
	"github.com/qoescope/qoescope/internal/testenv"
)

func (s *Shape) byName() map[string]float64 {
	values := map[string]float64{}
	for i, v := range s.Append(nil) {
		values[ShapeNames()[i]] = v
	}
	return values
}

func TestShapeOfAnExchange(t *testing.T) {
	var s Shape
	for _, p := range []struct {
		ms      int
		d       Direction
		payload uint32
	}{{0, Up, 0}, {1000, Up, 500}, {1020, Down, 1400}, {1021, Down, 1400}, {1030, Down, 200}, {1040, Up, 0}, {1050, Up, 31}, {5000, Down, 1000}} {
		s.Add(p.d, start.Add(time.Duration(p.ms)*ms), p.payload)
	}
	got := s.byName()
	for name, want := range map[string]float64{
		"opening_s": 4, "server_first": 0, "up_byte_share": 531.0 / 4531, "up_packet_share": 2.0 / 6, "turns_per_packet": 0.5, "turns_per_s": 0.75,
		"message_2_bytes": 3000, "message_3_bytes": 31, "message_4_bytes": 1000, "message_5_bytes": 0,
		"down_payload_bytes": 4000, "down_kbps": 8, "down_packets_per_s": 1, "down_active_share": 0.4, "down_peak_ratio": 1.5, "down_size_mean": 1000, "down_size_max": 1400,
		"down_size_repeats": 0.25, "down_size_under_128": 0, "down_size_under_256": 0.25, "down_size_under_1024": 0.5, "up_size_under_32": 0.5,
		"down_gap_under_2ms": 1.0 / 3, "down_gap_under_8ms": 1.0 / 3, "down_gap_under_16ms": 2.0 / 3, "down_gap_under_2048ms": 2.0 / 3, "up_gap_under_32ms": 0, "up_gap_under_64ms": 1,
	} {
		expect(t, name, got[name], want, 1e-12)
	}
	if len(got) != len(ShapeNames()) {
		t.Errorf("%d values for %d names", len(got), len(ShapeNames()))
	}
}

func TestShapesVariationsMatchGonum(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		var s Shape
		var sizes, gaps []float64
		now := start
		for i := range rapid.IntRange(3, 50).Draw(t, "packets") {
			size, gap := rapid.IntRange(1, 65535).Draw(t, "size"), rapid.IntRange(1, 1000).Draw(t, "gap")
			if sizes, now = append(sizes, float64(size)), now.Add(time.Duration(gap)*ms); i > 0 {
				gaps = append(gaps, float64(gap))
			}
			s.Add(Down, now, uint32(size))
		}
		got := s.byName()
		for name, values := range map[string][]float64{"down_size_variation": sizes, "down_gap_variation": gaps} {
			if mean, deviation := stat.PopMeanStdDev(values, nil); !(math.Abs(got[name]-deviation/mean) < 1e-9) {
				t.Fatalf("%s is %v, want %v", name, got[name], deviation/mean)
			}
		}
	})
}

func TestAnOpeningEnds(t *testing.T) {
	for gap, want := range map[time.Duration]int{100 * ms: 300, 200 * ms: 200, time.Second: 60, time.Microsecond: mostShaped} {
		var s Shape
		for at := start; s.Add(Direction(s.packets&1), at, 65535); {
			at = at.Add(gap)
		}
		if s.Payloads() != want || slices.ContainsFunc(s.Append(nil), func(v float64) bool { return !(v >= 0 && v < 1e12) }) {
			t.Errorf("a packet every %v: %d were counted, and give %v", gap, s.Payloads(), s.Append(nil))
		}
	}
}

func TestShapeDoesNotDependOnOffloadOrTheIPVersion(t *testing.T) {
	shapeOf := func(from, to string, together int) []float64 {
		var c synth.Capture
		client, server := c.Link(from, to)
		at := client.Connect(0, synth.Path{Access: ms, Internet: ms})
		for i := 0; i < 4; i += together {
			server.Segment(at+ms, synth.Segment{Seq: uint32(i * synth.FullSegment), Payload: make([]byte, together*synth.FullSegment)})
		}
		return only(t, &c).shape.Append(nil)
	}
	if want, got := shapeOf(clientAddress, serverAddress, 1), shapeOf("[fd00::1]:40000", "[2001:db8::1]:443", 4); !slices.Equal(got, want) || slices.Max(want) < 4*synth.FullSegment {
		t.Errorf("%v, want %v", got, want)
	}
}
