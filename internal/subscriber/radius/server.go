// Package radius learns who holds which address from RADIUS accounting (RFC 2866).
package radius

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"layeh.com/radius"
	"layeh.com/radius/rfc2865"

	"github.com/qoescope/qoescope/internal/subscriber"
	"github.com/qoescope/qoescope/internal/udp"
)

const (
	// With less than socketBuffer, clients repeat more of a burst.
	socketBuffer = 4 << 20
	// mostWaiting requests queue for a save, and so many are saved at once.
	mostWaiting = 1 << 14
	// Past mostUnsaved leases, requests are not followed until a save succeeds.
	mostUnsaved = 1 << 20
	retryEvery  = time.Second
	sweepEvery  = time.Hour
	// A request is known again for at least remembered, or mostRemembered requests.
	remembered, mostRemembered = time.Minute, 1 << 18
)

// Config says where to listen, and to whom.
type Config struct {
	Listen  netip.AddrPort
	Clients []netip.Prefix
	Secret  string
}

// Stats count datagrams. Those that are refused, malformed or unsaved got no answer.
type Stats struct {
	// Requests are all that came.
	Requests uint64
	// Refused came from an unlisted client, or with the wrong secret.
	Refused   uint64
	Malformed uint64
	// Unsaved met a failing store, or a full directory.
	Unsaved uint64
	// Last is when the latest sound request came.
	Last time.Time
}

// A Server answers accounting requests.
type Server struct {
	socket    *udp.Socket
	secret    []byte
	directory *subscriber.Directory
	save      func([]subscriber.Lease) error

	padders frontPadders // only for the goroutine that receives

	unsaved      []subscriber.Lease
	newer, older map[requestKey]struct{}
	turned       time.Time

	counting sync.Mutex
	stats    Stats
}

// A requestKey is the same for a retransmission (RFC 5080, 2.2.2). The authenticator covers the identifier.
type requestKey struct {
	client        netip.AddrPort
	authenticator [16]byte
}

type request struct {
	requestKey
	report subscriber.Report
	answer []byte
}

// Listen opens the socket. Run calls save from one goroutine, and gives it the same leases again after an error.
func Listen(config Config, directory *subscriber.Directory, save func([]subscriber.Lease) error) (*Server, error) {
	switch {
	case config.Secret == "":
		return nil, errors.New("radius: there is no secret; give the one that the access servers use")
	case len(config.Clients) == 0:
		return nil, errors.New("radius: no client is listed; give the access servers' addresses or prefixes")
	}
	socket, err := udp.Listen(config.Listen, config.Clients, socketBuffer)
	if err != nil {
		return nil, fmt.Errorf("radius: %w", err)
	}
	return &Server{socket: socket, secret: []byte(config.Secret), directory: directory, save: save, padders: frontPadders{}}, nil
}

// Addr returns where the server listens.
func (s *Server) Addr() netip.AddrPort { return s.socket.Addr() }

// Close frees the socket of a server that will not run.
func (s *Server) Close() error { return s.socket.Close() }

// Stats returns the counts so far.
func (s *Server) Stats() Stats {
	s.counting.Lock()
	defer s.counting.Unlock()
	return s.stats
}

func (s *Server) count(change func(*Stats)) {
	s.counting.Lock()
	defer s.counting.Unlock()
	change(&s.stats)
}

// Run serves until ctx ends, finishes the requests that it has read, closes the socket and returns nil.
func (s *Server) Run(ctx context.Context) error {
	defer func() { _ = s.Close() }() // it holds nothing unsent
	defer context.AfterFunc(ctx, func() { _ = s.socket.SetReadDeadline(time.Now()) })()
	waiting := make(chan *request, mostWaiting)
	var reader errgroup.Group
	reader.Go(func() error {
		defer close(waiting)
		return s.receive(waiting)
	})
	s.serve(waiting)
	if err := reader.Wait(); ctx.Err() == nil {
		return fmt.Errorf("radius: %w", err)
	}
	return nil
}

