package pipeline

import (
	"cmp"
	"context"
	"math"
	"math/bits"
	"slices"
	"sync"

	"github.com/qoescope/qoescope/internal/flow"
)

// A scheduler shares reading, metering and writing among one goroutine for each core. A goroutine
// for each stage would be simpler, but they would keep changing cores and leave their flows in the
// wrong cache. Here the first worker reads, and each helps with the shards nearest to its own place.
type scheduler struct {
	workers int
	reader  reader
	shards  [shardCount]*shard
	batches [batchesInFlight]batch // a ring
	sink    Sink
	records []placedRecord
	evicted uint64
	fetched uint64

	mutex             sync.Mutex
	changed           sync.Cond
	filled, delivered int    // batches so far
	busy              uint64 // a bit for each shard that is running
	delivering, atEnd bool
	err               error
}

func (s *scheduler) batch(n int) *batch { return &s.batches[n%batchesInFlight] }

func (s *scheduler) work(ctx context.Context, worker int) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for s.err == nil && (!s.atEnd || s.delivered < s.filled) {
		if s.deliver() || worker == 0 && s.read(ctx) || s.meter(worker) {
			if worker != 0 || !s.needsNoHelp() {
				s.changed.Broadcast()
			}
		} else {
			s.changed.Wait()
		}
	}
}

// needsNoHelp reports whether the first worker keeps up with a live stream alone, which costs less than waking other cores.
func (s *scheduler) needsNoHelp() bool {
	return s.reader.hasSlack && s.err == nil && s.batch(s.filled-1).then == carryOn
}

// unlocked runs a job without the mutex, and keeps the first error.
func (s *scheduler) unlocked(job func() error) {
	s.mutex.Unlock()
	err := job()
	s.mutex.Lock()
	s.err = cmp.Or(s.err, err)
}

// read fills a batch. Like meter and deliver, it reports whether there was such a job to do.
func (s *scheduler) read(ctx context.Context) bool {
	if s.atEnd || s.filled-s.delivered == batchesInFlight {
		return false
	}
	if s.reader.hasSlack && s.delivered < s.filled { // they would lie unfinished while it waits for frames
		return false
	}
	b := s.batch(s.filled)
	s.unlocked(func() error {
		return cmp.Or(s.reader.fill(b), ctx.Err())
	})
	b.waiting, b.unfinished = math.MaxUint64, math.MaxUint64
	s.filled, s.atEnd = s.filled+1, b.then == finish
	return true
}

// meter runs one shard's part of the oldest batch that has any to give, so each shard gets its parts in order.
func (s *scheduler) meter(worker int) bool {
	for n := s.delivered; n < s.filled; n++ {
		b := s.batch(n)
		if ready := b.waiting &^ s.busy; ready != 0 {
			i := s.nearest(ready, worker)
			b.waiting, s.busy = b.waiting&^(1<<i), s.busy|1<<i
			s.unlocked(func() error {
				s.shards[i].run(b)
				return nil
			})
			b.unfinished, s.busy = b.unfinished&^(1<<i), s.busy&^(1<<i)
			return true
		}
	}
	return false
}

// nearest picks a shard. Workers pair up, and each pair starts from the two ends of a stretch of its own.
func (s *scheduler) nearest(ready uint64, worker int) int {
	end := (worker + 1) / 2 * shardCount / ((s.workers + 1) / 2)
	ready = bits.RotateLeft64(ready, -end)
	if worker%2 == 0 {
		return (end + bits.TrailingZeros64(ready)) % shardCount
	}
	return (end + bits.Len64(ready) - 1) % shardCount
}

func (s *scheduler) deliver() bool {
	b := s.batch(s.delivered)
	if s.delivering || s.delivered == s.filled || b.unfinished != 0 {
		return false
	}
	s.delivering = true
	s.unlocked(func() error { return s.write(b) })
	s.delivering, s.delivered = false, s.delivered+1
	return true
}

func (s *scheduler) write(b *batch) error {
	s.records = b.sortedRecords(s.records[:0])
	for i := range b.shards {
		s.evicted += uint64(b.shards[i].evicted)
	}
	if report := s.reader.config.OpenFlows; report != nil {
		report(b.openFlows())
	}
	for few := range slices.Chunk(s.records, 16) {
		for _, r := range few { // wait for their cache lines together, as the meter does
			s.fetched += uint64(r.Period) + uint64(r.Client.Port()) + uint64(r.Service) + uint64(r.Began) +
				uint64(r.First) + r.Delivery[flow.Up].Bytes + r.Loss[flow.Up][flow.Access].All + r.Missed + uint64(r.MinRTT) + r.DNSQueries.All
		}
		for _, r := range few {
			if err := s.sink.Add(r.Record); err != nil {
				return err
			}
		}
	}
	if b.then == advance {
		return s.sink.Complete(b.now.Add(-flow.LongestOpening))
	}
	return nil
}
