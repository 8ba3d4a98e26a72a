package store

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

// A deletion waits for Purge.
type deletion struct {
	table *Table
	where SQL
	// by is the transaction that asked for it. Later ones' rows stay, or an active subscriber's would never all be gone.
	by       int64
	isExpiry bool
}

// Purge forgets what it could not do: the rows are still there, for whoever asked to find again.
func (c *cluster) Purge(ctx context.Context) error { return c.purge(ctx, time.Hour) }

func (c *cluster) Scrub(ctx context.Context, _ int64) error { return c.purge(ctx, 0) }

// purge also compacts the documents, if that was last done so long ago.
func (c *cluster) purge(ctx context.Context, compacting time.Duration) error {
	l, err := c.prepare(ctx)
	c.mutex.Lock()
	waiting, isDue := c.deletions, time.Since(c.compacted) >= compacting
	if c.deletions = nil; isDue {
		c.compacted = time.Now()
	}
	c.mutex.Unlock()
	for i := 0; err == nil && i < len(waiting); i++ {
		err = c.carryOut(ctx, l, waiting[i])
	}
	// A deletion's version goes only after the earlier ones, which would else be back.
	for pass := 0; err == nil && isDue && pass < 2; pass++ {
		err = c.compact(ctx, l)
	}
	if err != nil {
		return err
	}
	return cmp.Or(c.tidyLog(ctx, l), c.forgetAborted(ctx, l, mostAborted, time.Hour))
}

const (
	// Every query names the aborted transactions, until there are over mostAborted and their rows are removed.
	mostAborted = 1000
	// ZooKeeper takes a statement of up to 1 MB.
	mostInAMutation = 20_000
)

// forgetAborted takes those of some age, whose last rows have long arrived. Each step must be done on every replica before the next:
// without its abort, a transaction's rows and claims would count.
func (c *cluster) forgetAborted(ctx context.Context, l *layout, most int, age time.Duration) error {
	seen, err := c.snapshot(ctx)
	if err != nil {
		return err
	}
	old := slices.DeleteFunc(seen.hidden, func(id int64) bool {
		_, isOpen := seen.open[id]
		return isOpen || id >= firstIDAt(time.Now().Add(-age))
	})
	if len(old) <= most {
		return nil
	}
	where := oneOf("tx", old[:min(len(old), mostInAMutation)]).Text
	remove := func(home, where string) {
		for _, host := range slices.Concat(l.shards...) {
			if err == nil {
				err = c.mutate(ctx, c.node(host), l.local(home), where)
			}
		}
	}
	for _, h := range clusterTables() {
		if h.name != transactionsTable {
			remove(h.name, where)
		}
	}
	remove(transactionsTable, fmt.Sprintf("%s AND step != %d", where, aborted))
	remove(transactionsTable, where)
	return err
}

var comparedText = regexp.MustCompile(`(\w+) = \?`)

// withoutText compares hashes instead, since a server keeps the statements of its mutations.
func (c *cluster) withoutText(ctx context.Context, where SQL) (string, error) {
	text := comparedText.ReplaceAllString(where.Text, "cityHash64($1) = ?")
	for _, arg := range where.Args {
		hash, err := valuesOf[string](ctx, c.front, with("SELECT toString(cityHash64(?))", arg))
		if err != nil {
			return "", err
		}
		text = strings.Replace(text, "?", hash[0], 1)
	}
	return text, nil
}

