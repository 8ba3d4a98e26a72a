package table

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sync/errgroup"
)

const chunkSize = 1 << 20

// InChunks reads a table's rows on every core, and returns what read makes of each run of them, in order.
// read is told the most rows that it can get, and must keep only copies of their text.
func InChunks[T any](r *Reader, read func(rows *Reader, most int) (T, error)) ([]T, error) {
	type chunk struct {
		made T
		err  error
	}
	var chunks []*chunk
	var workers errgroup.Group
	var failed atomic.Bool
	var emptyRows atomic.Int64 // of the chunks that have no others
	workers.SetLimit(runtime.GOMAXPROCS(0))
	spare := make(chan []byte, runtime.GOMAXPROCS(0)+1)
	var left []byte
	for line, size, atEnd := r.skipped, 0, false; !atEnd && !failed.Load(); {
		var text []byte
		select {
		case text = <-spare:
		default:
		}
		c, before := new(chunk), line
		chunks = append(chunks, c)
		if text, left, atEnd, c.err = r.wholeRows(append(text[:0], left...), left); c.err != nil {
			break
		}
		lines := bytes.Count(text, []byte{'\n'})
		if line += lines; line > MaxCells/len(r.header) {
			c.err = fmt.Errorf("%s: it is over the limit of %d cells; split it, or leave out columns", r.name, MaxCells)
			break
		} else if size += len(text); line*len(r.header) > freeCells+cellsPerByte*size {
			c.err = fmt.Errorf("%s: its rows are far shorter than its header of %d columns; remove the columns that they lack", r.name, len(r.header))
			break
		}
		workers.Go(func() error {
			rows := &Reader{layout: r.layout, skipped: before}
			if bytes.IndexByte(text, '"') < 0 {
				rows.unquoted = unsafe.String(unsafe.SliceData(text), len(text))
			} else {
				rows = r.reader(bytes.NewReader(text), before)
			}
			if c.made, c.err = read(rows, lines+1); c.err == nil && !rows.hasBegun && emptyRows.Add(int64(lines)) > maxEmptyRows {
				c.err = r.named(errEmptyRows)
			}
			if c.err != nil {
				failed.Store(true)
			}
			spare <- text
			return nil
		})
	}
	_ = workers.Wait() // the chunks have the errors, so that the first in the file is reported
	all := make([]T, len(chunks))
	for i, c := range chunks {
		if all[i] = c.made; c.err != nil {
			return nil, c.err
		}
	}
	return all, nil
}

// wholeRows reads on to a line end outside quotes, and puts what it has read beyond that in left.
func (r *Reader) wholeRows(text, left []byte) (whole, rest []byte, atEnd bool, err error) {
	for len(text) < maxRowSize {
		filled := len(text)
		text = slices.Grow(text, chunkSize)[:filled+chunkSize]
		for err == nil && filled < len(text) {
			var n int
			n, err = r.rest.Read(text[filled:])
			filled += n
		}
		if errors.Is(err, io.EOF) {
			return text[:filled], nil, true, nil
		} else if err != nil {
			return nil, nil, false, r.named(explainRead(err))
		}
		for end, quotes := len(text)-1, bytes.Count(text, []byte{'"'}); end >= 0; end-- {
			if text[end] == '"' {
				quotes--
			} else if text[end] == '\n' && quotes%2 == 0 {
				return text[:end+1], append(left[:0], text[end+1:]...), false, nil
			}
		}
	}
	return nil, nil, false, r.named(errLongRow)
}
