package flow

import (
	"time"

	"github.com/qoescope/qoescope/internal/packet"
)

const (
	// longestPause is a full packet's time on a line of 80 kbit/s. A longer silence is the sender's choice.
	longestPause = 150 * time.Millisecond
	// Until a run is this old, and this many round trips, slow start sets its rate.
	shortestRamp = 500 * time.Millisecond
	rampTrips    = 8
)

// A run is a stretch in which one direction has data to send.
type run struct {
	start, mark packet.Time // mark is where its time has been counted up to
	lineMark    uint64
	fullness    int8 // above 0 while most recent packets were full
	lastWasFull bool
	pause       time.Duration // since mark, with nothing between the tap and the receiver
	bulk        bulk          // in this slice
}

// bulk is the part of a run whose rate may be the network's doing: full packets, past slow start.
type bulk struct {
	Transfer
	paused    time.Duration
	lineBytes uint64 // what all of the subscriber's flows moved meanwhile
}

func (f *Flow) restartRun(d Direction, now packet.Time) {
	r := &f.runs[d]
	r.start, r.mark, r.lineMark, r.fullness, r.pause = now, now, f.line.bytes[d], 0, 0
}

func (r *run) weigh(full bool) {
	if r.lastWasFull = full; full {
		r.fullness = min(r.fullness+1, 16)
	} else {
		r.fullness = max(r.fullness-2, -16)
	}
}

// beginDelivery notes TCP data. The tap sees only its own part of the flight, so after
// a full packet a short pause is the sender awaiting acknowledgements, and the run goes on.
func (f *Flow) beginDelivery(p *packet.Packet, d Direction) {
	r, s := &f.runs[d], &f.tcp.senders[d]
	if len(s.flight.spans()) == 0 {
		if pause := p.Time.Sub(r.mark); r.lastWasFull && pause <= longestPause+2*f.path.latest[d.beforeTap()] {
			r.pause = max(pause, 0)
		} else {
			f.restartRun(d, p.Time)
		}
	}
	r.weigh(p.PayloadLength >= min(fullSize, s.segmentSize()*3/4))
}

// addBurst notes a packet whose acknowledgement can't be seen. Its passing stands for its delivery.
func (f *Flow) addBurst(p *packet.Packet, d Direction) {
	r := &f.runs[d]
	if p.Time.Sub(r.mark) > longestPause+f.path.wholeFloor() {
		f.restartRun(d, p.Time)
	} else {
		f.deliver(p.Time, d, p.PayloadLength)
	}
	r.weigh(p.PayloadLength >= fullSize)
}

func (f *Flow) deliver(now packet.Time, d Direction, bytes uint32) {
	r := &f.runs[d]
	if r.mark == 0 { // data that the tap never saw
		return
	}
	took := max(now.Sub(r.mark), 0)
	f.slice.Delivery[d].add(uint64(bytes), took)
	if r.fullness > 0 && r.mark.Sub(r.start) > max(shortestRamp, rampTrips*f.path.wholeFloor()) {
		r.bulk.add(uint64(bytes), took)
		r.bulk.paused += min(r.pause, took)
		r.bulk.lineBytes += f.line.bytes[d] - r.lineMark
	}
	r.mark, r.lineMark, r.pause = r.mark.Add(took), f.line.bytes[d], 0
}
