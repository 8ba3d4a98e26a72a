//go:build cgo

package ingest

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/qoescope/qoescope/internal/store"
	"github.com/qoescope/qoescope/internal/store/storetest"
	"github.com/qoescope/qoescope/internal/subscriber"
)

var always = store.Range{To: time.Unix(1<<33, 0)}

func TestPersonalColumnsAreNotKept(t *testing.T) {
	u, s := newUploads(t)
	columns := []struct {
		name, first, second string
		isKept              bool
	}{
		{"gpsi", "a", "b", false}, {"suci", "a", "b", false}, {"IMEISV", "1", "2", false}, {"ue", "a", "b", false}, {"owner", "a", "b", false}, {"cell_imsi", "1", "2", false},
		{"msisdn", "1", "2", false}, {"client", "a", "b", false}, {"email", "a", "b", false},
		{"late", "", "10.0.0.1", false}, {"six", "none", "2001:db8::1", false}, {"socket", "none", "10.0.0.1:443", false}, {"remark", "fine", "seen at 10.0.0.1", false},
		{"ue_rsrp", "-80", "-90.5", true}, {"rat", "4G", "5G", true}, {"site_id", "7", "8", true}, {"build", "none", "120.0.6099.109", true},
	}
	header, first, second := "time,get_ms", "2026-03-01 12:00:00,10", "2026-03-01 12:00:01,20"
	for _, c := range columns {
		header, first, second = header+","+c.name, first+","+c.first, second+","+c.second
	}
	_, err := u.Pages(t.Context(), tableOf("pages", fmt.Sprintf("%s\n%s\n%s\n", header, first, second)))
	storetest.Must(t, err)
	pages, err := s.Pages(t.Context(), always, store.Filter{}, store.Listing{Limit: 1})
	storetest.Must(t, err)
	for _, c := range columns {
		if slices.Contains(pages[0].Header, strings.ToLower(c.name)) != c.isKept {
			t.Errorf("%s is kept: %v", c.name, !c.isKept)
		}
	}
}

func TestLeasesAreReadOnlyForAddresses(t *testing.T) {
	for cell, want := range map[string]struct {
		name  string
		reads int
	}{"bob": {"bob", 0}, "10.0.0.1": {"ann", 1}} {
		u, s := newUploads(t)
		storetest.Must(t, s.Write(t.Context(), func(w *store.Writer) error {
			return w.AddLeases([]subscriber.Lease{{Session: "a", Network: netip.MustParsePrefix("10.0.0.1/32"), Name: "ann", From: time.Unix(1, 0)}})
		}))
		_, err := u.Pages(t.Context(), tableOf("pages", "time,get_ms,subscriber\n2026-03-01 12:00:00,10,eve\n2026-03-01 12:00:01,10,"+cell))
		storetest.Must(t, err)
		reads := s.Reads("leases")
		if pages, err := s.Pages(t.Context(), always, store.Filter{}, store.Listing{Limit: 1}); err != nil || pages[0].Name != want.name || reads != want.reads {
			t.Errorf("%s: got %+v and %v after %d reads, want %+v", cell, pages, err, reads, want)
		}
	}
}
