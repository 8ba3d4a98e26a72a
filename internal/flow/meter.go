package flow

import (
	"cmp"
	"maps"
	"slices"

	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/sniff"
	"github.com/qoescope/qoescope/internal/spare"
	"github.com/qoescope/qoescope/internal/subscriber"
)

// A line is what one subscriber's open flows share.
type line struct {
	bytes [2]uint64
	flows int
	loss  *lossEvidence // of the flows that have too little of their own
	// acknowledges is set once the subscriber acknowledges anything. If no byte has
	// come down by then, the mirror shows one direction only.
	acknowledges bool
}

func (l *line) oneWay() bool { return l.acknowledges && l.bytes[Down] == 0 }

// Load is the number of open flows, and of those that have had only one packet.
type Load struct{ Flows, Lone int }

// A Meter holds the open flows of some subscribers. It is not safe for concurrent use.
type Meter struct {
	// Resumed is when the capture last went on after a hole. What was sent in that is not lost.
	Resumed packet.Time
	// GathersFeatures gives each new flow the paper's.
	GathersFeatures bool
	// IsKnown, if set, reports whether a flow's service can be told without its Shape.
	IsKnown func(*Flow) bool

	directory *subscriber.Directory
	observe   func() Observer
	flows     flowTable
	order     []*Flow // by start; ended flows stay until the next sweep
	grown     int     // no flow before this place in order is lone
	visited   []*Flow
	lone      int
	lines     map[subscriber.Key]*line
	hints     hints
	lookups   map[uint64]lookup  // nil unless pages are timed
	players   map[uint64]*player // by the id of a hintKey

	spareFlows       spare.Pool[Flow]
	spareConnections spare.Pool[connection]
	spareLines       spare.Pool[line]
	sparePlayers     spare.Pool[player]
	spareShapes      spare.Pool[Shape]
	spareEvidence    spare.Pool[evidence]
	spareSlices      spare.Pool[Slice]
	dns              sniff.DNSMessage
	conditions       Conditions
	fetcher          fetcher
}

// NewMeter returns an empty meter. It calls observe for each flow, when its first slice ends.
func NewMeter(directory *subscriber.Directory, observe func() Observer) *Meter {
	return &Meter{directory: directory, observe: observe, flows: newFlowTable(), lines: map[subscriber.Key]*line{}, players: map[uint64]*player{}}
}

// TimePages makes the meter do that from now on.
func (m *Meter) TimePages() { m.lookups = map[uint64]lookup{} }

// Home returns the subscriber whose meter must get a packet. It is the same for both
// directions. Between equals it is the end with the higher port, most often the client,
// so that a subscriber's DNS answers and flows meet even where no network is known as local.
func Home(directory *subscriber.Directory, p *packet.Packet) subscriber.Subscriber {
	srcIP, dstIP := p.Src.IP(), p.Dst.IP()
	src, srcAccount := directory.Standing(srcIP, p.Time)
	dst, dstAccount := directory.Standing(dstIP, p.Time)
	if src > dst || src == dst && (p.SrcPort > p.DstPort || p.SrcPort == p.DstPort && srcIP.Less(dstIP)) {
		return subscriber.Of(srcIP, srcAccount)
	}
	return subscriber.Of(dstIP, dstAccount)
}

// Add measures packets, in order.
func (m *Meter) Add(packets ...*packet.Packet) {
	for i, f := range m.fetcher.fetch(&m.flows, packets) {
		p := packets[i]
		if f == nil || f.ended || f.lone || p.Flags&packet.SYN != 0 || uint64(p.Time-f.Last) > uint64(shortestTimeout) {
			f = m.flowOf(p)
		}
		f.add(p)
	}
}

// flowOf finds or opens the flow of a packet that may not simply continue one.
func (m *Meter) flowOf(p *packet.Packet) *Flow {
	f := m.flows.find(p.Flow) // an earlier packet of this batch may have opened it
	if f != nil && (f.expired(p.Time) || f.Last.Sub(p.Time) >= packet.SetBack || f.tcp != nil && f.tcp.isReplacedBy(p, f.directionOf(p))) {
		m.end(f, p.Time)
		f = nil
	}
	if f == nil {
		f = m.open(p)
	} else if f.lone {
		f.lone = false
		m.lone--
	}
	return f
}

func (m *Meter) open(p *packet.Packet) *Flow {
	f := m.spareFlows.Get()
	f.up = p.Tuple
	standing, account := m.directory.Standing(p.Src.IP(), p.Time)
	if dst, dstAccount := m.directory.Standing(p.Dst.IP(), p.Time); dst > standing || dst == standing && isReply(p) {
		f.up, standing, account = p.Reverse(), dst, dstAccount
	}
	f.id, f.meter, f.First, f.Last, f.lone = f.up.FlowID(), m, p.Time, p.Time, true
	f.owner = subscriber.Of(f.up.Src.IP(), account)
	f.local, f.adoptable = standing >= subscriber.Local, m.directory.AdoptsOpeners()
	f.usesDNSPort = p.SrcPort == dnsPort || p.DstPort == dnsPort
	f.shaped = f.usesDNSPort || p.Protocol != packet.TCP && p.Protocol != packet.UDP
	if f.line = m.lines[f.owner.Key()]; f.line == nil {
		f.line = m.spareLines.Get()
		m.lines[f.owner.Key()] = f.line
	}
	f.line.flows++
	f.resolvedName = m.hints.resolvedName(f)
	if p.Protocol == packet.TCP {
		f.tcp = m.spareConnections.Get()
	}
	if m.lookups != nil {
		f.beginPage(p)
	}
	if m.GathersFeatures {
		f.Features = new(Features)
	}
	m.flows.insert(f)
	m.order = append(m.order, f)
	m.lone++
	return f
}

