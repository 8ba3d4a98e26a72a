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

// A Source is a table's bytes: CSV, TSV, JSON, JSON Lines, ARFF, Parquet or xlsx, gzipped or not.
type Source struct {
	Name string
	In   io.Reader
	// Encoding is that of text without a byte-order mark. It is UTF-8 if nil.
	Encoding encoding.Encoding
	Dialect
}

// A Dialect is what a caller knows of a source beyond the usual formats. Any part may be nil.
type Dialect struct {
	// Suffices makes the source live: rows are handed on as they arrive, once it finds a header and a row in the lines so far.
	Suffices func(start string) bool
	// Skip is told of each row of a live source that is torn, which is then left out. A torn first row is an error all the same.
	Skip func(error)
	// Expected are columns that live JSON has, though its first object may lack them.
	Expected []string
	// Unnest turns a JSON object into any number of rows.
	Unnest func(object []Field) ([][]Field, error)
	// Recognise returns the rows of text in a format of the caller's own, or nil for any other.
	Recognise func(start string, lines *bufio.Scanner) NextRow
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
	isSheet   bool
	nominal   map[string]bool         // the columns that the file says are text
	suffices  func(start string) bool // nil unless it is live
}

// sample returns the start, which is all there is to go by before reading on.
func (s *stream) sample() (string, error) {
	var peeked []byte
	var err error
	if s.suffices == nil {
		peeked, err = s.Peek(sampleSize)
	}
	for err == nil && len(peeked) < sampleSize {
		peeked, err = s.Peek(max(len(peeked)+1, s.Buffered()))
		if lines := string(peeked[:bytes.LastIndexByte(peeked, '\n')+1]); jsonStart.Match(peeked) {
			break
		} else if err == nil && (s.suffices(lines) || strings.Count(lines, "\n") > maxTitleLines) {
			return lines, nil
		}
	}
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
	in, size := buffered(src.In), sizeOf(src.In)
	if magic, _ := in.Peek(2); string(magic) == "\x1f\x8b" { // a failure shows again on the first read
		unzipped, err := gzip.NewReader(in)
		if err != nil {
			return nil, fmt.Errorf("its gzip header is damaged (%w); copy the file again", err)
		}
		in, size = buffered(unzipped), unknownSize
	}
	switch magic, _ := in.Peek(4); string(magic) {
	case "PAR1":
		return convertWhole(in, size, -1, parquetRows)
	case "PK\x03\x04":
		s, err := convertWhole(in, size, 0, sheetRows)
		if err == nil {
			s.isSheet = true
		}
		return s, err
	case "\xd0\xcf\x11\xe0":
		return nil, errors.New("it is an old or protected Excel file; save it as xlsx or CSV")
	}
	decoder := transform.Transformer(transform.Nop)
	if src.Encoding != nil {
		decoder = src.Encoding.NewDecoder()
	}
	s := &stream{Reader: buffered(transform.NewReader(in, unicode.BOMOverride(decoder))), unit: "line", suffices: src.Suffices}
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
		next, err := jsonRows(s.Reader, size, strings.TrimSpace(sample)[0] == '[', src)
		return convert(next, -1, src.Suffices != nil), err
	case arffStart.MatchString(sample):
		return convertARFF(s.Reader)
	case src.Recognise != nil:
		if next := src.Recognise(sample, bufio.NewScanner(s.Reader)); next != nil {
			return convert(next, -1, src.Suffices != nil), nil
		}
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

// A NextRow returns a format's header, then its rows, and then io.EOF.
type NextRow func() ([]string, error)

type converter struct {
	next   NextRow
	text   bytes.Buffer
	err    error
	isLive bool // so it must not wait for a second row
}

func convert(next NextRow, skipped int, isLive bool) *stream {
	s := &stream{Reader: buffered(&converter{next: next, isLive: isLive}), unit: "row", skipped: skipped, converted: true}
	if isLive {
		s.suffices = func(start string) bool { return strings.Count(start, "\n") > 1 }
	}
	return s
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
	for c.err == nil && (c.text.Len() == 0 || c.text.Len() < len(b) && !c.isLive) {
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

func convertWhole(in io.Reader, size int64, skipped int, open func([]byte) (NextRow, error)) (*stream, error) {
	in, size, err := within(maxWholeSize, in, size)
	if err != nil {
		return nil, err
	}
	whole := make([]byte, size)
	n, err := io.ReadFull(in, whole)
	if whole = whole[:n]; err != nil && !errors.Is(err, io.ErrUnexpectedEOF) { // standard input may start within a file
		return nil, err
	}
	next, err := safely(func() (NextRow, error) { return open(whole) })
	return convert(next, skipped, false), err
}
