package flow

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/sniff"
	"github.com/qoescope/qoescope/internal/subscriber"
)

// A key is the same in both directions. Tags and tunnel ids are left out, since they may differ by direction.
type key struct {
	low, high netip.Addr
	rest      uint64 // both ports and the protocol
}

func keyOf(src, dst netip.Addr, srcPort, dstPort uint16, protocol packet.Protocol) (k key, fromLow bool) {
	if srcPort < dstPort || srcPort == dstPort && !dst.Less(src) {
		return key{src, dst, uint64(srcPort)<<24 | uint64(dstPort)<<8 | uint64(protocol)}, true
	}
	return key{dst, src, uint64(dstPort)<<24 | uint64(srcPort)<<8 | uint64(protocol)}, false
}

func (f *Flow) key() key {
	k, _ := keyOf(f.Client.Addr(), f.Server.Addr(), f.Client.Port(), f.Server.Port(), f.Protocol)
	return k
}

// A line is what one subscriber's open flows share.
type line struct {
	bytes [2]uint64
	flows int
	// acknowledges is set once the subscriber acknowledges anything. If no byte has
	// come down by then, the mirror shows one direction only.
	acknowledges bool
}

func (l *line) oneWay() bool { return l.acknowledges && l.bytes[Down] == 0 }

// Load is the number of open flows, and of those that have had only one packet.
type Load struct{ Flows, Lone int }

// A Meter holds the open flows of some subscribers. It is not safe for concurrent use.
type Meter struct {
	directory *subscriber.Directory
	observe   func() Observer
	flows     map[key]*Flow
	order     []*Flow // by start; ended flows stay until the next sweep
	lone      int
	lines     map[subscriber.Subscriber]*line
	hints     hints

	spareFlows       []*Flow
	spareConnections []*connection
	dns              sniff.DNSMessage
	conditions       Conditions
}

// NewMeter returns an empty meter. It calls observe for each flow, when its first slice ends.
func NewMeter(directory *subscriber.Directory, observe func() Observer) *Meter {
	return &Meter{directory: directory, observe: observe, flows: map[key]*Flow{}, lines: map[subscriber.Subscriber]*line{}}
}

// Home returns the subscriber whose meter must get a packet. It is the same for both
// directions. Between equals it is the end with the higher port, most often the client,
// so that a subscriber's DNS answers and flows meet even where no network is known as local.
func Home(directory *subscriber.Directory, p *packet.Packet) subscriber.Subscriber {
	src, srcAccount := directory.Standing(p.Src)
	dst, dstAccount := directory.Standing(p.Dst)
	if src > dst || src == dst && (p.SrcPort > p.DstPort || p.SrcPort == p.DstPort && p.Src.Less(p.Dst)) {
		return subscriber.Of(p.Src, srcAccount)
	}
	return subscriber.Of(p.Dst, dstAccount)
}

// Add measures a packet.
func (m *Meter) Add(p *packet.Packet) {
	k, fromLow := keyOf(p.Src, p.Dst, p.SrcPort, p.DstPort, p.Protocol)
	f := m.flows[k]
	if f != nil {
		d := Down
		if fromLow == f.clientIsLow {
			d = Up
		}
		if !f.expired(p.Time) && (f.tcp == nil || !f.tcp.isReplacedBy(p, d)) {
			if f.lone {
				f.lone = false
				m.lone--
			}
			f.add(p, d)
			return
		}
		m.end(f, p.Time)
	}
	f, d := m.open(p)
	f.clientIsLow = fromLow == (d == Up)
	m.flows[k] = f
	f.add(p, d)
}