// carryOut drops the partitions that have expired whole, and rewrites what else has such rows. It is safe to run again.
func (c *cluster) carryOut(ctx context.Context, l *layout, d deletion) error {
	where, err := c.withoutText(ctx, d.where)
	if err != nil {
		return err
	}
	t, ofLevel, partition := d.table, "1", "%d"
	if t.dimension != "" {
		ofLevel, partition = fmt.Sprint("level = ", int(t.level)), fmt.Sprintf("(%d, %%d)", t.level)
	}
	where, table := fmt.Sprintf("%s AND tx <= %d AND (%s)", ofLevel, d.by, where), c.database+"."+l.local(t.home())
	return c.onEachShard(ctx, l, func(node link) error {
		var part, rows int64
		meeting := map[int64]int64{}
		err := node.Query(ctx, sqlf("SELECT intDiv(batch, %d) AS part, count(*) FROM %s WHERE %s GROUP BY part", t.grain(), table, where), []any{&part, &rows}, func() error {
			meeting[part] = rows
			return nil
		})
		for part, rows := range meeting {
			if err != nil || !d.isExpiry {
				break
			}
			var all int64
			if all, err = countOf(ctx, node, table, sqlf("%s AND batch >= %d AND batch < %d", ofLevel, part*t.grain(), (part+1)*t.grain())); err == nil && all == rows {
				if err = node.exec(ctx, fmt.Sprintf("ALTER TABLE %s DROP PARTITION "+partition, table, part), 0); codeOf(err) == tooLargeToDrop {
					err = nil
				} else {
					delete(meeting, part)
				}
			}
		}
		if err != nil || len(meeting) == 0 {
			return err
		}
		return c.mutate(ctx, node, l.local(t.home()), where)
	})
}

// mutate waits until some rows are gone from one server. Its replicas follow by themselves.
func (c *cluster) mutate(ctx context.Context, node link, table, where string) error {
	const longest, listing = time.Hour, 5 * time.Second
	var asked time.Time
	for began, pause := time.Now(), 10*time.Millisecond; time.Since(began) < longest; pause = min(2*pause, 5*time.Second) {
		left, leftErr := countOf(ctx, node, c.database+"."+table, with(where))
		running, runningErr := countOf(ctx, node, "system.mutations", with("database = ? AND table = ? AND is_done = 0", c.database, table))
		if err := cmp.Or(leftErr, runningErr); err != nil || left == 0 {
			return err
		}
		// Rows that were on their way need another.
		if asked.IsZero() || running == 0 && time.Since(asked) > listing {
			asked = time.Now()
			if err := node.exec(ctx, fmt.Sprintf("ALTER TABLE %s.%s DELETE WHERE %s", c.database, table, where), 0); err != nil {
				return err
			}
		}
		time.Sleep(pause)
	}
	return fmt.Errorf("%v: a deletion from %s is not done after %v; see system.mutations", c, table, longest)
}

// compact removes the versions of documents that no longer count.
func (c *cluster) compact(ctx context.Context, l *layout) error {
	seen, err := c.snapshot(ctx)
	if err != nil {
		return err
	}
	var key, last uint64
	var version, id, isDeleted int64
	var dead []int64
	// lastWord is a deletion that has had no earlier version so far.
	var lastWord []int64
	isCurrent := false
	query := sqlf("SELECT cityHash64(kind, name) AS document, version, tx, is_deleted FROM %s.%s ORDER BY document, version DESC", c.database, documentsTable)
	err = c.front.Query(ctx, query, []any{&key, &version, &id, &isDeleted}, func() error {
		if key != last {
			dead, lastWord, isCurrent, last = append(dead, lastWord...), nil, true, key
		}
		_, isOpen := seen.open[id]
		switch {
		case isOpen || id >= seen.horizon && !seen.shows(id) && !slices.Contains(seen.hidden, id):
			lastWord = nil
		case seen.shows(id) && isCurrent:
			if isCurrent = false; isDeleted == 1 {
				lastWord = []int64{version}
			}
		default:
			dead, lastWord = append(dead, version), nil
		}
		return nil
	})
	for few := range slices.Chunk(append(dead, lastWord...), mostInAMutation) {
		if err == nil {
			err = c.onEachShard(ctx, l, func(node link) error { return c.mutate(ctx, node, l.local(documentsTable), oneOf("version", few).Text) })
		}
	}
	return err
}
