package packet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"os"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

const (
	// blockTimeout is how long the kernel fills one block at most, and so how long a quiet ring holds up the others.
	blockTimeout = 10 * time.Millisecond
	// With ringBlocks, a ring outlasts a stall of ten seconds at a low rate.
	ringBlocks    = 1024
	smallestBlock = 2 * SnapLength

	never Time = math.MaxInt64
	// newGroup has the kernel choose a fan-out group that no other program uses.
	newGroup = (unix.PACKET_FANOUT_HASH | unix.PACKET_FANOUT_FLAG_UNIQUEID) << 16
)

var (
	keepNothing = []bpf.Instruction{bpf.RetConstant{}}
	// keepFrames leaves out what a loopback interface sends, since it also receives that.
	keepFrames = []bpf.Instruction{
		bpf.LoadExtension{Num: bpf.ExtLinkLayerType},
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: unix.ARPHRD_LOOPBACK, SkipFalse: 2},
		bpf.LoadExtension{Num: bpf.ExtType},
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: unix.PACKET_OUTGOING, SkipTrue: 1},
		bpf.RetConstant{Val: SnapLength},
		bpf.RetConstant{},
	}
)

// A ring is a packet socket with TPACKET_V3's blocks. Frames are read where the kernel put them, and their
// blocks given back later. gopacket's afpacket can't do that, nor look at a ring without waiting.
type ring struct {
	// The block being read, the place and time of its next frame, and the frames left.
	block []byte
	at    uint32
	left  uint32
	time  Time
	// holeAt is when frames began to be missed. The first frame after it resumes the capture.
	holeAt Time

	tap         *tap
	socket      int
	memory      []byte
	blockSize   int
	oldest      int    // the first of the blocks that we hold
	held, spent int    // of which spent are read, but not yet passed on to the stream's buffers
	followsHole []bool // by block, for its next filling
	dropped     bool   // since blocks were last given back
	stopped     bool
	loaded      int  // blocks since the reader last slept
	fetched     int  // blocks ahead that are in the cache
	sum         byte // keeps those reads from being optimised away
}

type frameHeader struct {
	unix.Tpacket3Hdr
	link unix.RawSockaddrLinklayer
}

// openRing returns a ring that keeps nothing yet.
func openRing(t *tap, index, size int) (*ring, error) {
	socket, err := packetSocket()
	if err != nil {
		return nil, err
	}
	blockSize := max(1<<bits.Len(uint(size/ringBlocks))/2, smallestBlock, os.Getpagesize())
	r := &ring{tap: t, socket: socket, blockSize: blockSize, followsHole: make([]bool, size/blockSize), holeAt: never}
	if err := r.setUp(index); err != nil {
		r.close()
		return nil, err
	}
	return r, nil
}

