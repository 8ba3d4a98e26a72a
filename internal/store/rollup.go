package store

import (
	"cmp"
	"context"
	"math"
)

// RollUp adds the periods that have settled to the next level.
func (s *Store) RollUp(ctx context.Context) error {
	for l := byMinute; l < levels; l++ {
		for {
			marks := s.currentState().Marks
			due := floor(min(s.config.Now().Add(-settling).Unix(), marks[l-1]), l.seconds())
			if due <= marks[l] {
				break
			}
			if err := s.alone(ctx, func() error { return s.rollUp(ctx, l, marks[l], due) }); err != nil {
				return err
			}
		}
	}
	return nil
}

// rollUp moves a level's mark from where it is past the next period that has rows, or else to due.
func (s *Store) rollUp(ctx context.Context, l level, from, due int64) error {
	// What is written from here on is late for those periods, and its writer adds it to the level. What was written before is in our view.
	s.writing.Lock()
	w, err := s.begin(ctx)
	to := due
	if err == nil {
		err = w.tx.Query(ctx, sqlf("SELECT coalesce(min(start), %d) FROM %s WHERE start >= %d", due, totalsTable(Services, l-1), from), []any{&to}, nothing)
		s.mutex.Lock()
		to = max(min(floor(to, l.seconds())+l.seconds(), due), s.marks[l])
		s.marks[l] = to
		s.mutex.Unlock()
	}
	if s.writing.Unlock(); w == nil {
		return err
	}
	next := s.currentState()
	next.Marks[l] = to
	return s.commitState(w, next, func() error {
		for i := 0; err == nil && i < len(dimensions); i++ {
			err = w.rollUp(dimensions[i], l, sqlf("start >= %d AND start < %d", from, to))
		}
		return err
	})
}

// commitState ends a transaction of upkeep, which alone changes the state.
func (s *Store) commitState(w *Writer, next state, write func() error) error {
	err := w.finish(func(w *Writer) error {
		if err := write(); err != nil {
			return err
		}
		return stateDocuments.Put(w, "", next)
	})
	if err == nil {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		s.state = next
	}
	return err
}

func (w *Writer) rollUp(d Dimension, l level, period SQL) error {
	const rowsAtOnce = 200_000 // whose cells the database holds in memory
	source, target := totalsTable(d, l-1), totalsTable(d, l)
	var rows uint64
	// A roll-up that was cut short may have left late rows, which the source has too.
	if err := cmp.Or(w.tx.Delete(w.ctx, target, period), w.tx.Query(w.ctx, period.around("SELECT count(*) FROM "+source+" WHERE ", ""), []any{&rows}, nothing)); err != nil {
		return err
	}
	type group struct {
		totalKey
		measures
		batch        int64
		name, groups string
	}
	parts := (rows + rowsAtOnce - 1) / rowsAtOnce
	for part := range parts {
		low, high := int64(math.MaxUint64/parts*part+1<<63), int64(math.MaxUint64/parts*(part+1)+1<<63-1)
		if part == parts-1 {
			high = math.MaxInt64
		}
		query := sqlf("SELECT start - start %% %d AS period, id, service, max(batch), min(name), member_of, %s FROM %s WHERE %s AND id BETWEEN %d AND %d GROUP BY period, id, service, member_of ORDER BY period, id",
			l.seconds(), merged, source, period.Text, low, high)
		var all []group
		var g group
		var m measures
		if err := w.tx.Query(w.ctx, query, m.after(&g.start, &g.id, &g.service, &g.batch, &g.name, &g.groups), func() error {
			total := m.total()
			g.measures = total.measures(nil)
			all = append(all, g)
			return nil
		}); err != nil {
			return err
		}
		for i := range all {
			if err := w.addTotal(target, all[i].batch, all[i].totalKey, all[i].name, all[i].groups, &all[i].measures); err != nil {
				return err
			}
		}
	}
	return nil
}
