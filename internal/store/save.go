package store

import (
	"context"
	"database/sql/driver"
	"maps"
	"slices"
)

// Save writes a batch. It may be called again after an error, which need not mean that nothing was stored.
func (s *Store) Save(ctx context.Context, b *Batch) error {
	return s.Write(ctx, func(w *Writer) error {
		if b.tried != nil {
			for _, table := range []string{slicesTable, pagesTable} {
				if rows, err := countOf(ctx, w.tx, table, sqlf("batch = %d", b.tried)); err != nil || rows > 0 {
					return err
				}
			}
		}
		b.tried = w.batch
		return w.Add(b)
	})
}

// Add stores a batch, which can be added again if the transaction fails.
func (w *Writer) Add(b *Batch) error {
	if err := w.addSlices(b.slices); err != nil {
		return err
	}
	for i := range b.pages {
		if err := w.addPage(&b.pages[i]); err != nil {
			return err
		}
	}
	for i, d := range dimensions {
		if err := w.addTotals(d, bySlice, b.totals[i]); err != nil {
			return err
		}
	}
	return nil
}

// addSlices also adds their subscribers' totals, in one pass, since sorted rows lie all over the memory.
func (w *Writer) addSlices(all []keyedSlice) error {
	slices.SortFunc(all, func(a, b keyedSlice) int { return a.compare(b.totalKey) })
	probe, model, out := driver.Value(w.store.config.Probe), driver.Value(w.store.config.Model), w.totalsAt(Subscribers, bySlice)
	var total totalRow
	for len(all) > 0 {
		key, n := all[0].totalKey, 1
		for total = (totalRow{all[0].total(), clean(all[0].name), all[0].groups}); n < len(all) && all[n].totalKey == key; n++ {
			total.Merge(new(all[n].total()))
		}
		start, id, name := driver.Value(key.start), driver.Value(key.id), driver.Value(total.name)
		for _, s := range all[:n] {
			address := name
			if s.address != s.name {
				address = s.address
			}
			w.row = s.appendTo(append(w.row[:0], w.batch, start, id, name, int64(s.service), s.flow, s.network, probe, model, address, int64(s.clientPort),
				s.server.Addr().AppendTo(nil), int64(s.server.Port()), int64(s.protocol), clean(s.domain), clean(s.app), int64(s.source)))
			if err := w.tx.Append(slicesTable, w.row); err != nil {
				return err
			}
		}
		if err := out.add(key, &total); err != nil {
			return err
		}
		all = all[n:]
	}
	return out.close()
}

func (w *Writer) addTotals(d Dimension, l level, all totals) error {
	out := w.totalsAt(d, l)
	for _, key := range slices.SortedFunc(maps.Keys(all), totalKey.compare) {
		if err := out.add(key, all[key]); err != nil {
			return err
		}
	}
	return out.close()
}

// A totalsWriter adds totals to one level, and to the next those whose period it has rolled up already.
type totalsWriter struct {
	*Writer
	dimension Dimension
	level     level
	table     string
	late      totals
	room      []byte
}

func (w *Writer) totalsAt(d Dimension, l level) *totalsWriter {
	return &totalsWriter{Writer: w, dimension: d, level: l, table: totalsTable(d, l)}
}

func (w *totalsWriter) add(key totalKey, t *totalRow) error {
	if next := w.level + 1; next < levels && key.start < w.marks[next] {
		w.addLate(key, t)
	}
	m := t.measures(w.room[:0])
	w.room = m.counts
	return w.addTotal(w.table, w.batch, key, clean(t.name), joinGroups(t.groups), &m)
}

func (w *totalsWriter) addLate(key totalKey, t *totalRow) {
	key.start = floor(key.start, (w.level + 1).seconds())
	w.late.add(key, t.name, t.groups, &t.Total)
}

func (w *totalsWriter) close() error {
	if w.late == nil {
		return nil
	}
	return w.addTotals(w.dimension, w.level+1, w.late)
}

func (w *Writer) addTotal(table string, batch driver.Value, key totalKey, name, groups string, m *measures) error {
	w.row = m.appendTo(append(w.row[:0], batch, key.start, key.id, name, int64(key.service), groups))
	return w.tx.Append(table, w.row)
}
