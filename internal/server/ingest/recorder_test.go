//go:build cgo

package ingest

import (
	"errors"
	"log/slog"
	"net/netip"
	"path/filepath"
	"testing"
	"time"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/network"
	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/pipeline"
	"github.com/qoescope/qoescope/internal/store"
	"github.com/qoescope/qoescope/internal/subscriber"
)

func TestEachRecordIsStoredOnceOrCountedAsDropped(t *testing.T) {
	const batch, sent = 10, 47
	hasRoom, now := false, time.Now()
	engine, err := store.OpenEmbedded(filepath.Join(t.TempDir(), "test.db"), 256)
	if err != nil {
		t.Fatal(err)
	}
	s, err := store.New(t.Context(), engine, store.Config{HasRoom: func() bool { return hasRoom }})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	r := NewRecorder(s, &Labels{Directory: subscriber.NewDirectory(nil), Networks: new(network.Names)}, slog.New(slog.DiscardHandler))
	r.batchRows = batch
	send := func(records int) {
		at := packet.TimeOf(now)
		for range records {
			_ = r.Add(&pipeline.Record{Period: at, Client: netip.MustParseAddrPort("10.0.0.1:1"), Slice: &flow.Slice{First: at, Last: at, Packets: [2]uint64{1}}})
		}
	}

	send(sent)
	const kept = mostBatches * batch
	if err, status := r.Flush(), r.Status(); !errors.Is(err, store.ErrFull) || status != (Status{Waiting: kept, Dropped: sent - kept, Err: err}) {
		t.Errorf("on a full disk: %v, %+v", err, status)
	}
	r.Drain()
	send(sent)
	hasRoom = true
	if err, status := r.Flush(), r.Status(); err != nil || status != (Status{Stored: kept + sent, Dropped: sent - kept}) {
		t.Errorf("with room again: %v, %+v", err, status)
	}
	if all, _, err := s.Overview(t.Context(), store.Range{From: now.Add(-time.Hour), To: now.Add(time.Hour)}); err != nil || all.Packets[flow.Up] != kept+sent {
		t.Errorf("the store has %v packets: %v", all.Packets, err)
	}
}
