package server

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/qoescope/qoescope/internal/quantity"
	"github.com/qoescope/qoescope/internal/store"
	"github.com/qoescope/qoescope/internal/whole"
)

// What a data folder holds.
const (
	databaseFile = "qoescope.db"
	tokenFile    = "admin.token"
	addressFile  = "address"
	keyFile      = "pseudonyms.key"
	lockFile     = "lock"
	// These are for a cluster, which may be away at a start.
	idFile        = "id"
	spoolName     = "spool"
	templatesFile = "templates"
	scoringCopy   = "scoring"
	listCopy      = "subscribers"
	scratchName   = whole.TemporaryPrefix + "scratch"
)

// A folder is a data folder that this process alone uses.
type folder struct {
	path string
	lock *flock.Flock
}

var errInUse = errors.New("a server is using it; stop that one, or give another --data")

func openFolder(path string) (*folder, error) {
	keepFilesPrivate()
	f := &folder{path, flock.New(filepath.Join(path, lockFile))}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, fmt.Errorf("%s: can't make the folder: %w; give another --data", path, errors.Unwrap(err))
	}
	if isOurs, err := f.lock.TryLock(); err != nil {
		return nil, fmt.Errorf("%s: %w; give a folder that is yours", path, err)
	} else if !isOurs {
		return nil, fmt.Errorf("%s: %w", path, errInUse)
	}
	if err := errors.Join(f.tidy(), os.Mkdir(f.file(scratchName), 0o700)); err != nil {
		return nil, errors.Join(err, f.close())
	}
	return f, nil
}

func (f *folder) file(name string) string { return filepath.Join(f.path, name) }

func (f *folder) close() error { return errors.Join(f.tidy(), f.lock.Unlock()) }

// tidy removes what a kill would leave: half an upload, a job's samples, or an address that is no longer ours.
func (f *folder) tidy() error {
	entries, err := os.ReadDir(f.path)
	for _, entry := range entries {
		// A .tmp file may be a backup that is being written here.
		if name := entry.Name(); name == addressFile || strings.HasPrefix(name, whole.TemporaryPrefix) && !strings.HasSuffix(name, ".tmp") {
			err = errors.Join(err, os.RemoveAll(f.file(name)))
		}
	}
	return err
}

// hasRoom keeps enough free for the database to move its log into its file, and so to delete rows and start again.
func (f *folder) hasRoom() bool {
	const reserve = 16 << 20
	needed := int64(reserve)
	if log, err := os.Stat(f.file(databaseFile + ".wal")); err == nil {
		needed += log.Size()
	}
	return freeBytes(f.path) >= needed
}

func openStore(ctx context.Context, path string, memory quantity.Size, config store.Config) (*store.Store, error) {
	engine, err := store.OpenEmbedded(path, int(memory>>20))
	if err != nil {
		return nil, err
	}
	s, err := store.New(ctx, engine, config)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return s, nil
}
