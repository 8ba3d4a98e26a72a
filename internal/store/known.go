package store

import "context"

// Has reports whether List would find a name in a range, without adding anything up.
func (s *Store) Has(ctx context.Context, d Dimension, r Range, name string) (isFound bool, err error) {
	f := Filter{Name: name}
	err = s.engine.Query(ctx, s.rowsOf(d, s.segmentsOf(r), f.conditions()...).around("SELECT id FROM ", " LIMIT 1"), []any{new(int64)}, func() error {
		isFound = true
		return nil
	})
	return isFound, err
}
