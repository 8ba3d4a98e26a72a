//go:build cgo

package ingest

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"testing"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/pipeline"
	"github.com/qoescope/qoescope/internal/store"
	"github.com/qoescope/qoescope/internal/store/storetest"
	"github.com/qoescope/qoescope/internal/subscriber"
)

func pseudonymsBy(t *testing.T, key string) *Pseudonyms {
	keyFile := filepath.Join(t.TempDir(), "key")
	storetest.Must(t, os.WriteFile(keyFile, []byte(key), 0o600))
	p, err := OpenPseudonyms(t.Context(), storetest.Open(t).Store, keyFile)
	storetest.Must(t, err)
	return p
}

func recordFrom(client string) *pipeline.Record {
	r := &pipeline.Record{Client: netip.MustParseAddrPort(client), Server: netip.MustParseAddrPort("192.0.2.1:443"), Slice: new(flow.Slice)}
	r.Subscriber = subscriber.At(r.Client.Addr())
	return r
}

func TestAFlowsStoredKeyNeedsThePseudonyms(t *testing.T) {
	const key, otherKey = "the key of this history", "the key of another history"
	u, s := newUploads(t)
	stored := func(p *Pseudonyms, r *pipeline.Record) uint64 {
		b := new(store.Batch)
		u.Labels.Pseudonyms = p
		u.Labels.add(b, r)
		storetest.Must(t, s.Save(t.Context(), b))
		return uint64(s.Integers(t, "SELECT flow FROM slices ORDER BY batch DESC")[0])
	}
	r := recordFrom("10.0.0.1:5000")
	first := stored(pseudonymsBy(t, key), r)
	for name, test := range map[string]struct {
		flow   uint64
		isSame bool
	}{
		"after a restart":    {stored(pseudonymsBy(t, key), r), true},
		"another flow":       {stored(pseudonymsBy(t, key), recordFrom("10.0.0.1:5001")), false},
		"under another key":  {stored(pseudonymsBy(t, otherKey), r), false},
		"without pseudonyms": {stored(nil, r), false},
	} {
		if (test.flow == first) != test.isSame {
			t.Errorf("%s: %x beside %x", name, test.flow, first)
		}
	}
}

func TestAnUnlistedAddressIsHashedOnce(t *testing.T) {
	const key = "the key of this history"
	l := Labels{Directory: subscriber.NewDirectory(nil), Pseudonyms: pseudonymsBy(t, key)}
	nameAt := func(address netip.Addr) string { return l.owner(subscriber.At(address), address, 0, 0).Name }
	for _, first := range []string{"10.0.0.0", "fd00::"} {
		address := netip.MustParseAddr(first)
		for range 3000 { // enough for some to share a slot
			address = address.Next()
			mac := hmac.New(sha256.New, []byte(key))
			mac.Write([]byte(subscriber.At(address).String()))
			if got, want := nameAt(address), fmt.Sprintf("anon-%.8x", mac.Sum(nil)); got != want {
				t.Fatalf("%v is %s, want %s", address, got, want)
			}
		}
		if allocations := testing.AllocsPerRun(10, func() { nameAt(address) }); allocations > 0 {
			t.Errorf("%v again takes %v allocations", address, allocations)
		}
	}
}
