package store

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// An Engine is a database. It runs the store's SQL, which keeps to what DuckDB and ClickHouse both take.
type Engine interface {
	Reader
	// Search is oneOf, in the form that finds a few rows among millions fastest.
	Search(column string, ids []int64) SQL
	// Begin starts a transaction, whose queries all see one moment.
	Begin(ctx context.Context) (Transaction, error)
	// Size returns the bytes in use, and about how many of them are not of deleted rows, which give theirs back only in time.
	Size(ctx context.Context) (used, live int64, err error)
	// Backup writes everything as of one moment to a new file.
	Backup(ctx context.Context, path string) error
	// Scrub removes the traces of deleted rows. Meanwhile rows may be added from batch on, and none is deleted but from a table that Changes.
	Scrub(ctx context.Context, batch int64) error
	Close() error
}

// A Reader runs queries.
type Reader interface {
	// Query fills into with each row and then calls each, which must not use the engine.
	Query(ctx context.Context, query SQL, into []any, each func() error) error
}

// A Transaction takes effect whole and durably, or not at all.
type Transaction interface {
	Reader
	// Append does not keep the row.
	Append(table string, row []driver.Value) error
	Delete(ctx context.Context, table string, where SQL) error
	Commit(ctx context.Context) error
	// Rollback does nothing after Commit.
	Rollback()
}

// SQL is a statement or a part of one. Users' text is only ever an argument.
type SQL struct {
	Text string
	Args []any
}

func sqlf(format string, numbers ...any) SQL { return SQL{Text: fmt.Sprintf(format, numbers...)} }

// with returns text whose question marks stand for some values.
func with(text string, args ...any) SQL { return SQL{text, args} }

func join(separator string, parts ...SQL) (all SQL) {
	texts := make([]string, len(parts))
	for i, part := range parts {
		texts[i], all.Args = part.Text, append(all.Args, part.Args...)
	}
	all.Text = strings.Join(texts, separator)
	return all
}

func (s SQL) around(before, after string) SQL { return SQL{before + s.Text + after, s.Args} }

// oneOf is a condition that a column has one of some ids.
func oneOf(column string, ids []int64) SQL { return sqlf("%s IN (%s)", column, listOf(ids)) }

func listOf(ids []int64) string {
	list := make([]string, len(ids))
	for i, id := range ids {
		list[i] = strconv.FormatInt(id, 10)
	}
	return strings.Join(list, ",")
}

// ErrFull says that the disk has no room. The store takes writes again once it has.
var ErrFull = errors.New("the disk is full; free some of it, or lower retention.size")
