// Package pipeline runs packets through the meter, the classifier and the curves, on every core.
package pipeline

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"time"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/mos"
	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/service"
	"github.com/qoescope/qoescope/internal/subscriber"
)

// DefaultMaxFlows is the default bound on open flows.
const DefaultMaxFlows = 1_000_000

// Config holds a run's dependencies and settings.
type Config struct {
	Directory  *subscriber.Directory
	Classifier *service.Classifier
	Curves     *mos.Model
	// Interval cuts each flow into a record per period. It is 0, or a multiple of flow.SliceLength.
	Interval time.Duration
	MaxFlows int
	// PaperFeatures must be set if the classifier's model reads them.
	PaperFeatures, KeepsOpenings, TimesPages bool
	// OpenFlows, if set, is told their number after each batch, by one goroutine at a time.
	OpenFlows func(int)
	// Scored, if set, is told of each slice that gets a score, from several goroutines. It must keep no argument.
	Scored func(*flow.Flow, service.Service, *flow.Conditions, mos.Score)
}

// A Sink takes the results, from one goroutine and in an order that doesn't depend on the number of cores.
type Sink interface {
	// Add must not keep r.
	Add(r *Record) error
	// Complete says that the periods which end by t will get no more records, unless the capture's clock is set back.
	Complete(t packet.Time) error
}

// Each is a sink that has no use for periods.
type Each func(r *Record) error

// Add calls e.
func (e Each) Add(r *Record) error { return e(r) }

// Complete does nothing.
func (Each) Complete(packet.Time) error { return nil }

// Stats counts what became of the frames.
type Stats struct {
	Frames, NotIP, Duplicates uint64
	// Undecodable frames were malformed, cut too short, or fragments whose first never came.
	Undecodable uint64
	// Cut segments end too early in their TCP header to be measured.
	Cut uint64
	// Evicted flows were ended early because the table was full.
	Evicted uint64
}

// Warnings says which frames and flows did not count as they should.
func (s *Stats) Warnings() (warnings []string) {
	if s.Evicted > 0 {
		warnings = append(warnings, fmt.Sprintf("the table was full, so %d flows were ended early and may count twice; raise --max-flows, or serve's max_flows, to keep them whole", s.Evicted))
	}
	if s.Undecodable > 0 {
		warnings = append(warnings, fmt.Sprintf("%d of %d packets could not be decoded, and were skipped", s.Undecodable, s.Frames))
	}
	if s.Cut > 0 {
		warnings = append(warnings, fmt.Sprintf("%d of %d packets end inside their TCP header, so they were counted but not measured; capture 128 bytes or more of each", s.Cut, s.Frames))
	}
	return warnings
}

// Run reads a stream to its end.
func Run(ctx context.Context, config Config, stream *packet.Stream, sink Sink) (Stats, error) {
	s := &scheduler{reader: reader{config: &config, stream: stream}, sink: sink, workers: min(runtime.GOMAXPROCS(0), shardCount)}
	s.changed.L = &s.mutex
	for i := range s.shards {
		s.shards[i] = newShard(&config, i)
	}
	var workers sync.WaitGroup
	for worker := range s.workers {
		workers.Go(func() { s.work(ctx, worker) })
	}
	workers.Wait()
	stats := s.reader.stats
	stats.Evicted, stats.Cut = s.evicted, s.reader.decoder.Cut
	stats.Undecodable += s.reader.decoder.Orphans()
	return stats, s.err
}
