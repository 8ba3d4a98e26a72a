package ingest

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/pipeline"
	"github.com/qoescope/qoescope/internal/store"
)

const (
	// liveRows ends a batch before its time. The larger one is, the fewer totals it has for its rows, and the database writes it past its log.
	liveRows = 500_000
	// mostBatches wait while the store is slow or full. Later records are dropped.
	mostBatches = 4
	// writers store a batch each, since one is bound to a core.
	writers = 2
)

// A Saver is a store, or a spool before one.
type Saver interface {
	Save(context.Context, *store.Batch) error
}

// A Recorder is the sink of every live source. It is safe for concurrent use.
type Recorder struct {
	store     Saver
	labels    *Labels
	log       *slog.Logger
	isDue     chan struct{}
	batchRows int

	// flushing is held for reading by each writer, so that Flush can wait for them.
	flushing   sync.RWMutex
	mutex      sync.Mutex
	batches    []*store.Batch // the last is being filled
	taken      map[*store.Batch]bool
	status     Status
	isDraining bool
}

// Status is how storing goes.
type Status struct {
	Stored, Dropped, Waiting uint64
	// Err is why the last batch could not be stored.
	Err error
}

// NewRecorder returns one that holds nothing.
func NewRecorder(s Saver, labels *Labels, log *slog.Logger) *Recorder {
	return &Recorder{store: s, labels: labels, log: log, isDue: make(chan struct{}, 1), batchRows: liveRows, batches: []*store.Batch{{}}, taken: map[*store.Batch]bool{}}
}

// Add never waits for the store, since a source that waited would lose packets without knowing whose.
func (r *Recorder) Add(record *pipeline.Record) error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.batches[len(r.batches)-1].Rows() >= r.batchRows {
		if len(r.batches) >= mostBatches && !r.isDraining {
			r.status.Dropped++
			return nil
		}
		r.batches = append(r.batches, new(store.Batch))
		select {
		case r.isDue <- struct{}{}:
		default:
		}
	}
	r.labels.add(r.batches[len(r.batches)-1], record)
	return nil
}

// Drain lifts the bound on what waits, since every open flow is about to end.
func (r *Recorder) Drain() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.isDraining = true
}

// Complete does nothing: the store takes late records too.
func (*Recorder) Complete(packet.Time) error { return nil }

// Status returns the counts so far.
func (r *Recorder) Status() Status {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	status := r.status
	for _, b := range r.batches {
		status.Waiting += uint64(b.Rows())
	}
	return status
}

// Run stores what has come every period, until the context is done. Flush must follow once the sources have stopped.
func (r *Recorder) Run(ctx context.Context, period time.Duration) {
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	var running sync.WaitGroup
	for range writers {
		running.Go(func() {
			for {
				alsoLast := false
				select {
				case <-ticker.C:
					alsoLast = true
				case <-r.isDue:
				case <-ctx.Done():
					return
				}
				r.flushing.RLock()
				_ = r.flush(alsoLast) // the status has it
				r.flushing.RUnlock()
			}
		})
	}
	running.Wait()
}

// Flush stores every record so far.
func (r *Recorder) Flush() error {
	r.flushing.Lock()
	defer r.flushing.Unlock()
	return r.flush(true)
}

func (r *Recorder) flush(alsoLast bool) error {
	r.mutex.Lock()
	due := len(r.batches) - 1
	if alsoLast {
		due++
	}
	r.mutex.Unlock()
	for range due {
		if b := r.take(alsoLast); b == nil {
			break
		} else if err := r.save(b); err != nil {
			return err
		}
	}
	return nil
}

// take returns a batch that no writer has, or nil. The last is ended early only once the others are stored, so that a store that lags gets full ones.
func (r *Recorder) take(alsoLast bool) *store.Batch {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if alsoLast && len(r.batches) == 1 && r.batches[0].Rows() > 0 {
		r.batches = append(r.batches, new(store.Batch))
	}
	for _, b := range r.batches[:len(r.batches)-1] {
		if !r.taken[b] {
			r.taken[b] = true
			return b
		}
	}
	return nil
}

func (r *Recorder) save(b *store.Batch) error {
	err := r.store.Save(context.Background(), b)
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if err != nil && r.status.Err == nil {
		r.log.Error("records can't be stored, and wait in memory", "cause", err)
	} else if err == nil && r.status.Err != nil {
		r.log.Info("records are stored again", "dropped_so_far", r.status.Dropped)
	}
	delete(r.taken, b)
	if r.status.Err = err; err == nil {
		r.status.Stored, r.batches = r.status.Stored+uint64(b.Rows()), slices.DeleteFunc(r.batches, func(other *store.Batch) bool { return other == b })
	}
	return err
}
