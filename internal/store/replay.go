package store

import (
	"cmp"
	"context"
	"database/sql/driver"
	"strings"

	"github.com/qoescope/qoescope/internal/service"
)

// eachRow hands over a table's rows as Append takes them. each must not keep one.
func eachRow(ctx context.Context, from Reader, t *Table, where SQL, each func([]driver.Value) error) error {
	integers, texts := make([]int64, len(t.Columns)), make([]counts, len(t.Columns))
	into, row := make([]any, len(t.Columns)), make([]driver.Value, len(t.Columns))
	for i, c := range t.Columns {
		if into[i] = &texts[i]; c.Type == Integer {
			into[i] = &integers[i]
		}
	}
	return from.Query(ctx, where.around("SELECT "+strings.Join(t.columnNames(), ", ")+" FROM "+t.Name+" WHERE ", ""), into, func() error {
		for i := range row {
			row[i] = t.cell(i, integers[i], texts[i])
		}
		return each(row)
	})
}

// cell gives a column's value the type that Append takes.
func (t *Table) cell(column int, integer int64, text []byte) driver.Value {
	switch c := &t.Columns[column]; {
	case c.Type == Integer:
		return integer
	case c.Type == Bytes || c.Name == "counts":
		return text
	}
	return string(text)
}

// A replay adds rows that were made elsewhere or earlier. Like their first writer, it adds the totals that are late to the next level.
type replay struct {
	*Writer
	// rolled has for each level the time up to which its rows come too.
	rolled [levels]int64
	late   map[*Table]*totalsWriter
}

func (r *replay) add(t *Table, row []driver.Value) error {
	if next := t.level + 1; t.dimension != "" && next < levels && row[1].(int64) < r.marks[next] && row[1].(int64) >= r.rolled[next] {
		if r.late == nil {
			r.late = map[*Table]*totalsWriter{}
		}
		r.late[t] = cmp.Or(r.late[t], r.totalsAt(t.dimension, t.level))
		r.late[t].addLate(totalIn(row))
	}
	return r.tx.Append(t.Name, row)
}

func (r *replay) close() (err error) {
	for _, w := range r.late {
		err = cmp.Or(err, w.close())
	}
	return err
}

// totalIn undoes addTotal.
func totalIn(row []driver.Value) (totalKey, *totalRow) {
	groups, last := splitGroups(row[5].(string)), row[len(row)-5:]
	m := measures{first: last[0].(int64), last: last[1].(int64), minRTT: last[2].(int64), lowest: last[3].(int64), counts: last[4].([]byte)}
	return totalKey{row[1].(int64), row[2].(int64), service.Service(row[4].(int64)), membershipOf(groups)}, &totalRow{m.total(), row[3].(string), groups}
}
