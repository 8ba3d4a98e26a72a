package collect

import (
	"cmp"
	"math"
	"net/netip"
	"time"

	"github.com/qoescope/qoescope/internal/packet"
)

// longestDelay is more than any round trip or jitter. Exporters send all ones for what they didn't measure.
const longestDelay = time.Minute

// A record is one of NetFlow v9's or IPFIX's.
type record struct {
	*template
	data  []byte
	found places
}

func (r *record) bytes(of role) []byte { return r.data[r.found[of].start:r.found[of].end] }

// number reads an unsigned field of any size. One that is absent is 0.
func (r *record) number(of role) (n uint64) {
	for _, b := range r.bytes(of) {
		n = n<<8 | uint64(b)
	}
	return n
}

func (r *record) pair(of role) [2]uint64 {
	return [2]uint64{r.number(of), r.number(of.of(Destination))}
}

// address picks the one that is filled, since a template may have both families.
func (r *record) address(v4, v6 role) netip.Addr {
	if address := addressOf(r.bytes(v4)); address.IsValid() {
		return address
	}
	return addressOf(r.bytes(v6))
}

func (d *decoder) takeFlow(r *record, c clock, rates *setRates) {
	const dropped, denied = 2, 3
	if r.number(forwardingStatus)>>6 == dropped || r.number(firewallEvent) == denied {
		d.stats.Ignored++
		return
	}
	f := Flow{Protocol: packet.Protocol(r.number(protocol))}
	r.readEnds(&f)
	start, end := r.times(c)
	c.date(&f, start, end, d.arrival)
	via := passage{in: uint32(r.number(inInterface)), out: uint32(r.number(outInterface))}
	if r.has(direction) {
		via.ingress, via.egress = r.number(direction) == 0, r.number(direction) == 1
	}
	switch {
	case r.readDeltas(&f, d.stream.Format):
		r.readQuality(&f)
	case r.has(totalBytes):
		if !d.readTotals(r, &f, via) {
			d.stats.WithoutBaseline++
			return
		}
	case r.has(frameSection):
		d.headers.decode(&f, packet.LinkEthernet, r.bytes(frameSection), int(r.number(frameSize)))
	case r.has(ipSection):
		d.headers.decode(&f, packet.LinkRaw, r.bytes(ipSection), 0)
	}
	rate := d.rateOf(r, via, rates)
	if rate == 0 && d.assumedRate == 0 && r.number(samplerID) != 0 { // unscaled, it might be a thousandth of the truth
		d.stats.WithoutRate++
		return
	}
	d.add(&f, rate, via)
}

func (r *record) readEnds(f *Flow) {
	for end := range f.Ends {
		port := r.number(sourcePort.of(end))
		if address := r.address(natSourceIPv4.of(end), natSourceIPv6.of(end)); address.IsValid() {
			f.Translated[end] = netip.AddrPortFrom(address, uint16(cmp.Or(r.number(natSourcePort.of(end)), port)))
		}
		if address := r.address(sourceIPv4.of(end), sourceIPv6.of(end)); address.IsValid() {
			f.Ends[end] = netip.AddrPortFrom(address, uint16(port))
		} else {
			f.Ends[end] = f.Translated[end]
		}
	}
}

// readDeltas takes the counts since the flow's last record, and reports whether the record has any.
func (r *record) readDeltas(f *Flow, from format) bool {
	const reverseInitiator, ethernetHeader = 2, 14
	f.Packets, f.Bytes = r.pair(deltaPackets), r.pair(deltaBytes)
	switch out := r.number(outBytes); {
	case r.has(initiatorBytes) && !r.has(reverseDeltaBytes) && (r.pair(initiatorBytes) != [2]uint64{} || !r.has(deltaBytes)):
		f.Packets, f.Bytes = r.pair(initiatorPackets), r.pair(initiatorBytes)
		if r.number(biflowDirection) == reverseInitiator {
			f.Packets, f.Bytes = [2]uint64{f.Packets[1], f.Packets[0]}, [2]uint64{f.Bytes[1], f.Bytes[0]}
		}
	case out > 0 && f.Bytes[Destination] == 0:
		// To nProbe and other probes, "out" is the other direction. To routers and in IPFIX, it is the same packets as they left.
		if r.isNProbe || from == netFlow9 && f.Bytes[Source] > 0 && f.Bytes[Source] != out {
			f.Packets[Destination], f.Bytes[Destination] = r.number(outPackets), out
		} else if f.Bytes[Source] == 0 {
			f.Packets[Source], f.Bytes[Source] = r.number(outPackets), out
		}
	case r.has(deltaBytes):
	case r.has(frameBytes):
		for end, size := range r.pair(frameBytes) {
			f.Bytes[end] = size - min(size, f.Packets[end]*cmp.Or(r.number(frameHeaderLength), ethernetHeader))
		}
	default:
		return false
	}
	return true
}

// readQuality minds the protocol, since a template's fields are zero in the flows that they don't apply to.
func (r *record) readQuality(f *Flow) {
	q := &f.Quality
	for end := range f.Ends {
		switch f.Protocol {
		case packet.TCP:
			q.RTT[end] = r.delay(clientLatency.of(end), 2*time.Millisecond) // nProbe halves the round trip
			if lost := r.number(retransmitted.of(end)); r.has(retransmitted.of(end)) && lost < f.Packets[end] {
				q.Lost[end], q.KnowsLoss[end] = lost, true
			}
		case packet.UDP:
			q.Jitter[end] = r.delay(jitterMicroseconds.of(end), time.Microsecond)
		}
	}
	if lost := r.number(rtpLost); f.Protocol == packet.UDP && r.has(rtpLost) && r.number(rtpSource) != 0 && lost < math.MaxInt32 {
		q.Lost[Source], q.KnowsLoss[Source] = lost, true
	}
}

func (r *record) delay(of role, unit time.Duration) time.Duration {
	if n := r.number(of); n <= uint64(longestDelay/unit) {
		return time.Duration(n) * unit
	}
	return 0
}
