//go:build cgo

package server

import (
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/qoescope/qoescope/internal/store"
	"github.com/qoescope/qoescope/internal/store/storetest"
	"github.com/qoescope/qoescope/internal/subscriber"
	"github.com/qoescope/qoescope/internal/table"
)

// wired returns a server that does not run, with a list of subscribers.
func wired(t *testing.T, list string) *Server {
	path := filepath.Join(t.TempDir(), "list.csv")
	s := &Server{config: Config{Subscribers: path}, folder: &folder{path: t.TempDir()}, store: storetest.Open(t).Store}
	s.Log, s.Pipeline.Directory = slog.New(slog.DiscardHandler), subscriber.NewDirectory(nil)
	s.ReadAccounts = func() error {
		text, err := os.ReadFile(path)
		storetest.Must(t, err)
		return s.Pipeline.Directory.ReadAccounts(table.Source{Name: "list.csv", In: strings.NewReader(string(text))})
	}
	storetest.Must(t, os.WriteFile(path, []byte(list), 0o600))
	_, err := s.wire(t.Context())
	storetest.Must(t, err)
	return s
}

func TestAnAddressIsErasedAsItIsStored(t *testing.T) {
	s := wired(t, "address,name\n192.0.2.7/32,\n2001:db8::1,\n")
	left := []string{"192.0.2.7", "192.0.2.7/32", "2001:db8::/64", "2001:db8::1"}
	for _, name := range left {
		storetest.Must(t, s.store.Write(t.Context(), func(w *store.Writer) error {
			b := new(store.Batch)
			b.AddPage(&store.Page{Name: name, At: time.Now()}, 0, "")
			return w.Add(b)
		}))
	}
	for _, step := range []struct {
		name string
		left []string
	}{{"192.0.2.7/32", left[2:]}, {"2001:db8::1", left[2:3]}, {"2001:DB8::2", nil}} {
		wasFound, err := s.erase(t.Context(), step.name)
		storetest.Must(t, err)
		pages, err := s.store.Pages(t.Context(), store.Range{To: time.Now().Add(time.Hour)}, store.Filter{}, store.Listing{Limit: 10})
		var names []string
		for _, p := range pages {
			names = append(names, p.Name)
		}
		if slices.Sort(names); err != nil || !wasFound || !slices.Equal(names, step.left) {
			t.Errorf("erasing %s gives %v and %v, and leaves %q, want %q", step.name, wasFound, err, names, step.left)
		}
	}
}

func TestABadListIsReportedWithoutItsCells(t *testing.T) {
	const header = "address,name,group,down_kbps\n"
	s := wired(t, header)
	for rows, want := range map[string]string{
		"10.0.0.1,Ann\n10.0.0.1,Bob\n":                     `line 3, column address: "…" already belongs to "…"; list`,
		`,"Ann ""A"" Lee",x` + "\n" + `,"Ann ""A"" Lee",y`: `line 3, column group: an earlier row gives "…" another; make`,
		"Ann,10.0.0.1\n":                                   `line 2, column address: "…" is not an address`,
		"10.0.0.1,Lee,x,Ann\n":                             `line 2, column down_kbps: "…" is not a number`,
	} {
		storetest.Must(t, os.WriteFile(s.config.Subscribers, []byte(header+rows), 0o600))
		_ = s.reloadSubscribers(t.Context()) // the file has not yet held still
		if err := s.reloadSubscribers(t.Context()); err == nil || !strings.HasPrefix(err.Error(), "list.csv: "+want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
