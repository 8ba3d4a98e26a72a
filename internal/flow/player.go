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
	fewestChunks                = 3
	// A player is behind if it fetched or waited in nine tenths of the last 20 s.
	tickLength  = 500 * time.Millisecond
	judgedTicks = 40
	behindTicks = 36
)

// A player is a subscriber's downloads from one server, which may take turns on several flows. One
// whose buffer is full fetches a chunk and rests; one that is behind asks for the next at once.
type player struct {
	busy               uint64 // a bit for each tick up to now, the latest lowest
	first, now         int64  // in ticks
	asked, delivered   packet.Time
	flows              int
	chunks, unanswered uint8
	midChunk           bool
}

func tickOf(t packet.Time) int64 { return int64(t / packet.Time(tickLength)) }

func (f *Flow) joinPlayer(now packet.Time) {
	id := f.serverKey().id()
	if f.player = f.meter.players[id]; f.player == nil {
		f.player = &player{first: tickOf(now), now: tickOf(now)}
		f.meter.players[id] = f.player
	}
	f.player.flows++
}

func (f *Flow) leavePlayer() {
	if f.player.flows--; f.player.flows == 0 {
		delete(f.meter.players, f.serverKey().id())
	}
}

// wasBusy marks the time from one moment to another.
func (p *player) wasBusy(from, to packet.Time) {
	now := max(tickOf(to), p.now)
	ticks := max(now-tickOf(from), 0) + 1
	p.busy, p.now = p.busy<<(now-p.now)|(1<<ticks-1), now
}

func (f *Flow) addToPlayer(at packet.Time, d Direction, payload uint32) {
	p, from := f.player, at
	isSmall := payload < leastOverTCP || f.tcp == nil && payload < leastOverQUIC
	switch {
	case d == Up && !isSmall:
		// A lone large acknowledgement gets no answer either, so a wait shows only in repeats.
		if p.unanswered = min(p.unanswered+1, 3); p.unanswered < 3 {
			p.asked = at
		}
		from = p.asked
	case d == Down && p.unanswered > 0:
		from, p.unanswered, p.chunks = p.asked, 0, min(p.chunks+1, fewestChunks)
	case isSmall:
		return
	case p.midChunk:
		from = p.delivered
	}
	if d == Down {
		p.delivered, p.midChunk = at, payload >= fullSize
	}
	if p.wasBusy(from, at); p.chunks == fewestChunks && p.now-p.first >= judgedTicks {
		if f.slice.Playback = (Count{All: 1}); bits.OnesCount64(p.busy&(1<<judgedTicks-1)) >= behindTicks {
			f.slice.Playback.Bad = 1
		}
	}
}
