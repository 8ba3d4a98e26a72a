package pipeline

import (
	"fmt"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/packet"
)

// Doubts watches a sink's records for signs that the capture, and not the network, is at fault.
type Doubts struct {
	Sink
	packets              [2]uint64
	missed, sent         uint64
	hasCalls             bool
	unclaimedDNSFailures uint64
}

// Add passes the record on.
func (d *Doubts) Add(r *Record) error {
	if !r.Client.Addr().IsMulticast() && !r.Server.Addr().IsMulticast() {
		d.packets[flow.Up] += r.Packets[flow.Up]
		d.packets[flow.Down] += r.Packets[flow.Down]
	}
	if r.Protocol == packet.TCP { // most of the busier direction is data
		d.missed, d.sent = d.missed+r.Missed, d.sent+r.Missed+max(r.Packets[flow.Up], r.Packets[flow.Down])
	} else if r.Loss[flow.Up][flow.Access].All+r.Loss[flow.Down][flow.Internet].All > 0 {
		d.hasCalls = true
	}
	if !r.Subscriber.Exists() {
		d.unclaimedDNSFailures += r.DNSQueries.Bad
	}
	return d.Sink.Add(r)
}

// Warnings says what to doubt, and what to do about it.
func (d *Doubts) Warnings() (warnings []string) {
	const fewestPackets, fewestMissed, fewestFailures = 10, 20, 3
	oneWay := min(d.packets[flow.Up], d.packets[flow.Down]) == 0
	if oneWay && max(d.packets[flow.Up], d.packets[flow.Down]) >= fewestPackets {
		warnings = append(warnings, "every packet goes one way, so delay and failures can't be told; if the mirror has one direction, add the other")
	}
	if share := float64(d.missed) / float64(d.sent); d.hasCalls && d.missed >= fewestMissed && share >= 0.005 {
		warnings = append(warnings, fmt.Sprintf("the tap missed %.1f%% of TCP's data, so as much of RTP's loss may be the tap's; capture again with less load on the mirror", 100*share))
	}
	if d.unclaimedDNSFailures >= fewestFailures && !oneWay {
		warnings = append(warnings, fmt.Sprintf("%d DNS lookups failed for addresses that are not known as subscribers; if they are yours, name them with --local", d.unclaimedDNSFailures))
	}
	return warnings
}
