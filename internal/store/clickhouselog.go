package store

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

// ClickHouse has no transactions across tables or shards, so we keep a log of ours. One begins with a row there, adds rows that carry
// its id, and commits with another. Every query leaves out the rows of those that have not. So an attempt that fails leaves nothing
// that counts, and the next has a new id.

// A step is what a row of the log says of its transaction.
type step int64

const (
	// begun is repeated as a sign of life.
	begun step = iota
	claimed
	committed
	// aborted overrules committed.
	aborted
	// settledBefore says that every earlier transaction has one of those two.
	settledBefore
)

var logColumns = []string{"tx", "step", "batch", "at", "claim"}

const (
	// mostSkew is how far a process's clock may be from the cluster's, and slowestBegin how long its first row may take.
	mostSkew, slowestBegin = 20 * time.Second, 20 * time.Second
	// unsettled is how long after a transaction's time we may still not have heard of it.
	unsettled = 2*mostSkew + slowestBegin
	// A transaction gives a sign of life every renewal, and must commit within lease of the last. After abandonment it is aborted.
	renewal, lease = 15 * time.Second, 45 * time.Second
	abandonment    = lease + 2*mostSkew + 5*time.Second
	// stalest is how far behind a replica that is read may be.
	stalest = 5 * time.Second
)

// An id is a millisecond and then so many random bits.
const randomBits = 20

func firstIDAt(at time.Time) int64 { return at.UnixMilli() << randomBits }

// A snapshot says which transactions count. Those before its horizon do unless they are hidden, and later ones only if they are shown.
type snapshot struct {
	horizon       int64
	hidden, shown []int64
	open          map[int64]openTransaction
	newest        int64
	// only, unless it is nil, stands in for all that.
	only []int64
}

type openTransaction struct {
	batch int64
	heard time.Time
}

func (s *snapshot) condition() string {
	if s.only != nil {
		return oneOf("tx", s.only).Text
	}
	condition := fmt.Sprint("tx < ", s.horizon)
	if s.hidden != nil {
		condition += " AND tx NOT IN (" + listOf(s.hidden) + ")"
	}
	if s.shown != nil {
		condition += " OR " + oneOf("tx", s.shown).Text
	}
	return "(" + condition + ")"
}

func (s *snapshot) shows(id int64) bool {
	return id < s.horizon && !slices.Contains(s.hidden, id) || slices.Contains(s.shown, id)
}

// nextID comes after every one that is known, so that of two edits the later wins whatever the clocks say.
func (s *snapshot) nextID() int64 {
	return max(firstIDAt(time.Now()), (s.newest>>randomBits+1)<<randomBits) + rand.Int64N(1<<randomBits)
}

// snapshot reads the log from where it was last settled. It fails if any shard is away.
func (c *cluster) snapshot(ctx context.Context) (*snapshot, error) {
	_, err := c.prepare(ctx)
	c.mutex.Lock()
	from, log := c.settled, c.database+"."+transactionsTable
	if c.mutex.Unlock(); err == nil && from == 0 {
		from, err = extreme(ctx, c.front, "max(tx)", sqlf("%s WHERE step = %d", log, settledBefore), 1)
	}
	if err != nil {
		return nil, err
	}
	s := &snapshot{horizon: max(firstIDAt(time.Now().Add(-unsettled)), from), open: map[int64]openTransaction{}}
	var id, batch, heard int64
	var last step
	query := sqlf("SELECT tx, max(step), min(batch), max(at) FROM %s WHERE step = %d OR step < %[2]d AND tx >= %d GROUP BY tx HAVING max(step) != %d OR tx >= %d", log, aborted, from, committed, s.horizon)
	settled := s.horizon
	err = c.front.Query(ctx, query, []any{&id, &last, &batch, &heard}, func() error {
		if s.newest = max(s.newest, id); last == committed {
			s.shown = append(s.shown, id)
		} else if id < s.horizon || last == aborted {
			s.hidden = append(s.hidden, id)
		}
		if last < committed {
			s.open[id], settled = openTransaction{batch, time.UnixMicro(heard)}, min(settled, id)
		}
		return nil
	})
	if err == nil {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		c.settled = max(c.settled, from, settled)
	}
	return s, err
}

