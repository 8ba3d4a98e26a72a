package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// An Engine is a database. It runs the store's SQL, which keeps to what DuckDB and ClickHouse both take.
// There every table is named as "FROM name", and its condition can follow an AND.
type Engine interface {
	Reader
	// IsShared says that other processes write to it too.
	IsShared() bool
	// Search is rowsWith(oneOf(column, ids)), in the form that finds a few rows among millions fastest.
	Search(column string, ids []int64, rowsWith func(where ...SQL) SQL) SQL
	// totals and slices return what follows FROM, up to the end of a condition.
	totals(d Dimension, segments []segment, where []SQL) SQL
	slices(s span, where []SQL) SQL
	// grain is the multiple of microseconds at which a table's rows expire cheaply.
	grain(table string) int64
	// Begin starts a transaction, whose queries all see one moment.
	Begin(ctx context.Context, batch int64) (Transaction, error)
	// Settled returns a batch, up to now's, before which no other process will add any.
	Settled(ctx context.Context, now int64) (int64, error)
	// Purge carries out the deletions that have been committed, if they wait for that.
	Purge(ctx context.Context) error
	// Size returns the bytes in use, and about how many of them are not of deleted rows, which give theirs back only in time.
	Size(ctx context.Context) (used, live int64, err error)
	// Backup writes everything as of one moment to a new embedded database.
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
	// Delete takes a condition without a subquery. Expire is Delete, by one that the rows which are still to come in old batches meet too.
	Delete(ctx context.Context, table string, where SQL) error
	Expire(ctx context.Context, table string, where SQL) error
	// Claim undoes any other process's open transaction that has claimed one of some keys since a time, and returns those that a committed one has.
	Claim(ctx context.Context, since time.Time, keys ...int64) (done map[int64]bool, err error)
	// rollUp adds to a level what it lacks of some periods.
	rollUp(w *Writer, d Dimension, l level, periods span) error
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

func (s SQL) and(more ...SQL) SQL { return join(" AND ", append([]SQL{s}, more...)...) }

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

// ErrAway is in the error of a cluster that can't answer whole.
var ErrAway = errors.New("the cluster, or a part of it, is away")

// valuesOf returns what a query of one column gives.
func valuesOf[T any](ctx context.Context, from Reader, query SQL) (all []T, err error) {
	var one T
	err = from.Query(ctx, query, []any{&one}, func() error {
		all = append(all, one)
		return nil
	})
	return all, err
}

// extreme returns an aggregate such as min(start) of some rows, or a fallback if there are none, for which the engines differ.
func extreme(ctx context.Context, from Reader, aggregate string, rows SQL, fallback int64) (value int64, err error) {
	var count int64
	if err = from.Query(ctx, rows.around("SELECT count(*), coalesce("+aggregate+", 0) FROM ", ""), []any{&count, &value}, nothing); count == 0 {
		value = fallback
	}
	return value, err
}

func countOf(ctx context.Context, from Reader, table string, where SQL) (rows int64, err error) {
	err = from.Query(ctx, where.around("SELECT count(*) FROM "+table+" WHERE (", ")"), []any{&rows}, nothing)
	return rows, err
}

func scan(rows *sql.Rows, err error, into []any, each func() error) error {
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }() // Err tells
	for rows.Next() {
		if err := rows.Scan(into...); err != nil {
			return err
		} else if err := each(); err != nil {
			return err
		}
	}
	return rows.Err()
}
