//go:build cgo

package api

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/pipeline"
	"github.com/qoescope/qoescope/internal/server/ingest"
	"github.com/qoescope/qoescope/internal/server/token"
	"github.com/qoescope/qoescope/internal/store"
	"github.com/qoescope/qoescope/internal/store/storetest"
	"github.com/qoescope/qoescope/internal/subscriber"
	"github.com/qoescope/qoescope/internal/table"
)

// served returns a store, and what gets the body of a path from an API over it.
func served(t *testing.T, list string) (s *storetest.Store, get func(path string) string) {
	s, directory := storetest.Open(t), subscriber.NewDirectory(nil)
	tokens, err := token.Open(t.Context(), s.Store, filepath.Join(t.TempDir(), "admin.token"))
	storetest.Must(t, err)
	secret, err := tokens.Create(t.Context(), "test", token.Reader)
	storetest.Must(t, errors.Join(err, directory.ReadAccounts(table.Source{In: strings.NewReader("address,name\n" + list)})))
	handler := (&API{Store: s.Store, Labels: &ingest.Labels{Directory: directory}, Tokens: tokens, Log: slog.New(slog.DiscardHandler)}).Handler()
	return s, func(path string) string {
		t.Helper()
		request, answer := httptest.NewRequestWithContext(t.Context(), http.MethodGet, Prefix+path, nil), httptest.NewRecorder()
		request.Header.Set("Authorization", "Bearer "+secret)
		if handler.ServeHTTP(answer, request); answer.Code != http.StatusOK {
			t.Fatalf("%s: %d %s", path, answer.Code, answer.Body)
		}
		return answer.Body.String()
	}
}

func TestAnAddressFindsTheSameSubscriberEverywhere(t *testing.T) {
	s, get := served(t, "10.0.0.1,ann\n10.0.0.2,bob\n")
	at := time.Now().Add(-time.Hour)
	period := packet.TimeOf(at).Truncate(flow.SliceLength)
	// Each name has its own number, as its bytes, its page's cell and its tier.
	numbers := map[string]uint64{"ann": 7770001, "bob": 7770002, "10.0.0.2": 7770003, "2001:db8::/64": 7770004}
	storetest.Must(t, s.Write(t.Context(), func(w *store.Writer) (err error) {
		b := new(store.Batch)
		for name, n := range numbers {
			owner := store.Owner{Name: name, Cell: fmt.Sprint(n)}
			b.Add(&pipeline.Record{Period: period, Began: packet.Time(n), Slice: &flow.Slice{First: period, Last: period, Bytes: [2]uint64{n}}}, &owner, store.Server{})
			b.AddPage(&store.Page{Owner: owner, At: at}, 0, "")
			err = errors.Join(err, w.AddTier(&store.Tier{Subscriber: name, Tier: owner.Cell}))
		}
		return errors.Join(err, w.Add(b))
	}))
	for given, want := range map[string]string{"ann": "ann", "10.0.0.1": "ann", "10.0.0.2": "10.0.0.2", "2001:db8::7": "2001:db8::/64"} {
		for _, path := range []string{"/subscribers/", "/flows?subscriber=", "/series?by=subscriber&name=", "/pages?subscriber=", "/tiers?subscriber="} {
			body := get(path + given)
			for name, n := range numbers {
				if strings.Contains(body, fmt.Sprint(n)) != (name == want) {
					t.Errorf("%s%s, which is %s, is wrong about %s", path, given, want, name)
				}
			}
		}
	}
	s.Reads("")
	for _, given := range []string{"", "ann", "10.0.0.9"} {
		if get("/pages?subscriber=" + given); s.Reads("totals") > 0 {
			t.Errorf("%q takes a further query", given)
		}
	}
}

func TestRecordsSayWhatTheyCover(t *testing.T) {
	_, get := served(t, "")
	for _, path := range []string{"/overview", "/flows", "/pages", "/radio"} {
		const want = `{"from":"2026-03-01T12:00:00Z","to":"2026-03-01T12:00:20Z",`
		if body := get(path + "?from=2026-03-01T12:00:03.5Z&to=2026-03-01T12:00:14Z"); !strings.HasPrefix(body, want) {
			t.Errorf("%s: %.80s", path, body)
		}
	}
}
