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
func wired(t *testing.T, list string) (s *Server, log *strings.Builder) {
	log, path := new(strings.Builder), filepath.Join(t.TempDir(), "list.csv")
	s = &Server{config: Config{Subscribers: path}, folder: &folder{path: t.TempDir()}, store: storetest.Open(t).Store}
	s.Log, s.Pipeline.Directory = slog.New(slog.NewTextHandler(log, nil)), subscriber.NewDirectory(nil)
	s.ReadAccounts = func() error {
		text, err := os.ReadFile(path)
		storetest.Must(t, err)
		return s.Pipeline.Directory.ReadAccounts(table.Source{Name: "list.csv", In: strings.NewReader(string(text))})
	}
	storetest.Must(t, os.WriteFile(path, []byte(list), 0o600))
	_, err := s.wire(t.Context())
	storetest.Must(t, err)
	return s, log
}

func TestAnAddressIsErasedAsItIsStored(t *testing.T) {
	s, _ := wired(t, "address,name\n192.0.2.7/32,\n2001:db8::1,\n")
	left := []string{"192.0.2.7", "192.0.2.7/32", "2001:db8::/64", "2001:db8::1"}
	for _, name := range left {
		storetest.Must(t, s.store.Write(t.Context(), func(w *store.Writer) error {
			b := new(store.Batch)
			b.AddPage(&store.Page{Owner: store.Owner{Name: name}, At: time.Now()}, 0, "")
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
