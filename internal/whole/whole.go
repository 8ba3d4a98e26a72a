// Package whole writes files that are whole or absent, whatever stops the writing.
package whole

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// A File is written under a temporary name and takes its own only when it is
// whole, so that a failure leaves neither half a file nor a spoilt old one.
type File struct {
	file      *os.File
	name      string // as the user gave it
	path      string
	temporary bool
	isDurable bool                 // it must outlast a power cut
	sync      func(*os.File) error // tests watch it, since they can't cut the power
}

// TemporaryPrefix starts the names that a kill can leave behind.
const TemporaryPrefix = ".qoescope-"

// Write makes a file of what write gives it.
func Write(name string, isPrivate bool, write func(io.Writer) error) error {
	f, err := Create(name, isPrivate)
	if err != nil {
		return err
	}
	defer f.Discard()
	if err := write(f); err != nil {
		return err
	}
	return f.Commit()
}

// WritePrivate writes a file that only its owner may read.
func WritePrivate(name string, content []byte) error {
	return Write(name, true, func(to io.Writer) error {
		_, err := to.Write(content)
		return err
	})
}

// Create starts a file. A device or a pipe is written in place. A private one is for its owner alone.
// That, and one that takes another's place, outlasts a power cut.
func Create(name string, isPrivate bool) (*File, error) {
	f := &File{name: name, path: name, sync: (*os.File).Sync}
	old, err := os.Stat(name)
	replaces := err == nil
	if replaces && !old.Mode().IsRegular() {
		f.file, err = os.OpenFile(name, os.O_WRONLY, 0)
		return f, f.explain(err)
	}
	mode := fs.FileMode(0o666)
	if replaces {
		if f.path, err = filepath.EvalSymlinks(name); err != nil {
			return nil, f.explain(err)
		}
		mode = old.Mode().Perm()
	}
	if isPrivate {
		mode = 0o600
	}
	temporary := filepath.Join(filepath.Dir(f.path), TemporaryPrefix+rand.Text()[:12]+".tmp")
	if f.file, err = os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode); err == nil && replaces {
		_ = f.file.Chmod(mode) // past the umask, where the file system has modes
	}
	f.temporary, f.isDurable = true, isPrivate || replaces
	return f, f.explain(err)
}

// Adopt makes a private file of one that another writer has closed and synced.
func Adopt(written, name string) error {
	if err := errors.Join(os.Chmod(written, 0o600), os.Rename(written, name)); err != nil {
		return err
	}
	return (&File{path: name, sync: (*os.File).Sync}).syncFolder()
}

// explain speaks of the user's name for the file, not the temporary one.
func (f *File) explain(err error) error {
	if err == nil {
		return nil
	}
	if cause := errors.Unwrap(err); cause != nil {
		err = cause
	}
	return fmt.Errorf("%s: can't write it: %w; choose a file in a folder that exists, is yours and has room", f.name, err)
}

func (f *File) Write(b []byte) (int, error) {
	n, err := f.file.Write(b)
	return n, f.explain(err)
}

// Commit closes the file and gives it its name.
func (f *File) Commit() error {
	var err error
	if f.isDurable {
		err = f.sync(f.file)
	}
	err = cmp.Or(err, f.file.Close())
	if err == nil && f.temporary {
		err = os.Rename(f.file.Name(), f.path)
	}
	if err == nil && f.isDurable {
		err = f.syncFolder()
	}
	return f.explain(err)
}

// syncFolder makes the new name last, where the system allows that.
func (f *File) syncFolder() error {
	folder, err := os.Open(filepath.Dir(f.path))
	if err == nil {
		err = cmp.Or(f.sync(folder), folder.Close())
	}
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.EINVAL) {
		return nil
	}
	return err
}

// Discard closes the file, and removes it unless it was committed.
func (f *File) Discard() {
	_ = f.file.Close() // it may be closed already
	f.Abandon()
}

// Abandon is Discard for a process that is about to exit while another goroutine still writes.
func (f *File) Abandon() {
	if f.temporary {
		_ = os.Remove(f.file.Name()) // it may be renamed already
	}
}
