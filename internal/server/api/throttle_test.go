package api

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"
)

func TestEachAddressHasItsOwnRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		handler := Throttled(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}), 10, 50)
		for _, step := range []struct {
			wait time.Duration
			from string
			want int // of a hundred
		}{
			{0, "192.0.2.1:1", 50}, {0, "192.0.2.1:2", 0}, {0, "[2001:db8::1]:1", 50}, {2 * time.Second, "192.0.2.1:1", 20}, {time.Hour, "192.0.2.1:1", 50},
		} {
			time.Sleep(step.wait)
			statuses := map[int]int{}
			for range 100 {
				answer, request := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil)
				request.RemoteAddr = step.from
				handler.ServeHTTP(answer, request)
				statuses[answer.Code]++
			}
			if statuses[http.StatusOK] != step.want || statuses[http.StatusTooManyRequests] != 100-step.want {
				t.Errorf("%+v: %v", step, statuses)
			}
		}
	})
}
