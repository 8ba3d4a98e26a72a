package flow

import (
	"math"
	"math/bits"
	"time"

	"github.com/qoescope/qoescope/internal/packet"
)

// The evidence that a metric needs before a score may rest on it.
const (
	enoughTimings = 5
	// A slice with this many packets is no keep-alive. It may go by earlier timings, or by QUIC's one.
	busyPackets = 20
	// A shorter outage is plain loss.
	shortestOutage = 2 * time.Second
	enoughBulk     = time.Second
)

// Signs that the network, and not the sender, set a transfer's rate.
const (
	standingQueue = 20 * time.Millisecond
	limitingLoss  = 0.005
	// Where no queue could be seen: a player that keeps up does not fetch for this much of a slice.
	unbrokenBulk = 7 * time.Second
)

// Conditions are the state of a flow's path in one slice, as far as there is evidence
// for it. What a sparse flow did not measure anew is carried over from earlier
// slices. A duration is 0 and a number is NaN where nothing is known.
type Conditions struct {
	Start          packet.Time // of the slice
	Packets, Bytes uint64
	// Active is the seconds of the slice that carried data. It is 0 where there is too little to judge.
	Active time.Duration
	// RTT is the whole round trip or, where only one side's can be seen, that.
	RTT         time.Duration
	TailRTT     Tail          // of this slice alone
	SideRTT     time.Duration // of DelaySide
	AccessQueue time.Duration // the part of RTT above the access side's floor
	Loss        float64
	Jitter      time.Duration
	// HeldKbps is the flow's rate while the network held it back, and SharedKbps that
	// of all the subscriber's flows meanwhile.
	HeldKbps, SharedKbps float64
	// LineKbps is the rate of all the subscriber's flows while this one was active, by direction.
	LineKbps [2]float64

	// Outage is the whole seconds for which nothing got through. It ended or was proven in this slice, and may have begun before.
	Outage time.Duration

	DelaySide, LossSide, JitterSide, HeldSide, OutageSide Side
	LossDirection, HeldDirection                          Direction
	HeldByLoss                                            bool
}

// DuringOutage returns the conditions of the outage itself.
func (c *Conditions) DuringOutage() Conditions {
	return Conditions{Start: c.Start, Packets: math.MaxUint64, Active: c.Outage, Loss: 1, LossSide: c.OutageSide, HeldKbps: math.NaN(), SharedKbps: math.NaN()}
}

func (f *Flow) addOutage(length time.Duration, side Side) {
	if length > 0 {
		f.outage, f.outageSide = f.outage+length, side
	}
}

// evidence is what a flow has gathered toward its next Conditions.
type evidence struct {
	loss    lossEvidence
	timings uint32 // the path's, when a slice was last judged
	rtt     time.Duration
	sides   [2]time.Duration
}

// judge sets c from the slice that is ending.
func (f *Flow) judge(c *Conditions) {
	s := f.slice
	*c = Conditions{
		Start: f.sliceEnd.Add(-SliceLength), Packets: s.Packets[Up] + s.Packets[Down], Bytes: s.TotalBytes(),
		Loss: math.NaN(), HeldKbps: math.NaN(), SharedKbps: math.NaN(), Outage: f.outage.Truncate(time.Second), OutageSide: f.outageSide,
	}
	f.outage = 0
	if f.evidence == nil {
		if f.Packets() < enoughTimings && (f.ended || f.path.timings == 0) { // a scan or a look-up: nothing to keep
			return
		}
		f.evidence = f.meter.spareEvidence.Get()
		*f.evidence = evidence{}
	}
	e := f.evidence
	e.loss.gather(s, fewestPackets)
	e.gatherDelay(s)
	if c.Packets < busyPackets && f.path.timings-e.timings < enoughTimings {
		return
	}
	e.timings = f.path.timings
	c.Active = time.Duration(bits.OnesCount16(f.activeSeconds)) * time.Second
	f.judgeLoss(c)
	c.Jitter, c.JitterSide = s.Jitter()
	f.judgeRate(c)
	f.judgeDelay(c)
}

func greaterSide[T float64 | time.Duration](sides [2]T) Side {
	if sides[Internet] > sides[Access] {
		return Internet
	}
	return Access
}

func (e *evidence) gatherDelay(s *Slice) {
	for side := range e.sides {
		if median := s.SideRTT[side].Median(); median > 0 {
			e.sides[side] = median
		}
	}
	if median := s.RTT(); median > 0 {
		e.rtt = median
	}
}

func (f *Flow) judgeDelay(c *Conditions) {
	e := f.evidence
	hasOther := !math.IsNaN(c.Loss) || !math.IsNaN(c.HeldKbps)
	isTimed := f.path.timings >= enoughTimings || f.quic != nil
	switch {
	case e.rtt > 0 && (isTimed || hasOther):
		c.RTT, c.TailRTT = e.rtt, f.slice.WholeRTT.Tail()
	case hasOther: // half a round trip is too little to score on alone
		c.RTT = e.sides[Access] + e.sides[Internet]
	}
	c.DelaySide, c.AccessQueue = greaterSide(e.sides), max(e.sides[Access]-f.path.floor[Access], 0)
	c.SideRTT = e.sides[c.DelaySide]
}

// judgeRate tells capacity from demand: a rate counts only with a sign that the network set it.
func (f *Flow) judgeRate(c *Conditions) {
	s, d := f.slice, Down
	if f.runs[Up].bulk.Bytes > f.runs[Down].bulk.Bytes {
		d = Up
	}
	if took := s.Last.Sub(s.First); took >= time.Second {
		for i := range c.LineKbps {
			c.LineKbps[i] = Transfer{f.lineAtLast[i] - f.lineAtStart[i], took}.kbps()
		}
	}
	b := f.runs[d].bulk
	if b.Time < enoughBulk {
		return
	}
	lineKbps := Transfer{b.lineBytes, b.Time}.kbps()
	c.LineKbps[d] = max(c.LineKbps[d], lineKbps)

	var queues [2]time.Duration
	for side := range queues {
		queues[side] = max(s.SideRTT[side].Median()-f.path.floor[side], 0)
	}
	switch side := greaterSide(queues); {
	case queues[side] >= max(standingQueue, f.path.wholeFloor()/4):
		if c.HeldSide = side; side == d.afterTap() && b.Time-b.paused >= enoughBulk/10 {
			b.Time -= b.paused // that queue was empty then
		}
	case f.tcp != nil && c.Loss >= limitingLoss && b.kbps() >= lossBoundKbps(f.evidence.rtt, c.Loss)/4:
		c.HeldSide, c.HeldByLoss = c.LossSide, true
	case b.Time >= unbrokenBulk && f.hidesQueue(d):
		c.HeldSide = UnknownSide
	default:
		return
	}
	c.HeldKbps, c.HeldDirection = b.kbps(), d
	c.SharedKbps = max(c.HeldKbps, lineKbps)
}

// lossBoundKbps is the rate that Reno holds at a loss, by Mathis's formula. A flow far below it is slow by choice.
func lossBoundKbps(rtt time.Duration, loss float64) float64 {
	return Transfer{ethernetSegment, rtt}.kbps() * math.Sqrt(1.5/loss)
}

// hidesQueue reports whether a flow adapts to the network without showing the queue at its likely bottleneck.
func (f *Flow) hidesQueue(d Direction) bool {
	if f.tcp != nil {
		return d == Up && !f.tcp.stamped
	}
	return f.isQUIC() && (f.quic == nil || !f.quic.spins())
}
