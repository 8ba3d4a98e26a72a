package flow

import (
	"bytes"
	"cmp"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/sniff"
)

// A Page is a connection's first exchange, as the subscriber would time it. A delay that was not seen is Unseen.
type Page struct {
	Start    packet.Time
	Resolver netip.Addr
	IsSecure bool
	// Get includes TLS. On QUIC, Connect is the handshake's first round trip.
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
	// TLS's own records and HTTP/2's settings and acknowledgements are smaller than these.
	leastRequest, leastResponse = 50, 100
	// A client's Finished comes to finishedBytes at most, and with HTTP/2's preface to greetingBytes. A server's tickets come to less than ticketBytes.
	finishedBytes, greetingBytes, ticketBytes = 90, 200, 1200
	// A small record after tailPause closes the connection. Anything after idlePause is another exchange.
	tailPause, idlePause = time.Second, 30 * time.Second
)

// The types of TLS's records.
const cipherChange, handshakeRecord, applicationData = 20, 22, 23

// A pageTimer follows a connection up to the end of its first response.
type pageTimer struct {
	lookup              lookup
	accepted, connected packet.Time // the last SYN-ACK, and its acknowledgement
	hello, secured      packet.Time
	asked               packet.Time
	first, last         packet.Time   // of the response
	queue               time.Duration // on the access side, as its last bytes passed
	end                 uint32        // the sequence number after it so far
	awaited             int64         // the bytes that its header promises, and that have not come
	hasLength           bool
	up, down            uint32 // bytes since the handshake
	// doubtful are the segments that may be tickets, and lastDoubtful when the last of them passed.
	doubtful          int
	lastDoubtful      packet.Time
	isTLS, isOldTLS   bool
	serverSaid        bool
	awaitsFinished    bool
	lastWasFull, done bool
}

// timeLookup keeps its own questions, since an answer that comes after Patience is still what the subscriber waited for.
func (f *Flow) timeLookup(p *packet.Packet, message *sniff.DNSMessage) {
	id := hintKey{owner: f.owner.Key(), server: f.up.Dst, port: uint64(message.ID)}.id() ^ uint64(f.up.SrcPort) ^ 1<<63
	question, wasAsked := f.meter.lookups[id]
	switch {
	case !message.Response && !wasAsked && p.Src == f.up.Src:
		f.meter.lookups[id] = lookup{asked: p.Time, answered: p.Time.Add(dnsTimeout)}
	case message.Response && wasAsked:
		delete(f.meter.lookups, id)
		for _, address := range message.Addresses {
			f.meter.lookups[hintKey{owner: f.owner.Key(), server: packet.AddressOf(address)}.id()] = lookup{question.asked, p.Time, f.up.Dst}
		}
	}
}

// beginPage takes a flow's first packet.
func (f *Flow) beginPage(p *packet.Packet) {
	opens := p.Protocol == packet.UDP && p.PayloadLength >= fullSize || p.Protocol == packet.TCP && p.Flags&(packet.SYN|packet.ACK) == packet.SYN
	if !opens || f.directionOf(p) != Up {
		return
	}
	f.page = &pageTimer{done: p.Protocol == packet.TCP && p.PayloadLength > 0} // with Fast Open the request is part of connecting
	id := f.serverKey().id()
	if l, found := f.meter.lookups[id]; found && p.Time.Sub(l.answered) <= freshLookup {
		f.page.lookup = l
		delete(f.meter.lookups, id)
	}
}

