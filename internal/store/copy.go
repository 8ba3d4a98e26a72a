package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql/driver"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"
)

// A piece is the rows of one table that are copied in one transaction.
type piece struct {
	table    *Table
	where    SQL
	rows, id int64
}

// historyNames has the one by which clusters know an embedded history.
var historyNames = Collection[string]{"history_name"}

// copies has how far along each history was when its copy began, by its name.
var copies = Collection[string]{"copy"}

// A copying takes an embedded store, which nobody else uses meanwhile, to a cluster.
type copying struct {
	from, to *Store
	// name tells the history from others, and version from itself at another time.
	name, version string
	pieces        []piece
}

// CopyTo adds the history to a cluster's, and then checks its totals there. Run again, it adds only what is lacking.
// progress is told of the rows that are done, of all.
func (s *Store) CopyTo(ctx context.Context, a *Address, progress func(done, all int64)) (err error) {
	engine := openCluster(a, true, a.dial)
	to, err := New(ctx, engine, Config{Now: s.config.Now})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, to.Close()) }()
	return s.copyTo(ctx, to, engine, progress)
}

func (s *Store) copyTo(ctx context.Context, to *Store, engine *cluster, progress func(done, all int64)) error {
	name, isNamed, err := historyNames.Get(ctx, s, "")
	if err == nil && !isNamed {
		name = rand.Text()
		err = historyNames.Save(ctx, s, "", name)
	}
	c := &copying{from: s, to: to, name: name}
	if err == nil {
		err = c.plan(ctx)
	}
	if err == nil {
		err = c.copyDocuments(ctx)
	}
	var done, all int64
	for _, p := range c.pieces {
		all += p.rows
	}
	for i := 0; err == nil && i < len(c.pieces); i++ {
		if err = c.copy(ctx, &c.pieces[i]); err == nil {
			done += c.pieces[i].rows
			progress(done, all)
		}
	}
	if err != nil {
		return err
	}
	return c.check(ctx, engine)
}

// plan keeps each piece within a few of the cluster's partitions.
func (c *copying) plan(ctx context.Context) error {
	const mostRows, mostPartitions = 1_000_000, 20
	marks := c.from.currentState().Marks
	for i, t := range Schema() {
		if t.Changes {
			continue
		}
		// A roll-up that was cut short may have left rows beyond the mark, which the level below has too.
		whole := "1 = 1"
		if t.dimension != "" {
			whole = fmt.Sprint("start < ", marks[t.level])
		}
		var batch, rows, first int64
		var last *piece
		if err := c.from.engine.Query(ctx, sqlf("SELECT batch, count(*) FROM %s WHERE %s GROUP BY batch ORDER BY batch", t.Name, whole), []any{&batch, &rows}, func() error {
			if last == nil || last.rows+rows > mostRows || batch-first > mostPartitions*t.grain() {
				c.pieces, first = append(c.pieces, piece{table: &Schema()[i], id: idOf(fmt.Sprint(c.name, t.Name, batch))}), batch
				last = &c.pieces[len(c.pieces)-1]
			}
			last.where, last.rows = sqlf("%s AND batch >= %d AND batch <= %d", whole, first, batch), last.rows+rows
			return nil
		}); err != nil {
			return err
		}
	}
	version := xxhash.New()
	for _, p := range c.pieces {
		fmt.Fprintln(version, p.table.Name, p.where.Text, p.rows)
	}
	c.version = fmt.Sprintf("%x", version.Sum64())
	return nil
}

// KeyFingerprints has that of the key with which a store's pseudonyms were made.
var KeyFingerprints = Collection[string]{"pseudonym_key"}

