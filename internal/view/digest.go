package view

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/mos"
	"github.com/qoescope/qoescope/internal/pipeline"
	"github.com/qoescope/qoescope/internal/service"
	"github.com/qoescope/qoescope/internal/subscriber"
	"github.com/qoescope/qoescope/internal/table"
)

const (
	// Past this many subscribers, a flow of one packet adds none: a flood from forged addresses must not fill memory.
	mostUnproven = 1 << 16
	// A subscriber is cut off when this many attempts have failed, and they are nearly all. File sharing fails often.
	fewestFailures = 3
	failingShare   = 0.8
)

// An experience is what the summary keeps of one subscriber.
type experience struct {
	uses             uses
	connections, dns flow.Count
	silentServers    []netip.Addr // up to fewestFailures of them
}

// cannotConnect is false of a working line on which one device retries a dead server.
func (e *experience) cannotConnect() bool {
	return isFailing(e.connections) && (len(e.silentServers) == fewestFailures || e.uses.worst(anyUse) == nil)
}

// A Digest keeps what answers a complaint.
type Digest struct {
	all         total
	services    [service.Count]total
	subscribers map[subscriber.Subscriber]*experience
}

// Count takes a flow, or one period of it.
func (v *Digest) Count(r *pipeline.Record) {
	v.all.Add(r)
	if v.services[r.Service].Add(r); !r.IsFirst {
		v.all.Flows--
		v.services[r.Service].Flows = max(v.services[r.Service].Flows-1, 1)
	}
	if !r.Subscriber.Exists() {
		return
	}
	e := v.subscribers[r.Subscriber]
	if e == nil {
		if len(v.subscribers) >= mostUnproven && r.Packets[flow.Up]+r.Packets[flow.Down] == 1 {
			return
		} else if v.subscribers == nil {
			v.subscribers = map[subscriber.Subscriber]*experience{}
		}
		e = new(experience)
		v.subscribers[r.Subscriber] = e
	}
	e.uses.add(r)
	e.connections.Merge(r.Connections)
	e.dns.Merge(r.DNSQueries)
	if server := r.Server.Addr(); r.Connections.Bad > 0 && len(e.silentServers) < fewestFailures && !slices.Contains(e.silentServers, server) {
		e.silentServers = append(e.silentServers, server)
	}
}

// All returns the total of every record.
func (v *Digest) All() *pipeline.Total { return &v.all.Total }

// Services has a row for each, the largest first.
func (v *Digest) Services() table.Excerpt {
	e := table.Excerpt{Columns: append([]table.Column{text("service")}, totalColumns()...)}
	for _, s := range v.usedServices() {
		e.Rows = append(e.Rows, v.services[s].appendCells([]table.Cell{table.Text(s.String())}))
	}
	return e
}

// Sufferers has a row for each subscriber with cause to complain, the worst first.
func (v *Digest) Sufferers() (e table.Excerpt, judged int) {
	complaints, judged := v.complaints()
	e.Columns = []table.Column{text("subscriber"), text("service"), number("mos", 1), text("why")}
	for _, c := range complaints {
		e.Rows = append(e.Rows, c.cells())
	}
	return e, judged
}

// usedServices returns the services that had traffic, largest first.
func (v *Digest) usedServices() (used []service.Service) {
	for s := range service.Count {
		if v.services[s].Flows > 0 {
			used = append(used, s)
		}
	}
	slices.SortStableFunc(used, func(a, b service.Service) int {
		return cmp.Compare(v.services[b].TotalBytes(), v.services[a].TotalBytes())
	})
	return used
}

// A complaint is a subscriber's worst service or, where use is nil, attempts that fail.
type complaint struct {
	*experience
	name, group string
	use         *use
	rank        float64
}

func isFailing(c flow.Count) bool {
	return c.Bad >= fewestFailures && float64(c.Bad) >= failingShare*float64(c.All)
}

// complaints returns the subscribers who have cause to complain, worst first, and how many were judged.
func (v *Digest) complaints() (list []complaint, judged int) {
	for who, e := range v.subscribers {
		c := complaint{experience: e}
		if (e.cannotConnect() || isFailing(e.dns)) && v.all.Packets[flow.Down] > 0 { // and not a one-way mirror
			c.rank = -float64(e.connections.Bad + e.dns.Bad)
		} else if c.use = e.uses.worst(func(u *use) bool { return u.MOS() < mos.Good || u.Tally.PoorTime >= enoughUse }); c.use != nil {
			c.rank = c.use.MOS()
		} else {
			if e.uses.worst(anyUse) != nil {
				judged++
			}
			continue
		}
		c.name, c.group = who.String(), who.Group()
		list = append(list, c)
	}
	slices.SortFunc(list, func(a, b complaint) int { return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.name, b.name)) })
	return list, judged + len(list)
}
