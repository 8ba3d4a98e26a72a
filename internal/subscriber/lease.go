package subscriber

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"github.com/qoescope/qoescope/internal/packet"
)

// MaxLeases is how many leases a directory holds, open and ended. The ended ones make room, oldest first.
const MaxLeases = 5_000_000

// A Lease says who held a network, and when. Session, Network and From identify it, and
// of its versions the one that ends first is right. Its times are whole milliseconds.
type Lease struct {
	// Session is the access server, a slash, and its id for the session.
	Session          string
	Network          netip.Prefix
	Name, IMSI, Cell string
	// Until is zero while the lease is open. A lease that is taken back ends at From.
	From, Until time.Time
}

func timeOf(t time.Time) packet.Time {
	return packet.TimeOf(t).Truncate(tick)
}

func (l *lease) export() Lease {
	who := l.holder.identity
	out := Lease{Session: l.session.id, Network: l.network, Name: who.name, IMSI: who.imsi, Cell: who.cell, From: l.from.UTC()}
	if !l.isOpen() {
		out.Until = l.until.UTC()
	}
	return out
}

func (l *Lease) until() packet.Time {
	if l.Until.IsZero() {
		return never
	}
	return max(timeOf(l.Until), timeOf(l.From))
}

// Restore takes back stored leases, in any order. If those that ended before some time are left out, call Expire with that time.
func (d *Directory) Restore(leases []Lease) { d.takeIn(leases, true) }

// Learn is Restore for leases that are news from elsewhere, or known already. Their sessions are their own hearers' to end.
func (d *Directory) Learn(leases []Lease) {
	if len(leases) > 0 {
		d.takeIn(leases, false)
	}
}

func (d *Directory) takeIn(leases []Lease, isRestored bool) {
	leases = slices.Clone(leases)
	slices.SortFunc(leases, func(a, b Lease) int {
		if order := a.From.Compare(b.From); order != 0 {
			return order
		}
		return cmp.Or(cmp.Compare(a.until(), b.until()), cmp.Compare(a.Session, b.Session))
	})
	b := &d.book
	b.writing.Lock()
	defer b.writing.Unlock()
	for _, stored := range leases {
		if !stored.Network.IsValid() || !b.makeRoom() {
			continue
		}
		s, who := b.session(stored.Session), identity{d.rename(stored.Name), d.rename(stored.IMSI), stored.Cell}
		l := &lease{session: s, network: stored.Network.Masked(), from: timeOf(stored.From), until: stored.until()}
		b.changing.Lock()
		b.restore(l, who)
		b.changing.Unlock()
		b.changed = b.changed[:0]
		if isRestored {
			b.markRestored(s)
		} else if l.from < s.heard {
			continue
		}
		if s.who, s.heard = who, max(s.heard, l.from); !l.isOpen() {
			s.heard = max(s.heard, l.until)
		}
	}
	for _, s := range b.sessions {
		s.stopped = s.stopped || len(s.leases) > 0 && !slices.ContainsFunc(s.leases, (*lease).isOpen)
	}
}

// WithLeases returns a directory with the same local networks, Rename and present list, and only these leases.
func (d *Directory) WithLeases(leases []Lease) *Directory {
	past := NewDirectory(d.given)
	past.Rename = d.Rename
	past.list.Store(d.list.Load())
	past.Restore(leases)
	return past
}

// Expire forgets the leases that ended before a time. No later lease is back-dated past it.
func (d *Directory) Expire(before time.Time) {
	if before.Unix() <= 0 {
		return
	}
	d.book.writing.Lock()
	defer d.book.writing.Unlock()
	d.book.expire(timeOf(before))
}

// Forget drops a subscriber's leases. A session that goes on gets a new one from its next report.
func (d *Directory) Forget(name string) {
	name = d.rename(name)
	b := &d.book
	b.writing.Lock()
	defer b.writing.Unlock()
	for _, s := range b.sessions {
		b.drop(s, func(l *lease) bool { return l.holder.name == name })
		if s.who.name == name {
			s.who, s.erased = identity{}, true
		}
	}
}

// Leases returns how many are open.
func (d *Directory) Leases() int { return int(d.book.open.Load()) }
