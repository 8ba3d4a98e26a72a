package store

import (
	"slices"
	"time"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/quantity"
)

// A Range is from a time up to another.
type Range struct{ From, To time.Time }

// A span is a Range in seconds.
type span struct{ from, to int64 }

// span widens the range to whole steps. Stored times begin in 1970.
func (r Range) span(step int64) span {
	const latest = 1 << 36
	to := r.To.Add(time.Second - 1).Unix()
	return span{floor(min(max(r.From.Unix(), 0), latest), step), ceil(min(max(to, 0), latest), step)}
}

// InSlices widens the range to whole slices.
func (r Range) InSlices() Range { return r.span(bySlice.seconds()).toRange() }

func (s span) has() SQL { return sqlf("start >= %d AND start < %d", s.from, s.to) }

func (s span) toRange() Range { return Range{time.Unix(s.from, 0).UTC(), time.Unix(s.to, 0).UTC()} }

// A segment is the part of a range that one level answers.
type segment struct {
	span
	level level
}

// cover splits a span among the coarsest levels that have its periods, up to one.
func (st *state) cover(s span, coarsest level) []segment {
	if s.from >= s.to {
		return nil
	} else if coarsest == bySlice {
		return []segment{{s, bySlice}}
	}
	whole := span{ceil(s.from, coarsest.seconds()), min(floor(s.to, coarsest.seconds()), st.Marks[coarsest])}
	if whole.from >= whole.to {
		return st.cover(s, coarsest-1)
	}
	return slices.Concat(st.cover(span{s.from, whole.from}, coarsest-1), []segment{{whole, coarsest}}, st.cover(span{whole.to, s.to}, coarsest-1))
}

func (st *state) hasLost(s segment) bool {
	for day, until := range st.Lost[s.level] {
		if day < s.to && until > s.from {
			return true
		}
	}
	return false
}

// plan covers a span. Where an end needs totals that have expired it widens the span, since a total must be whole.
func (st *state) plan(s span) (span, []segment) {
	for {
		segments, before := st.cover(s, byDay), s
		for _, part := range segments {
			if part.level == byDay || !st.hasLost(part) {
				continue
			}
			step := (part.level + 1).seconds()
			if part.from < ceil(before.from, step) {
				s.from = floor(s.from, step)
			}
			if part.to > floor(before.to, step) {
				s.to = ceil(s.to, step)
			}
		}
		if s == before {
			return s, segments
		}
	}
}

// Covered returns the range that List would answer for.
func (s *Store) Covered(r Range) Range {
	st := s.currentState()
	covered, _ := st.plan(r.span(bySlice.seconds()))
	return covered.toRange()
}

// segmentsOf plans some ranges, for a query that needn't say what it covers.
func (s *Store) segmentsOf(ranges ...Range) (segments []segment) {
	st := s.currentState()
	for _, r := range ranges {
		_, some := st.plan(r.span(bySlice.seconds()))
		segments = append(segments, some...)
	}
	return segments
}

// rowsOf returns what follows FROM for some segments' totals. It ends in a condition.
func (s *Store) rowsOf(d Dimension, segments []segment, where ...SQL) SQL {
	if segments == nil {
		segments = []segment{{}}
	}
	return s.engine.totals(d, segments, where)
}

// Step returns the shortest of the usual steps that gives no more than some points, or a day.
func (r Range) Step(mostPoints int) time.Duration {
	for _, step := range []time.Duration{flow.SliceLength, time.Minute, 5 * time.Minute, 15 * time.Minute, time.Hour, 6 * time.Hour} {
		if r.To.Sub(r.From) <= time.Duration(mostPoints)*step {
			return step
		}
	}
	return quantity.Day
}
