//go:build cgo

package token

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/qoescope/qoescope/internal/store"
	"github.com/qoescope/qoescope/internal/store/storetest"
)

func TestATokensLife(t *testing.T) {
	must := func(err error) {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
	}
	ctx, folder := t.Context(), t.TempDir()
	adminFile, backup := filepath.Join(folder, "admin.token"), filepath.Join(folder, "backup")
	engine, err := store.OpenEmbedded(filepath.Join(folder, "test.db"), 256)
	must(err)
	s, err := store.New(ctx, engine, store.Config{})
	must(err)
	t.Cleanup(func() { must(s.Close()) })
	tokens, err := Open(ctx, s, adminFile)
	must(err)
	read := func(path string) []byte {
		contents, err := os.ReadFile(path)
		must(err)
		return contents
	}
	admin := func() string { return strings.TrimSpace(string(read(adminFile))) }
	expect := func(when string, roles map[string]Role) {
		t.Helper()
		for secret, want := range roles {
			if found, ok := tokens.Check(secret); found.Role != want || ok != (want != "") {
				t.Errorf("%s, %q has the role %q, want %q", when, secret, found.Role, want)
			}
		}
	}

	first := admin()
	reader, err := tokens.Create(ctx, "grafana", Reader)
	must(err)
	tokens, err = Open(ctx, s, adminFile)
	must(err)
	expect("after a restart", map[string]Role{first: Admin, reader: Reader, "": "", reader[:len(reader)-1]: "", hash(reader): ""})
	for _, name := range []string{"grafana", AdminName} {
		if _, err := tokens.Create(ctx, name, Admin); !errors.Is(err, ErrTaken) {
			t.Errorf("a second %s gives %v", name, err)
		}
	}
	if must(s.Backup(ctx, backup)); bytes.Contains(read(backup), []byte(reader)) || bytes.Contains(read(backup), []byte(first)) {
		t.Error("the database holds a secret")
	}

	must(errors.Join(tokens.Revoke(ctx, "grafana"), tokens.Revoke(ctx, AdminName)))
	expect("once revoked", map[string]Role{first: "", reader: "", admin(): Admin})
	if err := tokens.Revoke(ctx, "grafana"); !errors.Is(err, ErrUnknown) {
		t.Errorf("revoking again gives %v", err)
	}

	must(os.WriteFile(adminFile, []byte("\n"), 0o600))
	if _, err := Open(ctx, s, adminFile); err == nil || !strings.Contains(err.Error(), adminFile) {
		t.Errorf("an empty file, which would let anybody in, gives %v", err)
	}
}

func TestChangesNeedNoAdminFile(t *testing.T) {
	for name, spoil := range map[string]func(path string) error{
		"moved":   os.Remove,
		"emptied": func(path string) error { return os.Truncate(path, 0) },
	} {
		ctx, adminFile := t.Context(), filepath.Join(t.TempDir(), "admin.token")
		tokens, err := Open(ctx, storetest.Open(t).Store, adminFile)
		storetest.Must(t, err)
		admin, readErr := os.ReadFile(adminFile)
		revoked, err := tokens.Create(ctx, "old", Reader)
		storetest.Must(t, errors.Join(readErr, err, spoil(adminFile)))
		created, err := tokens.Create(ctx, "new", Reader)
		if err = errors.Join(err, tokens.Revoke(ctx, "old")); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		for secret, want := range map[string]bool{strings.TrimSpace(string(admin)): true, created: true, revoked: false} {
			if found, ok := tokens.Check(secret); ok != want {
				t.Errorf("%s: a token gives %+v and %v, want %v", name, found, ok, want)
			}
		}
	}
}
