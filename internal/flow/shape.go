package flow

import (
	"cmp"
	"math"
	"math/bits"
	"strconv"
	"time"

	"github.com/qoescope/qoescope/internal/packet"
)

// A flow shows how it behaves in ShortestOpening if it has openingPayloads by then, and else in LongestOpening.
const (
	ShortestOpening = 30 * time.Second
	openingPayloads = 200
	LongestOpening  = time.Minute
)

const (
	firstMessages = 8
	mostShaped    = 1<<16 - 1 // packets, so that no count overflows
)

var (
	sizeEdges = [...]int{32, 64, 128, 256, 512, 1024} // bytes
	gapEdges  = [...]int{2, 8, 16, 32, 64, 256, 2048} // ms, each a power of 2
	gapBins   = func() (byBits [17]uint8) {
		for length := range byBits {
			for _, edge := range gapEdges {
				if length >= bits.Len(uint(edge)) {
					byBits[length]++
				}
			}
		}
		return byBits
	}()
)

// A Shape gathers how a flow's opening behaves. It goes by payloads alone, so that
// it doesn't depend on the IP version, on options or on how often TCP acknowledges.
type Shape struct {
	opened, start  packet.Time // the flow's first packet, and its first payload
	packets, turns uint16
	speaker        Direction
	opener         Direction
	// messages are the bytes that each end sent before the other spoke.
	messages [firstMessages + 1]uint32
	ways     [2]wayShape
}

type wayShape struct {
	seconds                                uint64 // a bit for each that had a packet
	sizeSquares                            uint64
	gapSquares, bytes, thisSecond, busiest uint32
	first, last                            uint16 // ms from the start
	previous, repeats, longest             uint16
	sizes                                  [len(sizeEdges) + 1]uint16
	gaps                                   [len(gapEdges) + 1]uint16
}

func (s *Shape) isOver(at packet.Time) bool {
	age := at.Sub(s.opened)
	return age >= ShortestOpening && (s.packets >= openingPayloads || age >= LongestOpening) || s.packets == mostShaped
}

// Add counts a packet. It reports false once the opening is over, and need not be called again.
func (s *Shape) Add(d Direction, at packet.Time, payload uint32) bool {
	if payload == 0 {
		return true
	}
	if s.packets == 0 {
		s.opened, s.start, s.speaker, s.opener = cmp.Or(s.opened, at), at, d, d
	}
	if s.isOver(at) {
		return false
	}
	age := min(max(at.Sub(s.start), 0), LongestOpening)
	size, w := uint16(min(payload, 1<<16-1)), &s.ways[d&1]
	s.packets, s.turns, s.speaker = s.packets+1, s.turns+uint16(s.speaker^d), d
	s.messages[min(s.turns, firstMessages)] += uint32(size)

	now := max(uint16(uint64(age)/uint64(time.Millisecond)), w.last)
	if w.seconds != 0 {
		gap := now - w.last
		w.gaps[gapBins[bits.Len16(gap)]&7]++
		w.gapSquares += uint32(gap) * uint32(gap)
	} else {
		w.first = now
	}
	if second := uint64(1) << (now / 1000 & 63); w.seconds&second == 0 {
		w.seconds, w.busiest, w.thisSecond = w.seconds|second, max(w.busiest, w.thisSecond), 0
	}
	w.repeats += uint16((uint32(size^w.previous) - 1) >> 31) // not a branch, which would be mispredicted
	w.sizeSquares += uint64(size) * uint64(size)
	w.sizes[min(bits.Len32(uint32(size)/uint32(sizeEdges[0])), len(sizeEdges))]++
	w.last, w.bytes, w.thisSecond, w.previous, w.longest = now, w.bytes+uint32(size), w.thisSecond+uint32(size), size, max(w.longest, size)
	return true
}

// Payloads returns the packets that were counted.
func (s *Shape) Payloads() int { return int(s.packets) }

// ShapeNames names the values that Append gives.
func ShapeNames() []string {
	names := []string{"opening_s", "server_first", "up_byte_share", "up_packet_share", "turns_per_packet", "turns_per_s"}
	for i := 2; i <= firstMessages; i++ {
		names = append(names, "message_"+strconv.Itoa(i)+"_bytes")
	}
	for _, way := range []string{"up_", "down_"} {
		for _, name := range []string{"payload_bytes", "kbps", "packets_per_s", "active_share", "peak_ratio", "size_mean", "size_max", "size_repeats", "size_variation", "gap_variation"} {
			names = append(names, way+name)
		}
		for _, edge := range sizeEdges {
			names = append(names, way+"size_under_"+strconv.Itoa(edge))
		}
		for _, edge := range gapEdges {
			names = append(names, way+"gap_under_"+strconv.Itoa(edge)+"ms")
		}
	}
	return names
}

func ratio[T uint16 | uint32 | float64](a, b T) float64 {
	if b == 0 {
		return 0
	}
	return float64(a) / float64(b)
}

func (w *wayShape) packets() (n uint16) {
	for _, count := range w.sizes {
		n += count
	}
	return n
}

// variation is the standard deviation over the mean.
func variation(sum uint32, squares uint64, n uint16) float64 {
	return ratio(math.Sqrt(float64(squares*uint64(n)-uint64(sum)*uint64(sum))), float64(sum))
}

// appendShares gives the share of n below each edge.
func appendShares(v []float64, counts []uint16, n uint16) []float64 {
	var below uint16
	for _, count := range counts[:len(counts)-1] {
		below += count
		v = append(v, ratio(below, n))
	}
	return v
}

// Append gives the features. The first message is left out: it is the ClientHello, whose size encryption changes.
func (s *Shape) Append(v []float64) []float64 {
	const shortest = 0.1 // seconds, so that a single burst has a rate
	up, down := &s.ways[Up], &s.ways[Down]
	length := max(up.last, down.last)
	seconds := max(float64(length)/1000, shortest)
	v = append(v, float64(length)/1000, float64(s.opener), ratio(up.bytes, up.bytes+down.bytes), ratio(up.packets(), s.packets), ratio(s.turns, s.packets), float64(s.turns)/seconds)
	for _, bytes := range s.messages[1:firstMessages] {
		v = append(v, float64(bytes))
	}
	for _, w := range [...]*wayShape{up, down} {
		n, bytes, active := w.packets(), float64(w.bytes), float64(bits.OnesCount64(w.seconds))
		v = append(v, bytes, bytes*8/1000/seconds, float64(n)/seconds, active/float64(length/1000+1), ratio(active*float64(max(w.busiest, w.thisSecond)), bytes),
			ratio(bytes, float64(n)), float64(w.longest), ratio(w.repeats, n), variation(w.bytes, w.sizeSquares, n), variation(uint32(w.last-w.first), uint64(w.gapSquares), max(n, 1)-1))
		v = appendShares(appendShares(v, w.sizes[:], n), w.gaps[:], max(n, 1)-1)
	}
	return v
}
