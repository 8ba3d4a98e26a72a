//go:build !linux

package udp

// enlargeBuffer asks for less until it is granted, since BSDs refuse what is over their limit.
func (s *Socket) enlargeBuffer(size int) {
	for size > MaxDatagram && s.SetReadBuffer(size) != nil {
		size /= 2
	}
}

// KernelDrops reports false, since only Linux tells.
func (*Socket) KernelDrops() (drops uint32, ok bool) { return 0, false }

// MayHoldMore reports true, since the system can't be asked.
func (*Socket) MayHoldMore() bool { return true }
