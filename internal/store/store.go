package store

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/qoescope/qoescope/internal/turns"
)

// Config holds a store's settings.
type Config struct {
	// Probe and Model are written in each slice: who measured it, and what scored it.
	Probe, Model string
	Retention    Retention
	// HasRoom, if set, is asked before each write that adds to the history.
	HasRoom func() bool
	// Now is time.Now unless it is set.
	Now func() time.Time
}

// A Store is safe for concurrent use.
type Store struct {
	engine Engine
	config Config

	// writing is held for reading by each short transaction. upkeep is held by a long one, and by whatever moves or removes rows.
	writing sync.RWMutex
	upkeep  turns.Places
	// editing is held by a transaction that replaces or removes documents, since two would conflict.
	editing sync.Mutex

	mutex sync.Mutex
	state state
	// marks are the state's, or ahead of those while a roll-up runs.
	marks     [levels]int64
	lastBatch int64
}

// The state says which level has which periods.
type state struct {
	Version int `json:"version"`
	// Marks has for each level the time up to which it has every total. The first level has them all.
	Marks [levels]int64 `json:"marks"`
	// Lost has for each level, by day, the time up to which totals have expired.
	Lost [levels]map[int64]int64 `json:"lost"`
}

var stateDocuments = Collection[state]{"state"}

// settling is how long after its end a period is rolled up. Nearly every record has come by then.
const settling = 2 * time.Minute

// New takes over an engine.
func New(ctx context.Context, engine Engine, config Config) (*Store, error) {
	s := Join(engine, config)
	if err := s.Load(ctx); err != nil {
		return nil, errors.Join(err, engine.Close())
	}
	return s, nil
}

// Join is New without a word to the engine, which may be away. Totals can be read only after Load.
func Join(engine Engine, config Config) *Store {
	if config.Now == nil {
		config.Now = time.Now
	}
	return &Store{engine: engine, config: config, upkeep: turns.New(1)}
}

// IsShared says that other processes write to it too.
func (s *Store) IsShared() bool { return s.engine.IsShared() }

// Load reads which level has which periods. Where another process rolls up and expires, it must be called several times a minute.
func (s *Store) Load(ctx context.Context) error {
	found, isFound, err := s.readState(ctx, s)
	if err != nil {
		return err
	}
	if s.adopt(found); s.IsShared() {
		return nil
	} else if !isFound {
		return stateDocuments.Save(ctx, s, "", found)
	}
	s.lastBatch, err = extreme(ctx, s.engine, "max(batch)", with(totalsTable(Services, bySlice)), 0)
	return err
}

func (s *Store) adopt(st state) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.state, s.marks = st, st.Marks
}

func (s *Store) readState(ctx context.Context, from Source) (st state, isFound bool, err error) {
	all, err := stateDocuments.All(ctx, from)
	if err != nil && !s.IsShared() {
		err = fmt.Errorf("not a qoescope database (%w); give the folder or backup that serve wrote", err)
	}
	for _, one := range all {
		if one.Version > Version {
			err = fmt.Errorf("its format is %d, and this release reads up to %d; upgrade qoescope", one.Version, Version)
		} else if one.Marks[bySlice] == none {
			st, isFound = one, true
		}
	}
	if first := s.config.Now().UnixMicro(); !isFound && err == nil {
		if s.IsShared() { // others may have begun to write, before any roll-up
			first, err = extreme(ctx, from.reader(), "min(batch)", with(transactionsTable), first)
			first -= unsettled.Microseconds()
		}
		st = state{Version: Version, Marks: marksAt(first)}
	}
	for _, one := range all { // a history that was copied in has a state without marks
		for l, lost := range one.Lost {
			for day, until := range lost {
				if st.Lost[l] == nil {
					st.Lost[l] = map[int64]int64{}
				}
				st.Lost[l][day] = max(st.Lost[l][day], until)
			}
		}
	}
	return st, isFound, err
}

func nothing() error { return nil }

// Close must follow every other call.
func (s *Store) Close() error { return s.engine.Close() }

// Backup writes everything as of one moment to a new file, while others go on.
func (s *Store) Backup(ctx context.Context, path string) error { return s.engine.Backup(ctx, path) }

func (s *Store) nextBatch() int64 {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.lastBatch = max(s.lastBatch+1, s.config.Now().UnixMicro())
	return s.lastBatch
}

func (s *Store) currentState() state {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.state
}

// A Writer is a transaction.
type Writer struct {
	ctx   context.Context
	store *Store
	tx    Transaction
	batch driver.Value
	marks [levels]int64
	row   []driver.Value
}

func (s *Store) begin(ctx context.Context) (*Writer, error) {
	batch := s.nextBatch()
	tx, err := s.engine.Begin(ctx, batch)
	if err != nil {
		return nil, err
	}
	w := &Writer{ctx: ctx, store: s, tx: tx, batch: batch, marks: marksAt(batch)}
	if !s.IsShared() {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		w.marks = s.marks
	}
	return w, nil
}

// beginAlone is begin for whoever holds upkeep. In a shared store it also ends an earlier holder's transaction, and takes up the state that is then stored.
func (s *Store) beginAlone(ctx context.Context) (*Writer, error) {
	w, err := s.begin(ctx)
	if err != nil || !s.IsShared() {
		return w, err
	}
	var st state
	if _, err = w.tx.Claim(ctx, time.Now().Add(-time.Hour), idOf("upkeep")); err == nil {
		st, _, err = s.readState(ctx, w)
	}
	if err != nil {
		w.tx.Rollback()
		return nil, err
	}
	s.adopt(st)
	return w, nil
}

func (s *Store) transact(ctx context.Context, write func(*Writer) error) error {
	w, err := s.begin(ctx)
	if err != nil {
		return err
	}
	return w.finish(write)
}

func (w *Writer) finish(write func(*Writer) error) error {
	defer w.tx.Rollback()
	if err := write(w); err != nil {
		return err
	}
	return w.tx.Commit(w.ctx)
}

// Write stores all that write adds, durably, or none of it. write must be quick, and use only its Writer.
func (s *Store) Write(ctx context.Context, write func(*Writer) error) error {
	if err := s.checkRoom(); err != nil {
		return err
	}
	s.writing.RLock()
	defer s.writing.RUnlock()
	return s.transact(ctx, write)
}

// Import is Write for what takes long. Imports take turns, and roll-ups wait for them.
func (s *Store) Import(ctx context.Context, write func(*Writer) error) error {
	return s.upkeep.Run(ctx, func() error {
		if err := s.checkRoom(); err != nil {
			return err
		}
		w, err := s.beginAlone(ctx)
		if err != nil {
			return err
		}
		return w.finish(write)
	})
}

func (s *Store) checkRoom() error {
	if s.config.HasRoom != nil && !s.config.HasRoom() {
		return ErrFull
	}
	return nil
}
