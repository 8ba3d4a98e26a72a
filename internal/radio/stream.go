package radio

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/qoescope/qoescope/internal/table"
)

const (
	// grace is how long after a period's end a quiet session's rows may still come.
	grace = 5 * time.Second
	// A session is over once so many rows of others have come, which bounds memory where times don't advance.
	staleRows = 200_000
	// mostHeld bounds the values in all windows. They take 1 GiB.
	mostHeld = 1 << 27
	// mostDue bounds the values of the windows that wait to be scored together.
	mostDue = 1 << 18
)

// A Stream rates each session for each period in which it has rows, as they arrive.
type Stream struct {
	Model   *Model
	Options Options
	// Interval is a period's length. A session is rated by its rows in the Window that ends with the period.
	Interval, Window time.Duration
	// Emit gets predictions whose Start and End are their period's.
	Emit func([]Prediction) error
	Warn func(string)
}

// A visit is a session that may still get rows.
type visit struct {
	key
	name string
	batch
	last time.Duration // the latest time of its rows
	// end is that of the period that its rows are in, and isOwed says that it has not been rated for that.
	end    time.Duration
	isOwed bool
	seen   moment
	step   time.Duration // between its last two rows
	// stray is a row far from the others in time. The next row shows whether the clock has moved, or the row was wrong.
	stray   []float64
	strayAt time.Duration
	// latest is the stream's as of its last row, and behindSince is the time of its first row that saw this.
	latest, behindSince time.Duration
}

// A moment is how far a stream has come, by each of its measures.
type moment struct {
	passed time.Duration // by the rows' times
	waited time.Duration // for input
	rows   int
}

// A run is a Stream of one file.
type run struct {
	*Stream
	// due holds the windows that wait to be scored, as sessions of its one batch.
	due           *Log
	visits        []*visit
	visitOf       map[key]*visit
	now, swept    moment
	latest        time.Duration // by the clock that is furthest ahead, while that runs
	held, skipped int
	err           error // of emitting
}

var errStopped = errors.New("stopped")

// Run reads a file to its end, or until the context is done, and then rates the periods that are left.
func (s *Stream) Run(ctx context.Context, src table.Source) error {
	r := &run{Stream: s, due: s.Model.NewLog(s.Options), visitOf: map[key]*visit{}}
	r.due.Name = src.Name
	src.In = bufio.NewReaderSize(&patientReader{in: src.In, done: ctx.Done(), wait: r.wait}, 256<<10)
	src.Suffices, src.Expected, src.Skip = s.Options.hasHeaderAndRow, s.Model.Needs(), r.skip
	err := r.read(src)
	if ctx.Err() != nil {
		err = nil
	}
	if r.sweep(true); r.score() != nil {
		return r.err
	}
	return err
}

// hasHeaderAndRow reports whether a line follows one that names a time.
func (o *Options) hasHeaderAndRow(start string) bool {
	hasHeader := false
	for line := range strings.Lines(start) {
		if hasHeader && strings.Trim(line, " \t\r\n\",;|") != "" {
			return true
		}
		cells := strings.FieldsFunc(line, func(c rune) bool { return strings.ContainsRune(",;\t|", c) })
		hasHeader = hasHeader || len(cells) > 1 && find(cells, o.Time, timeNames, msTimeNames) >= 0 || isConsoleHeading(line)
	}
	return false
}

func (r *run) open(src table.Source) (*rowReader, error) {
	rows, _, err := open(src)
	if err != nil {
		return nil, err
	}
	l, err := r.due.newLayout(rows, nil, r.due.ownerOf(src.Name), false)
	if err != nil {
		return nil, err
	} else if l.time < 0 {
		return nil, errNoTime(src.Name)
	} else if err := l.addWanted(rows, r.due.fields); err != nil {
		return nil, err
	}
	var lacking []string
	for _, f := range r.due.fields {
		if _, has := l.offsets[f]; !has {
			lacking = append(lacking, f.name)
		}
	}
	if lacking != nil {
		return nil, errLacking(src.Name, lacking, "add it,")
	}
	r.due.batches = []*batch{{layout: l}}
	return l.newRowReader(rows), nil
}

