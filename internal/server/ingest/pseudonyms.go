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
	"hash"
	"io/fs"
	"os"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/qoescope/qoescope/internal/store"
	"github.com/qoescope/qoescope/internal/subscriber"
	"github.com/qoescope/qoescope/internal/whole"
)

// Pseudonyms replace subscribers' names, addresses and IMSIs by a keyed hash. A nil one changes nothing.
type Pseudonyms struct {
	macs  sync.Pool // of hash.Hash, since keying one costs more than using it
	flows cipher.Block
	// unlisted has a slot for each hash of an address, so that it is bounded and needs no lock.
	unlisted [1 << 18]atomic.Pointer[alias]
}

type alias struct {
	who  subscriber.Subscriber
	name string
}

func newPseudonyms(key []byte) *Pseudonyms {
	p := &Pseudonyms{macs: sync.Pool{New: func() any { return hmac.New(sha256.New, key) }}}
	p.flows, _ = aes.NewCipher(p.sum("Flow keys")) // the size is AES-256's, and no canonical name has a capital
	return p
}

func (p *Pseudonyms) sum(text string) []byte {
	mac := p.macs.Get().(hash.Hash)
	defer p.macs.Put(mac)
	mac.Reset()
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

// OpenPseudonyms reads a key's file, and writes it if the store has had none.
func OpenPseudonyms(ctx context.Context, s *store.Store, keyFile string) (*Pseudonyms, error) {
	known, isKnown, err := store.KeyFingerprints.Get(ctx, s, "")
	if err != nil {
		return nil, err
	}
	key, err := os.ReadFile(keyFile)
	if errors.Is(err, fs.ErrNotExist) && !isKnown {
		key = []byte(rand.Text() + rand.Text() + "\n")
		err = whole.WritePrivate(keyFile, key)
	}
	key = bytes.TrimSpace(key)
	p := newPseudonyms(key)
	switch fingerprint := p.Fingerprint(); {
	case isKnown && (err != nil || known != fingerprint):
		return nil, fmt.Errorf("%s: the history's pseudonyms were made with a key that this doesn't hold; put it back from your copy, or start another --data", keyFile)
	case err == nil && len(key) < 16:
		return nil, fmt.Errorf("%s: it holds no key; delete it to get one", keyFile)
	case err == nil && !isKnown:
		err = store.KeyFingerprints.Save(ctx, s, "", fingerprint)
	}
	return p, err
}

// ReadPseudonyms takes a copy of another process's key.
func ReadPseudonyms(keyFile string) (*Pseudonyms, error) {
	key, err := os.ReadFile(keyFile)
	if err != nil {
		return nil, fmt.Errorf("%w; copy it from the main server's data folder", err)
	}
	return newPseudonyms(bytes.TrimSpace(key)), nil
}

// Fingerprint tells keys apart.
func (p *Pseudonyms) Fingerprint() string { return p.Of("fingerprint") }

func (p *Pseudonyms) sealer() cipher.AEAD {
	block, _ := aes.NewCipher(p.sum("Sealed files")) // as for flows
	sealer, _ := cipher.NewGCMWithRandomNonce(block)
	return sealer
}

// Seal hides a file of names from whoever lacks the key.
func (p *Pseudonyms) Seal(file []byte) []byte {
	if p == nil {
		return file
	}
	return p.sealer().Seal(nil, nil, file, nil)
}

// Unseal undoes Seal.
func (p *Pseudonyms) Unseal(sealed []byte) ([]byte, error) {
	if p == nil {
		return sealed, nil
	}
	return p.sealer().Open(nil, nil, sealed, nil)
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

// ofSubscriber is Of for every record.
func (p *Pseudonyms) ofSubscriber(who subscriber.Subscriber) string {
	if p == nil || who.Account != nil { // the directory has renamed an account
		return p.Of(who.String())
	}
	slot := &p.unlisted[who.Hash()%uint64(len(p.unlisted))]
	known := slot.Load()
	if known == nil || known.who != who {
		known = &alias{who, p.Of(who.String())}
		slot.Store(known)
	}
	return known.name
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
