package store

import (
	"cmp"
	"context"
	"database/sql/driver"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

type clusterTransaction struct {
	*cluster
	layout    *layout
	via       link
	id, batch int64
	quorum    quorum
	marks     [levels]int64
	seen      *snapshot

	// ctx ends with the transaction.
	ctx     context.Context
	end     context.CancelFunc
	renewed atomic.Pointer[time.Time]

	blocks  map[string]*block // by home
	sending map[string]*errgroup.Group
	// edits counts the versions of documents.
	edits                      int64
	deletions                  []deletion
	hasRows, hasClaims, isOver bool
}

func (c *cluster) Begin(ctx context.Context, batch int64) (Transaction, error) {
	began := time.Now()
	seen, err := c.snapshot(ctx)
	if err != nil {
		return nil, err
	}
	t := &clusterTransaction{cluster: c, via: c.front, batch: batch, marks: marksAt(batch), blocks: map[string]*block{}, sending: map[string]*errgroup.Group{}}
	if t.layout, err = c.prepare(ctx); err == nil {
		t.quorum, err = c.quorum(ctx, t.layout)
	}
	if err != nil {
		return nil, err
	}
	t.id = seen.nextID()
	t.ctx, t.end = context.WithCancel(ctx)
	if err = t.renew(); err == nil && time.Since(began) > slowestBegin {
		err = t.tooSlow()
	}
	if t.see(seen); err != nil {
		t.Rollback()
		return nil, err
	}
	go func() {
		for ticks := time.Tick(renewal); t.ctx.Err() == nil; {
			select {
			case <-ticks:
				_ = t.renew() // Commit finds out
			case <-t.ctx.Done():
			}
		}
	}()
	return t, nil
}

func (t *clusterTransaction) tooSlow() error {
	return fmt.Errorf("%v: %w (it is too slow to answer); check its servers", t.cluster, ErrAway)
}

func (t *clusterTransaction) renew() error {
	now := time.Now()
	err := t.log(t.ctx, t.quorum, entry{id: t.id, step: begun, batch: t.batch})
	if last := t.renewed.Load(); err == nil && (last == nil || time.Since(*last) < lease) { // once it has lapsed it may have been aborted
		t.renewed.Store(&now)
	}
	return err
}

// see goes over to a snapshot, with the transaction's own rows in it.
func (t *clusterTransaction) see(s *snapshot) {
	s.shown, t.seen = append(s.shown, t.id), s
}

// A block is rows for one home, by column.
type block struct {
	*clusterTable
	integers    [][]int64
	texts       [][]string
	keys        [][]uint16
	values      [][]uint64
	rows, bytes int
	// The room for further keys and values.
	keyRoom   []uint16
	valueRoom []uint64
}

func (b *block) addCounts(text []byte) {
	const roomAtOnce = 1 << 16
	if most := len(text) / 2; cap(b.keyRoom) < most {
		b.keyRoom, b.valueRoom = make([]uint16, 0, roomAtOnce+most), make([]uint64, 0, roomAtOnce+most)
	}
	keys, values := b.keyRoom, b.valueRoom
	for len(text) > 1 {
		var key, count uint64
		key, text = cutNumber(text)
		count, text = cutNumber(text)
		keys, values = append(keys, uint16(key)), append(values, count)
	}
	b.keys, b.values, b.keyRoom, b.valueRoom, b.bytes = append(b.keys, keys), append(b.values, values), keys[len(keys):], values[len(values):], b.bytes+10*len(keys)
}

func (b *block) columns() []any {
	columns := make([]any, len(b.types))
	for i, kind := range b.types {
		columns[i] = map[string]any{"Int64": b.integers[i], "String": b.texts[i], "Array(UInt16)": b.keys, "Array(UInt64)": b.values}[kind]
	}
	return columns
}

func (t *clusterTransaction) Append(table string, row []driver.Value) error {
	return t.add(tableNamed(table), row, 0)
}

func (t *clusterTransaction) add(table *Table, row []driver.Value, isDeleted int64) error {
	const mostRows, mostBytes = 200_000, 64 << 20
	b := t.blocks[table.home()]
	if b == nil {
		b = &block{clusterTable: homeOf(table)}
		b.integers, b.texts, t.blocks[table.home()] = make([][]int64, len(b.names)), make([][]string, len(b.names)), b
	}
	for i, value := range row {
		switch value := value.(type) {
		case int64:
			b.integers[i] = append(b.integers[i], value)
		case string:
			b.texts[i], b.bytes = append(b.texts[i], value), b.bytes+len(value)
		case []byte:
			if table.dimension != "" && i == len(row)-1 {
				b.addCounts(value)
			} else {
				b.texts[i], b.bytes = append(b.texts[i], string(value)), b.bytes+len(value)
			}
		}
	}
	own := make([]int64, 0, 3)
	switch {
	case table.dimension != "":
		if own = append(own, int64(table.level), 0); table.level < byDay && row[1].(int64) >= t.marks[table.level+1] {
			own[1] = 1
		}
	case table.Name == slicesTable:
		own = append(own, floor(row[1].(int64), slicesPeriod))
	case table.Changes:
		t.edits++
		own = append(own, t.id+t.edits, isDeleted)
	}
	for i, value := range append(own, t.id) {
		at := len(b.names) - len(own) - 1 + i
		b.integers[at] = append(b.integers[at], value)
	}
	if b.rows++; b.rows >= mostRows || b.bytes >= mostBytes {
		return t.send(b)
	}
	return nil
}

// send waits only for the home's last block, so that the next fills meanwhile.
func (t *clusterTransaction) send(b *block) error {
	delete(t.blocks, b.name)
	last := cmp.Or(t.sending[b.name], new(errgroup.Group))
	if t.sending[b.name], t.hasRows = last, true; last.Wait() != nil {
		return last.Wait()
	}
	last.Go(func() error {
		return t.front.insert(t.ctx, t.database+"."+b.name, b.names, b.columns(), t.quorum.fewest)
	})
	return nil
}

// flush lets the transaction's next statement see its rows.
func (t *clusterTransaction) flush() (err error) {
	for _, b := range t.blocks {
		err = cmp.Or(err, t.send(b))
	}
	for _, last := range t.sending {
		err = cmp.Or(err, last.Wait())
	}
	return err
}

func (t *clusterTransaction) Query(ctx context.Context, query SQL, into []any, each func() error) error {
	if err := t.flush(); err != nil {
		return err
	}
	return t.via.Query(ctx, t.translate(query, t.seen), into, each)
}

// Delete gives a document a last version that says so. Other rows go at the next Purge.
func (t *clusterTransaction) Delete(ctx context.Context, table string, where SQL) error {
	return t.remove(ctx, deletion{tableNamed(table), where, t.id, false})
}

func (t *clusterTransaction) Expire(ctx context.Context, table string, where SQL) error {
	return t.remove(ctx, deletion{tableNamed(table), where, t.id, true})
}

func (t *clusterTransaction) remove(ctx context.Context, d deletion) error {
	if !d.table.Changes {
		t.deletions = append(t.deletions, d)
		return nil
	}
	var kind, name string
	var found [][]driver.Value
	err := t.Query(ctx, d.where.around("SELECT kind, name FROM "+d.table.Name+" WHERE (", ")"), []any{&kind, &name}, func() error {
		found = append(found, []driver.Value{t.batch, kind, name, int64(0), ""})
		return nil
	})
	for _, row := range found {
		err = cmp.Or(err, t.add(d.table, row, 1))
	}
	return err
}

// Commit may have taken effect although it fails. Then only another's Claim, or abandonment, may abort it: they look first.
func (t *clusterTransaction) Commit(ctx context.Context) error {
	if err := cmp.Or(ctx.Err(), t.flush()); err != nil {
		return err
	}
	if t.hasRows && t.quorum.most > t.quorum.fewest { // by then a replica has them, or is too far behind to be read
		time.Sleep(stalest + time.Second)
	}
	if time.Since(*t.renewed.Load()) >= lease {
		return t.tooSlow()
	}
	defer t.end()
	t.isOver, ctx = true, context.WithoutCancel(ctx)
	if err := t.log(ctx, t.quorum, entry{id: t.id, step: committed, batch: t.batch}); err != nil {
		return err
	}
	if t.hasClaims || time.Since(*t.renewed.Load()) >= lease {
		if seen, err := t.snapshot(ctx); err != nil || !seen.shows(t.id) {
			return cmp.Or(err, fmt.Errorf("%v: another process has taken this work over; try again", t.cluster))
		}
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.cluster.deletions = slices.Concat(t.cluster.deletions, t.deletions)
	return nil
}

// Rollback commits one that has done nothing, since every query must name those that are aborted.
func (t *clusterTransaction) Rollback() {
	if t.end(); t.isOver {
		return
	}
	last := entry{id: t.id, step: committed, batch: t.batch}
	if t.isOver = true; t.hasRows || t.hasClaims {
		last.step = aborted
	}
	ctx, stop := context.WithTimeout(context.WithoutCancel(t.ctx), 5*time.Second)
	defer stop()
	_ = t.log(ctx, t.quorum, last) // else it is abandoned in time
}
