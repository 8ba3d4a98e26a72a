package mos

import (
	"math"
	"slices"
	"time"

	"github.com/qoescope/qoescope/internal/flow"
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
	Tail   flow.Tail
}

// Measured reports whether the row has anything to score.
func (r *Row) Measured() bool {
	return slices.ContainsFunc(r.Values[:], func(v float64) bool { return !math.IsNaN(v) })
}

// Milliseconds returns a round trip as Metrics hold it. NaN is one that was not measured.
func Milliseconds(ms float64) time.Duration {
	if math.IsNaN(ms) {
		return 0
	}
	return time.Duration(min(max(ms*float64(time.Millisecond), 1), float64(greatestRTT)))
}

// Metrics returns the row as a curve takes it.
func (r *Row) Metrics() Metrics { return Metrics{Milliseconds(r.Values[0]), r.Values[1], r.Values[2]} }

// A RowReader reads the conditions in a table's current row.
type RowReader struct {
	rows *table.Reader
	// Service and Metrics are the indexes of their columns.
	Service int
	Metrics [3]int
	tail    [len(flow.Tail{})]int
}

// NewRowReader takes a table that has Columns.
func NewRowReader(rows *table.Reader) *RowReader {
	r := &RowReader{rows: rows, Service: rows.Column(Columns()[0])}
	for i, name := range Columns()[1:] {
		r.Metrics[i] = rows.Column(name)
	}
	for i := range r.tail {
		r.tail[i] = rows.Column(metricNames[1+i])
	}
	return r
}

// Read refuses a row whose values can't be true.
func (r *RowReader) Read() (row Row, err error) {
	if row.Service, err = service.Parse(r.rows.Text(r.Service)); err != nil {
		return row, r.rows.Errorf(r.Service, "%w", err)
	}
	for i, column := range r.Metrics {
		if row.Values[i], err = readMetric(r.rows, column, i == 1); err != nil {
			return row, err
		}
	}
	for i, column := range r.tail {
		ms, err := readMetric(r.rows, column, false)
		if row.Tail[i] = Milliseconds(ms); err != nil {
			return row, err
		}
	}
	return row, nil
}

// readMetric returns NaN for a column that the table lacks.
func readMetric(rows *table.Reader, column int, isLoss bool) (float64, error) {
	if column < 0 {
		return math.NaN(), nil
	}
	value, err := rows.Number(column)
	switch {
	case value < 0:
		err = rows.Errorf(column, "%v is negative; leave the cell empty if it was not measured", value)
	case value > 1 && isLoss:
		err = rows.Errorf(column, "%v is above 1; loss is a fraction, so write 2 percent as 0.02 or 2%%", value)
	}
	return value, err
}
