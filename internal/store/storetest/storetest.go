// Package storetest gives tests a store of their own.
package storetest

import (
	"context"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/qoescope/qoescope/internal/store"
)

// A Store remembers its queries, but for those within a transaction.
type Store struct {
	*store.Store
	engine *watchedEngine
}

type watchedEngine struct {
	store.Engine
	mutex   sync.Mutex
	queries []string
}

func (e *watchedEngine) Query(ctx context.Context, query store.SQL, into []any, each func() error) error {
	e.mutex.Lock()
	e.queries = append(e.queries, query.Text)
	e.mutex.Unlock()
	return e.Engine.Query(ctx, query, into, each)
}

// Open returns an empty one, which is closed with the test.
func Open(tb testing.TB) *Store {
	tb.Helper()
	const memoryMiB = 256
	engine, err := store.OpenEmbedded(filepath.Join(tb.TempDir(), "test.db"), memoryMiB)
	Must(tb, err)
	s := &Store{engine: &watchedEngine{Engine: engine}}
	s.Store, err = store.New(tb.Context(), s.engine, store.Config{})
	Must(tb, err)
	tb.Cleanup(func() { Must(tb, s.Close()) })
	return s
}

// Reads returns how many queries since the last call read a table whose name starts so.
func (s *Store) Reads(table string) (n int) {
	s.engine.mutex.Lock()
	defer s.engine.mutex.Unlock()
	for _, query := range s.engine.queries {
		if strings.Contains(query, "FROM "+table) {
			n++
		}
	}
	s.engine.queries = nil
	return n
}

// Integers returns what a query of one column gives.
func (s *Store) Integers(tb testing.TB, query string) (all []int64) {
	tb.Helper()
	var one int64
	Must(tb, s.engine.Query(tb.Context(), store.SQL{Text: query}, []any{&one}, func() error {
		all = append(all, one)
		return nil
	}))
	return all
}

// Must ends the test at an error.
func Must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
