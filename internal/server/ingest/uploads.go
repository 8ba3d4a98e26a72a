package ingest

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"math"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/pipeline"
	"github.com/qoescope/qoescope/internal/quantity"
	"github.com/qoescope/qoescope/internal/radio"
	"github.com/qoescope/qoescope/internal/store"
	"github.com/qoescope/qoescope/internal/table"
)

// uploadRows of an upload are in memory at once.
const uploadRows = 100_000

// Limits bound an upload, before and after it is decompressed.
type Limits struct {
	Capture, Table quantity.Size
}

// Uploads stores files, each whole or not at all, and each once. It is safe for concurrent use.
type Uploads struct {
	Store  *store.Store
	Labels *Labels
	// Pipeline is that of live capture.
	Pipeline pipeline.Config
	Limits   Limits
	// Folder holds a file while it arrives, so that a slow sender keeps nobody waiting.
	Folder  string
	HasRoom func() bool
	// RadioModel returns the one in use and its name, or nil.
	RadioModel func(context.Context) (*radio.Model, string, error)
}

// A Refusal is a fault of the file, and not of the server.
type Refusal struct{ error }

func (r Refusal) Unwrap() error { return r.error }

// ErrTooLarge is in a refusal of a file that is over a limit.
var ErrTooLarge = errors.New("it is over the limit")

// A Receipt is what became of a file.
type Receipt struct {
	store.Upload
	IsDuplicate bool `json:"duplicate" doc:"The file had been stored before, so nothing changed."`
}

// A digest hashes a file's bytes, and refuses too many.
type digest struct {
	hash.Hash
	name        string
	size, limit quantity.Size
}

func (d *digest) Write(b []byte) (int, error) {
	if d.size += quantity.Size(len(b)); d.size > d.limit {
		return 0, d.check()
	}
	return d.Hash.Write(b)
}

func (d *digest) check() error {
	if d.size > d.limit {
		return Refusal{fmt.Errorf("%s: %w of %v, uncompressed; split it, or raise the server's limits", d.name, ErrTooLarge, d.limit)}
	}
	return nil
}

// storeError marks a failure of the store as it passes through a reader.
type storeError struct{ error }

func (e storeError) Unwrap() error { return e.error }

func stored(err error) error {
	if err != nil {
		return storeError{err}
	}
	return nil
}

// A Table is an upload that has rows.
type Table struct {
	table.Source
	// Zone is that of times that name none.
	Zone *time.Location
}

func (t Table) from(f *file) table.Source {
	t.In = f
	return t.Source
}

// A file is an upload that has arrived.
type file struct {
	*os.File
	name    string
	receipt *store.Upload
}

