// Package pipeline runs packets through the meter, the classifier and the curves, on every core.
package pipeline

import (
	"context"
	"errors"
	"io"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/qoescope/qoescope/internal/mos"
	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/service"
	"github.com/qoescope/qoescope/internal/subscriber"
)

// DefaultMaxFlows is the default bound on open flows.
const DefaultMaxFlows = 1_000_000

// A Classifier decides a flow's service. It is called from several goroutines, and must not keep e.
type Classifier interface {
	Classify(e *service.Evidence) service.Verdict
}

// Config holds a run's dependencies and settings.
type Config struct {
	Directory  *subscriber.Directory
	Classifier Classifier
	Curves     *mos.Model
	// Interval cuts each flow into a record per period. It is 0, or a multiple of flow.SliceLength.
	Interval time.Duration
	MaxFlows int
}

// A Sink takes the results, from one goroutine and in an order that doesn't depend on the number of cores.
type Sink interface {
	// Add must not keep r.
	Add(r *Record) error
	// Complete says that the periods which end by t will get no more records, unless the capture's clock is set back.
	Complete(t packet.Time) error
}

// Stats counts what became of the frames.
type Stats struct {
	Frames, NotIP, Duplicates uint64
	// Undecodable frames were malformed, cut too short, or fragments whose first never came.
	Undecodable uint64
	// Evicted flows were ended early because the table was full.
	Evicted uint64
}

// Run reads a stream to its end.
func Run(ctx context.Context, config Config, stream *packet.Stream, sink Sink) (Stats, error) {
	group, ctx := errgroup.WithContext(ctx)
	// Every channel has room for every batch, so only taking a free one ever waits.
	free, filled := make(chan *batch, batchesInFlight), make(chan *batch, batchesInFlight)
	for range batchesInFlight {
		free <- new(batch)
	}
	workers := make([]chan *batch, min(runtime.GOMAXPROCS(0), shardCount))
	for i := range workers {
		workers[i] = make(chan *batch, batchesInFlight)
		group.Go(func() error {
			work(&config, workers[i], i, len(workers))
			return nil
		})
	}

	r := &reader{config: &config, stream: stream}
	group.Go(func() error {
		defer func() {
			close(filled)
			for _, worker := range workers {
				close(worker)
			}
		}()
		for {
			var b *batch
			select {
			case b = <-free:
			case <-ctx.Done():
				return ctx.Err()
			}
			err := r.fill(b)
			if err != nil && !errors.Is(err, io.EOF) {
				return err
			}
			b.pending.Add(len(workers))
			for _, worker := range workers {
				worker <- b
			}
			if filled <- b; err != nil {
				return nil
			}
		}
	})

	var evicted uint64
	group.Go(func() error {
		var records []*Record
		for b := range filled {
			b.pending.Wait()
			records = b.takeRecords(records[:0], &evicted)
			if err := deliver(records, b, sink); err != nil {
				return err
			}
			free <- b
		}
		return nil
	})
	err := group.Wait()
	r.stats.Evicted = evicted
	r.stats.Undecodable += r.decoder.Orphans()
	return r.stats, err
}

func deliver(records []*Record, b *batch, sink Sink) error {
	defer clear(records)
	for _, record := range records {
		if err := sink.Add(record); err != nil {
			return err
		}
		record.release()
	}
	if b.then == advance {
		return sink.Complete(b.now.Add(-latestVerdict))
	}
	return nil
}
