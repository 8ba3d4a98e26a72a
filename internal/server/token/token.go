// Package token says who may use the server. Of every token but the administrator's, only a hash is kept.
package token

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/qoescope/qoescope/internal/store"
	"github.com/qoescope/qoescope/internal/whole"
)

// A Role is what a token may do.
type Role string

// The roles.
const (
	Admin  Role = "admin"
	Reader Role = "read"
)

// AdminName is that of the token in the data folder.
const AdminName = "admin"

// A Token is what is known of one, without its secret.
type Token struct {
	Name    string    `json:"name"`
	Role    Role      `json:"role" enum:"admin,read"`
	Created time.Time `json:"created,omitzero"`
}

var administrator = Token{Name: AdminName, Role: Admin}

type stored struct {
	Token
	Hash string `json:"hash"`
}

var documents = store.Collection[stored]{Kind: "token"}

// Errors of a token's name.
var (
	ErrTaken   = errors.New("there is a token of that name; revoke it, or choose another")
	ErrUnknown = errors.New("there is no token of that name; list them first")
)

// Tokens is safe for concurrent use.
type Tokens struct {
	store     *store.Store
	adminFile string
	changing  sync.Mutex
	byHash    atomic.Pointer[map[string]Token]
}

// Open reads the tokens, and writes the administrator's file if there is none. That token is known also where the store fails.
func Open(ctx context.Context, s *store.Store, adminFile string) (*Tokens, error) {
	t := &Tokens{store: s, adminFile: adminFile}
	if _, err := os.Stat(adminFile); errors.Is(err, fs.ErrNotExist) {
		if err := t.writeAdmin(newSecret()); err != nil {
			return nil, err
		}
	}
	return t, t.load(ctx)
}

func newSecret() string { return "qoe_" + rand.Text() }

func hash(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

func (t *Tokens) writeAdmin(secret string) error {
	return whole.WritePrivate(t.adminFile, []byte(secret+"\n"))
}

func (t *Tokens) load(ctx context.Context) error {
	const shortest = 16
	file, err := os.ReadFile(t.adminFile)
	if err != nil {
		return err
	}
	secret := strings.TrimSpace(string(file))
	if len(secret) < shortest {
		return fmt.Errorf("%s: a token needs %d characters; delete the file to get a new one", t.adminFile, shortest)
	}
	t.byHash.Store(&map[string]Token{hash(secret): administrator})
	return t.Reload(ctx)
}

// Reload takes up the tokens that other processes have made or revoked.
func (t *Tokens) Reload(ctx context.Context) error {
	t.changing.Lock()
	defer t.changing.Unlock()
	all, err := documents.All(ctx, t.store)
	if err != nil {
		return err
	}
	byHash := maps.Clone(*t.byHash.Load())
	maps.DeleteFunc(byHash, func(_ string, old Token) bool { return old != administrator })
	for _, one := range all {
		byHash[one.Hash] = one.Token
	}
	t.byHash.Store(&byHash)
	return nil
}

// replace takes a name's token out, and puts others in. It reads nothing, so no change that was stored can fail to take effect.
func (t *Tokens) replace(name string, with map[string]Token) {
	byHash := maps.Clone(*t.byHash.Load())
	maps.DeleteFunc(byHash, func(_ string, old Token) bool { return old.Name == name })
	maps.Copy(byHash, with)
	t.byHash.Store(&byHash)
}

// Check looks a secret up by its hash, so that the time taken says nothing of it.
func (t *Tokens) Check(secret string) (found Token, ok bool) {
	found, ok = (*t.byHash.Load())[hash(secret)]
	return found, ok
}

// List returns them by name.
func (t *Tokens) List() []Token {
	return slices.SortedFunc(maps.Values(*t.byHash.Load()), func(a, b Token) int { return strings.Compare(a.Name, b.Name) })
}

// Create returns a new token's secret, which can't be had again.
func (t *Tokens) Create(ctx context.Context, name string, role Role) (secret string, err error) {
	t.changing.Lock()
	defer t.changing.Unlock()
	if slices.ContainsFunc(t.List(), func(other Token) bool { return other.Name == name }) {
		return "", ErrTaken
	}
	secret = newSecret()
	created := Token{name, role, time.Now().UTC().Truncate(time.Second)}
	if err := documents.Save(context.WithoutCancel(ctx), t.store, name, stored{created, hash(secret)}); err != nil {
		return "", err
	}
	t.replace(name, map[string]Token{hash(secret): created})
	return secret, nil
}

// Revoke takes effect at once. The administrator's token is replaced by a new one, in its file.
func (t *Tokens) Revoke(ctx context.Context, name string) error {
	t.changing.Lock()
	defer t.changing.Unlock()
	if name == AdminName {
		return t.renewAdmin()
	}
	if wasFound, err := documents.Remove(context.WithoutCancel(ctx), t.store, name); err != nil || !wasFound {
		return cmp.Or(err, ErrUnknown)
	}
	t.replace(name, nil)
	return nil
}

func (t *Tokens) renewAdmin() error {
	secret := newSecret()
	if err := t.writeAdmin(secret); err != nil {
		return err
	}
	t.replace(AdminName, map[string]Token{hash(secret): administrator})
	return nil
}
