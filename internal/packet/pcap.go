package packet

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"time"
)

const (
	microsecondMagic  = 0xa1b2c3d4
	nanosecondMagic   = 0xa1b23c4d
	classicHeaderSize = 24
	recordHeaderSize  = 16
)

type classicHeader struct {
	link LinkType
	tick time.Duration
}

func (f *file) readClassicHeader(start []byte) error {
	magic := binary.LittleEndian.Uint32(start)
	if f.bigEndian = start[0] == 0xa1; f.bigEndian {
		magic = bits.ReverseBytes32(magic)
	}
	switch magic {
	case microsecondMagic:
		f.classic.tick = time.Microsecond
	case nanosecondMagic:
		f.classic.tick = time.Nanosecond
	default:
		return errNotCapture
	}
	header, err := f.peek(classicHeaderSize)
	if err != nil {
		return err
	}
	f.at += classicHeaderSize
	f.classic.link = LinkType(f.uint32(header[20:])) // the high half describes the frame check sequence
	return f.classic.link.check()
}

func (f *file) readRecord(frame *Frame) error {
	if err := f.need(recordHeaderSize); err != nil {
		return err
	}
	header := (*[recordHeaderSize]byte)(f.buffer[f.at:])
	captured := f.uint32(header[8:])
	if captured > maxFrame {
		return f.damaged(fmt.Sprintf("a packet claims %d bytes, and the limit is %d", captured, maxFrame))
	}
	frame.Time = Time(time.Duration(f.uint32(header[:]))*time.Second + time.Duration(f.uint32(header[4:]))*f.classic.tick)
	frame.Link, frame.Length = f.classic.link, int(f.uint32(header[12:]))
	size := recordHeaderSize + int(captured)
	if err := f.need(size); err != nil {
		return err
	}
	frame.Data = f.buffer[f.at+recordHeaderSize : f.at+size]
	f.at += size
	return nil
}
