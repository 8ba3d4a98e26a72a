//go:build cgo

package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/duckdb/duckdb-go/v2"

	"github.com/qoescope/qoescope/internal/whole"
)

// A duck is an embedded database in one file. After a failure to write, it opens the file again.
type duck struct {
	path      string
	memoryMiB int
	// use is held for reading by whatever uses db, and for writing to replace it.
	use      sync.RWMutex
	db       *sql.DB
	isBroken atomic.Bool
	copying  sync.Mutex
}

// OpenEmbedded opens or makes a DuckDB file.
func OpenEmbedded(path string, memoryMiB int) (Engine, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	} else if strings.ContainsAny(path, "?%#") {
		return nil, fmt.Errorf("%s: its path has a ?, %% or #, which the database would misread; rename the folder", path)
	}
	d := &duck{path: path, memoryMiB: memoryMiB}
	removeDatabase(d.scrubbed())
	if err := d.open(); err != nil {
		return nil, err
	}
	return d, nil
}

func (d *duck) scrubbed() string { return d.path + ".new" }

func removeDatabase(path string) {
	_, _ = os.Remove(path), os.Remove(path+".wal") // most often there is none
}

func (d *duck) open() error {
	if _, err := os.Stat(d.path); errors.Is(err, fs.ErrNotExist) {
		if err := d.create(); err != nil {
			return fmt.Errorf("%s: can't make it: %w", d.path, d.explain(err))
		}
	}
	db, err := d.connect(d.path)
	if err != nil {
		return fmt.Errorf("%s: can't open it: %w; if it is damaged, restore a backup", d.path, d.explain(err))
	}
	d.db = db
	d.isBroken.Store(false)
	return nil
}

// create gives the file its name once it has every table, so that a kill leaves no half of one.
func (d *duck) create() error {
	defer removeDatabase(d.scrubbed())
	db, err := d.connect(d.scrubbed())
	if err != nil {
		return err
	}
	_, err = db.Exec("BEGIN; " + definitions("") + "COMMIT; CHECKPOINT")
	if err := errors.Join(err, db.Close()); err != nil {
		return err
	}
	return d.adoptScrubbed()
}

func (d *duck) adoptScrubbed() error {
	_ = os.Remove(d.path + ".wal") // it is empty, or of a file that is gone
	return whole.Adopt(d.scrubbed(), d.path)
}

func (d *duck) connect(path string) (*sql.DB, error) {
	settings := url.Values{
		"autoinstall_known_extensions": {"false"}, "autoload_known_extensions": {"false"}, "memory_limit": {fmt.Sprint(d.memoryMiB, "MiB")},
		"checkpoint_threshold": {"64MiB"}, "storage_compatibility_version": {"v1.5.0"}, "allocator_background_threads": {"true"},
	}
	connector, err := duckdb.NewConnector(path+"?"+settings.Encode(), nil)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}

func definitions(prefix string) string {
	var text strings.Builder
	for _, t := range Schema() {
		columns := make([]string, len(t.Columns))
		for i, c := range t.Columns {
			columns[i] = c.Name + " " + [...]string{Integer: "BIGINT", Text: "VARCHAR", Bytes: "BLOB"}[c.Type]
			if t.IsSearched && c.Type == Text {
				columns[i] += " USING COMPRESSION uncompressed"
			}
		}
		fmt.Fprintf(&text, "CREATE TABLE %s%s (%s); ", prefix, t.Name, strings.Join(columns, ", "))
	}
	return text.String()
}

// explain also notes that DuckDB refuses everything after a checkpoint has failed.
func (d *duck) explain(err error) error {
	if err == nil {
		return nil
	}
	if text := err.Error(); strings.Contains(text, "FATAL") || strings.Contains(text, "database has been invalidated") {
		d.isBroken.Store(true)
	}
	if text := err.Error(); strings.Contains(text, "No space left") || strings.Contains(text, "quota exceeded") {
		return ErrFull
	}
	return err
}

// acquire holds use for reading, unless it fails.
func (d *duck) acquire() error {
	if d.isBroken.Load() {
		d.use.Lock()
		var err error
		if d.isBroken.Load() {
			_ = d.db.Close() // it has failed already
			err = d.open()
		}
		if d.use.Unlock(); err != nil {
			return err
		}
	}
	d.use.RLock()
	return nil
}

func (d *duck) Query(ctx context.Context, query SQL, into []any, each func() error) error {
	if err := d.acquire(); err != nil {
		return err
	}
	defer d.use.RUnlock()
	rows, err := d.db.QueryContext(ctx, query.Text, query.Args...)
	return d.explain(scan(rows, err, into, each))
}

// Search joins to the ids, since a list after IN first reads all columns of all rows. The join can hand its scans
// only a few, so for more a set of their last bits sifts the rows there. That is in hex, because planning copies it often.
func (*duck) Search(column string, ids []int64, rowsWith func(where ...SQL) SQL) SQL {
	const fewestSifted, mostSifted, mask = 12, 2000, 1<<13 - 1
	var sieve []SQL
	if len(ids) == 1 {
		return rowsWith(oneOf(column, ids))
	} else if len(ids) >= fewestSifted && len(ids) <= mostSifted {
		var set [(mask + 1) / 8]byte
		for _, id := range ids {
			set[id&mask/8] |= 0x80 >> (id & 7)
		}
		sieve = append(sieve, sqlf("get_bit(from_hex('%x')::BIT, (%s & %d)::INT) = 1", set, column, mask))
	}
	return rowsWith(sieve...).and(sqlf("%s IN (SELECT unnest([%s]::BIGINT[]))", column, listOf(ids)))
}

