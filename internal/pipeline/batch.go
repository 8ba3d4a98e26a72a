package pipeline

import (
	"cmp"
	"slices"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/packet"
)

// These are fixed, so that no result depends on the machine.
const (
	shardCount      = 64
	batchPackets    = 4096
	batchBuffers    = 8
	batchesInFlight = 3
)

// loneShare is the part of the table that flows of one packet may fill.
const loneShare = 8

// A step is what the shards do after a batch's packets.
type step uint8

const (
	carryOn step = iota
	advance
	drain  // end the oldest flows, after the last packet
	finish // end the rest
)

// A batch goes round from the reader to every shard, then to the sink, and back.
type batch struct {
	packets []packet.Packet
	dealt   [shardCount][]*packet.Packet
	buffers [][]byte // they are free again once this batch is done
	now     packet.Time
	resumed packet.Time // as in the stream
	began   packet.Time // the latest start of the flows to end
	then    step
	limit   flow.Load // for each shard
	shards  [shardCount]shardWork
	// A bit for each shard that has not begun its part, and for each that has not finished it.
	waiting, unfinished uint64
}

// shardWork is what came of one shard's part of a batch.
type shardWork struct {
	records []*Record
	load    flow.Load
	evicted int
}

type placedRecord struct {
	start   packet.Time
	arrival int
	*Record
}

// sortedRecords appends the batch's records by their start.
func (b *batch) sortedRecords(records []placedRecord) []placedRecord {
	for i := range b.shards {
		work := &b.shards[i]
		for _, r := range work.records {
			records = append(records, placedRecord{r.First, len(records), r})
		}
	}
	slices.SortFunc(records, func(a, b placedRecord) int {
		if a.start == b.start {
			return a.arrival - b.arrival
		}
		return cmp.Compare(a.start, b.start)
	})
	return records
}

// openFlows returns how many flows were open after this batch's last round.
func (b *batch) openFlows() (flows int) {
	for i := range b.shards {
		flows += b.shards[i].load.Flows
	}
	return flows
}

// limits keeps all shards within a number of flows, going by the loads that this batch saw on its last round.
func (b *batch) limits(maxFlows int) flow.Load {
	mostLone := max(maxFlows/loneShare, 1)
	flows, isFull := b.fairLimit(maxFlows, func(l flow.Load) int { return l.Flows })
	if !isFull { // the others may have ended their flows since
		flows = maxFlows
	}
	// Lone flows get no such benefit, or a scan would swell and be cut in bursts, each of which one core must write.
	lone, _ := b.fairLimit(mostLone, func(l flow.Load) int { return l.Lone })
	return flow.Load{Flows: flows, Lone: lone}
}

// fairLimit returns the greatest limit for each shard that keeps all within total. One busy shard may use what the others leave.
func (b *batch) fairLimit(total int, count func(flow.Load) int) (limit int, isFull bool) {
	var loads [shardCount]int
	sum := 0
	for i := range loads {
		loads[i] = count(b.shards[i].load)
		sum += loads[i]
	}
	if sum <= total {
		return slices.Max(loads[:]) + total - sum, false
	}
	slices.Sort(loads[:])
	for i, load := range loads {
		if share := total / (shardCount - i); load > share {
			return max(share, 1), true
		}
		total -= load
	}
	return total, true
}
