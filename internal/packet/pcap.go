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
	header, err := f.peek(recordHeaderSize)
	if err != nil {
		return err
	}
	captured := f.uint32(header[8:])
	if captured > maxFrame {
		return f.damaged(fmt.Sprintf("a packet claims %d bytes, and the limit is %d", captured, maxFrame))
	}
	record, err := f.peek(recordHeaderSize + int(captured))
	if err != nil {
		return err
	}
	f.at += len(record)
	frame.Time = Time(time.Duration(f.uint32(record))*time.Second + time.Duration(f.uint32(record[4:]))*f.classic.tick)
	frame.Link = f.classic.link
	frame.Length = int(f.uint32(record[12:]))
	frame.Data = record[recordHeaderSize:]
	return nil
}
