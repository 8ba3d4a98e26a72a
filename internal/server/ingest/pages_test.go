//go:build cgo

package ingest

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/qoescope/qoescope/internal/store"
	"github.com/qoescope/qoescope/internal/store/storetest"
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
