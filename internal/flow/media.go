package flow

import (
	"encoding/binary"
	"slices"

	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/sniff"
)

// Media is what a flow's RTP streams carry. Of several, the last in this order counts.
type Media uint8

// The kinds of media.
const (
	NoMedia      Media = iota
	UnknownMedia       // RTP whose clock rate is not known yet
	AudioMedia
	VideoMedia
	BroadcastMedia // an MPEG transport stream, as IPTV sends
)

const (
	maxStreams = 32
	// mediaTrial is the packets after which a flow that has shown no sign of a call is no longer searched for RTP.
	mediaTrial    = 64
	rtpHeaderSize = 12
)

// media is the state of a flow that may carry RTP or RTCP.
type media struct {
	streams       []stream
	kind          Media
	reports       uint32
	senderReports [2][2]senderReport // each direction's last two
}

func (f *Flow) mayCarryMedia(p *packet.Packet) bool {
	if !p.HasLead || !isRTPLead(p.Lead) && p.Lead != 0 && p.Lead>>6 != 1 { // nor a TURN message or channel
		return false
	}
	switch f.inspector.Protocol {
	case sniff.STUN, sniff.DTLS, sniff.Discord:
		return true
	case sniff.Unknown:
		return f.Packets() <= mediaTrial || f.media != nil && (f.media.kind != NoMedia || f.media.reports > mediaTrial/2)
	}
	return false
}

// isRTPLead checks the version, which RTCP shares.
func isRTPLead(lead byte) bool { return lead>>6 == 2 }

func (f *Flow) addMedia(p *packet.Packet, d Direction) {
	b := p.Payload()
	if !isRTPLead(p.Lead) {
		b = unwrapTURN(b, int(p.PayloadLength))
	}
	if len(b) < rtpHeaderSize || !isRTPLead(b[0]) {
		return
	}
	if f.media == nil {
		f.media = new(media)
	}
	if b[1] >= 192 && b[1] <= 223 { // RFC 5761 keeps these from RTP
		f.addRTCP(b, d, p.Time)
		return
	}
	f.addRTP(rtpHeader{b[1] & 0x7f, binary.BigEndian.Uint16(b[2:]), binary.BigEndian.Uint32(b[4:]), binary.BigEndian.Uint32(b[8:])}, d, p.Time)
}

// unwrapTURN returns the packet inside a relay's ChannelData, Send or Data message (RFC 8656), or b itself.
func unwrapTURN(b []byte, size int) []byte {
	const send, data, dataAttribute, stunHeader = 0x0016, 0x0017, 0x0013, 20
	if len(b) < 4 {
		return b
	}
	kind, length := binary.BigEndian.Uint16(b), int(binary.BigEndian.Uint16(b[2:]))
	if kind>>14 == 1 && length <= size-4 && length > size-8 {
		return b[4:]
	}
	if kind != send && kind != data || length != size-stunHeader {
		return b
	}
	for at := stunHeader; at+4 <= len(b); at += 4 + (int(binary.BigEndian.Uint16(b[at+2:]))+3)&^3 {
		if binary.BigEndian.Uint16(b[at:]) == dataAttribute {
			return b[at+4:]
		}
	}
	return b
}

func (m *media) stream(source uint32, d Direction) *stream {
	for i := range m.streams {
		if s := &m.streams[i]; s.source == source && s.direction == d {
			return s
		}
	}
	return nil
}

func (f *Flow) addRTP(h rtpHeader, d Direction, now packet.Time) {
	const transportStream = 33
	m := f.media
	s := m.stream(h.source, d)
	if s == nil {
		m.admit(newStream(h, d, now))
		return
	}
	if outage := s.add(h, now, f.meter.Resumed); outage > f.outage { // a call's streams share one
		f.addOutage(outage-f.outage, d.beforeTap())
	}
	switch {
	case !s.confirmed():
	case h.payloadType == transportStream:
		m.kind = BroadcastMedia
	case s.clock == videoClock:
		m.kind = max(m.kind, VideoMedia)
	case s.clock != 0:
		m.kind = max(m.kind, AudioMedia)
	default:
		m.kind = max(m.kind, UnknownMedia)
	}
}

// admit keeps few candidates, since a quarter of all encrypted packets start like RTP.
func (m *media) admit(s stream) {
	const maxCandidates = 4
	candidates, stalest := 0, -1
	for i := range m.streams {
		if other := &m.streams[i]; !other.confirmed() {
			if candidates++; stalest < 0 || other.last < m.streams[stalest].last {
				stalest = i
			}
		}
	}
	if candidates < maxCandidates+len(m.streams)-candidates && len(m.streams) < maxStreams {
		m.streams = append(m.streams, s)
	} else if stalest >= 0 {
		m.streams[stalest] = s
	}
}

// closeSlice hands over what the streams counted. If the flow has fallen silent, nothing more is awaited.
func (m *media) closeSlice(slice *Slice, silent bool) {
	for i := range m.streams {
		s := &m.streams[i]
		if !s.confirmed() {
			continue
		}
		if silent || slice.Last.Sub(s.last) > Patience {
			s.settle()
		}
		d := s.direction
		slice.Loss[d][d.beforeTap()].Merge(s.loss)
		slice.Loss[d][d.afterTap()].Merge(s.report.loss)
		if !s.reordersFrames {
			slice.Jitters[d].Microseconds += s.jitterSum.Microseconds
			slice.Jitters[d].Packets += s.jitterSum.Packets
		}
		s.loss, s.report.loss, s.jitterSum = Count{}, Count{}, JitterSum{}
	}
	patience := 2 * otherTimeout // so that a stream is known again after an outage
	if len(m.streams) > maxStreams/2 {
		patience = 3 * SliceLength
	}
	m.streams = slices.DeleteFunc(m.streams, func(s stream) bool { return slice.Last.Sub(s.last) > patience })
}
