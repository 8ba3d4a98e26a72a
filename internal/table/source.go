package table

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxWholeSize bounds the formats that can only be read whole: Parquet, xlsx and JSON.
const maxWholeSize = 2 << 30

// A Source is a table's bytes: CSV, TSV, JSON, JSON Lines, ARFF, Parquet or xlsx, gzipped or not.
type Source struct {
	Name string
	In   io.Reader
	// Encoding is that of text without a byte-order mark. It is UTF-8 if nil.
	Encoding encoding.Encoding
}

// ParseEncoding takes the names that browsers know.
func ParseEncoding(name string) (encoding.Encoding, error) {
	e, err := htmlindex.Get(name)
	if err != nil {
		return nil, errors.New("not a known encoding; write it like windows-1252, iso-8859-2, shift_jis or gbk")
	}
	if e == unicode.UTF8 { // its decoder would hide bytes that are not
		return nil, nil
	}
	return e, nil
}

// A stream is a source as CSV text. Every other format is turned into that, so that cells are read in one way.
type stream struct {
	*bufio.Reader
	unit      string // what a place is counted in
	skipped   int    // what to add to a line's number
	converted bool
	nominal   map[string]bool // the columns that the file says are text
}

// sample returns the start, which is all there is to go by before reading on.
func (s *stream) sample() (string, error) {
	peeked, err := s.Peek(sampleSize)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return string(peeked), err
}

func buffered(in io.Reader) *bufio.Reader { return bufio.NewReaderSize(in, sampleSize) }

var (
	jsonStart = regexp.MustCompile(`^\s*(\[\s*)?\{\s*"`)
	arffStart = regexp.MustCompile(`^(?i)(\s|%.*)*@relation\s`)
)

func (src Source) open() (*stream, error) {
	in := buffered(src.In)
	if magic, _ := in.Peek(2); string(magic) == "\x1f\x8b" { // a failure shows again on the first read
		unzipped, err := gzip.NewReader(in)
		if err != nil {
			return nil, fmt.Errorf("its gzip header is damaged (%w); copy the file again", err)
		}
		in = buffered(unzipped)
	}
	switch magic, _ := in.Peek(4); string(magic) {
	case "PAR1":
		return convertWhole(in, -1, parquetRows)
	case "PK\x03\x04":
		return convertWhole(in, 0, sheetRows)
	case "\xd0\xcf\x11\xe0":
		return nil, errors.New("it is an old or protected Excel file; save it as xlsx or CSV")
	}
	decoder := transform.Transformer(transform.Nop)
	if src.Encoding != nil {
		decoder = src.Encoding.NewDecoder()
	}
	s := &stream{Reader: buffered(transform.NewReader(in, unicode.BOMOverride(decoder))), unit: "line"}
	sample, err := s.sample()
	if err != nil {
		return nil, err
	}
	if strings.Contains(sample, "\r") && !strings.Contains(sample, "\n") {
		s.Reader, sample = buffered(returnsAsNewlines{s.Reader}), strings.ReplaceAll(sample, "\r", "\n")
	}
	switch {
	case strings.ContainsRune(sample[:min(len(sample), 8)], 0):
		return nil, errors.New("not UTF-8 text; " + useEncoding)
	case jsonStart.MatchString(sample):
		return convertWhole(s.Reader, -1, jsonRows)
	case arffStart.MatchString(sample):
		return convertARFF(s.Reader)
	}
	return s, nil
}

const useEncoding = "name its encoding with --encoding, such as windows-1252, or save it as UTF-8"

// returnsAsNewlines reads the line ends that Excel still writes as "CSV (Macintosh)".
type returnsAsNewlines struct{ io.Reader }

func (r returnsAsNewlines) Read(b []byte) (int, error) {
	n, err := r.Reader.Read(b)
	copy(b, bytes.ReplaceAll(b[:n], []byte("\r"), []byte("\n")))
	return n, err
}

// A nextRow returns a format's header, then its rows, and then io.EOF.
type nextRow func() ([]string, error)

type converter struct {
	next nextRow
	text bytes.Buffer
	err  error
}

// safely turns a library's panic on a damaged file into an error.
func safely[T any](read func() (T, error)) (result T, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("it is damaged (%v); save it again", cause)
		}
	}()
	return read()
}

func (c *converter) Read(b []byte) (int, error) {
	out := csv.NewWriter(&c.text)
	for c.text.Len() < len(b) && c.err == nil {
		var row []string
		if row, c.err = safely(c.next); c.err == nil {
			_ = out.Write(row) // a buffer takes everything
			out.Flush()
		}
	}
	if c.text.Len() == 0 {
		return 0, c.err
	}
	return c.text.Read(b)
}

func convertWhole(in io.Reader, skipped int, open func([]byte) (nextRow, error)) (*stream, error) {
	whole, err := io.ReadAll(io.LimitReader(in, maxWholeSize))
	if err != nil {
		return nil, err
	}
	if len(whole) == maxWholeSize {
		return nil, fmt.Errorf("it is over this format's limit of %d GiB; save it as CSV", maxWholeSize>>30)
	}
	next, err := safely(func() (nextRow, error) { return open(whole) })
	return &stream{Reader: buffered(&converter{next: next}), unit: "row", skipped: skipped, converted: true}, err
}
