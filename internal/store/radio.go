package store

import (
	"cmp"
	"context"
	"database/sql/driver"
	"encoding/csv"
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	"github.com/qoescope/qoescope/internal/radio"
)

// A Sample is a row of radio counters.
type Sample struct {
	UE, Session   string
	At            time.Time
	Header, Cells []string
}

// ownerID is the UE's, or where a table has none the session's. Like the names that ratings match, it is the same in any case.
func ownerID(ue, session string) int64 { return idOf(strings.ToLower(cmp.Or(ue, session))) }

// AddSample stores a row of counters.
func (w *Writer) AddSample(s *Sample) error {
	w.row = append(w.row[:0], w.batch, s.At.UnixMicro(), ownerID(s.UE, s.Session), clean(s.UE), clean(s.Session), joinCells(s.Header), joinCells(s.Cells))
	return w.tx.Append(countersTable, w.row)
}

// writeCounters writes some rows as one CSV table, each once however often it was uploaded.
func writeCounters(ctx context.Context, from Reader, where SQL, most int, to io.Writer) error {
	columns, _, err := headerOf(ctx, from, countersTable, where)
	out, row := csv.NewWriter(to), append([]string{"ue", "session", "time"}, columns...)
	if err = cmp.Or(err, out.Write(row)); err != nil {
		return err
	}
	var at int64
	var ue, session, header, cells string
	query := where.around("SELECT DISTINCT seen_at, ue, session, header, cells FROM "+countersTable+" WHERE ", fmt.Sprint(" ORDER BY seen_at DESC, ue, session LIMIT ", most))
	err = from.Query(ctx, query, []any{&at, &ue, &session, &header, &cells}, func() error {
		names, values := splitCells(header, cells)
		row = Spread(append(row[:0], ue, session, time.UnixMicro(at).UTC().Format(time.RFC3339Nano)), columns, names, values)
		return out.Write(row)
	})
	out.Flush()
	return cmp.Or(err, out.Error())
}

// WriteOwnCounters writes, from a time on, every row of the UEs whose rows this transaction has added.
func (w *Writer) WriteOwnCounters(from time.Time, most int, to io.Writer) error {
	return writeCounters(w.ctx, w.tx, sqlf("seen_at >= %d AND id IN (SELECT id FROM %s WHERE batch = %d)", from.UnixMicro(), countersTable, w.batch), most, to)
}

// ratedCounters is the condition on counters that a rating may be of them.
const ratedCounters = "(id IN (SELECT id FROM " + ratingsTable + ") OR session != '' AND lower(session) IN (SELECT lower(session) FROM " + ratingsTable + "))"

// WriteRatedCounters writes the latest rows of the sessions and UEs that have ratings.
func (s *Store) WriteRatedCounters(ctx context.Context, most int, to io.Writer) error {
	return writeCounters(ctx, s.engine, with(ratedCounters), most, to)
}

func micros(t time.Time) int64 {
	if t.IsZero() {
		return none
	}
	return t.UnixMicro()
}

func timeOf(micros int64) time.Time {
	if micros == none {
		return time.Time{}
	}
	return time.UnixMicro(micros).UTC()
}

// thousandths stores a figure, and fraction reads it.
func thousandths(v float64) int64 {
	if math.IsNaN(v) {
		return none
	}
	return int64(math.Round(v * 1000))
}

func fraction(thousandths int64) float64 {
	if thousandths == none {
		return math.NaN()
	}
	return float64(thousandths) / 1000
}

// AddRating stores one.
func (w *Writer) AddRating(r *radio.Rating) error {
	var isEstimated int64
	if r.IsEstimated {
		isEstimated = 1
	}
	return w.tx.Append(ratingsTable, []driver.Value{w.batch, ownerID(r.UE, r.Session), clean(r.UE), clean(r.Session), micros(r.Start), micros(r.End), thousandths(r.Value), isEstimated})
}

// Ratings returns the latest.
func (s *Store) Ratings(ctx context.Context, most int) (all []radio.Rating, err error) {
	var r radio.Rating
	var start, end, points int64
	query := sqlf("SELECT ue, session, first_at, last_at, points, is_estimated FROM %s ORDER BY batch DESC, last_at DESC, ue, session LIMIT %d", ratingsTable, most)
	err = s.engine.Query(ctx, query, []any{&r.UE, &r.Session, &start, &end, &points, &r.IsEstimated}, func() error {
		r.Start, r.End, r.Value = timeOf(start), timeOf(end), fraction(points)
		all = append(all, r)
		return nil
	})
	return all, err
}

// LastRated returns when the latest ratings were stored, or the zero time.
func (s *Store) LastRated(ctx context.Context) (time.Time, error) {
	batch, err := extreme(ctx, s.engine, "max(batch)", with(ratingsTable), none)
	return timeOf(batch), err
}

// AddSession stores a session's score, which replaces its earlier ones.
func (w *Writer) AddSession(p *radio.Prediction, model string) error {
	return w.tx.Append(sessionsTable, []driver.Value{
		w.batch, ownerID(p.UE, p.Name), p.UE, p.Name, micros(p.Start), micros(p.End), int64(p.Samples), thousandths(p.Grade), thousandths(p.MOS), thousandths(p.Confidence), strings.Join(p.Lacks, apart), model,
	})
}

// Sessions returns the latest score of each session that ends in a range, the worst first.
func (s *Store) Sessions(ctx context.Context, r Range, ue string, l Listing) (all []radio.Prediction, err error) {
	// A session's later scores may end outside the range, so all of its UE's are read.
	where := r.during("last_at").around("id IN (SELECT id FROM "+sessionsTable+" WHERE ", ")")
	if ue != "" {
		where = join(" AND ", where, sqlf("id = %d", ownerID(ue, "")))
	}
	var p radio.Prediction
	var start, end, grade, points, confidence int64
	var lacks string
	const columns = `SELECT ue, session, argMax(first_at, batch), argMax(last_at, batch), argMax(samples, batch), argMax(grade, batch), argMax(confidence, batch),
		argMax(lacks, batch), argMax(points, batch)`
	query := where.around(columns+" AS score FROM "+sessionsTable+" WHERE ",
		fmt.Sprintf(" GROUP BY ue, session HAVING %s ORDER BY score, session, ue LIMIT %d OFFSET %d", r.during("argMax(last_at, batch)").Text, l.Limit, l.Offset))
	err = s.engine.Query(ctx, query, []any{&p.UE, &p.Name, &start, &end, &p.Samples, &grade, &confidence, &lacks, &points}, func() error {
		p.Start, p.End, p.Grade, p.MOS, p.Confidence, p.Lacks = timeOf(start), timeOf(end), fraction(grade), fraction(points), fraction(confidence), splitGroups(lacks)
		all = append(all, p)
		return nil
	})
	return all, err
}
