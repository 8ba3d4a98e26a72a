package sniff

import "sync"

// maxInspected is how many payloads of each direction are read before giving up.
const maxInspected = 12

// An Inspector reads one flow's first payloads. The zero value is ready to use.
type Inspector struct {
	Name     string
	Protocol Protocol
	Content  Content

	inspected [2]uint8
	begun     [2]bool // the first byte of this direction's stream was seen
	maybeRTMP bool
	greeting  *greeting
}

// A greeting is a ClientHello or request that has not come whole.
type greeting struct {
	assembler
	direction int
	base      uint32 // where it starts in a TCP stream
	keys      *initialKeys
}

var spareGreetings, spareRooms = sync.Pool{New: func() any { return new(greeting) }}, sync.Pool{New: func() any { return new(opened) }}

// greet starts a greeting in place of any other.
func (in *Inspector) greet(direction int, base uint32, keys *initialKeys) *greeting {
	in.dropGreeting()
	g := spareGreetings.Get().(*greeting)
	*g = greeting{assembler{bytes: g.bytes[:0], beyond: g.beyond[:0]}, direction, base, keys}
	in.greeting = g
	return g
}

func (in *Inspector) dropGreeting() {
	if in.greeting != nil {
		spareGreetings.Put(in.greeting)
		in.greeting = nil
	}
}

// Wants reports whether a payload in a direction, 0 or 1, could still tell something.
func (in *Inspector) Wants(direction int) bool { return in.inspected[direction] < maxInspected }

// Finish stops the inspection.
func (in *Inspector) Finish() {
	in.inspected = [2]uint8{maxInspected, maxInspected}
	in.dropGreeting()
}

func (in *Inspector) count(direction int) {
	if in.inspected[direction]++; in.greeting != nil && !in.Wants(in.greeting.direction) {
		in.dropGreeting()
	}
}

// Segment reads the captured part b of a TCP payload of the given size, which lies at offset in its stream.
func (in *Inspector) Segment(direction int, offset uint32, b []byte, size int) {
	defer in.count(direction)
	g := in.greeting
	switch {
	case g != nil && g.direction == direction && offset-g.base < maxGreeting:
		g.add(uint64(offset-g.base), b)
		if start := g.start(); len(start) > 0 && !in.readStart(direction, start) {
			in.dropGreeting()
		}
	case !in.begun[direction] && offset > 0 && offset < maxGreeting && g == nil: // it overtook the first segment
		in.greet(direction, 0, nil).add(uint64(offset), b)
	case in.readStart(direction, b) && len(b) == size:
		in.greet(direction, offset, nil).add(0, b)
	}
	if offset == 0 {
		in.begun[direction] = true
		in.maybeRTMP = in.maybeRTMP || len(b) > 0 && b[0] == 3
	}
	// RTMP opens with its version, 3, and 1536 random bytes, and then waits.
	if in.maybeRTMP && in.Protocol == Unknown && offset+uint32(size) == 1537 {
		in.Protocol = RTMP
		in.Finish()
	}
}

// readStart reads what may be the start of a message, and reports whether it is a greeting that needs more bytes.
func (in *Inspector) readStart(direction int, b []byte) (needsMore bool) {
	switch {
	case len(b) <= recordHeader && (!in.begun[direction] || in.greeting != nil) && hasPrefix(b, "\x16"):
		return true
	case isClientHello(b):
		in.Protocol = TLS
		if in.Name, needsMore = serverName(handshakeBytes(b)); in.Name != "" {
			in.Finish()
		}
	case in.Protocol == TLS && isTLSRecord(b) && b[0] == dataRecord: // nothing in the clear follows
		in.inspected[direction] = maxInspected
	case in.Protocol == TLS:
		if in.Name = certificateName(b); in.Name != "" {
			in.Finish()
		}
	case isRequest(b):
		if in.Protocol = requestProtocol(b); in.Name == "" {
			in.Name, needsMore = requestHost(b)
		}
	case hasPrefix(b, "HTTP/1."):
		if in.Protocol == Unknown {
			in.Protocol = HTTP
		}
		if isRadio(b) {
			in.Protocol = Icecast
		}
		if in.Content = responseContent(b); in.Name != "" {
			in.Finish()
		}
	case in.Protocol == Unknown:
		in.Protocol = streamProtocol(b)
		if in.Protocol == TLS {
			in.Name = certificateName(b)
		}
		if in.Name != "" || in.Protocol != Unknown && in.Protocol != TLS {
			in.Finish()
		}
	}
	return needsMore
}

// Datagram reads the captured part b of a UDP payload of the given size.
func (in *Inspector) Datagram(direction int, b []byte, size int) {
	defer in.count(direction)
	if h, ok := ParseLongHeader(b); ok {
		in.Protocol = QUIC
		in.readInitials(direction, b, h)
		return
	}
	if isGoogleQUIC(b) {
		in.Protocol = QUIC
		if in.Name = googleServerName(b); in.Name != "" {
			in.Finish()
		}
		return
	}
	if in.Protocol == Unknown {
		if in.Protocol = datagramProtocol(b, size); in.Protocol != Unknown {
			in.Finish()
		}
	}
}

// readInitials gathers the ClientHello from the Initial packets at the start of a datagram.
func (in *Inspector) readInitials(direction int, b []byte, h LongHeader) {
	room := spareRooms.Get().(*opened)
	defer spareRooms.Put(room)
	for ok := true; ok && h.Type == Initial && h.numberAt > 0; h, ok = ParseLongHeader(b) {
		frames := in.openInitial(direction, b, &h, room)
		if frames == nil {
			return
		}
		addCryptoFrames(frames, &in.greeting.assembler)
		var needsMore bool
		if in.Name, needsMore = serverName(in.greeting.start()); !needsMore {
			in.Finish()
			return
		}
		b = b[h.Size:]
	}
}

// openInitial tries the first keys first: they outlast a change of connection id, though not a Retry.
func (in *Inspector) openInitial(direction int, b []byte, h *LongHeader, room *opened) []byte {
	if g := in.greeting; g != nil {
		if g.direction != direction {
			return nil
		}
		if frames := g.keys.open(b, h, room); frames != nil {
			return frames
		}
	}
	keys := newInitialKeys(h)
	frames := keys.open(b, h, room)
	if frames != nil {
		in.greet(direction, 0, keys)
	}
	return frames
}