// open starts a flow and returns the direction of its first packet.
func (m *Meter) open(p *packet.Packet) (*Flow, Direction) {
	f, d := reuse(&m.spareFlows), Up
	f.Client, f.Server = netip.AddrPortFrom(p.Src, p.SrcPort), netip.AddrPortFrom(p.Dst, p.DstPort)
	standing, account := m.directory.Standing(p.Src)
	if dst, dstAccount := m.directory.Standing(p.Dst); dst > standing || dst == standing && isReply(p) {
		f.Client, f.Server, standing, account, d = f.Server, f.Client, dst, dstAccount, Down
	}
	f.meter, f.Protocol, f.First, f.Last, f.lone = m, p.Protocol, p.Time, p.Time, true
	f.owner = subscriber.Of(f.Client.Addr(), account)
	f.local, f.adoptable = standing >= subscriber.Local, m.directory.AdoptsOpeners()
	f.resolvedName = m.hints.resolvedName(f)
	if f.line = m.lines[f.owner]; f.line == nil {
		f.line = new(line)
		m.lines[f.owner] = f.line
	}
	f.line.flows++
	if p.Protocol == packet.TCP {
		f.tcp = reuse(&m.spareConnections)
	}
	m.order = append(m.order, f)
	m.lone++
	return f, d
}

// isReply guesses whether the first packet seen of a flow went to the end that opened it.
func isReply(p *packet.Packet) bool {
	switch {
	case p.Protocol == packet.TCP && p.Flags&packet.SYN != 0:
		return p.Flags&packet.ACK != 0
	case p.Protocol == packet.TCP:
		return p.SrcPort < p.DstPort
	}
	return p.SrcPort < firstUnprivilegedPort && p.DstPort >= firstUnprivilegedPort
}

func reuse[T any](spares *[]*T) *T {
	n := len(*spares)
	if n == 0 {
		return new(T)
	}
	spare := (*spares)[n-1]
	*spares = (*spares)[:n-1]
	return spare
}

func (m *Meter) end(f *Flow, now packet.Time) {
	f.ended = true
	f.closeSlice(now)
	f.observer.End(f)
	delete(m.flows, f.key())
	if f.line.flows--; f.line.flows == 0 {
		delete(m.lines, f.owner)
	}
	if f.lone {
		m.lone--
	}
}

// sweep visits each open flow, oldest first, and recycles those that have ended.
func (m *Meter) sweep(visit func(*Flow)) {
	m.order = slices.DeleteFunc(m.order, func(f *Flow) bool {
		if !f.ended {
			visit(f)
		}
		if !f.ended {
			return false
		}
		if f.tcp != nil {
			f.tcp.reset()
			m.spareConnections = append(m.spareConnections, f.tcp)
		}
		*f = Flow{}
		m.spareFlows = append(m.spareFlows, f)
		return true
	})
}

// Advance ends the slices that were over Patience ago, and the flows that have been silent too long.
// Waiting lets late packets into their slice, and lets every question in it be answered or fail.
func (m *Meter) Advance(now packet.Time) {
	m.hints.advance(now)
	m.sweep(func(f *Flow) {
		if f.expired(now) {
			m.end(f, now)
			return
		}
		if now.Sub(f.sliceEnd) >= Patience {
			f.closeSlice(now)
		}
		if f.observer != nil {
			f.observer.Advance(f, now)
		}
	})
}

// Close ends every flow.
func (m *Meter) Close(now packet.Time) { m.sweep(func(f *Flow) { m.end(f, now) }) }

// Load returns how full the meter is.
func (m *Meter) Load() Load { return Load{Flows: len(m.flows), Lone: m.lone} }

// Trim ends flows early if the load is over limit, and returns how many. The oldest flows
// of one packet go first, so that a scan displaces nothing real; then the longest silent.
// It trims an eighth further than it must, so that a sweep is rare.
func (m *Meter) Trim(limit Load, now packet.Time) (evicted int) {
	before := len(m.flows)
	keep := Load{Flows: before, Lone: m.lone}
	if before > limit.Flows {
		keep.Flows = limit.Flows - limit.Flows/8
	}
	if m.lone > limit.Lone {
		keep.Lone = limit.Lone - limit.Lone/8
	}
	if keep == m.Load() {
		return 0
	}
	m.sweep(func(f *Flow) {
		if f.lone && (m.lone > keep.Lone || len(m.flows) > keep.Flows) {
			m.end(f, now)
		}
	})
	if excess := len(m.flows) - keep.Flows; excess > 0 {
		bySilence := slices.Clone(m.order)
		slices.SortStableFunc(bySilence, func(a, b *Flow) int { return cmp.Compare(a.Last, b.Last) })
		for _, f := range bySilence[:excess] {
			m.end(f, now)
		}
	}
	return before - len(m.flows)
}