// timePage takes a segment after its acknowledgement was read, and before its data is.
func (f *Flow) timePage(p *packet.Packet, d Direction, seq uint32) {
	t, server := f.page, &f.tcp.senders[Down]
	if t.connected == 0 && d == Down && p.Flags&packet.SYN != 0 {
		t.accepted = p.Time
	} else if t.connected == 0 && d == Up && server.syns > 0 && p.Flags&(packet.SYN|packet.ACK) == packet.ACK {
		t.connected = p.Time
	}
	if t.first != 0 && d == Up && !t.done && !before(t.end, p.Ack) {
		t.queue = f.path.latest[Access] - f.path.floor[Access]
	}
	if t.connected == 0 || t.done || p.PayloadLength == 0 {
		return
	}
	isFull := p.PayloadLength >= min(ticketBytes, server.segmentSize()-timestampOption)
	switch isNew := !before(seq, f.tcp.senders[d].next); {
	case !isNew && d == Down && t.first != 0 && before(seq, t.end) && len(server.flight.spans()) > 0:
		t.last = p.Time
	case !isNew:
	case d == Up:
		t.fromClient(p)
	case t.first == 0 && t.startsResponse(p, &f.path, isFull):
		t.first, t.end = p.Time, seq
		if !t.isTLS {
			t.awaited, t.hasLength = promisedBytes(p.Payload())
		}
		fallthrough
	case t.first != 0 && t.continuesResponse(p):
		t.awaited -= int64(seq + p.PayloadLength - t.end)
		t.last, t.lastWasFull, t.end = p.Time, isFull, seq+p.PayloadLength
	}
}

var contentLength = regexp.MustCompile(`(?is)^HTTP/1\.\d 2.*?\r\ncontent-length: *(\d{1,15})\r\n`)

// promisedBytes returns a response's size with its header, if that is whole and says.
func promisedBytes(start []byte) (int64, bool) {
	if end := bytes.Index(start, []byte("\r\n\r\n")); end >= 0 {
		if match := contentLength.FindSubmatch(start[:end+4]); match != nil {
			length, err := strconv.ParseInt(string(match[1]), 10, 64)
			return length + int64(end+4), err == nil
		}
	}
	return 0, false
}

func startsRecord(b []byte, kinds ...byte) bool {
	return len(b) > 1 && b[1] == 3 && slices.Contains(kinds, b[0])
}

func (t *pageTimer) fromClient(p *packet.Packet) {
	b, isRequest := p.Payload(), !t.isTLS || p.PayloadLength >= leastRequest
	if t.hello == 0 {
		t.hello, t.isTLS = p.Time, startsRecord(b, handshakeRecord)
	}
	switch {
	case t.first != 0: // on HTTP/2 the next may be asked for in mid-response
		t.done = isRequest && (!t.isTLS || !t.lastWasFull)
		return
	case t.isTLS && t.secured == 0:
		if !t.finishesHandshake(p) {
			return
		}
		t.secured, isRequest = p.Time, p.PayloadLength > finishedBytes || startsRecord(b, applicationData) && t.isOldTLS
	case t.isTLS && isRequest && t.up > greetingBytes && (t.doubtful > 0 && p.PayloadLength >= leastResponse || p.Time.Sub(t.asked) > idlePause/3):
		t.done = true // the next request, so the response was too small to tell
		return
	}
	if isRequest && (t.asked == 0 || t.isTLS && t.up <= greetingBytes) {
		t.asked, t.doubtful = p.Time, 0
	}
	t.up += p.PayloadLength
}

func (t *pageTimer) finishesHandshake(p *packet.Packet) bool {
	const afterCipherChange, clientHello = 6, 1
	b := p.Payload()
	switch {
	case p.PayloadLength <= afterCipherChange:
	case !t.serverSaid: // with early data the request is part of the handshake
		t.done = startsRecord(b, cipherChange, applicationData)
	case startsRecord(b, handshakeRecord): // before version 1.3 the server has the last word
		t.awaitsFinished = true
	case len(b) > afterCipherChange+5 && startsRecord(b[afterCipherChange:], handshakeRecord):
		t.isOldTLS = b[afterCipherChange+5] != clientHello || p.PayloadLength < greetingBytes
		return t.isOldTLS
	default:
		t.isOldTLS = t.awaitsFinished
		return true
	}
	return false
}

