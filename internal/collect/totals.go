package collect

import (
	"hash/maphash"
	"net/netip"

	"github.com/qoescope/qoescope/internal/packet"
)

// A total is what a flow had counted since its start, as of its last record.
type total struct {
	packets, bytes [2]uint64
	last           packet.Time
}

// A flowKey has the start as the exporter wrote it, since one that counts each record from zero gives it a new start.
type flowKey struct {
	stream     stream
	ends       [2]netip.AddrPort
	protocol   packet.Protocol
	via        passage
	id, uptime uint64
	start      packet.Time
}

// readTotals turns counts since the flow's start into those since its last record. It reports false if that is not known.
func (d *decoder) readTotals(r *record, f *Flow, via passage) bool {
	const endOfFlow, deleted = 3, 2
	key := maphash.Comparable(d.seed, flowKey{
		d.stream, f.Ends, f.Protocol, via, r.number(flowID), r.number(startUptime), r.absolute(startNTP, startMilliseconds, startSeconds),
	})
	kept, isForgotten := d.totals.at(key, f.First)
	before, now := *kept, total{r.pair(totalPackets), r.pair(totalBytes), f.Last}
	isBaseline := isForgotten || before.last == 0 && f.First < d.restarted
	switch *kept = now; {
	case isBaseline: // any part of it may have been counted
		before = now
	case now.bytes[Source] >= before.bytes[Source] && now.bytes[Destination] >= before.bytes[Destination]:
		f.First = min(max(f.First, before.last), f.Last)
	case now.last < before.last: // it was overtaken by a later record
		*kept, before = before, now
	default:
		before = total{}
	}
	for end := range f.Ends {
		f.Packets[end], f.Bytes[end] = now.packets[end]-min(before.packets[end], now.packets[end]), now.bytes[end]-before.bytes[end]
	}
	if r.number(endReason) == endOfFlow || r.number(firewallEvent) == deleted {
		d.totals.remove(key)
	}
	return !isBaseline
}
