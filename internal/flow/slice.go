package flow

import (
	"math"
	"time"

	"github.com/qoescope/qoescope/internal/packet"
)

// SliceLength is the period in which flows are measured and scored, aligned to the clock.
const SliceLength = 10 * time.Second

// Direction is Up, from the client, or Down.
type Direction uint8

// The directions of a flow.
const (
	Up Direction = iota
	Down
)

// Reverse returns the other direction.
func (d Direction) Reverse() Direction { return d ^ 1 }

// Side is a part of the path: between the tap and the client, or the tap and the server.
type Side uint8

// The sides of a tap.
const (
	Access Side = iota
	Internet
	UnknownSide
)

func (s Side) String() string { return [...]string{"access", "internet", ""}[s] }

func (d Direction) beforeTap() Side { return Side(d) }
func (d Direction) afterTap() Side  { return Side(d ^ 1) }

// Evidence that a figure needs before it is given.
const (
	enoughPackets = 100
	fewestPackets = 20 // for loss, where neither direction has enough
	fewestBytes   = 16 << 10
)

// A Count is the cases that were tried and those that went wrong.
type Count struct{ All, Bad uint64 }

// Merge adds other to c.
func (c *Count) Merge(other Count) { c.All, c.Bad = c.All+other.All, c.Bad+other.Bad }

func (c Count) share() float64 { return min(float64(c.Bad)/float64(c.All), 1) }

// A Transfer is bytes and the time that they took.
type Transfer struct {
	Bytes uint64
	Time  time.Duration
}

func (t *Transfer) add(bytes uint64, took time.Duration) {
	t.Bytes, t.Time = t.Bytes+bytes, t.Time+took
}

func (t Transfer) kbps() float64 { return float64(t.Bytes) * 8 / 1000 / t.Time.Seconds() }

// A JitterSum adds up the running jitter after each packet.
type JitterSum struct{ Microseconds, Packets uint64 }

// A Slice holds what was measured of a flow in one SliceLength, or the sum of any
// number of those. It holds only what merges exactly; its methods derive the rest,
// and return 0 for a duration and NaN for a number that could not be measured.
type Slice struct {
	First, Last    packet.Time
	Packets, Bytes [2]uint64   // by direction
	Delivery       [2]Transfer // by direction, while there was data to send
	Loss           [2][2]Count // data packets sent and lost, by direction and side
	Missed         uint64      // data packets that were delivered but not captured
	WholeRTT       Histogram
	SideRTT        [2]Histogram
	MinRTT         time.Duration
	Jitters        [2]JitterSum // by direction
	Connections    Count        // opened by the client, and unanswered
	DNSQueries     Count        // asked, and failed
	Playback       Count        // slices in which a player could be judged, and was behind
}

// emptied returns a list to use again. A large one is dropped, or in time every idle flow would hold one.
func emptied[T any](list []T) []T {
	const mostKept = 16
	if cap(list) > mostKept {
		return nil
	}
	return list[:0]
}

func (s *Slice) reset() {
	whole, access, internet := emptied(s.WholeRTT.entries), emptied(s.SideRTT[Access].entries), emptied(s.SideRTT[Internet].entries)
	*s = Slice{}
	s.WholeRTT.entries, s.SideRTT[Access].entries, s.SideRTT[Internet].entries = whole, access, internet
}

// Merge adds other to s.
func (s *Slice) Merge(other *Slice) {
	if s.Packets == [2]uint64{} {
		s.First = other.First
	}
	s.First, s.Last = min(s.First, other.First), max(s.Last, other.Last)
	for i := range 2 {
		s.Packets[i] += other.Packets[i]
		s.Bytes[i] += other.Bytes[i]
		s.Loss[i][Access].Merge(other.Loss[i][Access])
		s.Loss[i][Internet].Merge(other.Loss[i][Internet])
		s.SideRTT[i].Merge(&other.SideRTT[i])
		s.Jitters[i].Microseconds += other.Jitters[i].Microseconds
		s.Jitters[i].Packets += other.Jitters[i].Packets
		s.Delivery[i].add(other.Delivery[i].Bytes, other.Delivery[i].Time)
	}
	s.Missed += other.Missed
	s.WholeRTT.Merge(&other.WholeRTT)
	s.MinRTT = leastKnown(s.MinRTT, other.MinRTT)
	s.Connections.Merge(other.Connections)
	s.DNSQueries.Merge(other.DNSQueries)
	s.Playback.Merge(other.Playback)
}

func leastKnown(a, b time.Duration) time.Duration {
	if a == 0 || b != 0 && b < a {
		return b
	}
	return a
}

// TotalBytes returns the bytes of both directions.
func (s *Slice) TotalBytes() uint64 { return s.Bytes[Up] + s.Bytes[Down] }

// RTT returns the median of the whole round trip.
func (s *Slice) RTT() time.Duration { return max(s.WholeRTT.Median(), s.MinRTT) }

// LossRates returns the share of data packets lost in all and on each side, each in its worse direction.
func (s *Slice) LossRates() (whole float64, sides [2]float64) {
	whole, sides = math.NaN(), [2]float64{math.NaN(), math.NaN()}
	busier := max(s.Loss[Up][Access].All, s.Loss[Down][Internet].All)
	needed := min(max(busier, fewestPackets), enoughPackets)
	for _, counts := range s.Loss {
		sum := math.NaN()
		for side, count := range counts {
			if count.All >= needed {
				sides[side] = worse(sides[side], count.share())
				sum = min(worse(sum, 0)+count.share(), 1)
			}
		}
		whole = worse(whole, sum)
	}
	return whole, sides
}

// worse returns the greater of those that were measured.
func worse(a, b float64) float64 {
	if math.IsNaN(a) || b > a {
		return b
	}
	return a
}

// Jitter returns the mean RFC 3550 jitter of the worse direction, and the side where it arose.
func (s *Slice) Jitter() (jitter time.Duration, side Side) {
	for d, sum := range s.Jitters {
		if sum.Packets == 0 {
			continue
		}
		if mean := time.Duration(max(sum.Microseconds/sum.Packets, 1)) * time.Microsecond; mean > jitter {
			jitter, side = mean, Direction(d).beforeTap()
		}
	}
	return jitter, side
}

// KeepsUp returns the share of slices in which a video player had time to rest.
func (s *Slice) KeepsUp() float64 { return 1 - s.Playback.share() }

// ThroughputKbps returns the delivery rate of the direction that delivered more.
func (s *Slice) ThroughputKbps() float64 {
	t := s.Delivery[Down]
	if s.Delivery[Up].Bytes > t.Bytes {
		t = s.Delivery[Up]
	}
	if t.Bytes < fewestBytes || t.Time < time.Millisecond {
		return math.NaN()
	}
	return t.kbps()
}
