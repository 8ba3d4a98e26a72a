package flow

import (
	"net/netip"
	"time"

	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/sniff"
)

// A Page is a connection's first exchange, as the subscriber would time it. A delay that was not seen is Unseen.
type Page struct {
	Start    packet.Time
	Resolver netip.Addr
	IsSecure bool
	// Get includes TLS. On QUIC, Connect is the whole handshake.
	DNS, Connect, TLS, Get, Response time.Duration
}

// Unseen marks a delay, since one of 0 can be true.
const Unseen time.Duration = -1

// A lookup is the DNS exchange that gave an address, as it passed the tap.
type lookup struct {
	asked, answered packet.Time
	resolver        packet.Address
}

// What tells a request and its response from the rest of an encrypted stream.
const (
	// A lookup belongs to the first connection that follows this soon.
	freshLookup = 2 * time.Second
	// TLS's own messages and HTTP/2's acknowledgements are smaller than leastMessage.
	leastMessage = 50
	// A client's Finished and HTTP/2's preface come to less than greetingBytes, and a server's tickets and settings to less than ticketBytes.
	greetingBytes, ticketBytes = 200, 1200
	// A response has ended once a short segment is followed by this much silence.
	responsePause = 2 * time.Second
)

// The types of TLS's records.
const cipherChange, handshakeRecord = 20, 22

// A pageTimer follows a connection up to the end of its first response.
type pageTimer struct {
	lookup            lookup
	access            time.Duration // the handshake's round trip to the subscriber
	connected         packet.Time
	hello, secured    packet.Time
	asked, spoke      packet.Time // the request, and the client's latest message
	first, last       packet.Time // of the response
	small             packet.Time // the latest that came promptly, which is the response if no other comes
	queue             time.Duration
	up, down          uint32 // bytes since the handshake
	isTLS, serverSaid bool
	awaitsFinished    bool
	lastWasFull, done bool
}

// timeLookup keeps its own questions, since an answer that comes after Patience is still what the subscriber waited for.
func (f *Flow) timeLookup(p *packet.Packet, message *sniff.DNSMessage) {
	id := hintKey{owner: f.owner, server: f.up.Dst, port: message.ID}.id() ^ uint64(f.up.SrcPort) ^ 1<<63
	question, wasAsked := f.meter.lookups[id]
	switch {
	case !message.Response && !wasAsked && p.Src == f.up.Src:
		f.meter.lookups[id] = lookup{asked: p.Time, answered: p.Time.Add(dnsTimeout)}
	case message.Response && wasAsked:
		delete(f.meter.lookups, id)
		for _, address := range message.Addresses {
			f.meter.lookups[hintKey{owner: f.owner, server: packet.AddressOf(address)}.id()] = lookup{question.asked, p.Time, f.up.Dst}
		}
	}
}

// beginPage takes a flow's first packet.
func (f *Flow) beginPage(p *packet.Packet) {
	opens := p.Protocol == packet.UDP && p.PayloadLength >= fullSize || p.Protocol == packet.TCP && p.Flags&(packet.SYN|packet.ACK) == packet.SYN
	if !opens || f.directionOf(p) != Up {
		return
	}
	f.page = new(pageTimer)
	id := f.serverKey().id()
	if l, found := f.meter.lookups[id]; found && p.Time.Sub(l.answered) <= freshLookup {
		f.page.lookup = l
		delete(f.meter.lookups, id)
	}
}

// timePage takes a segment after its acknowledgement was read, and before its data is.
func (f *Flow) timePage(p *packet.Packet, d Direction, seq uint32) {
	t, server := f.page, &f.tcp.senders[Down]
	if t.connected == 0 && d == Up && server.syns > 0 && p.Flags&(packet.SYN|packet.ACK) == packet.ACK {
		t.connected, t.access = p.Time, f.path.floor[Access]
	}
	if t.first != 0 && d == Up && !t.done {
		t.queue = max(f.path.latest[Access]-t.access, 0)
	}
	if t.connected == 0 || t.done || p.PayloadLength == 0 {
		return
	}
	switch isNew := !before(seq, f.tcp.senders[d].next); {
	case d == Down && t.first != 0:
		if isNew || len(server.flight.spans()) > 0 {
			t.continueResponse(p, isNew, server.segmentSize())
		}
	case !isNew:
	case d == Up:
		t.fromClient(p)
	default:
		t.fromServer(p, f.path.floor[Internet], server.segmentSize())
	}
}

