package whole

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestAPrivateFilesNameIsSynced(t *testing.T) {
	for name, test := range map[string]struct {
		isPrivate, wantSynced bool
		ofFolder, want        error
	}{
		"private":                 {true, true, nil, nil},
		"any other":               {false, false, nil, nil},
		"folders can't be synced": {true, true, syscall.EINVAL, nil},
		"the disk fails":          {true, true, syscall.EIO, syscall.EIO},
	} {
		folder := t.TempDir()
		path, isSynced := filepath.Join(folder, "key"), false
		f, err := Create(path, test.isPrivate)
		if err != nil {
			t.Fatal(err)
		}
		f.sync = func(file *os.File) error {
			if file.Name() != folder {
				return nil
			}
			_, err := os.Stat(path)
			isSynced = err == nil
			return test.ofFolder
		}
		if err := f.Commit(); !errors.Is(err, test.want) || isSynced != test.wantSynced {
			t.Errorf("%s: synced after the rename: %v; error %v", name, isSynced, err)
		}
	}
}

func TestAnOldFileIsReplacedOnlyByAWholeOne(t *testing.T) {
	for name, test := range map[string]struct {
		failure error
		want    string
	}{"it succeeds": {nil, "new"}, "the disk is full": {syscall.ENOSPC, "old"}} {
		folder := t.TempDir()
		path := filepath.Join(folder, "result")
		if err := errors.Join(os.WriteFile(path, []byte("old"), 0o600), os.Chmod(path, 0o666)); err != nil {
			t.Fatal(err)
		}
		err := Write(path, false, func(to io.Writer) error {
			_, err := io.WriteString(to, "new")
			return errors.Join(err, test.failure)
		})
		got, _ := os.ReadFile(path)
		files, _ := os.ReadDir(folder)
		if info, _ := os.Stat(path); !errors.Is(err, test.failure) || string(got) != test.want || len(files) != 1 || info.Mode().Perm() != 0o666 {
			t.Errorf("%s: it holds %q with mode %v among %d files, error %v", name, got, info.Mode(), len(files), err)
		}
	}
}
