package store

import "context"

// Has reports whether List would find a name in a range, without adding anything up.
func (s *Store) Has(ctx context.Context, d Dimension, r Range, name string) (isFound bool, err error) {
	st, f := s.currentState(), Filter{Name: name}
	_, segments := st.plan(r.span(bySlice.seconds()), byDay)
	err = s.engine.Query(ctx, rowsOf(d, segments, f.conditions()...).around("SELECT id FROM ", " LIMIT 1"), []any{new(int64)}, func() error {
		isFound = true
		return nil
	})
	return isFound, err
}