func (r *run) read(src table.Source) error {
	rows, err := r.open(src)
	if err != nil {
		return err
	}
	defer func() {
		if left := rows.timeless + rows.ownerless + r.skipped; left > 0 {
			r.Warn(fmt.Sprintf("%s: rows left out for a torn line, a bad cell, a stray or missing time, or no session or UE: %d", src.Name, left))
		}
	}()
	for r.err == nil {
		rows.times, rows.values, rows.monthFirst = rows.times[:0], rows.values[:0], rows.monthFirst[:0]
		k, more, err := rows.next()
		if more && err != nil && r.now.rows > 0 { // one bad row must not end a stream that has run well
			r.skip(err)
			continue
		} else if !more || err != nil {
			return err
		}
		isMonthFirst, err := rows.order.IsMonthFirst()
		if err != nil {
			return err
		} else if isMonthFirst && len(rows.monthFirst) > 0 {
			rows.times[0] = rows.monthFirst[0].time
		}
		if r.add(k, rows.times[0], rows.values); r.held > mostHeld {
			return rows.Errorf(-1, "the sessions' windows hold over %d values; give a shorter --window, or check that the times advance", mostHeld)
		}
	}
	return r.err
}

// skip counts a row that can't be read, and warns ever more rarely.
func (r *run) skip(cause error) {
	if r.skipped++; r.skipped&(r.skipped-1) == 0 {
		r.Warn(fmt.Sprintf("%v (rows left out so far: %d)", cause, r.skipped))
	}
}

func (r *run) add(k key, at time.Duration, values []float64) {
	r.now.rows++
	v := r.visitOf[k]
	if v == nil {
		v = &visit{key: key{strings.Clone(k.session), strings.Clone(k.ue), strings.Clone(k.cell)}, layout: r.due.batches[0].layout}
		r.visitOf[v.key], r.visits = v, append(r.visits, v)
	}
	if v.stray != nil && (at-v.strayAt).Abs() < (at-v.last).Abs() {
		r.take(v, v.strayAt, v.stray)
	} else if v.stray != nil {
		r.skipped++
	}
	if v.stray = nil; v.step > 0 && (at-v.last > max(3*v.step, grace) || v.last-at > r.due.Gap) {
		v.stray, v.strayAt = slices.Clone(values), at
	} else {
		r.take(v, at, values)
	}
	if v.seen = r.now; r.now.passed-r.swept.passed >= time.Second || r.now.rows-r.swept.rows >= staleRows/4 {
		r.sweep(false)
	}
}

// advance moves the stream's time on by a row that is no stray.
func (r *run) advance(v *visit, at time.Duration, hasRestarted bool) {
	switch {
	case r.now.rows == 1 || hasRestarted:
		r.latest = at
	case at > r.latest: // one row from a clock that is ahead must not end everyone's period
		r.now.passed, r.latest = r.now.passed+min(at-r.latest, grace/2), at
	case v.name != "" && v.latest == r.latest && at-v.behindSince > grace: // the clock that was ahead is gone
		r.latest = at
	}
	if v.name == "" || v.latest != r.latest {
		v.latest, v.behindSince = r.latest, at
	}
}

func (r *run) take(v *visit, at time.Duration, values []float64) {
	// Times that go far back are those of a clock that has started again.
	hasRestarted := v.name != "" && v.last-at > r.due.Gap
	r.advance(v, at, hasRestarted)
	if isNew := v.name == "" || hasRestarted || at-v.last > r.due.Gap && v.session == ""; isNew {
		r.settle(v)
		r.drop(v, len(v.times))
		v.name, v.last, v.end, v.step = v.nameAt(at), at, math.MinInt64, 0
	} else if at == v.last && v.repeatsOnEvents {
		return
	}
	if at >= v.end {
		r.settle(v)
		v.end, v.isOwed = at-(at%r.Interval+r.Interval)%r.Interval+r.Interval, true
		r.drop(v, sort.Search(len(v.times), func(i int) bool { return v.times[i] >= v.end-r.Window }))
	}
	place := len(v.times)
	for place > 0 && v.times[place-1] > at {
		place--
	}
	v.times, v.values = slices.Insert(v.times, place, at), slices.Insert(v.values, place*len(values), values...)
	if r.held += len(values) + 1; at > v.last {
		v.last, v.step = at, at-v.last
	}
}

