package view

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/mos"
	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/pipeline"
	"github.com/qoescope/qoescope/internal/service"
	"github.com/qoescope/qoescope/internal/subscriber"
	"github.com/qoescope/qoescope/internal/table"
)

const (
	mostListed = 10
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

type summary struct {
	target      table.Target
	all         total
	services    [service.Count]total
	subscribers map[subscriber.Subscriber]*experience
}

// Summary returns the view that answers a complaint: each service's score, and the subscribers who fare worst.
func Summary(target table.Target) View {
	return &summary{target: target, subscribers: map[subscriber.Subscriber]*experience{}}
}

func (v *summary) Add(r *pipeline.Record) error {
	v.all.Add(r)
	v.services[r.Service].Add(r)
	if !r.Subscriber.Exists() {
		return nil
	}
	e := v.subscribers[r.Subscriber]
	if e == nil {
		if len(v.subscribers) >= mostUnproven && r.Packets[flow.Up]+r.Packets[flow.Down] == 1 {
			return nil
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
	return nil
}

func (v *summary) Complete(packet.Time) error { return nil }

func (v *summary) Close(stats pipeline.Stats) error {
	if v.target.Format == table.Aligned {
		return v.writeText(stats)
	}
	return v.writeRows(stats)
}

// usedServices returns the services that had traffic, largest first.
func (v *summary) usedServices() (used []service.Service) {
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
func (v *summary) complaints() (list []complaint, judged int) {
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

// writeRows gives the summary to programs: a row for the capture, for each service and for each listed subscriber.
func (v *summary) writeRows(stats pipeline.Stats) error {
	columns := slices.Concat(
		[]table.Column{text("kind"), text("subscriber"), text("group"), text("service"), when("start"), when("end")}, totalColumns(),
		[]table.Column{count("frames"), count("not_ip"), count("undecodable"), count("duplicates"), count("evicted")})
	var rows [][]table.Cell
	add := func(t *total, kind, name, group, service string, counts ...uint64) {
		row := t.appendCells(appendSpan([]table.Cell{table.Text(kind), table.Text(name), table.Text(group), table.Text(service)}, &t.Slice, 0, 0))
		for _, n := range counts {
			row = append(row, table.Integer(n))
		}
		rows = append(rows, append(row, make([]table.Cell, len(columns)-len(row))...))
	}
	add(&v.all, "total", "", "", "", stats.Frames, stats.NotIP, stats.Undecodable, stats.Duplicates, stats.Evicted)
	for _, s := range v.usedServices() {
		add(&v.services[s], "service", "", "", s.String())
	}
	complaints, _ := v.complaints()
	for _, c := range complaints[:min(len(complaints), mostListed)] {
		if c.use != nil {
			add(&c.use.total, "subscriber", c.name, c.group, c.use.service.String())
		} else {
			add(&total{pipeline.Total{Slice: flow.Slice{Connections: c.connections, DNSQueries: c.dns}}}, "failing", c.name, c.group, "")
		}
	}
	return WriteAll(v.target.NewWriter(columns), rows)
}

// WriteAll writes rows, and closes the table.
func WriteAll(out table.Writer, rows [][]table.Cell) error {
	for _, row := range rows {
		if err := out.Write(row); err != nil {
			return err
		}
	}
	return out.Close()
}
