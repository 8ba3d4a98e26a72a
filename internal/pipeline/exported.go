package pipeline

import (
	"math"
	"net/netip"
	"time"

	"github.com/qoescope/qoescope/internal/collect"
	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/mos"
	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/service"
	"github.com/qoescope/qoescope/internal/subscriber"
)

// The evidence that an exported flow needs, which is what the meter asks of a slice.
const (
	packetsToScore    = 20
	packetsToTellLoss = 100
	// A single loss may be chance until this many packets have been sent.
	packetsToTellOneLoss = 1000
	// A record doesn't say which seconds carried data. Its score weighs no more of them than its packets could keep busy.
	packetsPerBusySecond = 2
	longestWeight        = 30 * time.Minute
)

// Exports turns the flows that routers and probes export into records. It is not safe for concurrent use.
type Exports struct {
	config   *Config
	record   Record
	slice    flow.Slice
	tally    mos.Tally
	evidence service.Evidence
	// timings holds a histogram of each round trip that was seen. They are few, being whole milliseconds and bounded.
	timings map[time.Duration]flow.Histogram
}

// NewExports uses config's directory, classifier and curves.
func NewExports(config *Config) *Exports {
	return &Exports{config: config, timings: map[time.Duration]flow.Histogram{}}
}

// A party is one end of an exported flow.
type party struct {
	netip.AddrPort
	standing subscriber.Standing
	account  *subscriber.Account
}

// Add gives the sink one record, in the slice in which the flow ended. The sink must not change it.
func (e *Exports) Add(f *collect.Flow, sink Sink) error {
	parties := [2]party{e.partyOf(f, collect.Source), e.partyOf(f, collect.Destination)}
	senders := [2]int{flow.Up: collect.Source, flow.Down: collect.Destination}
	if parties[collect.Destination].outranks(&parties[collect.Source]) {
		senders = [2]int{flow.Up: collect.Destination, flow.Down: collect.Source}
	}
	client, server := &parties[senders[flow.Up]], parties[senders[flow.Down]].AddrPort

	e.slice = flow.Slice{First: f.First, Last: f.Last}
	for d, end := range senders {
		e.slice.Packets[d], e.slice.Bytes[d] = f.Packets[end], f.Bytes[end]
	}
	// Without a shape, the classifier asks no model.
	e.evidence = service.Evidence{Protocol: f.Protocol, Client: client.AddrPort, Server: server, Packets: e.slice.Packets, Bytes: e.slice.Bytes}
	e.record = Record{
		Period: f.Last.Truncate(flow.SliceLength), Client: client.AddrPort, Server: server, Protocol: f.Protocol,
		Verdict: e.config.Classifier.Classify(&e.evidence), Slice: &e.slice, Began: f.First, IsFirst: true,
	}
	if client.standing >= subscriber.Local {
		e.record.Subscriber = subscriber.Of(client.Addr(), client.account)
	}
	if !f.Sampled && f.Quality != (collect.Quality{}) {
		e.score(e.measure(f, senders))
	}
	return sink.Add(&e.record)
}

// partyOf returns an end as it is known inside a NAT. Between local equals, that is a source before it and a destination after it.
func (e *Exports) partyOf(f *collect.Flow, end int) (inside party) {
	for i, address := range [...]netip.AddrPort{f.Ends[end], f.Translated[end]} {
		if !address.IsValid() {
			continue
		}
		standing, account := e.config.Directory.Standing(address.Addr(), f.First)
		if i == 0 || standing >= subscriber.Local && (standing > inside.standing || standing == inside.standing && end == collect.Destination) {
			inside = party{address, standing, account}
		}
	}
	return inside
}

// outranks picks the client. Between equals it goes by the port, so that the records of a flow's two directions agree.
func (p *party) outranks(other *party) bool {
	if p.standing != other.standing {
		return p.standing > other.standing
	}
	return p.Port() > other.Port() || p.Port() == other.Port() && p.Addr().Less(other.Addr())
}

// measure puts what the exporter measured into the slice, and returns what there is enough evidence for.
func (e *Exports) measure(f *collect.Flow, senders [2]int) flow.Conditions {
	s, q := &e.slice, &f.Quality
	c := flow.Conditions{
		Start: e.record.Period, Packets: s.Packets[flow.Up] + s.Packets[flow.Down], Bytes: s.TotalBytes(),
		Loss: math.NaN(), HeldKbps: math.NaN(), SharedKbps: math.NaN(),
	}
	for d, end := range senders {
		side := flow.Side(d) // the sender's
		s.SideRTT[side] = e.timing(q.RTT[end])
		if c.RTT += q.RTT[end]; q.RTT[end] > c.SideRTT {
			c.SideRTT, c.DelaySide = q.RTT[end], side
		}
		if q.Jitter[end] > 0 {
			s.Jitters[d] = flow.JitterSum{Microseconds: uint64(q.Jitter[end].Microseconds()) * s.Packets[d], Packets: s.Packets[d]}
		}
		if !q.KnowsLoss[end] {
			continue
		}
		count := flow.Count{All: s.Packets[d], Bad: q.Lost[end]}
		if f.Protocol == packet.TCP {
			side = flow.UnknownSide // a repeated segment doesn't tell, and a slice has no place for loss without a side
		} else {
			count.All += count.Bad
			s.Loss[d][side] = count
		}
		if count.Bad == 1 && count.All < packetsToTellOneLoss {
			count.Bad = 0
		}
		if loss := float64(count.Bad) / float64(count.All); count.All >= packetsToTellLoss && (math.IsNaN(c.Loss) || loss > c.Loss) {
			c.Loss, c.LossSide, c.LossDirection = loss, side, flow.Direction(d)
		}
	}
	s.WholeRTT, s.MinRTT = e.timing(c.RTT), c.RTT
	c.Jitter, c.JitterSide = s.Jitter()
	return c
}

func (e *Exports) timing(rtt time.Duration) flow.Histogram {
	h, found := e.timings[rtt]
	if !found && rtt > 0 {
		h.Add(rtt, 1)
		e.timings[rtt] = h
	}
	return h
}

func (e *Exports) score(c flow.Conditions) {
	if c.Packets < packetsToScore || c.RTT == 0 && math.IsNaN(c.Loss) {
		return
	}
	busySeconds := min(c.Packets/packetsPerBusySecond, uint64(longestWeight/time.Second))
	c.Active = min(max(e.slice.Last.Sub(e.slice.First).Round(time.Second), time.Second), time.Duration(busySeconds)*time.Second)
	// One flow doesn't show whether its line is full, so the plan is never the cause.
	if score, ok := e.config.Curves.Score(e.record.Service, &c, [2]float64{}); ok {
		e.tally = mos.Tally{}
		e.tally.Add(&score, &c)
		e.record.Tally = &e.tally
	}
}
