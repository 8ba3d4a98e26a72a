package sniff

// Limits on a greeting that spans packets. A post-quantum ClientHello has 2 kB,
// and Chrome cuts it into a dozen or two shuffled QUIC frames.
const (
	maxGreeting = 16 << 10
	maxPieces   = 128
	// furthestAhead keeps a few bytes from asking for much memory. It allows for two full segments that are late.
	furthestAhead = 4000
)

// An assembler puts the start of a byte stream back in order.
type assembler struct {
	bytes    []byte
	whole    int      // bytes[:whole] has no gap
	beyond   [][2]int // pieces that start after a gap
	received int
}

func (a *assembler) add(offset uint64, piece []byte) {
	if offset >= uint64(min(maxGreeting, a.received+furthestAhead)) || len(a.beyond) == maxPieces {
		return
	}
	start := int(offset)
	end := min(start+len(piece), maxGreeting)
	if end > len(a.bytes) {
		a.bytes = append(a.bytes, make([]byte, end-len(a.bytes))...)
	}
	a.received += copy(a.bytes[start:], piece)
	a.beyond = append(a.beyond, [2]int{start, end})
	for i := 0; i < len(a.beyond); i++ {
		if span := a.beyond[i]; span[0] <= a.whole {
			last := len(a.beyond) - 1
			a.whole, a.beyond[i] = max(a.whole, span[1]), a.beyond[last]
			a.beyond, i = a.beyond[:last], -1
		}
	}
}

func (a *assembler) start() []byte { return a.bytes[:a.whole] }
