package store

import (
	"context"
	"time"
)

// marksAt returns where the periods that have settled by a batch end. In a shared store they are the batch's marks: its writer adds
// what is before them to the next level, and a roll-up adds the rest, so that the two need no lock.
func marksAt(batch int64) [levels]int64 {
	marks := [levels]int64{none}
	for l := byMinute; l < levels; l++ {
		marks[l] = floor(time.UnixMicro(batch).Add(-settling).Unix(), l.seconds())
	}
	return marks
}

// RollUp adds the periods that have settled to the next level.
func (s *Store) RollUp(ctx context.Context) error {
	settled, err := s.engine.Settled(ctx, s.config.Now().UnixMicro())
	if err != nil {
		return err
	}
	for l := byMinute; l < levels; l++ {
		for {
			marks := s.currentState().Marks
			due := min(marksAt(settled)[l], floor(marks[l-1], l.seconds()))
			if due <= marks[l] {
				break
			}
			if err := s.upkeep.Run(ctx, func() error { return s.rollUp(ctx, l, marks[l], due) }); err != nil {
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
	w, err := s.beginAlone(ctx)
	to := due
	if err == nil && s.currentState().Marks[l] != from { // an earlier attempt has taken effect after all
		w.tx.Rollback()
		w = nil
	} else if err == nil {
		to, err = extreme(ctx, w.tx, "min(start)", span{from, due}.has().around(totalsTable(Services, l-1)+" WHERE ", ""), due)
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
			err = w.tx.rollUp(w, dimensions[i], l, span{from, to})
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
