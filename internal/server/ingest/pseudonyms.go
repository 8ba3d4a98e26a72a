package ingest

import (
	"bytes"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/qoescope/qoescope/internal/store"
	"github.com/qoescope/qoescope/internal/subscriber"
	"github.com/qoescope/qoescope/internal/table"
)

// Pseudonyms replace subscribers' names, addresses and IMSIs by a keyed hash. A nil one changes nothing.
type Pseudonyms struct {
	key   []byte
	flows cipher.Block
}

func newPseudonyms(key []byte) *Pseudonyms {
	p := &Pseudonyms{key: key}
	p.flows, _ = aes.NewCipher(p.sum("Flow keys")) // the size is AES-256's, and no canonical name has a capital
	return p
}

func (p *Pseudonyms) sum(text string) []byte {
	mac := hmac.New(sha256.New, p.key)
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

// fingerprints has that of the key that a store's pseudonyms were made with.
var fingerprints = store.Collection[string]{Kind: "pseudonym_key"}

// OpenPseudonyms reads a key's file, and writes it if the store has had none.
func OpenPseudonyms(ctx context.Context, s *store.Store, keyFile string) (*Pseudonyms, error) {
	known, isKnown, err := fingerprints.Get(ctx, s, "")
	if err != nil {
		return nil, err
	}
	key, err := os.ReadFile(keyFile)
	if errors.Is(err, fs.ErrNotExist) && !isKnown {
		key = []byte(rand.Text() + rand.Text() + "\n")
		err = table.WritePrivate(keyFile, key)
	}
	p := newPseudonyms(bytes.TrimSpace(key))
	switch fingerprint := p.Of("fingerprint"); {
	case isKnown && (err != nil || known != fingerprint):
		return nil, fmt.Errorf("%s: the history's pseudonyms were made with a key that this doesn't hold; put it back from your copy, or start another --data", keyFile)
	case err == nil && len(p.key) < 16:
		return nil, fmt.Errorf("%s: it holds no key; delete it to get one", keyFile)
	case err == nil && !isKnown:
		err = fingerprints.Save(ctx, s, "", fingerprint)
	}
	return p, err
}

const (
	pseudonymPrefix = "anon-"
	pseudonymBytes  = 8
)

// Of returns a name's pseudonym, which is its own. It is the same however the name or address is spelt.
func (p *Pseudonyms) Of(name string) string {
	if p == nil || name == "" || strings.HasPrefix(name, pseudonymPrefix) && len(name) == len(pseudonymPrefix)+2*pseudonymBytes {
		return name
	}
	return pseudonymPrefix + hex.EncodeToString(p.sum(subscriber.Canonical(name))[:pseudonymBytes])
}

// ofFlow hides a flow's key, from which anyone could work out the client's address.
func (p *Pseudonyms) ofFlow(key uint64) uint64 {
	if p == nil {
		return key
	}
	var block [aes.BlockSize]byte
	binary.LittleEndian.PutUint64(block[:], key)
	p.flows.Encrypt(block[:], block[:])
	return binary.LittleEndian.Uint64(block[:])
}
