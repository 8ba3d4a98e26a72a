package flow

import (
	"math/bits"
	"time"

	"github.com/qoescope/qoescope/internal/packet"
)

const (
	// A flow joins a player once it has brought this much, which spares most flows the work.
	playerBytes = 32 << 10
	// A payload this large is a request or data, and not an acknowledgement or a ping.
	leastOverTCP, leastOverQUIC = 100, 300
	mostRepeats                 = 12
	fewestChunks                = 3
	// A short packet this soon after data is a chunk's tail. A request that the next follows only after longestWait was a large acknowledgement.
	tailGap, longestWait = 200 * time.Millisecond, 5 * time.Second
	// A player is behind if it fetched or waited in nine tenths of the last 20 s.
	tickLength  = 500 * time.Millisecond
	judgedTicks = 40
	behindTicks = 36
)

// A player is a subscriber's downloads from one server, which may take turns on several flows. One
// whose buffer is full fetches a chunk and rests; one that is behind asks for the next at once.
type player struct {
	busy             uint64      // a bit for each tick up to now, the latest lowest
	first, now       int64       // in ticks
	asked, delivered packet.Time // asked is 0 once data has come
	flows            int
	longest          uint32 // payload
	chunks           uint8
	// fullSince counts the packets since one short enough to end a chunk, which a few repeats may follow.
	fullSince uint8
	resting   bool // up to the requests that are open
}

func tickOf(t packet.Time) int64 { return int64(t / packet.Time(tickLength)) }

func (f *Flow) joinPlayer(now packet.Time) {
	id := f.serverKey().id()
	if f.player = f.meter.players[id]; f.player == nil {
		f.player = f.meter.sparePlayers.Get()
		*f.player = player{first: tickOf(now), now: tickOf(now)}
		f.meter.players[id] = f.player
	}
	f.player.flows++
}

func (f *Flow) leavePlayer() {
	if f.player.flows--; f.player.flows == 0 {
		delete(f.meter.players, f.serverKey().id())
		f.meter.sparePlayers.Put(f.player)
	}
}

// wasBusy marks the ticks from one up to now.
func (p *player) wasBusy(from int64, at packet.Time) {
	now := max(tickOf(at), p.now)
	p.busy, p.now = p.busy<<(now-p.now)|(1<<(now-min(from, now)+1)-1), now
}

// ask takes a request. The time before it was a rest if a chunk had ended, unless it repeats another.
func (p *player) ask(at packet.Time) {
	waited := at.Sub(p.asked)
	if p.asked == 0 && p.fullSince <= mostRepeats {
		p.resting, p.chunks = true, min(p.chunks+1, fewestChunks)
	} else if p.resting && waited > tailGap && waited <= longestWait {
		p.resting = false
	}
	if p.asked = at; p.resting {
		p.wasBusy(tickOf(at), at)
	} else {
		p.wasBusy(p.now, at)
	}
}

// deliver takes data. The time before it was a wait, unless a chunk had ended and nothing was asked for.
func (p *player) deliver(at packet.Time, payload uint32) {
	if p.asked == 0 && p.fullSince == 0 {
		p.wasBusy(tickOf(at), at)
	} else {
		p.wasBusy(p.now, at)
	}
	if p.asked != 0 {
		p.fullSince = mostRepeats
	}
	p.asked, p.delivered, p.resting, p.longest = 0, at, false, max(p.longest, payload)
	if p.fullSince = min(p.fullSince, mostRepeats) + 1; payload < p.longest {
		p.fullSince = 0
	}
}

func (f *Flow) addToPlayer(at packet.Time, d Direction, payload uint32) {
	p := f.player
	if payload < leastOverTCP || f.tcp == nil && payload < leastOverQUIC {
		if d == Down && at.Sub(p.delivered) < tailGap {
			p.fullSince = 0
		}
		return
	}
	if d == Up {
		p.ask(at)
	} else {
		p.deliver(at, payload)
	}
	if p.chunks == fewestChunks && p.now-p.first >= judgedTicks {
		if f.slice.Playback = (Count{All: 1}); bits.OnesCount64(p.busy&(1<<judgedTicks-1)) >= behindTicks {
			f.slice.Playback.Bad = 1
		}
	}
}
