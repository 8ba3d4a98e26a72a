package subscriber

import (
	"math"
	"net/netip"
	"slices"
	"sort"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gaissmai/bart"

	"github.com/qoescope/qoescope/internal/packet"
)

const (
	never packet.Time = math.MaxInt64
	// tick is the resolution of leases' times, which any database keeps.
	tick = time.Millisecond
)

type identity struct{ name, imsi, cell string }

// A holder gives all leases of one identity the same account.
type holder struct {
	identity
	account atomic.Pointer[Account]
	leases  int
}

// follow takes the groups and the plan from a list.
func (h *holder) follow(l *list) {
	listed, account := l.named(h.name), newAccount(h.name)
	if listed != nil {
		*account = *listed
	}
	if account.IMSI, account.Cell = h.imsi, h.cell; h.cell != "" {
		account.join("cell:" + h.cell)
	}
	h.account.Store(account.orSame(h.account.Load()).orSame(listed))
}

type lease struct {
	session     *session
	holder      *holder
	network     netip.Prefix
	from, until packet.Time
}

func (l *lease) isOpen() bool { return l.until == never }

// isOf reports whether the lease is this subscriber's. Only one subscriber's leases overlap:
// a phone's bearers and a line's services can be sessions of their own on one address.
func (l *lease) isOf(who identity) bool {
	return l.holder.name == who.name && l.holder.imsi == who.imsi
}

// A history is one network's leases, by their beginning.
type history []*lease

// begun returns how many leases had begun at a time.
func (h history) begun(at packet.Time) int {
	return sort.Search(len(h), func(i int) bool { return h[i].from > at })
}

// latest yields the last lease, and then the earlier ones that may outlast it.
func (h history) latest(yield func(*lease) bool) {
	for i := len(h) - 1; i >= 0 && yield(h[i]); i-- {
		if i > 0 && !h[i-1].isOf(h[i].holder.identity) {
			return
		}
	}
}

// A book holds the leases. Writers take turns by writing, and hold changing for one session
// at a time: a long sweep delays no packet, and no packet falls between a lease and its successor.
type book struct {
	held, open atomic.Int64
	changing   sync.RWMutex
	networks   bart.Table[history]

	writing  sync.Mutex
	list     *atomic.Pointer[list]
	sessions map[string]*session
	holders  map[identity]*holder
	restored map[string]*restoredServer
	limit    int
	horizon  packet.Time // what ended before it is forgotten
	crowded  int         // calls for room since a sweep found none
	isFull   bool        // for the report at hand
	changed  []Lease
}

func (b *book) init(list *atomic.Pointer[list]) {
	b.list, b.sessions, b.holders, b.limit = list, map[string]*session{}, map[identity]*holder{}, MaxLeases
	b.restored = map[string]*restoredServer{}
}

// lookup returns who held the longest prefix around an address, or nil.
func (b *book) lookup(address netip.Addr, at packet.Time) *Account {
	b.changing.RLock()
	defer b.changing.RUnlock()
	for around := netip.PrefixFrom(address, address.BitLen()); around.IsValid(); {
		network, h, found := b.networks.LookupPrefixLPM(around)
		if !found {
			break
		}
		for l := range h[:h.begun(at)].latest {
			if at < l.until {
				return l.holder.account.Load()
			}
		}
		around = netip.PrefixFrom(address, network.Bits()-1)
	}
	return nil
}

func (b *book) session(id string) *session {
	s := b.sessions[id]
	if s == nil {
		s = &session{id: id}
		b.sessions[id] = s
	}
	return s
}

func (b *book) insert(l *lease, who identity) {
	if l.holder = b.holders[who]; l.holder == nil {
		l.holder = &holder{identity: who}
		l.holder.follow(b.list.Load())
		b.holders[who] = l.holder
	}
	l.holder.leases++
	l.session.leases = append(l.session.leases, l)
	h, _ := b.networks.Get(l.network)
	b.networks.Insert(l.network, slices.Insert(h, h.begun(l.from), l))
	if b.held.Add(1); l.isOpen() {
		b.open.Add(1)
	}
	b.changed = append(b.changed, l.export())
}

