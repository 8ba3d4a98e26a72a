package flow

import (
	"bytes"
	"time"

	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/sniff"
)

const (
	longHeader, spinBit = 0x80, 0x20
	// An endpoint that doesn't spin may set the bit at random, so it is trusted only after this many regular turns.
	trustedTurns = 16
	// retryGap is longer than the packets of one flight lie apart.
	retryGap = 20 * time.Millisecond
)

// A quicTimer times what QUIC shows: its handshake, and its spin bit where both ends turn it.
type quicTimer struct {
	opener          Direction
	firstID         []byte
	asked, reasked  packet.Time // the opener's first and last Initial before an answer
	answered, shook packet.Time // the first packet back, and the first of type Handshake
	confirmed       packet.Time

	spin            [2]bool
	lastSent        [2]packet.Time
	turnedAt        packet.Time
	turnedWithData  bool
	turns, missteps uint32
}

func (q *quicTimer) spins() bool { return q.turns >= trustedTurns*(1+q.missteps) }

// isQUIC goes by the port where the handshake was not seen.
func (f *Flow) isQUIC() bool {
	const httpsPort = 443
	return f.inspector.Protocol == sniff.QUIC || f.up.Protocol == packet.UDP && f.up.DstPort == httpsPort && (f.media == nil || f.media.kind == NoMedia)
}

func (f *Flow) addQUIC(p *packet.Packet, d Direction) {
	if p.Lead&longHeader == 0 {
		if f.quic != nil {
			f.timeSpin(p, d, p.Lead&spinBit != 0)
			f.quic.lastSent[d] = p.Time
		}
		return
	}
	header, isLong := sniff.ParseLongHeader(p.Payload())
	if f.quic == nil {
		// A client's Initial is always full. Without it the ends can't be told apart.
		if !isLong || header.Type != sniff.Initial || p.PayloadLength < fullSize || f.Packets() > 1 {
			return
		}
		f.quic = &quicTimer{opener: d, firstID: bytes.Clone(header.Destination), asked: p.Time}
	}
	if isLong && f.quic.confirmed == 0 {
		f.timeHandshake(p, d, header)
	}
	f.quic.lastSent[d] = p.Time
}

func (f *Flow) timeHandshake(p *packet.Packet, d Direction, first sniff.LongHeader) {
	q, shakes := f.quic, false
	for b, h, ok := p.Payload(), first, true; ok && !shakes; h, ok = sniff.ParseLongHeader(b) {
		shakes, b = h.Type == sniff.Handshake, b[h.Size:]
	}
	switch {
	case d != q.opener:
		if q.answered == 0 && q.reasked.Sub(q.asked) < retryGap {
			f.path.measure(f.slice, d.beforeTap(), p.Time.Sub(q.reasked), 1)
		}
		if q.answered == 0 {
			q.answered = p.Time
		}
		if shakes && q.shook == 0 {
			q.shook = p.Time
		}
	case q.answered == 0:
		if first.Type == sniff.Initial {
			q.reasked = p.Time
		}
	// The opener shows that it has heard by taking the server's connection id, or by using its keys.
	case !bytes.Equal(first.Destination, q.firstID):
		f.confirmHandshake(q.answered, p.Time)
	case shakes && q.shook != 0:
		f.confirmHandshake(q.shook, p.Time)
	}
}

func (f *Flow) confirmHandshake(heard, now packet.Time) {
	f.quic.confirmed = now
	f.path.measure(f.slice, f.quic.opener.beforeTap(), now.Sub(heard), 1)
}

// timeSpin follows RFC 9000, section 17.4: the server echoes the bit, and the client inverts it.
func (f *Flow) timeSpin(p *packet.Packet, d Direction, spin bool) {
	q := f.quic
	if spin == q.spin[d] {
		return
	}
	q.spin[d] = spin
	if inTurn := (spin == q.spin[d.Reverse()]) != (d == q.opener); !inTurn {
		q.missteps++
		q.turnedAt = 0
		return
	}
	q.turns++
	withData := p.PayloadLength >= fullSize
	if rtt := p.Time.Sub(q.turnedAt); q.turnedAt != 0 && q.spins() {
		if q.turnedWithData { // data is acknowledged at once, but an acknowledgement is not
			f.path.measure(f.slice, d.beforeTap(), rtt, 1)
		} else if withData {
			f.path.bound(f.slice, d.beforeTap(), rtt, p.Time.Sub(max(q.lastSent[d], q.turnedAt)), p.Time)
		}
	}
	q.turnedAt, q.turnedWithData = p.Time, withData
}
