//go:build cgo

package store

import (
	"cmp"
	"math"
)

func (*duckTransaction) rollUp(w *Writer, d Dimension, l level, periods span) error {
	const rowsAtOnce = 200_000 // whose cells the database holds in memory
	source, target, period := totalsTable(d, l-1), totalsTable(d, l), periods.has()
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