// end shortens a lease, if it lasts beyond a time. Nothing ever lengthens one.
func (b *book) end(l *lease, at packet.Time) {
	if at = max(at, l.from); at >= l.until {
		return
	}
	if l.isOpen() {
		b.open.Add(-1)
	}
	l.until = at
	b.changed = append(b.changed, l.export())
}

// grant adds what it can of a lease whose holder is known to have had the network at a time. Earlier
// holders lose it then, and the lease reaches neither back over theirs nor into a later holder's.
// Nor does it reach back past the horizon.
func (b *book) grant(l *lease, who identity, known packet.Time) error {
	if b.isFull {
		return ErrFull
	}
	h, _ := b.networks.Get(l.network)
	began, mayDisplace := l.from, l.until > known
	l.from = max(l.from, min(b.horizon, known))
	for _, other := range h {
		switch {
		case other.session != l.session && other.isOf(who):
		case other.from.Sub(known) >= time.Second: // reports are timed no finer
			l.until = min(l.until, other.from)
		case !mayDisplace && other.from >= began && other.until > known: // a Stop may be late, so it ends no lease that began during its session
			l.until = min(l.until, other.from)
		default:
			b.end(other, known)
			if l.from = max(l.from, other.until); other.session == l.session {
				l.from = max(l.from, other.from.Add(tick)) // or the two would have one identity
			}
		}
	}
	if l.from < l.until {
		b.insert(l, who)
	}
	return nil
}

// restore adds a stored lease. Where the store lacks the end of another, the later one wins.
func (b *book) restore(l *lease, who identity) {
	h, _ := b.networks.Get(l.network)
	n := h.begun(l.from)
	for _, same := range h[h.begun(l.from-1):n] {
		if same.session == l.session {
			b.end(same, l.until)
			return
		}
	}
	if n > 0 && !h[n-1].isOf(who) {
		for earlier := range h[:n].latest {
			b.end(earlier, l.from)
		}
	}
	if i := slices.IndexFunc(h[n:], func(later *lease) bool { return !later.isOf(who) }); i >= 0 {
		l.until = min(l.until, h[n+i].from)
	}
	b.insert(l, who)
}

// drop forgets some of a session's leases.
func (b *book) drop(s *session, unwanted func(*lease) bool) {
	s.leases = slices.DeleteFunc(s.leases, func(l *lease) bool {
		if !unwanted(l) {
			return false
		}
		h, _ := b.networks.Get(l.network)
		b.changing.Lock()
		if h = slices.DeleteFunc(h, func(other *lease) bool { return other == l }); len(h) > 0 {
			b.networks.Insert(l.network, h)
		} else {
			b.networks.Delete(l.network)
		}
		b.changing.Unlock()
		if l.holder.leases--; l.holder.leases == 0 {
			delete(b.holders, l.holder.identity)
		}
		if b.held.Add(-1); l.isOpen() {
			b.open.Add(-1)
		}
		return true
	})
}

func (b *book) expire(before packet.Time) {
	b.horizon = max(b.horizon, before)
	for id, s := range b.sessions {
		if b.drop(s, func(l *lease) bool { return l.until < before }); len(s.leases) == 0 && s.heard < before {
			delete(b.sessions, id)
		}
	}
}

func (b *book) hasRoom() bool { return int(b.held.Load()) < b.limit && len(b.sessions) < b.limit }

// makeRoom forgets the older half of what has ended, once the book is full. It reports whether there is room.
func (b *book) makeRoom() bool {
	const sweepShare = 1000 // a sweep visits everything, so one that frees nothing is not soon repeated
	if b.hasRoom() {
		b.crowded = 0
		return true
	}
	if b.crowded++; b.crowded > 1 && b.crowded <= b.limit/sweepShare {
		return false
	}
	b.crowded = 1
	var ends []packet.Time
	for _, s := range b.sessions {
		if len(s.leases) == 0 {
			ends = append(ends, s.heard)
		}
		for _, l := range s.leases {
			if !l.isOpen() {
				ends = append(ends, l.until)
			}
		}
	}
	if slices.Sort(ends); len(ends) > 0 {
		b.expire(ends[len(ends)/2].Add(tick))
	}
	return b.hasRoom()
}

// takeChanged returns the versions of leases that were made since the last call.
func (b *book) takeChanged() (changed []Lease) {
	changed, b.changed = b.changed, nil
	return changed
}
