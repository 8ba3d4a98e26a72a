package table

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"io/fs"

	"github.com/klauspost/compress/s2"
)

const (
	maxTitleLines = 100
	maxColumns    = 20_000
	// maxRowSize stops a quote that is never closed, or a file that is no table, from filling memory.
	maxRowSize = 16 << 20
	// maxEmptyRows is twice the rows of a spreadsheet, which may save them all.
	maxEmptyRows = 1 << 21
	// maxWholeSize bounds the formats that can only be read whole: Parquet, xlsx and JSON.
	maxWholeSize = 2 << 30
	// MaxCells bounds a table that is held whole. They take 8 GB.
	MaxCells = 1 << 30
	// A row may leave out its last cells, which take memory all the same.
	freeCells, cellsPerByte = 1 << 26, 16
)

var (
	errLongTitle  = fmt.Errorf("its title is over the limit of %d lines; remove what is above the header", maxTitleLines)
	errLongHeader = fmt.Errorf("its title and header are over the limit of %d KiB; shorten them, or leave out columns", sampleSize>>10)
	errTooWide    = fmt.Errorf("it has over %d columns; a row should be one case and a column one feature", maxColumns)
	errLongRow    = fmt.Errorf("a row is over the limit of %d MiB; look for a quote that is not closed", maxRowSize>>20)
	errEmptyRows  = fmt.Errorf("it has over %d empty rows or repeated headers; remove them", maxEmptyRows)
	errTooLarge   = fmt.Errorf("it is over this format's limit of %d GiB; save it as CSV", maxWholeSize>>30)
)

// A rowLimiter stops a csv.Reader within a row, since that keeps all of it, and 32 bytes for each cell.
type rowLimiter struct {
	in               io.Reader
	separator        byte
	size, separators int
	err              error
}

func (l *rowLimiter) startRow() { l.size, l.separators = 0, 0 }

func (l *rowLimiter) Read(b []byte) (int, error) {
	const mostSeparators = 1 << 20 // far over maxColumns, since a quoted cell may hold some
	n, err := l.in.Read(b)
	if l.size += n; l.size <= sampleSize {
		return n, err
	}
	l.separators += bytes.Count(b[:n], []byte{l.separator})
	switch {
	case l.size > maxRowSize && len(bytes.Trim(b[:n], "\r\n")) == 0: // csv skips those within one read
		l.err = errEmptyRows
	case l.size > maxRowSize:
		l.err = errLongRow
	case l.separators > mostSeparators && l.separators > l.size/2:
		l.err = errTooWide
	}
	return n, cmp.Or(l.err, err)
}

const unknownSize = -1

func sizeOf(in io.Reader) int64 {
	if file, ok := in.(fs.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			return info.Size()
		}
	}
	return unknownSize
}

// within refuses input over a limit before any of it is parsed, and returns the same bytes with their number.
// Input of unknown size waits compressed, so that a small file which unpacks without end takes little memory.
func within(limit int64, in io.Reader, size int64) (_ io.Reader, _ int64, err error) {
	if size == unknownSize {
		var held blocks
		packer := s2.NewWriter(&held, s2.WriterConcurrency(1))
		size, err = io.Copy(packer, io.LimitReader(in, limit+1))
		err, in = cmp.Or(err, packer.Close()), s2.NewReader(io.MultiReader(held...))
	}
	if size > limit {
		return nil, 0, errTooLarge
	}
	return in, size, err
}

// blocks grow without being copied, as one buffer would be.
type blocks []io.Reader

func (b *blocks) Write(block []byte) (int, error) {
	*b = append(*b, bytes.NewReader(bytes.Clone(block)))
	return len(block), nil
}
