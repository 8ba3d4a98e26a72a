package flow

import (
	"time"

	"github.com/qoescope/qoescope/internal/packet"
)

const (
	// floorMargin is how far above the least round trip an answer that may have waited is still believed.
	floorMargin = 20 * time.Millisecond
	// maxRTT is beyond any network: the host was asleep or the clock jumped.
	maxRTT = time.Minute
)

// A path holds the round trips from the tap to each end, by side. They are 0 until measured.
type path struct {
	floor, latest [2]time.Duration
	// The least upper bound of the current second, which becomes a sample when that is over.
	least  [2]time.Duration
	second [2]uint32
	// timings counts the answers that were timed, including those that only confirmed the floor.
	timings uint32
}

// measure takes a round trip on one side, for weight packets.
func (p *path) measure(s *Slice, side Side, rtt time.Duration, weight uint64) {
	if rtt < 0 || rtt > maxRTT {
		return
	}
	rtt = max(rtt, time.Microsecond)
	p.floor[side], p.latest[side] = leastKnown(p.floor[side], rtt), rtt
	s.SideRTT[side].Add(rtt, weight)
	if other := p.latest[side^1]; other > 0 {
		s.WholeRTT.Add(rtt+other, weight)
		s.MinRTT = leastKnown(s.MinRTT, rtt+other)
	}
}

func (p *path) nearFloor(side Side, rtt time.Duration) bool { return rtt <= p.floor[side]+floorMargin }

// bound takes a round trip to a sender, which may have had nothing to send for up to
// idle of it. The median of these is far too high, so only each second's least counts.
func (p *path) bound(s *Slice, side Side, rtt, idle time.Duration, now packet.Time) {
	if rtt <= 0 || !p.nearFloor(side, rtt) && idle > max(floorMargin, rtt/4) {
		return
	}
	if second := uint32(now / packet.Time(time.Second)); second != p.second[side] {
		p.flushSide(s, side)
		p.second[side] = second
	}
	p.least[side] = leastKnown(p.least[side], rtt)
	p.latest[side] = leastKnown(p.latest[side], rtt)
}

func (p *path) flush(s *Slice) {
	p.flushSide(s, Access)
	p.flushSide(s, Internet)
}

func (p *path) flushSide(s *Slice, side Side) {
	if p.least[side] > 0 {
		p.measure(s, side, p.least[side], 1)
		p.least[side] = 0
	}
}

func (p *path) wholeFloor() time.Duration { return p.floor[Access] + p.floor[Internet] }

// reorderWindow is how late a packet can be without having been sent again, which takes a round trip.
func (p *path) reorderWindow() time.Duration {
	const unknownPath = 8 * time.Millisecond
	window := p.wholeFloor() * 3 / 4
	if p.floor[Access] == 0 || p.floor[Internet] == 0 {
		return max(window, unknownPath)
	}
	return window
}