// drop forgets a visit's first rows.
func (r *run) drop(v *visit, rows int) {
	v.times, v.values = slices.Delete(v.times, 0, rows), slices.Delete(v.values, 0, rows*len(v.places))
	r.held -= rows * (len(v.places) + 1)
}

// settle lines a visit's period up to be scored, if it is owed.
func (r *run) settle(v *visit) {
	if !v.isOwed {
		return
	}
	b, first := r.due.batches[0], sort.Search(len(v.times), func(i int) bool { return v.times[i] >= v.end-r.Window })
	rows := make([]ref, len(v.times)-first)
	if v.isOwed = false; len(rows) < r.Model.Fewest {
		return
	}
	for i := range rows {
		rows[i].row = int32(len(b.times) + i)
	}
	b.times, b.values = append(b.times, v.times[first:]...), append(b.values, v.values[first*len(v.places):]...)
	r.due.Sessions = append(r.due.Sessions, Session{Name: v.name, UE: v.ue, Start: timeAt(v.end - r.Interval), End: timeAt(v.end), Samples: len(rows), rows: rows})
	if len(b.values) > mostDue {
		_ = r.score() // it keeps its error
	}
}

// sweep settles the sessions that have been quiet past their period's end, and forgets those that are over.
func (r *run) sweep(isEnd bool) {
	r.swept = r.now
	r.visits = slices.DeleteFunc(r.visits, func(v *visit) bool {
		quiet := max(r.now.passed-v.seen.passed, r.now.waited-v.seen.waited)
		isStale := isEnd || r.now.rows-v.seen.rows > staleRows
		if isStale || quiet > v.end-v.last+grace {
			r.settle(v)
		}
		isOver := isStale || !v.isOwed && quiet > r.due.Gap+grace && (v.session == "" || quiet > r.Window)
		if isOver {
			r.drop(v, len(v.times))
			delete(r.visitOf, v.key)
		}
		return isOver
	})
}

// score emits the periods that are due.
func (r *run) score() error {
	if len(r.due.Sessions) == 0 {
		return r.err
	}
	var predictions []Prediction
	if r.err == nil {
		predictions, r.err = r.Model.Predict(r.due)
	}
	if r.err == nil {
		r.err = r.Emit(predictions)
	}
	b := r.due.batches[0]
	b.times, b.values, r.due.Sessions, r.due.Warnings = b.times[:0], b.values[:0], r.due.Sessions[:0], nil
	return r.err
}

// wait is told how long the input has been quiet since it was last told.
func (r *run) wait(quiet time.Duration) error {
	if r.now.waited += quiet; r.now.waited-r.swept.waited >= time.Second {
		r.sweep(false)
	}
	return r.score()
}

// A patientReader calls wait while a read takes long, in the goroutine that reads.
type patientReader struct {
	in     io.Reader
	done   <-chan struct{}
	wait   func(quiet time.Duration) error
	buffer []byte // the caller's could not be left to a read that is given up
	err    error
}

func (p *patientReader) Read(b []byte) (int, error) {
	if p.err != nil {
		return 0, p.err
	}
	type result struct {
		n   int
		err error
	}
	results := make(chan result, 1)
	p.buffer = slices.Grow(p.buffer[:0], len(b))[:len(b)]
	go func() {
		n, err := p.in.Read(p.buffer)
		results <- result{n, err}
	}()
	for patience := 20 * time.Millisecond; p.err == nil; patience = time.Second / 4 {
		select {
		case got := <-results:
			return copy(b, p.buffer[:got.n]), got.err
		case <-time.After(patience):
			p.err = p.wait(patience)
		case <-p.done:
			p.err = errStopped
		}
	}
	return 0, p.err
}
