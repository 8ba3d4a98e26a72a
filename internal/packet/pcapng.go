package packet

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"time"
)

// Block types and options, from draft-ietf-opsawg-pcapng.
const (
	sectionBlock        = 0x0a0d0d0a
	interfaceBlock      = 1
	obsoletePacketBlock = 2
	simplePacketBlock   = 3
	enhancedPacketBlock = 6

	byteOrderMagic   = 0x1a2b3c4d
	resolutionOption = 9
	offsetOption     = 14
	blockOverhead    = 12 // the type, and the length before and after
)

// maxSeconds is the last second of a pcap file's clock, in 2106. It leaves a Time room to add to.
const maxSeconds = math.MaxUint32

type captureInterface struct {
	link           LinkType
	snapLength     uint32
	ticksPerSecond uint64
	offsetSeconds  int64
}

// time converts a timestamp, clamped to the years that a pcap file can hold.
func (c *captureInterface) time(ticks uint64) Time {
	high, low := bits.Mul64(ticks%c.ticksPerSecond, uint64(time.Second))
	nanoseconds, _ := bits.Div64(high, low, c.ticksPerSecond)
	seconds := int64(min(ticks/c.ticksPerSecond, maxSeconds)) + c.offsetSeconds
	return Time(min(max(seconds, 0), maxSeconds))*Time(time.Second) + Time(nanoseconds)
}

// readFrameBlock reads blocks up to the next that holds a packet.
func (f *file) readFrameBlock(frame *Frame) error {
	for {
		if isFrame, err := f.readBlock(frame); isFrame || err != nil {
			return err
		}
	}
}

// readBlock reads one block, and fills frame if it holds a packet.
func (f *file) readBlock(frame *Frame) (isFrame bool, err error) {
	block, err := f.peek(blockOverhead)
	if err != nil {
		return false, err
	}
	kind := f.uint32(block)
	if kind == sectionBlock {
		f.bigEndian = binary.BigEndian.Uint32(block[8:]) == byteOrderMagic
		if f.uint32(block[8:]) != byteOrderMagic {
			return false, f.damaged("a section header has no byte order")
		}
		f.interfaces = f.interfaces[:0]
	}
	size := f.uint32(block[4:])
	if size < blockOverhead || size > maxBlock {
		return false, f.damaged(fmt.Sprintf("a block claims %d bytes, and must have %d to %d", size, blockOverhead, maxBlock))
	}
	if block, err = f.peek(int(size)); err != nil {
		return false, err
	}
	if f.uint32(block[size-4:]) != size {
		return false, f.damaged("a block's two lengths differ")
	}
	body, whole := block[8:size-4], true
	switch kind {
	case interfaceBlock:
		whole = f.addInterface(body)
	case enhancedPacketBlock, obsoletePacketBlock:
		isFrame, whole = true, f.readPacketBlock(kind, body, frame)
	case simplePacketBlock:
		isFrame, whole = true, f.readSimplePacketBlock(body, frame)
	}
	if !whole {
		return false, f.damaged("a block's fields don't fit its length or its section's interfaces")
	}
	f.at += int(size)
	return isFrame, nil
}

func (f *file) addInterface(body []byte) bool {
	if len(body) < 8 || len(f.interfaces) == maxInterfaces {
		return false
	}
	c := captureInterface{link: LinkType(f.uint16(body)), snapLength: f.uint32(body[4:]), ticksPerSecond: 1e6}
	for options := body[8:]; len(options) >= 4; {
		code, size := f.uint16(options), int(f.uint16(options[2:]))
		if options = options[4:]; size > len(options) {
			return false
		}
		switch {
		case code == resolutionOption && size == 1:
			c.ticksPerSecond = ticksPerSecond(options[0])
		case code == offsetOption && size == 8:
			offset := binary.LittleEndian.Uint64(options)
			if f.bigEndian {
				offset = bits.ReverseBytes64(offset)
			}
			c.offsetSeconds = min(max(int64(offset), -maxSeconds), maxSeconds)
		}
		options = options[min((size+3)&^3, len(options)):]
	}
	f.interfaces = append(f.interfaces, c)
	return true
}

// ticksPerSecond reads a negative power of 10 or, with the high bit set, of 2.
func ticksPerSecond(resolution byte) uint64 {
	if resolution&0x80 != 0 {
		return 1 << min(resolution&0x7f, 63)
	}
	return uint64(math.Pow10(int(min(resolution, 18))))
}

func (f *file) readPacketBlock(kind uint32, body []byte, frame *Frame) bool {
	if len(body) < 20 {
		return false
	}
	index, captured := f.uint32(body), f.uint32(body[12:])
	if kind == obsoletePacketBlock {
		index = uint32(f.uint16(body))
	}
	if index >= uint32(len(f.interfaces)) || captured > uint32(len(body)-20) {
		return false
	}
	c := &f.interfaces[index]
	f.latest = c.time(uint64(f.uint32(body[4:]))<<32 | uint64(f.uint32(body[8:])))
	*frame = Frame{Time: f.latest, Link: c.link, Length: int(f.uint32(body[16:])), Data: body[20 : 20+captured]}
	return true
}

// readSimplePacketBlock gives the packet, which has no time, that of the one before.
func (f *file) readSimplePacketBlock(body []byte, frame *Frame) bool {
	if len(body) < 4 || len(f.interfaces) == 0 {
		return false
	}
	c, length := &f.interfaces[0], f.uint32(body)
	captured := min(length, uint32(len(body)-4))
	if c.snapLength > 0 {
		captured = min(captured, c.snapLength)
	}
	*frame = Frame{Time: f.latest, Link: c.link, Length: int(length), Data: body[4 : 4+captured]}
	return true
}