func (s *Server) receive(waiting chan<- *request) error {
	buffer := make([]byte, udp.MaxDatagram)
	for {
		n, client, err := s.socket.ReadFromUDPAddrPort(buffer)
		if err != nil {
			return err
		}
		now := time.Now()
		r, err := s.read(buffer[:n], client, now)
		s.count(func(stats *Stats) {
			switch stats.Requests++; {
			case errors.Is(err, errRefused):
				stats.Refused++
			case err != nil:
				stats.Malformed++
			default:
				stats.Last = now
			}
		})
		if err == nil {
			waiting <- r
		}
	}
}

var (
	errRefused   = errors.New("not from a client")
	errMalformed = errors.New("no accounting request")
)

func (s *Server) read(datagram []byte, client netip.AddrPort, now time.Time) (*request, error) {
	sender, isListed := s.socket.Sender(client)
	if !isListed {
		return nil, errRefused
	}
	p, err := radius.Parse(datagram, s.secret)
	if err != nil || p.Code != radius.CodeAccountingRequest {
		return nil, errMalformed
	}
	if unpadded := datagram[:binary.BigEndian.Uint16(datagram[2:])]; !radius.IsAuthenticRequest(unpadded, s.secret) {
		return nil, errRefused
	}
	r := &request{requestKey: requestKey{client, p.Authenticator}}
	if r.report, err = reportOf(p, sender, now, s.padders); err != nil {
		return nil, err
	}
	answer := p.Response(radius.CodeAccountingResponse)
	answer.Attributes = slices.DeleteFunc(p.Attributes, func(a *radius.AVP) bool { return a.Type != rfc2865.ProxyState_Type })
	r.answer, err = answer.Encode()
	return r, err
}

func (s *Server) serve(waiting <-chan *request) {
	retry, sweep := time.NewTicker(retryEvery), time.NewTicker(sweepEvery)
	defer retry.Stop()
	defer sweep.Stop()
	for {
		select {
		case first, more := <-waiting:
			if !more {
				s.flush()
				return
			}
			batch := []*request{first}
			for range len(waiting) {
				batch = append(batch, <-waiting)
			}
			s.answer(batch)
		case <-retry.C:
			s.flush()
		case now := <-sweep.C:
			s.unsaved = append(s.unsaved, s.directory.EndSilent(now)...)
		}
	}
}

// answer waits for every unsaved lease, since a retransmission changes nothing and so can't tell which are its own.
func (s *Server) answer(batch []*request) {
	asked := len(batch)
	if batch = slices.DeleteFunc(batch, func(r *request) bool { return !s.follow(r) }); !s.flush() {
		batch = nil
	}
	s.count(func(stats *Stats) { stats.Unsaved += uint64(asked - len(batch)) })
	for _, r := range batch {
		_, _ = s.socket.WriteToUDPAddrPort(r.answer, r.client) // the client asks again
	}
}

// follow applies a request once, however often it comes, and reports whether that went well.
func (s *Server) follow(r *request) bool {
	if now := time.Now(); now.Sub(s.turned) > remembered || len(s.newer) >= mostRemembered {
		s.older, s.newer, s.turned = s.newer, map[requestKey]struct{}{}, now
	}
	_, inNewer := s.newer[r.requestKey]
	if _, inOlder := s.older[r.requestKey]; inNewer || inOlder || r.report.Event == 0 {
		return true
	}
	if len(s.unsaved) >= mostUnsaved {
		return false
	}
	changed, err := s.directory.Apply(&r.report)
	if s.unsaved = append(s.unsaved, changed...); err == nil {
		s.newer[r.requestKey] = struct{}{}
	}
	return err == nil
}

// flush reports whether every lease is now saved.
func (s *Server) flush() bool {
	if len(s.unsaved) > 0 && s.save(s.unsaved) != nil {
		return false
	}
	s.unsaved = nil
	return true
}