// copyDocuments leaves those that the cluster has already as they are.
func (c *copying) copyDocuments(ctx context.Context) error {
	return c.to.Edit(ctx, func(w *Writer) error {
		version, isBegun, err := copies.Get(ctx, w, c.name)
		if isBegun && version != c.version {
			return errors.New("this history has changed since its copy to that database began; copy it to a new one")
		}
		own, _, ownErr := KeyFingerprints.Get(ctx, c.from, "")
		theirs, _, theirErr := KeyFingerprints.Get(ctx, w, "")
		others, othersErr := valuesOf[int64](ctx, w.tx, with("SELECT batch FROM "+totalsTable(Services, bySlice)+" LIMIT 1"))
		if err = cmp.Or(err, ownErr, theirErr, othersErr); err != nil || isBegun {
			return err
		} else if own != theirs && (theirs != "" || others != nil) {
			return errors.New("the two histories don't have the same pseudonyms; copy this one to a new database")
		}
		var key [2]string
		taken := map[[2]string]bool{}
		err = w.tx.Query(ctx, with("SELECT kind, name FROM "+documentsTable), []any{&key[0], &key[1]}, func() error {
			taken[key] = true
			return nil
		})
		return cmp.Or(err, eachRow(ctx, c.from.engine, tableNamed(documentsTable), with("kind NOT IN (?, ?, ?)", stateDocuments.Kind, copies.Kind, historyNames.Kind), func(row []driver.Value) error {
			if taken[[2]string{row[1].(string), row[2].(string)}] {
				return nil
			}
			return w.tx.Append(documentsTable, row)
		}), copies.Add(w, c.name, c.version), stateDocuments.Add(w, c.name, state{Version: Version, Lost: c.from.currentState().Lost}))
	})
}

func (c *copying) copy(ctx context.Context, p *piece) error {
	return c.to.Write(ctx, func(w *Writer) error {
		if done, err := w.tx.Claim(ctx, time.Unix(0, 0), p.id); err != nil || done[p.id] {
			return err
		}
		r := replay{Writer: w, rolled: c.from.currentState().Marks}
		return cmp.Or(eachRow(ctx, c.from.engine, p.table, p.where, func(row []driver.Value) error { return r.add(p.table, row) }), r.close())
	})
}

// A partOfCluster has only the rows of some transactions.
type partOfCluster struct {
	*cluster
	seen *snapshot
}

func (p partOfCluster) Query(ctx context.Context, query SQL, into []any, each func() error) error {
	return p.node("").Query(ctx, p.translate(query, p.seen), into, each)
}

// check reads the copied rows back, apart from any others that the cluster has.
func (c *copying) check(ctx context.Context, engine *cluster) error {
	ids := []int64{0}
	for _, p := range c.pieces {
		ids = append(ids, p.id)
	}
	claimants, claimsErr := valuesOf[int64](ctx, engine, sqlf("SELECT tx FROM %s WHERE step = %d AND claim IN (%s)", transactionsTable, claimed, listOf(ids)))
	seen, seenErr := engine.snapshot(ctx)
	if err := cmp.Or(claimsErr, seenErr); err != nil {
		return err
	}
	copied := Join(partOfCluster{engine, &snapshot{only: append(slices.DeleteFunc(claimants, func(id int64) bool { return !seen.shows(id) }), 0)}}, Config{})
	// Each level is read as far as the history had rolled it up, as its own queries would.
	copied.adopt(c.from.currentState())
	for _, t := range Schema() {
		if t.Changes || t.level > bySlice {
			continue
		}
		ours, ourErr := c.from.sumsOf(ctx, &t)
		theirs, theirErr := copied.sumsOf(ctx, &t)
		if err := cmp.Or(ourErr, theirErr); err != nil {
			return err
		} else if !reflect.DeepEqual(ours, theirs) {
			return fmt.Errorf("%v: the copy of %s differs: %v there, and %v here; if a main server runs there, its retention may be shorter; else copy it again to a new database", engine, t.home(), theirs.brief, ours.brief)
		}
	}
	return nil
}

// sums are what a table, or all levels of some totals, come to.
type sums struct {
	brief   Brief
	overall *Row
}

func (s *Store) sumsOf(ctx context.Context, t *Table) (found sums, err error) {
	always := Range{time.Unix(0, 0), time.Unix(1<<36, 0)}
	rows := with(t.Name + " WHERE 1 = 1")
	if t.dimension != "" {
		rows = s.rowsOf(t.dimension, s.segmentsOf(always))
	}
	count, err := extreme(ctx, s.engine, "count(*)", rows, 0)
	if found.brief[0] = uint64(count); err != nil || count == 0 || t.dimension == "" && t.Name != slicesTable {
		return found, err
	}
	if t.dimension == Services {
		found.overall, _, err = s.Overview(ctx, always)
	}
	err = cmp.Or(err, s.engine.Query(ctx, rows.around("SELECT "+briefed[2:]+" FROM ", ""), found.brief.after(), nothing))
	return found, err
}
