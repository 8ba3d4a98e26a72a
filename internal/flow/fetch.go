package flow

import "github.com/qoescope/qoescope/internal/packet"

// A fetcher reads the memory that some packets will need, a word from each cache line. In loops this
// short the processor waits for many lines at once; in the meter it would wait for each in turn.
type fetcher struct {
	flows []*Flow
	sum   uint64 // keeps the reads from being optimised away
}

func (x *fetcher) fetch(table *flowTable, packets []*packet.Packet) {
	if table.size == 0 {
		return
	}
	var sum uint64
	for _, p := range packets {
		sum += uint64(p.Flow) + uint64(len(p.Payload()))
	}
	for _, p := range packets {
		sum += table.slots[p.Flow.Key()&table.mask()].key
		if b := p.Payload(); len(b) > 0 {
			sum += uint64(b[0])
		}
	}
	flows, previous := x.flows[:0], uint64(0)
	for _, p := range packets {
		if p.Flow.Key() == previous {
			continue
		}
		if f := table.find(p.Flow); f != nil {
			flows, previous = append(flows, f), p.Flow.Key()
		}
	}
	for _, f := range flows {
		sum += uint64(f.Last) + f.lineAtLast[Up] + uint64(f.inspector.Protocol) + f.Features.Packets(Up) + f.Features.Packets(Down) +
			uint64(f.runs[Up].start) + uint64(f.runs[Down].start) + f.runs[Down].bulk.lineBytes + uint64(f.path.timings)
	}
	for _, f := range flows {
		sum += f.line.bytes[Up]
		if s := f.slice; s != nil {
			sum += uint64(s.First) + s.Delivery[Down].Bytes
		}
		if c := f.tcp; c != nil {
			sum += uint64(c.senders[Up].flight.head) + uint64(c.senders[Up].sent) + uint64(c.senders[Down].next) + uint64(c.awaited)
		}
	}
	x.flows, x.sum = flows, sum
}
