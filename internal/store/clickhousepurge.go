package store

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

// A deletion waits for Purge.
type deletion struct {
	table    *Table
	where    SQL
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
	return c.tidyLog(ctx, l)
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
	where, table := ofLevel+" AND ("+where+")", c.database+"."+l.local(t.home())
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
				err = node.exec(ctx, fmt.Sprintf("ALTER TABLE %s DROP PARTITION "+partition, table, part), 0)
				delete(meeting, part)
			}
		}
		if err != nil || len(meeting) == 0 {
			return err
		}
		return c.mutate(ctx, node, l.local(t.home()), where)
	})
}

// mutate waits until the rows are gone from one server. Its replicas follow by themselves.
func (c *cluster) mutate(ctx context.Context, node link, table, where string) error {
	const longest = time.Hour
	err := node.exec(ctx, fmt.Sprintf("ALTER TABLE %s.%s DELETE WHERE %s", c.database, table, where), 0)
	for began, pause := time.Now(), 10*time.Millisecond; err == nil; pause = min(2*pause, 5*time.Second) {
		time.Sleep(pause)
		var left int64
		if left, err = countOf(ctx, node, c.database+"."+table, with(where)); err == nil && left == 0 {
			return nil
		} else if time.Since(began) > longest {
			return fmt.Errorf("%v: a deletion from %s is not done after %v; see system.mutations", c, table, longest)
		}
	}
	return err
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
	const mostAtOnce = 20_000 // ZooKeeper takes a statement of up to 1 MB
	for few := range slices.Chunk(append(dead, lastWord...), mostAtOnce) {
		if err == nil {
			err = c.onEachShard(ctx, l, func(node link) error { return c.mutate(ctx, node, l.local(documentsTable), oneOf("version", few).Text) })
		}
	}
	return err
}
