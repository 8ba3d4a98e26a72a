package store

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/qoescope/qoescope/internal/service"
)

// A Point is one period's total.
type Point struct {
	Start time.Time
	Row
}

// MostPoints bounds a series.
const MostPoints = 5000

// A Series has a point for each of its periods that had traffic.
type Series struct {
	Range
	Step   time.Duration
	Points []Point
}

// Series takes a step that is a multiple of 10 s. It lengthens that where finer totals have expired, or would be too many.
func (s *Store) Series(ctx context.Context, d Dimension, asked Range, f Filter, step time.Duration) (*Series, error) {
	st, whole := s.currentState(), asked.span(bySlice.seconds())
	seconds := ceil(max(int64(step/time.Second), (whole.to-whole.from)/(MostPoints-2)+1), bySlice.seconds())
	var covered span
	var segments []segment
	for l := range levels {
		if covered = asked.span(seconds); l < byDay && seconds%(l+1).seconds() == 0 {
			continue
		}
		if segments = st.cover(covered, l); l == byDay || !slices.ContainsFunc(segments, st.hasLost) && (seconds < (l+1).seconds() || seconds == int64(step/time.Second)) {
			break
		}
		seconds = ceil(seconds, (l + 1).seconds())
	}
	series := &Series{Range: covered.toRange(), Step: time.Duration(seconds) * time.Second}
	return series, s.gather(ctx, periodOf(seconds), s.rowsOf(d, segments, f.conditions()...), func(start int64) *Row {
		if n := len(series.Points); n == 0 || series.Points[n-1].Start.Unix() != start {
			series.Points = append(series.Points, Point{Start: time.Unix(start, 0).UTC()})
		}
		return &series.Points[len(series.Points)-1].Row
	})
}

func periodOf(seconds int64) string { return fmt.Sprint("start - start % ", seconds) }

// Hours returns each service's Brief in each hour that is still kept, by its start in seconds since 1970.
func (s *Store) Hours(ctx context.Context, d Dimension, r Range, f Filter) (map[int64]map[service.Service]Brief, error) {
	st, hours := s.currentState(), map[int64]map[service.Service]Brief{}
	var start int64
	var kind service.Service
	var b Brief
	query := s.rowsOf(d, st.cover(r.span(byHour.seconds()), byHour), f.conditions()...).around("SELECT "+periodOf(byHour.seconds())+" AS period, service"+briefed+" FROM ", " GROUP BY period, service")
	return hours, s.engine.Query(ctx, query, b.after(&start, &kind), func() error {
		if hours[start] == nil {
			hours[start] = map[service.Service]Brief{}
		}
		hours[start][kind] = b
		return nil
	})
}
