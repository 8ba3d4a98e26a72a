package packet

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"slices"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/klauspost/pgzip"
)

// Limits on what a capture file may ask us to hold in memory.
const (
	maxFrame      = 1 << 20 // twice Linux's largest offloaded segment
	maxBlock      = 16 << 20
	maxZstdWindow = 128 << 20 // what zstd itself decodes by default
	maxInterfaces = 1 << 16
)

// A Frame is one record of a capture file.
type Frame struct {
	Time   Time
	Link   LinkType
	Length int    // bytes on the wire
	Data   []byte // bytes captured
}

var (
	errNotCapture = errors.New("not a capture: it starts like neither pcap nor pcapng; give a file written by tcpdump or Wireshark, plain, gzip or zstd")
	errEmpty      = errors.New("not a capture: it is empty; check that the capture was written")
)

// A file reads the frames of one pcap or pcapng file.
type file struct {
	in      io.Reader
	release func()
	buffers *Buffers
	buffer  []byte
	at      int   // the next unread byte in buffer
	base    int64 // where buffer starts in the uncompressed file
	lent    bool  // a frame that was handed out points into buffer
	inError error // why in gives no more

	nextGeneration bool
	bigEndian      bool
	classic        classicHeader
	interfaces     []captureInterface
	latest         Time
}

// newFile reads the start of a capture, through gzip or zstd where it is compressed.
func newFile(in io.Reader, buffers *Buffers) (*file, error) {
	in, release, err := Decompressed(in)
	if err != nil {
		return nil, err
	}
	f := &file{in: in, release: release, buffers: buffers}
	if err := f.readHeader(); err != nil {
		f.close()
		return nil, err
	}
	return f, nil
}

// Decompressed reads through gzip or zstd where a file starts as those do. release must follow.
func Decompressed(file io.Reader) (plain io.Reader, release func(), err error) {
	in := bufio.NewReaderSize(file, 16)
	magic, _ := in.Peek(4) // a failure shows again on the first read
	switch {
	case bytes.HasPrefix(magic, []byte{0x1f, 0x8b}):
		const readAhead = 8 // buffers, which another core fills
		reader, err := pgzip.NewReaderN(bufio.NewReaderSize(in, bufferSize), bufferSize, readAhead)
		if err != nil {
			return nil, nil, fmt.Errorf("its gzip header is damaged (%w); copy the file again", err)
		}
		return reader, func() { _ = reader.Close() }, nil // its errors have come through Read
	case isZstd(magic):
		reader, err := zstd.NewReader(in, zstd.WithDecoderMaxWindow(maxZstdWindow), zstd.WithDecoderLowmem(false))
		if err != nil {
			return nil, nil, err
		}
		return reader, reader.Close, nil
	}
	return in, func() {}, nil
}

// IsCompressed goes by a file's first four bytes.
func IsCompressed(magic []byte) bool {
	return bytes.HasPrefix(magic, []byte{0x1f, 0x8b}) || isZstd(magic)
}

// StartsCapture reports whether a file's first kilobytes are meant as a capture. Only captures are read through zstd.
func StartsCapture(start []byte) bool {
	if unzipped, err := gzip.NewReader(bytes.NewReader(start)); err == nil {
		start, _ = io.ReadAll(io.LimitReader(unzipped, 4))
	}
	if len(start) < 4 {
		return false
	}
	magics := []uint32{microsecondMagic, nanosecondMagic, sectionBlock}
	return isZstd(start) || slices.Contains(magics, binary.LittleEndian.Uint32(start)) || slices.Contains(magics, binary.BigEndian.Uint32(start))
}

// isZstd also knows the skippable frame that parallel compressors write first.
func isZstd(magic []byte) bool {
	if len(magic) < 4 {
		return false
	}
	word := binary.LittleEndian.Uint32(magic)
	return word == 0xfd2fb528 || word&^0xf == 0x184d2a50
}

func (f *file) readHeader() error {
	magic, err := f.peek(4)
	switch {
	case errors.Is(err, io.EOF):
		return errEmpty
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errNotCapture
	case err != nil:
		return err
	}
	if f.nextGeneration = binary.BigEndian.Uint32(magic) == sectionBlock; f.nextGeneration {
		_, err = f.readBlock(new(Frame))
	} else {
		err = f.readClassicHeader(magic)
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("not a capture: it ends inside its header; copy the file again")
	}
	return err
}

func (f *file) readFrame(frame *Frame) error {
	if f.nextGeneration {
		return f.readFrameBlock(frame)
	}
	return f.readRecord(frame)
}

// peek returns the next n bytes and leaves them unread.
func (f *file) peek(n int) ([]byte, error) {
	if len(f.buffer)-f.at < n {
		if err := f.fill(n); err != nil {
			return nil, err
		}
	}
	return f.buffer[f.at : f.at+n], nil
}

// fill moves to a new buffer, since earlier frames may still point into the old one.
// It always fills the buffer, so that batches don't depend on how a pipe delivers.
func (f *file) fill(n int) error {
	if f.inError == nil {
		buffer := f.buffers.get(n)
		filled := copy(buffer, f.buffer[f.at:])
		for filled < len(buffer) && f.inError == nil {
			var read int
			read, f.inError = f.in.Read(buffer[filled:])
			filled += read
		}
		f.buffers.put(f.buffer, f.lent)
		f.base += int64(f.at)
		f.buffer, f.at, f.lent = buffer[:filled], 0, false
	}
	unread := len(f.buffer) - f.at
	switch {
	case unread >= n:
		return nil
	case errors.Is(f.inError, io.EOF) && unread == 0:
		return io.EOF
	case errors.Is(f.inError, io.EOF), errors.Is(f.inError, io.ErrUnexpectedEOF):
		return io.ErrUnexpectedEOF
	case errors.Is(f.inError, zstd.ErrWindowSizeExceeded):
		return fmt.Errorf("its zstd window is over the limit of %d MiB; pipe it through zstd -dc --long=31", maxZstdWindow>>20)
	}
	return fmt.Errorf("can't read past byte %d (%w); copy the file again", f.offset(), f.inError)
}

func (f *file) offset() int64 { return f.base + int64(f.at) }

func (f *file) damaged(cause string) error {
	return fmt.Errorf("damaged at byte %d: %s; analyze its first %d bytes (head -c), or repair it with pcapfix", f.offset(), cause, f.offset())
}

func (f *file) close() {
	go f.release() // it waits for a read ahead, which a quiet pipe never ends
	f.buffers.put(f.buffer, f.lent)
	f.buffer = nil
}

func (f *file) uint16(b []byte) uint16 {
	v := binary.LittleEndian.Uint16(b)
	if f.bigEndian {
		return bits.ReverseBytes16(v)
	}
	return v
}

func (f *file) uint32(b []byte) uint32 {
	v := binary.LittleEndian.Uint32(b)
	if f.bigEndian {
		return bits.ReverseBytes32(v)
	}
	return v
}