func (t *pageTimer) fromClient(p *packet.Packet) {
	b := p.Payload()
	if t.hello == 0 {
		t.hello, t.isTLS = p.Time, len(b) > 0 && b[0] == handshakeRecord
	}
	switch {
	case t.first != 0:
		t.done = !t.isTLS || p.PayloadLength >= leastMessage
		return
	case t.isTLS && t.secured == 0:
		const afterCipherChange, longestFinished = 6, 150
		helloAgain := len(b) > afterCipherChange && b[0] == cipherChange && b[afterCipherChange] == handshakeRecord && b[afterCipherChange+min(5, len(b)-afterCipherChange-1)] == 1 && p.PayloadLength > longestFinished
		if !t.serverSaid || helloAgain || p.PayloadLength <= afterCipherChange {
			return
		} else if len(b) > 0 && b[0] == handshakeRecord { // before version 1.3 the server has the last word
			t.awaitsFinished = true
			return
		}
		t.secured = p.Time
	}
	t.spoke, t.up = p.Time, t.up+p.PayloadLength
	if !t.isTLS && t.asked == 0 || t.isTLS && p.PayloadLength >= leastMessage && t.up-p.PayloadLength <= greetingBytes {
		t.asked, t.small = p.Time, 0
	}
}

func isFull(p *packet.Packet, segment uint32) bool {
	return p.PayloadLength >= min(ticketBytes, segment-timestampOption)
}

func (t *pageTimer) fromServer(p *packet.Packet, internet time.Duration, segment uint32) {
	const serverHello, slack = 2, 10 * time.Millisecond
	b := p.Payload()
	isHandshake := len(b) > 0 && (b[0] == handshakeRecord || b[0] == cipherChange)
	if t.serverSaid = t.hello != 0; t.isTLS && t.awaitsFinished {
		if t.awaitsFinished = false; isHandshake && (len(b) <= 5 || b[0] != handshakeRecord || b[5] != serverHello) {
			if t.secured == 0 {
				t.secured = p.Time.Add(t.access)
			}
			return
		}
	}
	if t.asked == 0 {
		return
	}
	if t.down += p.PayloadLength; t.isTLS && (p.PayloadLength < leastMessage || t.down <= ticketBytes && !isFull(p, segment) && p.Time.Sub(t.spoke) <= internet*3/2+slack) {
		if p.PayloadLength >= leastMessage {
			t.small = p.Time
		}
		return
	}
	t.first, t.last, t.lastWasFull = p.Time, p.Time, isFull(p, segment)
}

func (t *pageTimer) continueResponse(p *packet.Packet, isNew bool, segment uint32) {
	switch pause := p.Time.Sub(t.last); {
	case !isNew:
		t.last = p.Time
	case t.isTLS && !t.lastWasFull && (pause > responsePause || p.PayloadLength < leastMessage):
		t.done = pause > responsePause
	default:
		t.last, t.lastWasFull = p.Time, isFull(p, segment)
	}
}

// Page returns nil unless the meter times pages, and this flow is the web's and was seen from its start.
func (f *Flow) Page() *Page {
	t, protocol := f.page, f.inspector.Protocol
	if t == nil {
		return nil
	}
	page := &Page{Start: f.First, IsSecure: protocol != sniff.HTTP, DNS: Unseen, TLS: Unseen, Get: Unseen, Response: Unseen}
	switch {
	case protocol == sniff.QUIC && f.quic != nil && f.quic.confirmed != 0:
		page.Connect, t.access = f.quic.confirmed.Sub(f.First), f.quic.opening
	case (protocol == sniff.HTTP || protocol == sniff.TLS) && t.connected != 0:
		page.Connect = t.connected.Sub(f.First)
		t.timeExchange(page, f.tcp.senders[Down].finished)
	default:
		return nil
	}
	if l := t.lookup; l.asked != 0 {
		page.Start, page.Resolver, page.DNS = l.asked, l.resolver.IP(), l.answered.Sub(l.asked)+t.access
	}
	return page
}

// timeExchange leaves out the time in which a connection that was opened ahead waited for a request.
func (t *pageTimer) timeExchange(page *Page, isClosed bool) {
	if t.secured != 0 {
		page.TLS = t.secured.Sub(t.hello)
	}
	if t.first == 0 {
		t.first, t.last = t.small, t.small
	}
	if t.first == 0 {
		return
	}
	if page.Get = max(page.TLS, 0) + t.first.Sub(t.asked) + t.access; t.done || isClosed || !t.lastWasFull {
		page.Response = t.last.Sub(t.first) + t.queue
	}
}