func (*duck) IsShared() bool                                      { return false }
func (*duck) grain(string) int64                                  { return 1 }
func (*duck) Settled(_ context.Context, now int64) (int64, error) { return now, nil }
func (*duck) Purge(context.Context) error                         { return nil }

func (*duck) totals(d Dimension, segments []segment, where []SQL) SQL {
	parts := make([]SQL, len(segments))
	for i, s := range segments {
		parts[i] = s.has().around("SELECT * FROM "+totalsTable(d, s.level)+" WHERE ", "").and(where...)
	}
	return join(" UNION ALL ", parts...).around("(", ") WHERE true")
}

func (*duck) slices(s span, where []SQL) SQL {
	return s.has().around(slicesTable+" WHERE ", "").and(where...)
}

func (d *duck) exec(ctx context.Context, statements string) error {
	if err := d.acquire(); err != nil {
		return err
	}
	defer d.use.RUnlock()
	_, err := d.db.ExecContext(ctx, statements)
	return d.explain(err)
}

func (d *duck) Size(ctx context.Context) (used, live int64, err error) {
	if err := d.exec(ctx, "CHECKPOINT"); errors.Is(err, ErrFull) { // else another transaction is in its way, and the size is as of the last
		return 0, 0, err
	}
	var counts []string
	for _, t := range Schema() {
		counts = append(counts, "(SELECT count(*) FROM "+t.Name+")")
	}
	const own = " WHERE database_name = current_database())"
	var rows, withDeleted float64
	query := "SELECT (SELECT used_blocks * block_size FROM pragma_database_size()" + own + ", (SELECT sum(estimated_size)::BIGINT FROM duckdb_tables()" + own + ", " + strings.Join(counts, " + ")
	err = d.Query(ctx, with(query), []any{&used, &withDeleted, &rows}, nothing)
	return used, int64(float64(used) * rows / max(withDeleted, rows, 1)), err
}

func quoted(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// copyTo runs fill while a new file is attached as "other".
func (d *duck) copyTo(ctx context.Context, path string, fill func() error) error {
	d.copying.Lock()
	defer d.copying.Unlock()
	err := d.exec(ctx, "ATTACH "+quoted(path)+" AS other")
	if err == nil {
		err = cmp.Or(fill(), d.exec(context.WithoutCancel(ctx), "DETACH DATABASE IF EXISTS other"))
	}
	if err != nil {
		removeDatabase(path)
	}
	return err
}

func (d *duck) Backup(ctx context.Context, path string) error {
	return d.copyTo(ctx, path, func() error {
		var statements strings.Builder
		for _, t := range Schema() {
			fmt.Fprintf(&statements, "INSERT INTO other.%s FROM %[1]s; ", t.Name)
		}
		return d.atOnce(ctx, definitions("other.")+statements.String())
	})
}

// atOnce runs statements in a transaction, and leaves them all in the other file.
func (d *duck) atOnce(ctx context.Context, statements string) error {
	if err := d.acquire(); err != nil {
		return err
	}
	defer d.use.RUnlock()
	return d.explain(atOnce(ctx, d.db, statements))
}

func atOnce(ctx context.Context, db *sql.DB, statements string) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // it may be committed
	if _, err = tx.ExecContext(ctx, statements); err == nil {
		err = tx.Commit()
	}
	if err == nil {
		_, err = db.ExecContext(ctx, "CHECKPOINT other")
	}
	return err
}

// Scrub copies the rows to a new file, since deleted ones linger in an old one. Others wait only while the last are copied.
func (d *duck) Scrub(ctx context.Context, batch int64) error {
	var most, rest string
	for _, t := range Schema() {
		if insert := fmt.Sprintf("INSERT INTO other.%s FROM %[1]s", t.Name); t.Changes {
			rest += insert + "; "
		} else {
			most, rest = most+fmt.Sprintf("%s WHERE batch < %d; ", insert, batch), rest+fmt.Sprintf("%s WHERE batch >= %d; ", insert, batch)
		}
	}
	return d.copyTo(ctx, d.scrubbed(), func() error {
		if err := d.atOnce(ctx, definitions("other.")+most); err != nil {
			return err
		}
		d.use.Lock()
		defer d.use.Unlock()
		err := atOnce(ctx, d.db, rest)
		if err == nil {
			_, err = d.db.ExecContext(ctx, "CHECKPOINT") // so that the old file is whole without its log
		}
		if err != nil {
			return d.explain(err)
		}
		d.isBroken.Store(true) // until it is open again
		if err := d.db.Close(); err != nil {
			return err
		}
		return errors.Join(d.adoptScrubbed(), d.open())
	})
}

func (d *duck) Close() error {
	d.use.Lock()
	defer d.use.Unlock()
	return d.db.Close()
}
