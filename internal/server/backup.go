package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/qoescope/qoescope/internal/server/api"
	"github.com/qoescope/qoescope/internal/store"
	"github.com/qoescope/qoescope/internal/whole"
)

// withHistory opens a data folder's database, unless a server has it.
func withHistory(ctx context.Context, data string, use func(*folder, *store.Store) error) (err error) {
	if _, err := os.Stat(filepath.Join(data, databaseFile)); err != nil {
		return fmt.Errorf("%s: it holds no database that you may read; give serve's folder with --data", data)
	}
	f, err := openFolder(data)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.close()) }()
	s, err := openStore(ctx, f.file(databaseFile), DefaultConfig().Memory, store.Config{})
	if err != nil {
		return err
	}
	return errors.Join(use(f, s), s.Close())
}

// Backup writes a data folder's database as of one moment, through its server if one is running. A cluster's needs one.
func Backup(ctx context.Context, data string, to io.Writer) error {
	if _, err := os.Stat(filepath.Join(data, idFile)); err == nil {
		if _, err := os.Stat(filepath.Join(data, addressFile)); err != nil {
			return fmt.Errorf("%s: its history is in a cluster, which only a running server backs up; start that, or use ClickHouse's own backup", data)
		}
		return fetchBackup(ctx, data, to)
	}
	err := withHistory(ctx, data, func(f *folder, s *store.Store) error {
		copied := filepath.Join(f.file(scratchName), "backup")
		if err := s.Backup(ctx, copied); err != nil {
			return err
		}
		file, err := os.Open(copied)
		if err != nil {
			return err
		}
		_, err = io.Copy(to, file)
		return errors.Join(err, file.Close())
	})
	if errors.Is(err, errInUse) {
		return fetchBackup(ctx, data, to)
	}
	return err
}

func fetchBackup(ctx context.Context, data string, to io.Writer) error {
	address, addressErr := os.ReadFile(filepath.Join(data, addressFile))
	secret, secretErr := os.ReadFile(filepath.Join(data, tokenFile))
	if err := cmp.Or(addressErr, secretErr); err != nil {
		return fmt.Errorf("%s: it is in use, and its server can't be asked (%w); try again once that has started", data, err)
	}
	server := strings.TrimSpace(string(address))
	if !strings.HasPrefix(server, tlsPrefix) {
		server = "http://" + server
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, server+api.BackupPath, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(string(secret)))
	// The address is this machine's own, which its certificate need not name.
	response, err := (&http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}).RoundTrip(request)
	if err != nil {
		return fmt.Errorf("%s: its server doesn't answer (%w); run this where the server does", data, err)
	}
	defer func() { _ = response.Body.Close() }() // it was only read
	if response.StatusCode != http.StatusOK {
		var problem struct{ Detail string }
		_ = json.NewDecoder(response.Body).Decode(&problem) // the status will do
		return fmt.Errorf("%s: its server answers: %s", data, cmp.Or(problem.Detail, response.Status))
	}
	_, err = io.Copy(to, response.Body)
	return err
}

// Restore makes a backup a folder's database. It reads every row first, and never replaces one.
func Restore(ctx context.Context, data, name string, from io.Reader) (err error) {
	f, err := openFolder(data)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.close()) }()
	if _, err := os.Stat(f.file(databaseFile)); err == nil {
		return fmt.Errorf("%s: it has a database, which would be lost; move %s away, or give another --data", data, databaseFile)
	}
	given, checked := filepath.Join(f.file(scratchName), "given"), filepath.Join(f.file(scratchName), "checked")
	file, err := os.Create(given)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, from)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	s, err := openStore(ctx, given, DefaultConfig().Memory, store.Config{})
	if err == nil {
		err = errors.Join(s.Backup(ctx, checked), s.Close())
	}
	if ctx.Err() != nil {
		return fmt.Errorf("%s: nothing was restored: %w", data, context.Cause(ctx))
	} else if err != nil {
		return fmt.Errorf("%s: it can't be restored; give a whole file that backup wrote\n%s", name, strings.ReplaceAll(err.Error(), given, name))
	}
	return errors.Join(os.RemoveAll(f.file(databaseFile+".wal")), whole.Adopt(checked, f.file(databaseFile)))
}

// Copy adds a data folder's history to a cluster's. Its server must be stopped.
func Copy(ctx context.Context, data, to string, progress func(done, all int64)) (err error) {
	address, err := store.ParseAddress(to)
	if err != nil {
		return fmt.Errorf("--store: %w", err)
	}
	return withHistory(ctx, data, func(_ *folder, s *store.Store) error { return s.CopyTo(ctx, address, progress) })
}