func (r *ring) setUp(index int) (err error) {
	size, blocks := uint32(r.blockSize), uint32(r.blocks())
	err = errors.Join(r.filter(keepNothing), unix.SetsockoptInt(r.socket, unix.SOL_PACKET, unix.PACKET_VERSION, unix.TPACKET_V3))
	if err == nil {
		err = unix.SetsockoptTpacketReq3(r.socket, unix.SOL_PACKET, unix.PACKET_RX_RING, &unix.TpacketReq3{
			Block_size: size, Block_nr: blocks, Frame_size: size, Frame_nr: blocks, Retire_blk_tov: uint32(blockTimeout.Milliseconds()),
		})
	}
	if err == nil {
		r.memory, err = unix.Mmap(r.socket, 0, int(size*blocks), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	}
	if err != nil {
		return fmt.Errorf("the kernel gives no ring of %d KiB (%w); ask for a smaller buffer", size*blocks>>10, err)
	}
	everyProtocol := binary.NativeEndian.Uint16([]byte{0, unix.ETH_P_ALL})
	if err = unix.Bind(r.socket, &unix.SockaddrLinklayer{Protocol: everyProtocol, Ifindex: index}); err == nil {
		err = unix.SetsockoptPacketMreq(r.socket, unix.SOL_PACKET, unix.PACKET_ADD_MEMBERSHIP, &unix.PacketMreq{Ifindex: int32(index), Type: unix.PACKET_MR_PROMISC})
	}
	if err != nil {
		return fmt.Errorf("can't listen to all its traffic (%w); check it with `ip link`", err)
	}
	return nil
}

// join enters a fan-out group, and returns it for the next ring.
func (r *ring) join(group int) (int, error) {
	err := unix.SetsockoptInt(r.socket, unix.SOL_PACKET, unix.PACKET_FANOUT, group)
	if err == nil {
		group, err = unix.GetsockoptInt(r.socket, unix.SOL_PACKET, unix.PACKET_FANOUT)
	}
	if err != nil {
		return 0, fmt.Errorf("can't share it among rings (%w); set the fan-out to 1", err)
	}
	return group, nil
}

func (r *ring) filter(program []bpf.Instruction) error {
	raw, err := bpf.Assemble(program)
	if err != nil {
		return err
	}
	first := (*unix.SockFilter)(unsafe.Pointer(&raw[0]))
	return os.NewSyscallError("attaching a filter", unix.SetsockoptSockFprog(r.socket, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &unix.SockFprog{Len: uint16(len(raw)), Filter: first}))
}

// stop lets no more frames in. Those that are in can still be read.
func (r *ring) stop() {
	r.stopped = r.stopped || r.filter(keepNothing) == nil
}

// isBoundTo is false once the interface was deleted, even if another has taken its index.
func (r *ring) isBoundTo(index int) bool {
	address, _ := unix.Getsockname(r.socket)
	link, ok := address.(*unix.SockaddrLinklayer)
	return ok && link.Ifindex == index
}

// count takes over the kernel's counters, which start again at 0.
func (r *ring) count() {
	if counters, err := unix.GetsockoptTpacketStatsV3(r.socket, unix.SOL_PACKET, unix.PACKET_STATISTICS); err == nil {
		r.tap.stats.Packets += uint64(counters.Packets - counters.Drops)
		r.tap.stats.Drops += uint64(counters.Drops)
		r.dropped = r.dropped || counters.Drops > 0
	}
}

func (r *ring) close() {
	r.count()
	_, _ = unix.Munmap(r.memory), unix.Close(r.socket) // nothing was written
	r.memory, r.block, r.left = nil, nil, 0
}

func (r *ring) blocks() int { return len(r.followsHole) }

// index counts from the oldest block that we hold.
func (r *ring) index(n int) int { return (r.oldest + n) % r.blocks() }

func (r *ring) bytes(n int) []byte { return r.memory[r.index(n)*r.blockSize:][:r.blockSize] }

func (r *ring) header(n int) *unix.TpacketHdrV1 {
	return (*unix.TpacketHdrV1)(unsafe.Pointer(&r.bytes(n)[unsafe.Offsetof(unix.TpacketBlockDesc{}.Hdr)]))
}

func (r *ring) isOurs(n int) bool {
	return atomic.LoadUint32(&r.header(n).Block_status)&unix.TP_STATUS_USER != 0
}

// expectsBlock reports whether the next block has frames, so that it will be ours within blockTimeout.
func (r *ring) expectsBlock() bool {
	return r.held < r.blocks() && atomic.LoadUint32(&r.header(r.held).Num_pkts) > 0
}

// load moves on to the next block with frames, if the kernel is done with it.
func (r *ring) load() {
	for r.left == 0 && r.held < r.blocks() && r.isOurs(r.held) {
		if r.fetched == 0 {
			r.fetch()
		}
		r.fetched--
		r.loaded++
		header := r.header(r.held)
		r.block, r.at, r.left = r.bytes(r.held), header.Offset_to_first_pkt, header.Num_pkts
		if i := r.index(r.held); r.followsHole[i] {
			r.followsHole[i], r.holeAt = false, 0
		}
		if r.held++; r.left > 0 {
			r.time = r.head().time()
		} else { // older kernels time out empty blocks too
			r.spent++
		}
	}
}

// fetch reads the headers in the next few blocks side by side. Each frame says where the
// next one is, so within one block the processor would wait for their cache lines in turn.
func (r *ring) fetch() {
	const mostBlocks, headers = 8, 168 // the kernel's, Ethernet's, IP's and TCP's
	var rests [mostBlocks][]byte
	most := uint32(0)
	for ; r.fetched < mostBlocks && r.held+r.fetched < r.blocks() && r.isOurs(r.held+r.fetched); r.fetched++ {
		header := r.header(r.held + r.fetched)
		rests[r.fetched], most = r.bytes(r.held + r.fetched)[header.Offset_to_first_pkt:], max(most, header.Num_pkts)
	}
	var sum byte
	for range most {
		for i, rest := range rests[:r.fetched] {
			if len(rest) > headers {
				sum += rest[64] + rest[128] + rest[headers]
				rests[i] = rest[min(int(binary.NativeEndian.Uint32(rest)), len(rest)):] // the last frame's Next_offset is 0
			}
		}
	}
	r.sum = sum
}

func (r *ring) head() *frameHeader { return (*frameHeader)(unsafe.Pointer(&r.block[r.at])) }

func (h *frameHeader) time() Time { return Time(h.Sec)*Time(time.Second) + Time(h.Nsec) }

// take reads the next frame of the block.
func (r *ring) take(frame *Frame) {
	h := r.head()
	start, link := h.Mac, LinkEthernet
	if h.link.Hatype != unix.ARPHRD_ETHER && h.link.Hatype != unix.ARPHRD_LOOPBACK {
		start, link = h.Net, LinkRaw
	}
	end := r.at + uint32(h.Mac) + h.Snaplen
	frame.Time, frame.Link, frame.Length, frame.Data = r.time, link, int(h.Len)-int(start-h.Mac), r.block[min(r.at+uint32(start), end):end]
	if r.left--; r.left > 0 {
		r.at += h.Next_offset
		r.time = r.head().time()
	} else {
		r.tap.last = r.time
		r.spent++
	}
}

// release gives the kernel the n oldest blocks. What it dropped while it waited for the oldest belongs just before that block's
// next filling. With room to spare it drops only a frame that meets its timer, which is no hole: so many would hide real loss.
func (r *ring) release(n int) {
	for i := range n {
		atomic.StoreUint32(&r.header(i).Num_pkts, 0) // for expectsBlock, since a kernel that waits clears it late
		atomic.StoreUint32(&r.header(i).Block_status, unix.TP_STATUS_KERNEL)
	}
	r.count()
	r.dropped = r.dropped && (n == r.blocks() || r.isOurs(r.blocks()-1))
	r.followsHole[r.oldest] = r.dropped
	r.dropped = r.dropped && r.isOurs(n-1) // it has filled them already, and may have dropped more
	r.oldest, r.held = r.index(n), r.held-n
}
