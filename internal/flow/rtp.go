package flow

import (
	"math"
	"math/bits"
	"time"

	"github.com/qoescope/qoescope/internal/packet"
)

const (
	// Sequence numbers further apart than these have restarted (RFC 3550, appendix A.1).
	maxDropout  = 3000
	maxMisorder = 100
	// A stream is RTP once this many packets have followed on closely.
	probation = 4
	// jitterWarmUp is the packets that the running jitter needs to leave its start at 0.
	jitterWarmUp = 16
	videoClock   = 90000
)

// A stream is one RTP source. A packet counts as lost once 64 later ones have
// been sent, which is expected less received: reordering costs nothing.
type stream struct {
	source    uint32
	direction Direction
	followed  uint8 // packets in close sequence, up to probation
	highest   uint16
	restart   uint16 // the number that would confirm a jump
	arrived   uint64 // bit i is the packet i below highest
	loss      Count  // not yet given to a slice
	received  uint64
	lost      uint64
	first     packet.Time
	last      packet.Time

	payloadType uint8
	clock       uint32 // ticks a second, or 0 while unknown
	anchorStamp uint32
	anchorAt    packet.Time
	stamp       uint32
	stampAt     packet.Time
	jitter      float64 // seconds
	timed       uint8
	// reordersFrames is true of video with B-frames, whose timestamps say when to show them and not when they were sent.
	reordersFrames bool
	jitterSum      JitterSum

	report reportState
}

type rtpHeader struct {
	payloadType   uint8
	sequence      uint16
	stamp, source uint32
}

func newStream(h rtpHeader, d Direction, now packet.Time) stream {
	return stream{
		source: h.source, direction: d, highest: h.sequence, arrived: math.MaxUint64, loss: Count{All: 1}, received: 1, first: now, last: now,
		payloadType: h.payloadType, clock: staticClock(h.payloadType), anchorStamp: h.stamp, anchorAt: now, stamp: h.stamp, stampAt: now,
	}
}

func (s *stream) confirmed() bool { return s.followed == probation }

// interval is the mean time from one packet's sending to the next's.
func (s *stream) interval() time.Duration {
	return s.last.Sub(s.first) / time.Duration(s.received+s.lost)
}

// add returns the outage that a packet ends, if any. The capture has had no hole since resumed.
func (s *stream) add(h rtpHeader, now, resumed packet.Time) (outage time.Duration) {
	ahead, behind := h.sequence-s.highest, s.highest-h.sequence
	switch {
	case s.last < resumed && now >= resumed:
		s.settle()
		s.highest, s.first = h.sequence, s.first.Add(now.Sub(s.last))
	case behind < 64:
		if s.arrived>>behind&1 != 0 {
			return 0
		}
		s.arrived |= 1 << behind
	case behind < maxMisorder:
		return 0
	case s.couldHaveSent(ahead, now):
		if silence := now.Sub(s.last); silence >= shortestOutage && s.confirmed() && s.interval()*time.Duration(ahead) >= silence/2 { // not a pause in talking
			outage = silence
		}
		s.reordersFrames = s.reordersFrames || s.clock == videoClock && s.stamp-h.stamp-1 < videoClock
		// The bits that leave the window are final, and so is any part of the gap that is wider than it.
		s.lose(uint64(bits.OnesCount64(^s.arrived>>(64-min(ahead, 64)))) + uint64(max(ahead, 64)-64))
		s.arrived, s.highest = s.arrived<<ahead|1, h.sequence
		if !s.confirmed() && ahead <= 8 {
			s.followed++
		}
	case h.sequence == s.restart:
		s.settle()
		s.highest = h.sequence
	default:
		s.restart = h.sequence + 1
		return 0
	}
	s.received++
	s.loss.All++
	s.last = now
	s.time(h, now)
	return outage
}

// couldHaveSent tells a gap from a jump in numbering, by whether there was time to send the missing packets.
func (s *stream) couldHaveSent(ahead uint16, now packet.Time) bool {
	if ahead <= maxMisorder {
		return true
	}
	silence, sending := now.Sub(s.last), s.interval()*time.Duration(ahead)
	if ahead >= maxDropout {
		return s.confirmed() && silence >= sending/2 && silence <= 2*sending
	}
	return s.confirmed() && silence >= sending/4
}

func (s *stream) lose(packets uint64) {
	s.lost += packets
	s.loss.Merge(Count{packets, packets})
}

// awaitedUpTo counts the packets in the window, up to a sequence number, that have not come.
func (s *stream) awaitedUpTo(sequence uint16) uint64 {
	return uint64(bits.OnesCount64(^s.arrived >> max(int16(s.highest-sequence), 0)))
}

// settle gives up on the packets that are still awaited.
func (s *stream) settle() {
	s.lose(s.awaitedUpTo(s.highest))
	s.arrived = math.MaxUint64
}

// time updates the jitter of RFC 3550, section 6.4.1. Only the first packet of
// a frame or a key press is timed, since the rest carry its time and not their own.
func (s *stream) time(h rtpHeader, now packet.Time) {
	const splice = 3.0 // seconds; a greater step is a new clock, not a delay
	if h.stamp == s.stamp {
		return
	}
	if h.payloadType != s.payloadType {
		s.payloadType = h.payloadType
		if clock := staticClock(h.payloadType); clock != 0 {
			s.clock = clock
		}
	} else if s.clock == 0 {
		s.findClock(h.stamp, now)
	} else if step := math.Abs(now.Sub(s.stampAt).Seconds() - float64(int32(h.stamp-s.stamp))/float64(s.clock)); step < splice {
		s.jitter += (step - s.jitter) / 16
		if s.timed < jitterWarmUp {
			s.timed++
		} else {
			s.jitterSum.Microseconds += uint64(s.jitter * 1e6)
			s.jitterSum.Packets++
		}
	}
	s.stamp, s.stampAt = h.stamp, now
}

// findClock takes a dynamic payload type's clock rate from how its timestamps keep up with ours.
func (s *stream) findClock(stamp uint32, now packet.Time) {
	const shortest, longest, tolerance = 2 * time.Second, 8 * time.Second, 0.04
	elapsed := now.Sub(s.anchorAt)
	if elapsed < shortest {
		return
	}
	rate := float64(stamp-s.anchorStamp) / elapsed.Seconds()
	for _, clock := range [...]uint32{8000, 16000, 24000, 32000, 44100, 48000, videoClock} {
		if math.Abs(rate/float64(clock)-1) < tolerance {
			s.clock = clock
		}
	}
	if elapsed > longest {
		s.anchorStamp, s.anchorAt = stamp, now
	}
}

// staticClock returns the clock rate that RFC 3551 gives a payload type, or 0.
func staticClock(payloadType uint8) uint32 {
	switch payloadType {
	case 0, 3, 4, 5, 7, 8, 9, 12, 15, 18:
		return 8000
	case 6:
		return 16000
	case 10, 11:
		return 44100
	case 25, 26, 28, 31, 32, 33, 34:
		return videoClock
	}
	return 0
}
