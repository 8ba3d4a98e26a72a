package store

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/qoescope/qoescope/internal/quantity"
	"github.com/qoescope/qoescope/internal/whole"
)

// A Spool keeps writes on disk until a shared store has them. Each counts once, however often it is sent. It is safe for concurrent use.
type Spool struct {
	store  *Store
	folder string
	limit  quantity.Size
	// Filled has a value after a write.
	Filled chan struct{}

	sending sync.Mutex
	room    bytes.Buffer // the sender's

	mutex   sync.Mutex
	waiting []spooled
	status  SpoolStatus
}

// SpoolStatus counts records, which are what the writers say.
type SpoolStatus struct {
	Sent, Waiting uint64
	Bytes         int64
	// Damaged is the number of files that were set aside.
	Damaged int
	// Err is why the last could not be sent.
	Err error
}

// A spooled is a file, whose name says all but its size.
type spooled struct {
	made, key, records, bytes int64
}

const spooledName, damagedEnding = "%020d-%d-%d.rows", ".damaged"

func (p *Spool) pathOf(f spooled) string {
	return filepath.Join(p.folder, fmt.Sprintf(spooledName, f.made, f.key, f.records))
}

// ErrSpoolFull is in the error of a write that has no room under the limit.
var ErrSpoolFull = errors.New("the spool is full")

// OpenSpool takes up what an earlier run left in a folder.
func (s *Store) OpenSpool(folder string, limit quantity.Size) (*Spool, error) {
	p := &Spool{store: s, folder: folder, limit: limit, Filled: make(chan struct{}, 1)}
	err := os.MkdirAll(folder, 0o700)
	entries, listErr := os.ReadDir(folder)
	for _, entry := range entries {
		var f spooled
		info, infoErr := entry.Info()
		_, nameErr := fmt.Sscanf(entry.Name(), spooledName, &f.made, &f.key, &f.records)
		switch err = cmp.Or(err, infoErr); {
		case strings.HasSuffix(entry.Name(), damagedEnding):
			p.status.Damaged++
		case strings.HasPrefix(entry.Name(), whole.TemporaryPrefix): // a kill cut it short
			err = cmp.Or(err, os.Remove(filepath.Join(folder, entry.Name())))
		case nameErr == nil && infoErr == nil:
			f.bytes = info.Size()
			p.enter(f)
		}
	}
	return p, cmp.Or(err, listErr)
}

func (p *Spool) enter(f spooled) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.waiting, p.status.Waiting, p.status.Bytes = append(p.waiting, f), p.status.Waiting+uint64(f.records), p.status.Bytes+f.bytes
	select {
	case p.Filled <- struct{}{}:
	default:
	}
}

// Status returns the counts so far.
func (p *Spool) Status() SpoolStatus {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.status
}

// Save is Store.Save, as far as the disk.
func (p *Spool) Save(_ context.Context, b *Batch) error {
	return p.write(b.Rows(), func(w *Writer) error { return w.Add(b) })
}

// Write is Store.Write, as far as the disk. write can only add rows.
func (p *Spool) Write(_ context.Context, write func(*Writer) error) error { return p.write(0, write) }

func (p *Spool) write(records int, write func(*Writer) error) error {
	if p.Status().Bytes >= int64(p.limit) {
		return fmt.Errorf("%w, at %v; bring the cluster back, or raise spool", ErrSpoolFull, p.limit)
	} else if err := p.store.checkRoom(); err != nil {
		return err
	}
	f := spooled{made: time.Now().UnixMicro(), key: rand.Int64(), records: int64(records)}
	err := whole.Write(p.pathOf(f), true, func(to io.Writer) error { return record(to, p.store, write) })
	info, statErr := os.Stat(p.pathOf(f))
	if err = cmp.Or(err, statErr); err != nil {
		_ = os.Remove(p.pathOf(f)) // the caller will write it again, under another key
		return err
	}
	f.bytes = info.Size()
	p.enter(f)
	return nil
}

// Send stores all that waits, the oldest first.
func (p *Spool) Send(ctx context.Context) (err error) {
	p.sending.Lock()
	defer p.sending.Unlock()
	for files := p.next(); err == nil && files != nil; files = p.next() {
		err = p.send(ctx, files)
		p.mutex.Lock()
		p.status.Err = err
		p.mutex.Unlock()
	}
	return err
}

// next returns as many as make one transaction.
func (p *Spool) next() (files []spooled) {
	const mostFiles, mostRecords = 2000, 500_000
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for records := int64(0); len(files) < min(len(p.waiting), mostFiles) && records < mostRecords; records += files[len(files)-1].records {
		files = append(files, p.waiting[len(files)])
	}
	return files
}

func (p *Spool) send(ctx context.Context, files []spooled) error {
	keys, oldest := make([]int64, len(files)), files[0].made
	for i, f := range files {
		keys[i], oldest = f.key, min(oldest, f.made)
	}
	var current spooled
	err := p.store.transact(ctx, func(w *Writer) error {
		// A file's time may be from before the clock was set.
		done, err := w.tx.Claim(ctx, time.UnixMicro(min(oldest, w.batch.(int64))).Add(-quantity.Day), keys...)
		r := replay{Writer: w}
		for _, current = range files {
			var file []byte
			if err == nil && !done[current.key] {
				if file, err = os.ReadFile(p.pathOf(current)); err == nil {
					err = play(file, &p.room, w.batch, r.add)
				}
			}
			if err != nil {
				return err
			}
		}
		return r.close()
	})
	if errors.Is(err, errDamaged) || errors.Is(err, fs.ErrNotExist) {
		_ = os.Rename(p.pathOf(current), p.pathOf(current)+damagedEnding) // it may be gone
		p.leave(current, false)
		return nil
	} else if errors.Is(err, errLater) {
		return fmt.Errorf("%s: %w", p.pathOf(current), err)
	}
	for i := 0; err == nil && i < len(files); i++ {
		if err = os.Remove(p.pathOf(files[i])); err == nil {
			p.leave(files[i], true)
		}
	}
	return err
}

func (p *Spool) leave(f spooled, isSent bool) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	at := slices.Index(p.waiting, f)
	p.waiting, p.status.Waiting, p.status.Bytes = slices.Delete(p.waiting, at, at+1), p.status.Waiting-uint64(f.records), p.status.Bytes-f.bytes
	if isSent {
		p.status.Sent += uint64(f.records)
	} else {
		p.status.Damaged++
	}
}
