package turns

import (
	"context"
	"errors"
	"io"
	"testing"
	"testing/synctest"
	"time"
)

func TestWorkWaitsForAPlace(t *testing.T) {
	for _, test := range []struct {
		places         int64
		patience, took time.Duration
		want           error
	}{
		{2, time.Second, 0, io.EOF},
		{1, time.Hour, time.Minute, io.EOF},
		{1, time.Second, time.Second, context.DeadlineExceeded},
	} {
		synctest.Test(t, func(t *testing.T) {
			places, began, first := New(test.places), time.Now(), make(chan error)
			go func() {
				first <- places.Run(t.Context(), func() error {
					time.Sleep(time.Minute)
					return nil
				})
			}()
			synctest.Wait()
			ctx, stop := context.WithTimeout(t.Context(), test.patience)
			defer stop()
			err := places.Run(ctx, func() error { return io.EOF })
			if took := time.Since(began); <-first != nil || !errors.Is(err, test.want) || took != test.took {
				t.Errorf("%+v: error %v after %v", test, err, took)
			}
		})
	}
}
