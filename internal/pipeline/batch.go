package pipeline

import (
	"cmp"
	"slices"
	"sync"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/packet"
)

// These are fixed, so that no result depends on the machine.
const (
	shardCount      = 64
	batchPackets    = 4096
	batchBuffers    = 4
	batchesInFlight = 8
)

// A step is what the shards do after a batch's packets.
type step uint8

const (
	carryOn step = iota
	advance
	finish
)

// A batch goes round from the reader to every worker, then to the sink, and back.
type batch struct {
	packets []packet.Packet
	buffers [][]byte // they are free again once this batch is done
	now     packet.Time
	then    step
	limit   flow.Load // for each shard
	shards  [shardCount]shardWork
	pending sync.WaitGroup
}

// shardWork is one shard's part of a batch, and what came of it.
type shardWork struct {
	packets []uint16 // indexes into the batch's
	records []*Record
	load    flow.Load
	evicted int
}

// takeRecords appends the batch's records by their start, and counts its evictions.
func (b *batch) takeRecords(records []*Record, evicted *uint64) []*Record {
	for i := range b.shards {
		work := &b.shards[i]
		records = append(records, work.records...)
		clear(work.records)
		*evicted += uint64(work.evicted)
	}
	for i, r := range records {
		r.start, r.arrival = r.First, i
	}
	slices.SortFunc(records, func(a, b *Record) int { return cmp.Or(cmp.Compare(a.start, b.start), a.arrival-b.arrival) })
	return records
}

// fairLimit returns the greatest limit for each shard that keeps all within total, going by the
// loads that this batch saw on its last round. One busy shard may use what the others leave.
func (b *batch) fairLimit(total int, count func(flow.Load) int) int {
	var loads [shardCount]int
	sum := 0
	for i := range loads {
		loads[i] = count(b.shards[i].load)
		sum += loads[i]
	}
	if sum <= total {
		return total
	}
	slices.Sort(loads[:])
	for i, load := range loads {
		if share := total / (shardCount - i); load > share {
			return max(share, 1)
		}
		total -= load
	}
	return total
}

// work runs every stride'th shard, from first.
func work(config *Config, batches <-chan *batch, first, stride int) {
	var shards []*shard
	for i := first; i < shardCount; i += stride {
		shards = append(shards, newShard(config))
	}
	for b := range batches {
		for i, s := range shards {
			s.run(b, &b.shards[first+i*stride])
		}
		b.pending.Done()
	}
}