func (t *pageTimer) startsResponse(p *packet.Packet, path *path, isFull bool) bool {
	const serverHello, slack = 2, 10 * time.Millisecond
	b := p.Payload()
	if t.serverSaid = t.hello != 0; t.awaitsFinished {
		if t.awaitsFinished = false; startsRecord(b, handshakeRecord, cipherChange) && (len(b) <= 5 || b[0] != handshakeRecord || b[5] != serverHello) {
			t.secured, t.isOldTLS = cmp.Or(t.secured, p.Time.Add(path.floor[Access])), true
			return false
		}
	}
	switch t.down += p.PayloadLength * uint32(min(t.secured, 1)); {
	case t.asked == 0:
	case !t.isTLS:
		return len(b) < 12 || string(b[:5]) != "HTTP/" || b[9] != '1' || b[11] == '1' // not 100 Continue or 103 Early Hints
	case t.doubtful > 0 && p.Time.Sub(t.lastDoubtful) > idlePause/3:
		t.done = true
	case p.PayloadLength < leastResponse:
	case !t.isOldTLS && !isFull && t.down <= ticketBytes && p.Time.Sub(t.secured) <= path.floor[Internet]*3/2+slack:
		t.doubtful, t.lastDoubtful = t.doubtful+1, p.Time
	default:
		return true
	}
	return false
}

func (t *pageTimer) continuesResponse(p *packet.Packet) bool {
	pause := p.Time.Sub(t.last)
	if t.hasLength {
		t.done = t.awaited <= 0
		return !t.done
	}
	isClosing := t.isTLS && p.PayloadLength < leastResponse
	t.done = pause > idlePause || pause > tailPause && (isClosing || bytes.HasPrefix(p.Payload(), []byte("HTTP/")))
	return !t.done && (!isClosing || t.lastWasFull)
}

// Page returns nil unless the meter times pages, and this flow is the web's and was seen from its start.
func (f *Flow) Page() *Page {
	t, protocol, access := f.page, f.inspector.Protocol, f.path.floor[Access]
	if t == nil {
		return nil
	}
	page := &Page{Start: f.First, IsSecure: protocol != sniff.HTTP, DNS: Unseen, TLS: Unseen, Get: Unseen, Response: Unseen}
	switch {
	case protocol == sniff.QUIC && f.quic != nil && f.quic.confirmed != 0:
		page.Connect = f.quic.confirmed.Sub(f.First)
	case (protocol == sniff.HTTP || protocol == sniff.TLS) && t.connected != 0:
		page.Connect, access = t.connected.Sub(f.First), cmp.Or(access, t.connected.Sub(t.accepted))
		t.timeExchange(page, access, f.tcp.senders[Down].finished)
	default:
		return nil
	}
	if l := t.lookup; l.asked != 0 {
		page.Start, page.Resolver, page.DNS = l.asked, l.resolver.IP(), l.answered.Sub(l.asked)+access
	}
	return page
}

// timeExchange leaves out the time in which a connection that was opened ahead waited for a request.
func (t *pageTimer) timeExchange(page *Page, access time.Duration, isClosed bool) {
	if t.secured != 0 {
		page.TLS = t.secured.Sub(t.hello)
	}
	if t.first == 0 && t.doubtful > 1 { // tickets come first
		t.first, t.last = t.lastDoubtful, t.lastDoubtful
	}
	if t.first == 0 {
		return
	}
	isWhole := t.done || t.hasLength && t.awaited <= 0 || !t.hasLength && (isClosed || !t.lastWasFull)
	if page.Get = max(page.TLS, 0) + t.first.Sub(t.asked) + access; isWhole {
		page.Response = t.last.Sub(t.first) + t.queue
	}
}

// TakePage is Page for a flow that may go on: it gives the page once, when that can change no more. It reports whether one may yet come.
func (f *Flow) TakePage(now packet.Time) (page *Page, isPending bool) {
	t := f.page
	if t != nil && !f.ended && !t.done && f.tcp != nil && f.tcp.isOpen() && now.Sub(max(f.First, t.asked, t.last)) <= idlePause {
		return nil, true
	}
	page, f.page = f.Page(), nil
	return page, false
}