// isReply guesses whether the first packet seen of a flow went to the end that opened it.
func isReply(p *packet.Packet) bool {
	switch {
	case p.Protocol == packet.TCP && p.Flags&packet.SYN != 0:
		return p.Flags&packet.ACK != 0
	case p.Protocol == packet.TCP:
		return p.SrcPort < p.DstPort
	}
	const lastServicePort, firstEphemeralPort = 10_000, 1 << 15
	return p.SrcPort < firstUnprivilegedPort && p.DstPort >= firstUnprivilegedPort || p.SrcPort <= lastServicePort && p.DstPort >= firstEphemeralPort
}

// Recycle takes back a slice that an observer was given.
func (m *Meter) Recycle(s *Slice) { m.spareSlices.Put(s) }

func (m *Meter) end(f *Flow, now packet.Time) {
	f.end(now)
	if f.evidence != nil {
		m.spareEvidence.Put(f.evidence)
	}
	if f.player != nil {
		f.leavePlayer()
	}
	m.flows.remove(f)
	if f.line.flows--; f.line.flows == 0 {
		delete(m.lines, f.owner.Key())
		*f.line = line{}
		m.spareLines.Put(f.line)
	}
	if f.lone {
		m.lone--
	}
}

// sweep visits the open flows that are wanted in a part of the order, oldest first, and then does as recycleEnded.
func (m *Meter) sweep(from, to int, wanted func(*Flow) bool, visit func(*Flow)) (end int) {
	m.visited = m.visited[:0]
	for _, f := range m.order[from:to] {
		if !f.ended && wanted(f) {
			m.visited = append(m.visited, f)
		}
	}
	m.fetcher.visit(m.visited, visit)
	clear(m.visited)
	return m.recycleEnded(from, to)
}

// recycleEnded takes the flows that have ended out of a part of the order, and returns where that part ends now.
func (m *Meter) recycleEnded(from, to int) (end int) {
	end = from + len(slices.DeleteFunc(m.order[from:to], func(f *Flow) bool {
		if !f.ended {
			return false
		}
		if f.tcp != nil {
			f.tcp.reset()
			m.spareConnections.Put(f.tcp)
		}
		*f = Flow{}
		m.spareFlows.Put(f)
		return true
	}))
	m.order = slices.Delete(m.order, end, to)
	return end
}

// Advance ends the slices that were over Patience ago, and the flows that have been silent too long.
// Waiting lets late packets into their slice, and lets every question in it be answered or fail.
func (m *Meter) Advance(now packet.Time) {
	m.hints.advance(now)
	maps.DeleteFunc(m.lookups, func(_ uint64, l lookup) bool { return now.Sub(l.answered) > freshLookup || now < l.asked })
	m.flows.shrink()
	isDue := func(f *Flow) bool { return f.slice != nil || now < f.Last || now >= f.wake }
	m.grown = 0
	m.sweep(0, len(m.order), isDue, func(f *Flow) {
		if f.expired(now) {
			m.end(f, now)
			return
		}
		if now.Sub(f.sliceEnd) >= Patience {
			f.closeSlice(now)
		}
		if f.observer != nil {
			f.wake = min(f.observer.Advance(f, now), f.Last.Add(f.timeout()))
		}
	})
}

// Close ends the flows that began by a time, once no more packets will come. The meter can then only be closed further.
func (m *Meter) Close(began, now packet.Time) {
	n := 0
	for n < len(m.order) && m.order[n].First <= began {
		n++
	}
	m.fetcher.visit(m.order[:n], func(f *Flow) {
		if !f.ended {
			f.end(now)
		}
	})
	m.order = m.order[n:]
}

// Load returns how full the meter is.
func (m *Meter) Load() Load { return Load{Flows: m.flows.size, Lone: m.lone} }

// Trim ends flows early if the load is over limit, and returns how many. The oldest flows
// of one packet go first, so that a scan displaces nothing real; then the longest silent.
// A full table is trimmed an eighth further than it must be, so that sorting is rare.
func (m *Meter) Trim(limit Load, now packet.Time) (evicted int) {
	before, keep := m.flows.size, m.flows.size
	if before > limit.Flows {
		keep = limit.Flows - limit.Flows/8
	}
	m.endLone(min(max(m.lone-limit.Lone, before-keep), m.lone), now)
	if m.flows.size > keep {
		bySilence := slices.DeleteFunc(slices.Clone(m.order), func(f *Flow) bool { return f.ended })
		slices.SortStableFunc(bySilence, func(a, b *Flow) int { return cmp.Compare(a.Last, b.Last) })
		for _, f := range bySilence[:m.flows.size-keep] {
			m.end(f, now)
		}
		m.grown = m.recycleEnded(0, len(m.order))
	}
	return before - m.flows.size
}

// endLone ends the oldest flows of one packet. It looks at no others twice, so a scan can be trimmed a little at a time.
func (m *Meter) endLone(count int, now packet.Time) {
	if count <= 0 {
		return
	}
	to := m.grown
	for ; count > 0; to++ {
		if f := m.order[to]; f.lone && !f.ended {
			count--
		}
	}
	m.grown = m.sweep(m.grown, to, func(f *Flow) bool { return f.lone }, func(f *Flow) { m.end(f, now) })
}
