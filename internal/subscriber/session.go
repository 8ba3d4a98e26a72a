package subscriber

import (
	"cmp"
	"errors"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/qoescope/qoescope/internal/packet"
)

// lateness is how long a report without a time of its own may have been under way.
const lateness = 2 * time.Minute

// ErrFull says that a report's lease could not be opened.
var ErrFull = errors.New("5,000,000 leases are open; check that the access servers send their Stops")

// An Event is what a report says has happened.
type Event uint8

// The events.
const (
	Start Event = iota + 1
	Update
	Stop
	// Reset ends all of an access server's sessions.
	Reset
)

// A Report is what an access server says of a session. An update may leave out what has not changed, but names all networks or none.
type Report struct {
	Event Event
	// Server names the access server, without a slash. Session is its id for the session.
	Server, Session string
	At              time.Time
	// Stamped is whether At is the report's own time, and not derived from its arrival.
	Stamped bool
	// Elapsed is how long the session had lasted, or 0.
	Elapsed                   time.Duration
	Networks                  []netip.Prefix
	User, IMSI, Station, Cell string
}

type session struct {
	id               string
	who              identity
	leases           []*lease
	heard            packet.Time // the time of its latest report
	elapsed          time.Duration
	stopped, updates bool
	isAnonymous      bool // its Stop named nobody
	erased           bool // since its latest report
	isRestored       bool // and not heard of since
}

func (s *session) server() string {
	server, _, _ := strings.Cut(s.id, "/")
	return server
}

// Apply follows a report, and returns the leases that it opened or shortened. They are valid beside an error too.
func (d *Directory) Apply(r *Report) ([]Lease, error) {
	b := &d.book
	b.writing.Lock()
	defer b.writing.Unlock()
	if r.Event == Reset {
		b.reset(r.Server+"/", timeOf(r.At))
		return b.takeChanged(), nil
	}
	if server := b.restored[r.Server]; server != nil && r.Event == Update {
		server.sendsUpdates = true
	}
	id := r.Server + "/" + r.Session
	if b.isFull = !b.makeRoom(); b.isFull && b.sessions[id] == nil {
		return nil, ErrFull
	}
	s := b.session(id)
	who := d.identify(r, s.who)
	b.changing.Lock()
	defer b.changing.Unlock()
	err := b.follow(s, r, who)
	return b.takeChanged(), err
}

// identify prefers the IMSI to a user name that is not listed, since a mobile gateway may send the same for everyone.
func (d *Directory) identify(r *Report, before identity) identity {
	user, who := d.rename(r.User), identity{imsi: d.rename(r.IMSI), cell: r.Cell}
	if r.Event == Start || who.imsi != "" && before.imsi != "" && who.imsi != before.imsi {
		before = identity{}
	}
	switch who.imsi = cmp.Or(who.imsi, before.imsi); {
	case user == "" && before.name != "":
		who.name = before.name
	case d.list.Load().named(user) != nil:
		who.name = user
	default:
		who.name = cmp.Or(who.imsi, user, d.rename(r.Station))
	}
	if who.name == "" && len(r.Networks) > 0 { // the address is no longer its last holder's, all the same
		who.name = d.rename(r.Networks[0].Addr().String())
	}
	if who.name == before.name {
		who.cell = cmp.Or(who.cell, before.cell)
	}
	return who
}

// isLate reports whether a report was overtaken by the session's latest. Else its id may be in use again.
func (s *session) isLate(r *Report, name string) bool {
	after := timeOf(r.At).Sub(s.heard)
	if after <= -time.Second {
		return true
	}
	isNear := after <= 0 || !r.Stamped && after <= lateness
	return isNear && (name == s.who.name || s.stopped && (s.isAnonymous || s.erased)) && (s.stopped || r.Event == Start || r.Elapsed > 0 && r.Elapsed < s.elapsed)
}

// since returns how far back a report vouches for the networks that are new in it.
func (s *session) since(r *Report, name string) packet.Time {
	at := timeOf(r.At)
	began := at.Add(-r.Elapsed)
	switch {
	case began >= s.heard:
		return began
	case len(s.leases) == 0 && name == s.who.name: // it started before it had an address
		return min(s.heard, at)
	}
	return at
}

func (b *book) follow(s *session, r *Report, who identity) (err error) {
	at, since, isLate := timeOf(r.At), s.since(r, who.name), s.isLate(r, who.name)
	switch {
	case isLate && r.Event != Stop:
		return b.fillIn(s, r, who)
	case isLate && s.who.name != "" && who.name != s.who.name: // of an earlier session with this id
		return nil
	case r.Event == Stop:
		if b.endAll(s, at); isLate && s.stopped {
			return nil
		}
		if since < at { // its Start may have been missed
			if !s.stopped && who.name == s.who.name { // it was not, and says better when the session began
				since = min(since, s.heard)
			}
			err = b.grantAll(s, r.Networks, who, since, at, at)
		}
	default:
		err = b.update(s, r.Networks, who, since, at)
	}
	s.who, s.heard, s.elapsed = who, at, r.Elapsed
	s.isAnonymous, s.isRestored = who.name == "", false
	s.stopped, s.updates, s.erased = r.Event == Stop, r.Event == Update, false
	return err
}

// update leaves a session with open leases on just these networks, or with none given, on those that it has.
func (b *book) update(s *session, networks []netip.Prefix, who identity, since, at packet.Time) error {
	keepsNetworks, missing := len(networks) == 0 && who.name == s.who.name, slices.Clone(networks)
	for _, l := range s.leases {
		if !l.isOpen() {
			continue
		}
		if l.holder.identity == who && (keepsNetworks || slices.Contains(networks, l.network)) {
			missing = slices.DeleteFunc(missing, func(network netip.Prefix) bool { return network == l.network })
			continue
		}
		if b.end(l, at); keepsNetworks {
			missing = append(missing, l.network)
		}
	}
	return b.grantAll(s, missing, who, since, at, never)
}

// fillIn takes from a late report only what came before the session's first lease on each network.
func (b *book) fillIn(s *session, r *Report, who identity) error {
	at, until := timeOf(r.At), never
	if s.stopped || at < s.heard {
		until = s.heard
	}
	if at >= until || s.erased {
		return nil
	}
	unknown := slices.DeleteFunc(slices.Clone(r.Networks), func(network netip.Prefix) bool {
		return slices.ContainsFunc(s.leases, func(l *lease) bool { return l.network == network && l.from.Sub(at) < time.Second })
	})
	return b.grantAll(s, unknown, who, at, at, until)
}

func (b *book) grantAll(s *session, networks []netip.Prefix, who identity, from, known, until packet.Time) error {
	for _, network := range networks {
		if err := b.grant(&lease{session: s, network: network, from: from, until: until}, who, known); err != nil {
			return err
		}
	}
	return nil
}

func (b *book) endAll(s *session, at packet.Time) {
	for _, l := range s.leases {
		b.end(l, at)
	}
}

func (b *book) endInSweep(s *session, at packet.Time) {
	b.changing.Lock()
	defer b.changing.Unlock()
	b.endAll(s, at)
}

// reset ends the sessions whose ids have a prefix, but for those heard of later. Their ids may be used again at once.
func (b *book) reset(prefix string, at packet.Time) {
	for id, s := range b.sessions {
		if strings.HasPrefix(id, prefix) && s.heard <= at {
			b.endInSweep(s, at)
			*s = session{id: s.id, leases: s.leases, heard: at, stopped: true, erased: s.erased}
		}
	}
}
