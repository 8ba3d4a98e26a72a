//go:build cgo

package store

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"time"

	"github.com/duckdb/duckdb-go/v2"
)

type duckTransaction struct {
	duck      *duck
	conn      *sql.Conn
	appenders map[string]*duckdb.Appender
}

func (d *duck) Begin(ctx context.Context, _ int64) (Transaction, error) {
	if err := d.acquire(); err != nil {
		return nil, err
	}
	conn, err := d.db.Conn(ctx)
	if err != nil {
		d.use.RUnlock()
		return nil, d.explain(err)
	}
	t := &duckTransaction{d, conn, map[string]*duckdb.Appender{}}
	// DuckDB fixes what a transaction sees at its first read.
	if _, err := conn.ExecContext(ctx, "BEGIN; FROM "+documentsTable+" LIMIT 0"); err != nil {
		t.Rollback()
		return nil, d.explain(err)
	}
	return t, nil
}

func (t *duckTransaction) Append(table string, row []driver.Value) error {
	appender := t.appenders[table]
	if appender == nil {
		if err := t.conn.Raw(func(conn any) (err error) {
			appender, err = duckdb.NewAppenderFromConn(conn.(driver.Conn), "", table)
			return err
		}); err != nil {
			return t.duck.explain(err)
		}
		t.appenders[table] = appender
	}
	return t.duck.explain(appender.AppendRow(row...))
}

// flush lets the transaction's next statement see its rows.
func (t *duckTransaction) flush() (err error) {
	for _, appender := range t.appenders {
		err = cmp.Or(err, appender.Close())
	}
	clear(t.appenders)
	return t.duck.explain(err)
}

func (t *duckTransaction) Query(ctx context.Context, query SQL, into []any, each func() error) error {
	if err := t.flush(); err != nil {
		return err
	}
	rows, err := t.conn.QueryContext(ctx, query.Text, query.Args...)
	return t.duck.explain(scan(rows, err, into, each))
}

func (t *duckTransaction) exec(ctx context.Context, statement SQL) error {
	if err := t.flush(); err != nil {
		return err
	}
	_, err := t.conn.ExecContext(ctx, statement.Text, statement.Args...)
	return t.duck.explain(err)
}

func (t *duckTransaction) Delete(ctx context.Context, table string, where SQL) error {
	return t.exec(ctx, where.around("DELETE FROM "+table+" WHERE ", ""))
}

func (t *duckTransaction) Expire(ctx context.Context, table string, where SQL) error {
	return t.Delete(ctx, table, where)
}

// Claim finds nothing, since one process has the file and knows what it has committed.
func (*duckTransaction) Claim(context.Context, time.Time, ...int64) (map[int64]bool, error) {
	return nil, nil
}

// Commit is not interrupted, since nobody would know whether it had taken effect.
func (t *duckTransaction) Commit(ctx context.Context) error {
	err := cmp.Or(ctx.Err(), t.flush())
	if err == nil {
		err = t.exec(context.WithoutCancel(ctx), with("COMMIT"))
	}
	if err == nil {
		t.release()
	}
	return err
}

func (t *duckTransaction) Rollback() {
	if t.conn == nil {
		return
	}
	for _, appender := range t.appenders {
		_ = appender.Clear() // its rows are not wanted
	}
	_, _ = t.flush(), t.exec(context.Background(), with("ROLLBACK")) // a failed commit has rolled back already
	t.release()
}

func (t *duckTransaction) release() {
	_ = t.conn.Close() // it only goes back to the pool
	t.conn = nil
	t.duck.use.RUnlock()
}
