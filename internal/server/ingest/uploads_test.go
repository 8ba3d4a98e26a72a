//go:build cgo

package ingest

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/qoescope/qoescope/internal/network"
	"github.com/qoescope/qoescope/internal/radio"
	"github.com/qoescope/qoescope/internal/store"
	"github.com/qoescope/qoescope/internal/store/storetest"
	"github.com/qoescope/qoescope/internal/subscriber"
	"github.com/qoescope/qoescope/internal/table"
)

func newUploads(t *testing.T) (*Uploads, *storetest.Store) {
	s := storetest.Open(t)
	return &Uploads{
		Store: s.Store, Labels: &Labels{Directory: subscriber.NewDirectory(nil), Networks: new(network.Names)}, Limits: Limits{Table: 1 << 20}, Folder: t.TempDir(),
		HasRoom: func() bool { return true }, RadioModel: func(context.Context) (*radio.Model, string, error) { return nil, "", nil },
	}, s
}

func tableOf(name, text string) Table {
	return Table{table.Source{Name: name, In: strings.NewReader(text)}, time.UTC}
}

func TestOnlyTheSenderSeesWarnings(t *testing.T) {
	u, s := newUploads(t)
	counters := "time,session,rsrp\n"
	for row := range 40 {
		counters += fmt.Sprintf("2026-03-01 12:00:%02d,anns-call,-%d\n", row/4, 80+row)
	}
	receipt, err := u.Counters(t.Context(), tableOf("upload", counters), time.Time{})
	if storetest.Must(t, err); !strings.Contains(fmt.Sprint(receipt.Warnings), "anns-call") {
		t.Errorf("the sender is told %q", receipt.Warnings)
	}
	if kept, err := store.Uploads.All(t.Context(), s.Store); err != nil || len(kept) != 1 || kept[0].Warnings != nil {
		t.Errorf("the store has %+v, %v", kept, err)
	}
}
