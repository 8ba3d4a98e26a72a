package pipeline

import (
	"errors"
	"io"
	"math"
	"time"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/packet"
)

const mostDrainSteps = 63

// A reader decodes frames and deals them to the shards.
type reader struct {
	config     *Config
	stream     *packet.Stream
	decoder    packet.Decoder
	clock      clock
	stats      Stats
	atEnd      bool
	hasSlack   bool         // as the stream had after the last batch
	drainSteps uint64       // still to come
	routes     [4096]uint64 // recent flows' keys, each with its shard in place of its lowest bits
}

// fill reads until the batch is full or the clock ticks.
func (r *reader) fill(b *batch) error {
	b.limit = b.limits(r.config.MaxFlows)
	for i := range b.dealt {
		b.dealt[i] = b.dealt[i][:0]
	}
	if r.atEnd {
		r.drain(b)
		return nil
	}
	if b.packets == nil {
		b.packets = make([]packet.Packet, batchPackets)
	}
	if !r.hasSlack {
		clear(b.packets) // taking them from other cores' caches is faster in one sweep
	}
	b.then = carryOn
	var frame packet.Frame
	for n := 0; n < batchPackets && b.then == carryOn && r.stream.Buffers.Spent() < batchBuffers; {
		if err := r.stream.Next(&frame); err != nil {
			if err := r.pause(b, err, frame.Time); err != nil {
				return err
			}
			break
		}
		r.stats.Frames++
		p := &b.packets[n]
		switch r.decoder.Decode(&frame, p) {
		case packet.Decoded:
			dealt := &b.dealt[r.route(p)]
			*dealt = append(*dealt, p)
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
	b.now, b.resumed, b.buffers = r.clock.now(), r.stream.Resumed, r.stream.Buffers.Exchange(b.buffers)
	r.hasSlack = !r.atEnd && r.stream.HasSlack()
	return nil
}

// pause handles what a stream gives in place of a frame.
func (r *reader) pause(b *batch, err error, now packet.Time) error {
	switch {
	case errors.Is(err, io.EOF):
		r.atEnd, r.drainSteps = true, min(r.stats.Frames/batchPackets, mostDrainSteps)
	case errors.Is(err, packet.ErrTick):
		if r.clock.set(now) {
			b.then = advance
		}
	default:
		return err
	}
	return nil
}

// drain ends the flows in steps, oldest first, so that one step's records are written while the next is scored.
func (r *reader) drain(b *batch) {
	const span = 3 * time.Minute // most open flows began within it
	b.then, b.now, b.began = finish, r.clock.latest, math.MaxInt64
	if r.drainSteps > 0 {
		step := min(b.now.Sub(r.clock.first), span) / (mostDrainSteps + 1)
		b.then, b.began = drain, b.now.Add(-step*time.Duration(r.drainSteps))
		r.drainSteps--
	}
}

func (r *reader) route(p *packet.Packet) uint64 {
	key := p.Flow.Key()
	known := &r.routes[key%uint64(len(r.routes))]
	if *known/shardCount != key/shardCount {
		*known = key/shardCount*shardCount + flow.Home(r.config.Directory, p).Hash()%shardCount
	}
	return *known % shardCount
}

// A clock follows the packets' times. It takes the median of the last three, so that one damaged time ends no flow.
type clock struct {
	latest, second, third packet.Time
	first, next           packet.Time
}

const setBack = 10 * time.Minute

func (c *clock) now() packet.Time { return packet.Median(c.second, c.third, c.latest) }

func (c *clock) isBeforeTick(t packet.Time) bool { return uint64(c.next-1-t) < uint64(setBack) }

// ticks reports whether a slice has been over for flow.Patience, or the clock was set back.
func (c *clock) ticks(t packet.Time) bool {
	c.latest, c.second, c.third = t, c.latest, c.second
	return !c.isBeforeTick(t) && c.wind()
}

// set takes a live stream's time, which needs no packets to confirm it, and reports what ticks does.
func (c *clock) set(t packet.Time) bool {
	c.latest, c.second = t, t
	return c.ticks(t)
}

func (c *clock) wind() (ticked bool) {
	if ticked = c.next != 0; !ticked {
		c.first, c.second, c.third = c.latest, c.latest, c.latest
	} else if c.isBeforeTick(c.now()) {
		return false
	}
	c.next = c.now().Add(flow.SliceLength - flow.Patience).Truncate(flow.SliceLength).Add(flow.Patience)
	return ticked
}
