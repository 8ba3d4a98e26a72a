package collect

import (
	"cmp"
	"encoding/binary"
	"hash/maphash"
	"net/netip"
	"time"

	"github.com/qoescope/qoescope/internal/packet"
)

// Bounds on what is remembered of all exporters together. What was longest unused is forgotten first.
const (
	maxExporters  = 1 << 12
	maxStreams    = 1 << 14
	maxTemplates  = 1 << 14
	maxOptions    = 1 << 16
	maxInterfaces = 1 << 17
	maxTotals     = 1 << 18 // of flows that were reported once, and as many of the others
)

// ingressLifetime is how long an interface counts as metered on ingress after its last such record.
const ingressLifetime = 10 * time.Minute

// A format is a datagram's first two bytes.
type format uint16

const (
	sFlow    format = 0 // its version takes four bytes
	netFlow5 format = 5
	netFlow9 format = 9
	ipfix    format = 10
)

// A stream is what numbers its datagrams and templates by itself.
type stream struct {
	From   netip.AddrPort
	Format format
	Domain uint32
}

type exporterInterface struct {
	exporter netip.Addr
	index    uint32
}

// A passage is the interfaces by which a flow crossed its exporter, or 0, and at which it was metered if that is known.
type passage struct {
	in, out         uint32
	ingress, egress bool
}

// A decoder turns datagrams into flows. It is not safe for concurrent use.
type decoder struct {
	assumedRate float64 // 0 if none
	exporters   *recent[netip.Addr, ExporterStats]
	sequences   *recent[stream, sequence]
	templates   *recent[templateKey, *template]
	options     *recent[optionKey, float64]
	ingresses   *recent[exporterInterface, packet.Time]
	totals      *ledger
	seed        maphash.Seed
	version     uint64      // of templates and options
	restarted   packet.Time // 0 unless an earlier run's state was restored
	// ratesByInterface spares each record a look-up until some exporter has such rates.
	ratesByInterface bool
	headers          headerDecoder

	// Of the datagram being decoded.
	stream    stream
	arrival   packet.Time
	stats     *ExporterStats
	malformed bool
	flows     []Flow
}

func newDecoder(assumedRate uint64) *decoder {
	return &decoder{
		assumedRate: float64(assumedRate),
		exporters:   newRecent[netip.Addr, ExporterStats](maxExporters),
		sequences:   newRecent[stream, sequence](maxStreams),
		templates:   newRecent[templateKey, *template](maxTemplates),
		options:     newRecent[optionKey, float64](maxOptions),
		ingresses:   newRecent[exporterInterface, packet.Time](maxInterfaces),
		totals:      newLedger(maxTotals),
		seed:        maphash.MakeSeed(),
	}
}

// decode returns flows that hold until the next call. It keeps what it can of a damaged datagram.
func (d *decoder) decode(from netip.AddrPort, datagram []byte, arrival packet.Time) []Flow {
	d.stream, d.arrival, d.stats, d.flows = stream{From: from}, arrival, d.exporters.at(from.Addr()), d.flows[:0]
	if d.malformed = len(datagram) < 2; !d.malformed {
		switch d.stream.Format = format(binary.BigEndian.Uint16(datagram)); d.stream.Format {
		case sFlow:
			d.decodeSFlow(datagram)
		case netFlow5:
			d.decodeV5(datagram)
		case netFlow9:
			d.decodeV9(datagram)
		case ipfix:
			d.decodeIPFIX(datagram)
		default:
			d.malformed = true
		}
	}
	d.stats.Address, d.stats.Last = from.Addr(), arrival.UTC()
	d.stats.Datagrams++
	d.stats.Flows += uint64(len(d.flows))
	if d.malformed {
		d.stats.Malformed++
	}
	return d.flows
}

// add takes a flow as it was counted, and the sampling rate that its exporter gave, or 0.
func (d *decoder) add(f *Flow, rate float64, via passage) {
	switch {
	case !f.Ends[Source].IsValid() || !f.Ends[Destination].IsValid() || f.Bytes == [2]uint64{}:
		d.stats.Ignored++
	case d.wasCounted(via):
		d.stats.Duplicates++
	case !f.scale(cmp.Or(rate, d.assumedRate, 1)):
		d.malformed = true
	default:
		if !f.Protocol.HasPorts() { // ICMP's type and code are sent as a port
			for i := range f.Ends {
				f.Ends[i], f.Translated[i] = netip.AddrPortFrom(f.Ends[i].Addr(), 0), netip.AddrPortFrom(f.Translated[i].Addr(), 0)
			}
		}
		d.flows = append(d.flows, *f)
	}
}

// wasCounted reports whether an egress record's traffic came in by an interface that is metered on ingress.
// Other egress records count, since metering both directions of one interface is as common.
func (d *decoder) wasCounted(via passage) bool {
	if via.in == 0 || via.in == via.out { // a probe gives one interface for everything
		return false
	}
	key := exporterInterface{d.stream.From.Addr(), via.in}
	if via.ingress {
		*d.ingresses.at(key) = d.arrival
	} else if via.egress {
		last := d.ingresses.find(key)
		return last != nil && d.arrival.Sub(*last) < ingressLifetime
	}
	return false
}
