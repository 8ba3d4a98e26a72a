package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
)

// A link leads to the first of some servers that answers. It connects when it is used.
type link interface {
	Reader
	exec(ctx context.Context, statement string, quorum int) error
	// insert takes a slice for each column.
	insert(ctx context.Context, table string, names []string, columns []any, quorum int) error
	close() error
}

type nativeLink struct {
	name    string
	isTLS   bool
	queries *sql.DB
	inserts driver.Conn
}

// safety leaves no way to a part of an answer, or to an insert that is taken for done before it is, whatever the user's profile says.
var safety = clickhouse.Settings{
	"skip_unavailable_shards": 0, "fallback_to_stale_replicas_for_distributed_queries": 0, "max_replica_delay_for_distributed_queries": int(stalest.Seconds()),
	"insert_distributed_sync": 1, "insert_quorum_timeout": 10_000, "connect_timeout_with_failover_ms": 2000,
	"insert_deduplicate": 1, // without internal_replication each replica gets a block twice
	"max_query_size":     64 << 20, "max_bytes_before_external_group_by": 1 << 30,
	"log_queries": 0, // they hold subscribers' names, and erasure doesn't reach that log
}

func (a *Address) dial(hosts []string, patience time.Duration) link {
	const mostConnections = 32
	options := clickhouse.Options{
		Addr: hosts, TLS: a.tlsFor(hosts), Auth: clickhouse.Auth{Database: "system", Username: a.user, Password: a.password}, Settings: safety,
		DialTimeout: 5 * time.Second, ReadTimeout: patience, Logger: slog.New(slog.DiscardHandler),
	}
	if !isLoopback(hosts[0]) {
		options.Compression = &clickhouse.Compression{Method: clickhouse.CompressionLZ4}
	}
	l := &nativeLink{name: "clickhouse://" + strings.Join(hosts, ",") + "/" + a.database, isTLS: options.TLS != nil, queries: clickhouse.OpenDB(new(options))}
	l.queries.SetMaxIdleConns(mostConnections / 4)
	options.MaxOpenConns, options.MaxIdleConns = mostConnections, mostConnections/4
	l.inserts, _ = clickhouse.Open(&options) // it fails only with options that we don't give
	return l
}

// ClickHouse's codes of errors.
const (
	tooLargeToDrop     = 359
	noRoom             = 243
	tooFewReplicas     = 285
	earlierQuorumWaits = 286
)

var (
	// passingCodes are those of timeouts, of shards, replicas and ZooKeeper that are away or behind, and of too much load.
	passingCodes = []int32{3, 32, 159, 202, 209, 210, 225, 236, 242, 252, 279, tooFewReplicas, earlierQuorumWaits, 319, 369, 394, 519, 999, 1000}
	// refusalCodes are those of an unknown user, a wrong password or a lack of rights.
	refusalCodes = []int32{164, 192, 193, 194, 195, 291, 497, 516}
)

func codeOf(err error) int32 {
	if e, ok := errors.AsType[*clickhouse.Exception](err); ok {
		return e.Code
	}
	return 0
}

// A clusterError is the first line of what went wrong, with the way out.
type clusterError struct {
	text   string
	causes []error
}

func (e *clusterError) Error() string   { return e.text }
func (e *clusterError) Unwrap() []error { return e.causes }

func (l *nativeLink) explain(ctx context.Context, err error) error {
	if err == nil || ctx.Err() != nil {
		if err != nil {
			err = ctx.Err()
		}
		return err
	}
	cause, _, _ := strings.Cut(err.Error(), "\n")
	e := &clusterError{fmt.Sprintf("%s: %.300s", l.name, cause), []error{err}}
	switch code := codeOf(err); {
	case code == noRoom:
		e.causes = append(e.causes, ErrFull)
	case slices.Contains(refusalCodes, code):
		e.text += "; check the user, its rights, and the password in " + PasswordVariable + " or ?password_file="
	case code == 0 || slices.Contains(passingCodes, code):
		e.text, e.causes = fmt.Sprintf("%s: %v (%.300s); check its servers", l.name, ErrAway, cause), append(e.causes, ErrAway)
		if l.isTLS && strings.Contains(cause, "tls") {
			e.text += ", and give ?ca_file= for a certificate of your own or ?secure=false for plain TCP"
		}
	}
	return e
}

func (l *nativeLink) Query(ctx context.Context, query SQL, into []any, each func() error) (err error) {
	var own error
	rows, err := l.queries.QueryContext(ctx, query.bound())
	if err = scan(rows, err, into, func() error { own = each(); return own }); own != nil {
		return own
	}
	return l.explain(ctx, err)
}

func withQuorum(ctx context.Context, quorum int) context.Context {
	if quorum < 2 { // which turns it off
		quorum = 0
	}
	return clickhouse.Context(ctx, clickhouse.WithSettings(clickhouse.Settings{"insert_quorum": quorum}))
}

func (l *nativeLink) exec(ctx context.Context, statement string, quorum int) error {
	_, err := l.queries.ExecContext(withQuorum(ctx, quorum), statement)
	return l.explain(ctx, err)
}

func (l *nativeLink) insert(ctx context.Context, table string, names []string, columns []any, quorum int) error {
	batch, err := l.inserts.PrepareBatch(withQuorum(ctx, quorum), "INSERT INTO "+table+" ("+strings.Join(names, ", ")+")")
	if err != nil {
		return l.explain(ctx, err)
	}
	defer func() { _ = batch.Close() }() // Send tells
	for i, column := range columns {
		if err := batch.Column(i).Append(column); err != nil {
			return err
		}
	}
	return l.explain(ctx, batch.Send())
}

func (l *nativeLink) close() error { return errors.Join(l.queries.Close(), l.inserts.Close()) }

// literal escapes every byte that could mean anything, to the server or to its driver.
func literal(text string) string {
	b := []byte{'\''}
	for _, c := range []byte(text) {
		if c-'0' <= 9 || (c|0x20)-'a' < 26 || c == '_' {
			b = append(b, c)
		} else {
			b = fmt.Appendf(b, `\x%02X`, c)
		}
	}
	return string(append(b, '\''))
}

// bound writes the arguments, which are all text, in their places: the oldest servers take none apart.
func (s SQL) bound() string {
	parts := strings.SplitN(s.Text, "?", len(s.Args)+1)
	for i, arg := range s.Args {
		parts[i] += literal(arg.(string))
	}
	return strings.Join(parts, "")
}
