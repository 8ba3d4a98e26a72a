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

// startsClassicHeader finds where files were joined by cat: a magic number, version 2.4, and two fields that are always 0.
func startsClassicHeader(b []byte) bool {
	for _, order := range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
		if magic := order.Uint32(b); magic == microsecondMagic || magic == nanosecondMagic {
			return order.Uint16(b[4:]) == 2 && order.Uint16(b[6:]) == 4 && order.Uint64(b[8:]) == 0
		}
	}
	return false
}

func (f *file) readRecord(frame *Frame) error {
	for {
		size, taken := f.takeRecord(frame)
		if taken {
			return nil
		}
		if header := f.buffer[f.at:]; size == classicHeaderSize && startsClassicHeader(header) {
			if err := f.readClassicHeader(header); err != nil {
				return err
			}
			continue
		}
		if captured := size - recordHeaderSize; captured > maxFrame {
			return f.damaged(fmt.Sprintf("a packet claims %d bytes, and the limit is %d", captured, maxFrame))
		}
		if err := f.fill(int(size)); err != nil {
			return err
		}
	}
}

// takeRecord reads the next record if the buffer holds it whole, and else says how many bytes it needs.
func (f *file) takeRecord(frame *Frame) (size uint64, taken bool) {
	b := f.buffer[f.at:]
	if len(b) < recordHeaderSize {
		return recordHeaderSize, false
	}
	times, lengths := binary.LittleEndian.Uint64(b), binary.LittleEndian.Uint64(b[8:]) // two fields each
	if f.bigEndian {
		times, lengths = bits.RotateLeft64(bits.ReverseBytes64(times), 32), bits.RotateLeft64(bits.ReverseBytes64(lengths), 32)
	}
	if size = recordHeaderSize + uint64(uint32(lengths)); size > uint64(len(b)) {
		return size, false
	} else if lengths == 0 && startsClassicHeader(b) {
		return classicHeaderSize, false
	}
	frame.Time = Time(uint32(times))*Time(time.Second) + Time(times>>32)*Time(f.classic.tick)
	frame.Link, frame.Length, frame.Data = f.classic.link, int(lengths>>32), b[recordHeaderSize:size]
	f.at += int(size)
	return size, true
}
