package store

import (
	"cmp"
	"database/sql/driver"
	"net/netip"
	"slices"
	"time"

	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/pipeline"
	"github.com/qoescope/qoescope/internal/service"
)

// An Owner is whose a record is, as it may be stored.
type Owner struct {
	Name, IMSI, Cell string
	// Address is "" where it must not be kept.
	Address string
	Groups  []string
	// FlowKey, unless it is 0, is stored in place of the record's, which gives the address away.
	FlowKey uint64
}

// A Server is the other end of a record, as it may be stored.
type Server struct {
	// Address is not valid where it must not be kept.
	Address         netip.Addr
	Domain, Network string
}

// A Page is one page load. A delay that was not seen is negative.
type Page struct {
	Owner
	At                                            time.Time
	Website, Network, Resolver, Protocol, Service string
	DNS, Connect, Get, Response                   time.Duration
	// Header names further Cells of context.
	Header, Cells []string
}

// A Batch gathers records and page loads, to be stored together. The zero value is empty.
type Batch struct {
	slices []keyedSlice
	pages  []Page
	// totals lacks the subscribers' slices. Their totals are nearly as many, and are cheaper to find by sorting.
	totals [len(dimensions)]totals
	// The room for further slices and their counts.
	rows   []sliceRow
	counts []byte
	// tried is the batch of the last attempt to save it.
	tried driver.Value
}

type totalKey struct {
	start, id int64
	service   service.Service
	// membership stands for a subscriber's groups, so that each group gets only the traffic of their time in it.
	membership int64
}

func keyOf(at time.Time, owner *Owner, kind service.Service) totalKey {
	return totalKey{floor(at.Unix(), bySlice.seconds()), idOf(owner.Name), kind, membershipOf(owner.Groups)}
}

func membershipOf(groups []string) (sum int64) {
	for _, group := range groups {
		sum += idOf(group)
	}
	return sum
}

// compare gives the order in which rows are written, so that a search for one subscriber can skip most.
func (k totalKey) compare(other totalKey) int {
	switch {
	case k.start != other.start:
		return cmp.Compare(k.start, other.start)
	case k.id != other.id:
		return cmp.Compare(k.id, other.id)
	}
	return cmp.Or(cmp.Compare(k.service, other.service), cmp.Compare(k.membership, other.membership))
}

type totalRow struct {
	Total
	name   string
	groups []string
}

type totals map[totalKey]*totalRow

func (t *totals) add(key totalKey, name string, groups []string, one *Total) {
	row := (*t)[key]
	if row == nil {
		if row = (&totalRow{name: name, groups: groups}); *t == nil {
			*t = totals{}
		}
		(*t)[key] = row
	}
	row.Merge(one)
}

type keyedSlice struct {
	totalKey // the subscriber's
	*sliceRow
}

type sliceRow struct {
	measures
	flow, network              int64
	name, address, domain, app string
	groups                     []string
	server                     netip.AddrPort
	clientPort                 uint16
	protocol                   packet.Protocol
	source                     service.Source
}

// Rows returns the number of records and page loads.
func (b *Batch) Rows() int { return len(b.slices) + len(b.pages) }

// Add takes a record of one slice.
func (b *Batch) Add(r *pipeline.Record, owner *Owner, server Server) {
	const rowsAtOnce, bytesAtOnce, roomy = 256, 64 << 10, 2 << 10
	one := Total{Slice: *r.Slice, Tally: r.Tally, Lasting: r.Last.Sub(r.First)}
	if r.IsFirst {
		one.Flows = 1
	}
	if r.Service == service.Control {
		one.ControlBytes = r.TotalBytes()
	}
	if cap(b.counts) < roomy {
		b.counts = make([]byte, 0, bytesAtOnce)
	}
	if len(b.rows) == 0 {
		b.rows = make([]sliceRow, rowsAtOnce)
	}
	key, row := keyOf(r.Period.UTC(), owner, r.Service), &b.rows[0]
	*row = sliceRow{
		one.measures(b.counts), int64(cmp.Or(owner.FlowKey, r.FlowKey())), idOf(server.Network), owner.Name, owner.Address, server.Domain, r.App, owner.Groups,
		netip.AddrPortFrom(server.Address, r.Server.Port()), r.Client.Port(), r.Protocol, r.Source,
	}
	b.slices, b.rows, b.counts = append(b.slices, keyedSlice{key, row}), b.rows[1:], row.counts[len(row.counts):]
	b.count(&one, key, owner.Groups, r.App, server.Network)
}

// AddPage keeps the page's lists.
func (b *Batch) AddPage(p *Page, kind service.Service, app string) {
	if b.pages = append(b.pages, *p); p.Connect >= 0 && p.Get >= 0 {
		var one Total
		one.addPage(max(p.DNS, 0) + p.Connect + p.Get)
		key := keyOf(p.At, &p.Owner, kind)
		b.totals[slices.Index(dimensions[:], Subscribers)].add(key, p.Name, p.Groups, &one)
		b.count(&one, key, p.Groups, app, p.Network)
	}
}

// count adds to every total but the subscriber's, whose key it takes.
func (b *Batch) count(one *Total, key totalKey, groups []string, app, network string) {
	for i, d := range dimensions {
		add := func(names ...string) {
			for _, name := range names {
				b.totals[i].add(totalKey{start: key.start, id: idOf(name), service: key.service}, name, nil, one)
			}
		}
		switch d {
		case Groups:
			add(groups...)
		case Services:
			add(key.service.String())
		case Apps:
			add(app)
		case Networks:
			add(network)
		}
	}
}
