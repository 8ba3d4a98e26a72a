package api

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"testing"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/qoescope/qoescope/internal/server/ingest"
	"github.com/qoescope/qoescope/internal/server/token"
	"github.com/qoescope/qoescope/internal/store"
	"github.com/qoescope/qoescope/internal/table"
)

func TestPagesHaveEachRowOnce(t *testing.T) {
	for _, c := range []struct{ rows, limit, pages int }{{0, 3, 1}, {2, 3, 1}, {3, 3, 1}, {4, 3, 2}, {9, 3, 3}, {5, 1, 5}} {
		all, paging, seen, pages := make([]int, c.rows), Paging{Limit: c.limit}, 0, 0
		for isLast := false; !isLast; pages++ {
			l := paging.listing()
			page := pageOf(&paging, store.Range{}, all[l.Offset:min(l.Offset+l.Limit, c.rows)], func(*int) []table.Cell { return nil })
			if paging.Offset != seen {
				t.Errorf("%+v: a page starts at %d, after %d rows", c, paging.Offset, seen)
			}
			seen, paging.Offset, isLast = seen+len(page.rows), page.NextOffset, page.NextOffset == 0
		}
		if seen != c.rows || pages != c.pages {
			t.Errorf("%+v: %d rows on %d pages", c, seen, pages)
		}
	}
}

func TestPeriods(t *testing.T) {
	at := func(day, second int) time.Time { return time.Date(2026, 3, day, 12, 0, second, 0, time.UTC) }
	for _, c := range []struct {
		period Period
		want   store.Range // none if it is refused
	}{
		{Period{at(1, 5), at(9, 7)}, store.Range{From: at(1, 5), To: at(9, 7)}},
		{Period{To: at(9, 7)}, store.Range{From: at(8, 0), To: at(9, 7)}},
		{Period{at(9, 0), at(9, 0)}, store.Range{}},
		{Period{From: time.Now().Add(time.Hour)}, store.Range{}},
	} {
		if got, err := c.period.asked(); (err != nil) != c.want.To.IsZero() || err == nil && got != c.want {
			t.Errorf("%v gives %v and %v, want %v", c.period, got, err, c.want)
		}
	}
}

func TestErrorsHaveTheirStatus(t *testing.T) {
	a := API{Log: slog.New(slog.DiscardHandler)}
	for err, want := range map[error]int{
		store.ErrFull: http.StatusInsufficientStorage, ingest.ErrTooLarge: http.StatusRequestEntityTooLarge, token.ErrTaken: http.StatusConflict,
		token.ErrUnknown: http.StatusNotFound, context.DeadlineExceeded: http.StatusServiceUnavailable, errors.New("unforeseen"): http.StatusInternalServerError,
	} {
		if got, ok := errors.AsType[huma.StatusError](a.explain(fmt.Errorf("wrapped: %w", err))); !ok || got.GetStatus() != want {
			t.Errorf("%v gives %v, want status %d", err, got, want)
		}
	}
}