// spool leaves a body decompressed in a file that has no name, so that a kill leaves no payload behind.
func (u *Uploads) spool(body io.Reader, d *digest) (*os.File, error) {
	f, err := os.CreateTemp(u.Folder, "upload-")
	if err != nil {
		return nil, explainFull(err)
	}
	_ = os.Remove(f.Name()) // where that must wait, the folder is emptied at the next start
	in, release, err := packet.Decompressed(body)
	if err == nil {
		defer release()
		_, err = io.CopyBuffer(io.MultiWriter(d, writerFunc(func(b []byte) (int, error) {
			if !u.HasRoom() { // the database must keep its own
				return 0, stored(store.ErrFull)
			}
			n, err := f.Write(b)
			return n, stored(explainFull(err))
		})), struct{ io.Reader }{in}, make([]byte, 1<<20))
	}
	magic := make([]byte, 4)
	if _, _ = f.ReadAt(magic, 0); err == nil && packet.IsCompressed(magic) { // its readers would go on past the limit
		return nil, errors.Join(Refusal{fmt.Errorf("%s: it is compressed twice; send it compressed once", d.name)}, f.Close())
	}
	if err == nil {
		_, err = f.Seek(0, io.SeekStart)
	} else if _, isOurs := errors.AsType[storeError](err); !isOurs {
		err = cmp.Or(d.check(), error(Refusal{fmt.Errorf("%s: it is cut off or damaged (%w); send it again", d.name, err)}))
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

type writerFunc func([]byte) (int, error)

func (w writerFunc) Write(b []byte) (int, error) { return w(b) }

func explainFull(err error) error {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return store.ErrFull
	}
	return err
}

// take has prepare read a new file, and then runs what that returns in the file's transaction. The same bytes with another variant are another file.
func (u *Uploads) take(ctx context.Context, kind, variant, name string, limit quantity.Size, body io.Reader, prepare func(*file) (func(*store.Writer) error, error)) (*Receipt, error) {
	d := &digest{Hash: sha256.New(), name: name, limit: limit}
	spooled, err := u.spool(body, d)
	if err != nil {
		return nil, err
	}
	defer func() { _ = spooled.Close() }() // it has no name
	r := &Receipt{ID: hex.EncodeToString(d.Sum(nil)), Kind: kind, Stored: time.Now().UTC().Truncate(time.Second)}
	key := kind + "/" + r.ID + variant
	isKnown := func(from store.Source) (bool, error) {
		old, isFound, err := store.Uploads.Get(ctx, from, key)
		if isFound {
			r = &Receipt{old, true}
		}
		return isFound, stored(err)
	}
	if isFound, err := isKnown(u.Store); isFound || err != nil {
		return r, err
	}
	write, err := prepare(&file{spooled, name, &r.Upload})
	if err != nil {
		return nil, refusal(err)
	}
	err = u.Store.Import(ctx, func(w *store.Writer) error {
		if isFound, err := isKnown(w); isFound || err != nil { // it came twice at once
			return err
		} else if err := write(w); err != nil {
			return refusal(err)
		}
		return w.AddUpload(key, r.Upload)
	})
	return r, err
}

func refusal(err error) error {
	if _, isOurs := errors.AsType[storeError](err); isOurs || errors.Is(err, context.Canceled) {
		return err
	}
	return Refusal{err}
}

func (f *file) count(first, last time.Time) {
	r := f.receipt
	if r.Rows++; !first.IsZero() && (r.First.IsZero() || first.Before(r.First)) {
		r.First = first
	}
	if last.After(r.Last) {
		r.Last = last
	}
}

// Capture scores a pcap or pcapng file. Its addresses belong to whoever held them at its time.
func (u *Uploads) Capture(ctx context.Context, name string, body io.Reader) (*Receipt, error) {
	var stream *packet.Stream
	defer func() {
		if stream != nil {
			stream.Close()
		}
	}()
	return u.take(ctx, "capture", "", name, u.Limits.Capture, body, func(f *file) (write func(*store.Writer) error, err error) {
		input := packet.Input{Name: name, Reopens: true, Open: func() (io.ReadCloser, error) { return io.NopCloser(io.NewSectionReader(f, 0, math.MaxInt64)), nil }}
		input.MeasureLateness(math.MaxInt64)
		if stream, err = packet.OpenStream([]packet.Input{input}); err != nil {
			return nil, err
		}
		const longestCapture = 31 * quantity.Day
		start := stream.Start().UTC()
		labels, err := u.labelsDuring(ctx, store.Range{From: start.Add(-time.Minute), To: start.Add(longestCapture)})
		return func(w *store.Writer) error { return u.score(ctx, w, f, stream, labels) }, err
	})
}

func (u *Uploads) labelsDuring(ctx context.Context, r store.Range) (*Labels, error) {
	leases, err := u.Store.Leases(ctx, r)
	labels := *u.Labels
	labels.Directory = labels.Directory.WithLeases(leases)
	return &labels, stored(err)
}

func (u *Uploads) score(ctx context.Context, w *store.Writer, f *file, stream *packet.Stream, labels *Labels) error {
	config, batch := u.Pipeline, new(store.Batch)
	config.Directory, config.OpenFlows = labels.Directory, nil
	doubts := &pipeline.Doubts{Sink: pipeline.Each(func(r *pipeline.Record) (err error) {
		if r.Page == nil {
			f.count(r.First.UTC(), r.Last.UTC())
		}
		if labels.add(batch, r); batch.Rows() >= uploadRows {
			err, batch = w.Add(batch), new(store.Batch)
		}
		return stored(err)
	})}
	stats, err := pipeline.Run(ctx, config, stream, doubts)
	if err != nil {
		return err
	}
	f.receipt.Warnings = slices.Concat(stats.Warnings(), stream.Warnings, doubts.Warnings())
	return stored(w.Add(batch))
}
