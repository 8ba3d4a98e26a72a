package pipeline

import (
	"time"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/packet"
)

// loneShare is the part of the table that flows of one packet may fill.
const loneShare = 8

// A reader decodes frames and deals them to the shards.
type reader struct {
	config  *Config
	stream  *packet.Stream
	decoder packet.Decoder
	clock   clock
	stats   Stats
}

// fill reads until the batch is full or the clock ticks. It returns io.EOF with the last batch.
func (r *reader) fill(b *batch) error {
	b.limit = flow.Load{
		Flows: b.fairLimit(r.config.MaxFlows, func(l flow.Load) int { return l.Flows }),
		Lone:  b.fairLimit(max(r.config.MaxFlows/loneShare, 1), func(l flow.Load) int { return l.Lone }),
	}
	for i := range b.shards {
		b.shards[i].packets = b.shards[i].packets[:0]
	}
	if b.packets == nil {
		b.packets = make([]packet.Packet, batchPackets)
	}
	b.then = carryOn
	var frame packet.Frame
	for n := 0; n < batchPackets && b.then == carryOn && r.stream.Buffers.Spent() < batchBuffers; {
		if err := r.stream.Next(&frame); err != nil {
			b.then, b.now = finish, r.clock.recent[0]
			return err
		}
		r.stats.Frames++
		p := &b.packets[n]
		switch r.decoder.Decode(&frame, p) {
		case packet.Decoded:
			work := &b.shards[flow.Home(r.config.Directory, p).Hash()%shardCount]
			work.packets = append(work.packets, uint16(n))
			n++
			if r.clock.ticks(p.Time) {
				b.then = advance
			}
		case packet.NotIP:
			r.stats.NotIP++
		case packet.Malformed:
			r.stats.Undecodable++
		case packet.Duplicate:
			r.stats.Duplicates++
		case packet.Fragment:
		}
	}
	b.now, b.buffers = r.clock.now, r.stream.Buffers.Exchange(b.buffers)
	return nil
}

// A clock follows the packets' times. It takes the median of the last three, so that one damaged time ends no flow.
type clock struct {
	recent    [2]packet.Time
	now, next packet.Time
}

// ticks reports whether a slice has been over for flow.Patience, or the clock was set back.
func (c *clock) ticks(t packet.Time) bool {
	const setBack = 10 * time.Minute
	first := c.next == 0
	if first {
		c.recent = [2]packet.Time{t, t}
	}
	a, b := c.recent[0], c.recent[1]
	c.recent = [2]packet.Time{t, a}
	c.now = max(min(a, b), min(max(a, b), t))
	if c.now < c.next && c.next.Sub(c.now) < setBack {
		return false
	}
	c.next = c.now.Add(flow.SliceLength - flow.Patience).Truncate(flow.SliceLength).Add(flow.Patience)
	return !first
}