// An entry is a row of the log.
type entry struct {
	id           int64
	step         step
	batch, claim int64
}

// log returns once every replica that is up has the entries, or a commit could be taken for open, and be aborted.
// A transaction's lie on one shard, which refuses at once to wait for more replicas than it has.
func (c *cluster) log(ctx context.Context, q quorum, entries ...entry) (err error) {
	for len(entries) > 0 && err == nil {
		n := 1
		for n < len(entries) && (q.fewest == q.most || entries[n].id == entries[0].id) {
			n++
		}
		for replicas := q.most; replicas >= q.fewest; replicas-- {
			if err = c.logOn(ctx, replicas, entries[:n]); codeOf(err) != tooFewReplicas {
				break
			}
		}
		entries = entries[n:]
	}
	return err
}

// logOn can repeat itself without harm, which an old server asks for while another's quorum is under way.
func (c *cluster) logOn(ctx context.Context, quorum int, entries []entry) (err error) {
	const tries = 20
	var ids, steps, batches, times, claims []int64
	for _, e := range entries {
		ids, steps, batches, times, claims = append(ids, e.id), append(steps, int64(e.step)), append(batches, e.batch), append(times, time.Now().UnixMicro()), append(claims, e.claim)
	}
	for range tries {
		if err = c.front.insert(ctx, c.database+"."+transactionsTable, logColumns, []any{ids, steps, batches, times, claims}, quorum); codeOf(err) != earlierQuorumWaits {
			break
		}
		time.Sleep(rand.N(200 * time.Millisecond))
	}
	return err
}

func (c *cluster) Settled(ctx context.Context, now int64) (int64, error) {
	seen, err := c.snapshot(ctx)
	if err != nil {
		return 0, err
	}
	settled := now - c.unsettled.Microseconds()
	for _, t := range seen.open {
		settled = min(settled, t.batch)
	}
	return settled, nil
}

// tidyLog aborts the transactions of processes that are gone, and notes how far the log need not be read.
func (c *cluster) tidyLog(ctx context.Context, l *layout) error {
	seen, seenErr := c.snapshot(ctx)
	quorum, quorumErr := c.quorum(ctx, l)
	if err := cmp.Or(seenErr, quorumErr); err != nil {
		return err
	}
	c.mutex.Lock()
	entries := []entry{{id: c.settled, step: settledBefore, batch: none}}
	c.mutex.Unlock()
	for id, t := range seen.open {
		if time.Since(t.heard) > abandonment {
			entries = append(entries, entry{id: id, step: aborted, batch: t.batch})
		}
	}
	return c.log(ctx, quorum, entries...)
}

// Claim writes its keys before it looks for others', so that of two at once at least one sees the other.
func (t *clusterTransaction) Claim(ctx context.Context, since time.Time, keys ...int64) (done map[int64]bool, err error) {
	var entries []entry
	for _, key := range keys {
		entries = append(entries, entry{t.id, claimed, t.batch, key})
	}
	if t.hasClaims = true; entries != nil {
		err = t.log(ctx, t.quorum, entries...)
	}
	var id, key int64
	others := map[int64][]int64{}
	query := sqlf("SELECT tx, claim FROM %s.%s WHERE step = %d AND tx >= %d AND tx != %d AND claim IN (%s)", t.database, transactionsTable, claimed, firstIDAt(since.Add(-unsettled)), t.id, listOf(keys))
	if err = cmp.Or(err, t.front.Query(ctx, query, []any{&id, &key}, func() error {
		others[id] = append(others[id], key)
		return nil
	})); err != nil || len(others) == 0 {
		return nil, err
	}
	seen, err := t.snapshot(ctx)
	if err != nil {
		return nil, err
	}
	done, entries = map[int64]bool{}, nil
	for id, keys := range others {
		if other, isOpen := seen.open[id]; isOpen {
			entries = append(entries, entry{id: id, step: aborted, batch: other.batch})
		} else if seen.shows(id) {
			for _, key := range keys {
				done[key] = true
			}
		}
	}
	if t.see(seen); entries != nil {
		err = t.log(ctx, t.quorum, entries...)
	}
	return done, err
}
