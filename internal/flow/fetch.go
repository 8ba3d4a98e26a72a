package flow

import (
	"slices"

	"github.com/qoescope/qoescope/internal/packet"
)

// A fetcher reads the memory that the meter is about to need, a word from each cache line. In loops
// this short the processor waits for many lines at once; in the meter it would wait for each in turn.
type fetcher struct {
	found, flows []*Flow
	opened       []*packet.Packet // whose payload will be read
	sum          uint64           // keeps the reads from being optimised away
}

// fetch prepares for measuring packets. It returns each one's flow as of now, or nil.
func (x *fetcher) fetch(table *flowTable, packets []*packet.Packet) []*Flow {
	var sum uint64
	slots, mask := table.slots, table.mask()
	for _, p := range packets {
		sum += slots[p.Flow.Key()&mask].key
	}
	found, flows := slices.Grow(x.found[:0], len(packets))[:len(packets)], x.flows[:0]
	var previous *Flow
	for i, p := range packets {
		f := table.find(p.Flow)
		if found[i] = f; f != previous && f != nil {
			flows, previous = append(flows, f), f
		}
	}
	sum += readFlows(flows) + readParts(flows) + readLists(flows)
	opened := x.opened[:0]
	for i, p := range packets {
		if f := found[i]; f == nil || f.media != nil || f.inspector.Wants(int(f.directionOf(p))) {
			opened = append(opened, p)
		}
	}
	for _, p := range opened {
		sum += uint64(p.SrcPort)
	}
	for _, p := range opened {
		if b := p.Payload(); len(b) > 0 {
			sum += uint64(b[0])
		}
	}
	x.found, x.flows, x.opened, x.sum = found, flows, opened, sum
	return found
}

// visit calls do for each flow, a few at a time after reading them.
func (x *fetcher) visit(flows []*Flow, do func(*Flow)) {
	for few := range slices.Chunk(flows, 32) {
		x.sum += readFlows(few) + readParts(few) + readLists(few)
		for _, f := range few {
			x.sum += uint64(f.First) + uint64(len(f.queries))
		}
		for _, f := range few {
			do(f)
		}
	}
}

func readFlows(flows []*Flow) (sum uint64) {
	for _, f := range flows {
		sum += uint64(f.Last) + f.lineAtLast[Down] + f.Totals.Bytes[Down] +
			uint64(f.runs[Up].start) + uint64(f.runs[Down].start) + f.runs[Down].bulk.lineBytes + uint64(f.path.timings)
	}
	return sum
}

func readParts(flows []*Flow) (sum uint64) {
	for _, f := range flows {
		sum += f.line.bytes[Up]
		if s := f.slice; s != nil {
			sum += uint64(s.First) + s.Delivery[Down].Bytes
		}
		if s := f.Shape; s != nil {
			sum += uint64(s.start) + s.ways[Up].sizeSquares + s.ways[Down].sizeSquares + uint64(s.ways[Down].gaps[len(gapEdges)])
		}
		if f.player != nil {
			sum += f.player.busy
		}
		if f.media != nil {
			sum += uint64(f.media.kind)
		}
		if c := f.tcp; c != nil {
			sum += uint64(c.senders[Up].flight.head) + uint64(c.senders[Up].sent) + uint64(c.senders[Down].next) + uint64(c.awaited)
		}
	}
	return sum
}

func readLists(flows []*Flow) (sum uint64) {
	for _, f := range flows {
		if f.media != nil {
			for i := range f.media.streams {
				sum += uint64(f.media.streams[i].source) + uint64(f.media.streams[i].stampAt)
			}
		}
		c, s := f.tcp, f.slice
		if c == nil || s == nil {
			continue
		}
		if buffer := c.senders[Down].flight.buffer; len(buffer) < cap(buffer) {
			sum += uint64(buffer[:len(buffer)+1][len(buffer)].end)
		}
		for _, entries := range [...][]uint64{s.WholeRTT.entries, s.SideRTT[Access].entries} {
			if len(entries) > 0 {
				sum += entries[len(entries)/2]
			}
		}
	}
	return sum
}
