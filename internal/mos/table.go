package mos

import (
	"math"
	"slices"
	"time"

	"github.com/qoescope/qoescope/internal/service"
	"github.com/qoescope/qoescope/internal/table"
)

// Columns returns the columns that a table of conditions must have.
func Columns() []string { return []string{"service", "rtt_ms", "loss", "throughput_kbps"} }

// A Row is one row of a table of conditions.
type Row struct {
	Service service.Service
	// Values are the round trip in ms, the loss and the rate, and NaN where a cell is empty.
	Values [3]float64
}

// Measured reports whether the row has anything to score.
func (r *Row) Measured() bool {
	return slices.ContainsFunc(r.Values[:], func(v float64) bool { return !math.IsNaN(v) })
}

// Metrics returns the row as a curve takes it.
func (r *Row) Metrics() Metrics {
	m := Metrics{Loss: r.Values[1], Kbps: r.Values[2]}
	if r.Values[0] > 0 {
		m.RTT = time.Duration(min(r.Values[0]*float64(time.Millisecond), float64(greatestRTT)))
	}
	return m
}

// A RowReader reads the conditions in a table's current row.
type RowReader struct {
	rows *table.Reader
	// Service and Metrics are the indexes of their columns.
	Service int
	Metrics [3]int
}

// NewRowReader takes a table that has Columns.
func NewRowReader(rows *table.Reader) RowReader {
	names := Columns()
	return RowReader{rows, rows.Column(names[0]), [3]int{rows.Column(names[1]), rows.Column(names[2]), rows.Column(names[3])}}
}

// Read refuses a row whose values can't be true.
func (r RowReader) Read() (row Row, err error) {
	if row.Service, err = service.Parse(r.rows.Text(r.Service)); err != nil {
		return row, r.rows.Errorf(r.Service, "%w", err)
	}
	for i, column := range r.Metrics {
		if row.Values[i], err = r.rows.Number(column); err != nil {
			return row, err
		}
		if row.Values[i] < 0 {
			return row, r.rows.Errorf(column, "%v is negative; leave the cell empty if it was not measured", row.Values[i])
		}
	}
	if loss := row.Values[1]; loss > 1 {
		return row, r.rows.Errorf(r.Metrics[1], "%v is above 1; loss is a fraction, so write 2 percent as 0.02 or 2%%", loss)
	}
	return row, nil
}
