package udp

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// control reports whether the socket was open and the call succeeded.
func (s *Socket) control(call func(fd int) bool) (ok bool) {
	raw, err := s.SyscallConn()
	return err == nil && raw.Control(func(fd uintptr) { ok = call(int(fd)) }) == nil && ok
}

// enlargeBuffer gets no more than net.core.rmem_max without CAP_NET_ADMIN.
func (s *Socket) enlargeBuffer(size int) {
	if !s.control(func(fd int) bool {
		return unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, size) == nil
	}) {
		_ = s.SetReadBuffer(size) // a small one shows as drops
	}
}

// KernelDrops counts the datagrams that found the buffer full. The count wraps.
func (s *Socket) KernelDrops() (drops uint32, ok bool) {
	var memory [unix.SK_MEMINFO_VARS]uint32
	size := uint32(unsafe.Sizeof(memory))
	ok = s.control(func(fd int) bool {
		_, _, errno := unix.Syscall6(unix.SYS_GETSOCKOPT, uintptr(fd), unix.SOL_SOCKET, unix.SO_MEMINFO, uintptr(unsafe.Pointer(&memory)), uintptr(unsafe.Pointer(&size)), 0)
		return errno == 0
	})
	return memory[unix.SK_MEMINFO_DROPS], ok
}

// MayHoldMore reports whether a datagram may be waiting.
func (s *Socket) MayHoldMore() bool {
	return s.control(func(fd int) bool {
		ready, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
		return ready > 0 || err != nil
	})
}
