package table

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
)

// A tornRow is an error that spoils one row, and not those after it.
type tornRow struct{ error }

func (t tornRow) Unwrap() error { return t.error }

// readLine takes one line for a row, so that a quote which is never closed doesn't swallow a live table.
func (r *Reader) readLine() error {
	var text strings.Builder
	err := bufio.ErrBufferFull
	for errors.Is(err, bufio.ErrBufferFull) {
		var part []byte
		part, err = r.rest.ReadSlice('\n')
		if text.Write(part); text.Len() >= maxRowSize {
			return r.named(errLongRow)
		}
	}
	line := text.String()
	switch {
	case err != nil && (line == "" || !errors.Is(err, io.EOF)):
		return r.explain(err)
	case !strings.Contains(line, `"`):
		r.unquoted = line
		return r.readUnquoted()
	}
	r.row, err = newCSV(strings.NewReader(line), r.separator).Read()
	if err != nil {
		err = r.explain(err)
	}
	if r.skipped++; err != nil {
		return err
	}
	return r.clean()
}

// A rewinder keeps what was read since the last whole JSON object, since a decoder may take the next objects for parts of a torn one.
type rewinder struct {
	in     io.Reader
	kept   []byte
	given  int   // of kept
	offset int64 // of kept, in what the present decoder has read
	err    error
}

func (r *rewinder) fill() {
	r.kept = slices.Grow(r.kept, 4<<10)
	n, err := r.in.Read(r.kept[len(r.kept):cap(r.kept)])
	r.kept, r.err = r.kept[:len(r.kept)+n], err
}

func (r *rewinder) Read(b []byte) (int, error) {
	for r.given == len(r.kept) {
		if r.err != nil {
			return 0, r.err
		}
		r.fill()
	}
	n := copy(b, r.kept[r.given:])
	r.given += n
	return n, nil
}

func (r *rewinder) forgetBefore(offset int64) {
	n := int(offset - r.offset)
	r.kept, r.given, r.offset = r.kept[n:], r.given-n, offset
}

// An object inside another is indented, or follows a colon, a comma or a bracket.
var outerObject = regexp.MustCompile(`[\n}]\{`)

// skipObject goes to the first object after the start of the torn one, or to the end.
func (r *rewinder) skipObject() {
	r.kept, r.given, r.offset = bytes.TrimLeft(r.kept, " \t\r\n"), 0, 0
	for {
		if found := outerObject.FindIndex(r.kept); found != nil {
			r.kept = r.kept[found[0]+1:]
			return
		} else if r.err != nil {
			r.kept = nil
			return
		}
		r.kept = r.kept[max(len(r.kept)-1, 0):]
		r.fill()
	}
}
