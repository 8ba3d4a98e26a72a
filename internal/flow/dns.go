package flow

import (
	"slices"

	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/sniff"
)

// maxQueries bounds the questions awaited on one socket. Past it they are not counted.
const maxQueries = 256

type query struct {
	at packet.Time
	id uint16
}

// addDNS reports whether a datagram on port 53 is DNS.
func (f *Flow) addDNS(p *packet.Packet) bool {
	message := &f.meter.dns
	if !message.Parse(p.Payload()) {
		return false
	}
	f.inspector.Protocol = sniff.DNS
	if message.Name != "" && p.Dst == f.up.Src {
		f.meter.hints.resolve(f.owner.Key(), message)
	}
	if f.meter.lookups != nil {
		f.timeLookup(p, message)
	}
	f.expireQueries(p.Time)
	i := slices.IndexFunc(f.queries, func(q query) bool { return q.id == message.ID })
	switch {
	case !message.Response && i < 0 && p.Src == f.up.Src && len(f.queries) < maxQueries:
		f.queries = append(f.queries, query{p.Time, message.ID})
		f.slice.DNSQueries.All++
	case message.Response && i >= 0:
		f.queries = slices.Delete(f.queries, i, i+1)
		if message.Failed {
			f.slice.DNSQueries.Bad++
		}
	}
	return true
}

func (f *Flow) expireQueries(now packet.Time) {
	for len(f.queries) > 0 && now.Sub(f.queries[0].at) >= Patience {
		mayBeMissed := f.queries[0].at < f.meter.Resumed // its answer, by the tap
		if f.queries = f.queries[1:]; !f.line.oneWay() && !mayBeMissed {
			f.slice.DNSQueries.Bad++
		}
	}
}
