package table

import (
	"errors"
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
		f, err := CreateFile(path, test.isPrivate)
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
