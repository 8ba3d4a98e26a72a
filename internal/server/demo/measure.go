package demo

import (
	"math"
	"time"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/packet"
)

// IP lengths.
const fullPacket, smallPacket, ackPacket, dnsPacket = 1500, 180, 52, 90

// A tap takes a session's measurements on its path.
type tap struct {
	session
	path
	luck chance
}

func (t *tap) newSlice() *flow.Slice {
	return &flow.Slice{First: packet.TimeOf(t.start), Last: packet.TimeOf(t.start.Add(t.lasts - time.Millisecond))}
}

func (t *tap) bytesAt(kbps float64) uint64 { return uint64(kbps * 1000 / 8 * t.lasts.Seconds()) }

func (t *tap) traffic() flow.Summary {
	s := t.newSlice()
	switch t.site.manner {
	case call:
		t.measureCall(s)
	case chatty:
		t.measureTCP(s, t.bytesAt(t.site.kbps*t.luck.factor(0.2)), smallPacket)
	case bulk, browsing:
		// Mathis's formula, doubled for today's senders.
		lossBound := 2 * fullPacket * 8 / 1000 / t.wholeRTT().Seconds() * math.Sqrt(1.5/(t.loss[flow.Access]+t.loss[flow.Internet]))
		kbps := min(t.kbps, lossBound)
		bytes := t.bytesAt(min(t.site.kbps*t.bitRate*t.luck.factor(0.25), kbps))
		t.measureTCP(s, bytes, fullPacket)
		s.Delivery[flow.Down] = flow.Transfer{Bytes: bytes, Time: milliseconds(float64(bytes) * 8 / kbps)}
	}
	timings := s.Packets[flow.Up]
	for side := range flow.UnknownSide {
		s.SideRTT[side].Add(t.rtt(side), timings)
	}
	s.WholeRTT.Add(t.wholeRTT(), timings)
	s.MinRTT = t.floor[flow.Access] + t.floor[flow.Internet]
	return flow.Summary{Slice: s, Floor: t.floor, IsTCP: t.site.manner != call}
}

func (t *tap) lossOf(packets uint64, side flow.Side) flow.Count {
	return flow.Count{All: packets, Bad: t.luck.among(packets, t.loss[side])}
}

func (t *tap) measureTCP(s *flow.Slice, bytes, packetSize uint64) {
	packets := bytes/packetSize + 1
	s.Packets, s.Bytes = [2]uint64{flow.Up: packets / 2, flow.Down: packets}, [2]uint64{flow.Up: packets / 2 * ackPacket, flow.Down: bytes}
	s.Loss[flow.Down] = [2]flow.Count{t.lossOf(packets, flow.Access), t.lossOf(packets, flow.Internet)}
	if t.start.Equal(t.began) {
		s.Connections.All = t.sessions()
		s.Connections.Bad = t.luck.among(s.Connections.All, t.loss[flow.Access]/10) // a lost SYN is mostly sent again in time
	}
}

// sessions returns how many the first record of one stands for.
func (t *tap) sessions() uint64 { return uint64(max(t.lasts/sessionLength, 1)) }

// measureCall sees each direction's loss and jitter before the tap, as RTP shows them.
func (t *tap) measureCall(s *flow.Slice) {
	const leastPerSecond = 50
	bytes := t.bytesAt(min(t.site.kbps, t.kbps))
	packets := max(bytes/fullPacket, uint64(leastPerSecond*t.lasts.Seconds()))
	for d, side := range [...]flow.Side{flow.Up: flow.Access, flow.Down: flow.Internet} {
		jitter := time.Millisecond + t.luck.around(t.queue[side]/10, 0.2)
		s.Packets[d], s.Bytes[d], s.Loss[d][side] = packets, bytes, t.lossOf(packets, side)
		s.Jitters[d] = flow.JitterSum{Microseconds: uint64(jitter.Microseconds()) * packets, Packets: packets}
	}
}

// lookups are the DNS queries of a session.
func (t *tap) lookups() *flow.Slice {
	const perSession, failing = 6, 0.004
	s, queries := t.newSlice(), perSession*t.sessions()
	s.Packets, s.Bytes = [2]uint64{queries, queries}, [2]uint64{queries * dnsPacket, 2 * queries * dnsPacket}
	s.DNSQueries = flow.Count{All: queries, Bad: t.luck.among(queries, failing+t.loss[flow.Access])}
	return s
}

func (t *tap) page() *flow.Page {
	const retransmission, pageKbit = time.Second, 400
	exchange := func() time.Duration {
		rtt := t.luck.around(t.wholeRTT(), 0.1)
		if t.luck.Float64() < 2*(t.loss[flow.Access]+t.loss[flow.Internet]) {
			return rtt + retransmission
		}
		return rtt
	}
	p := &flow.Page{
		Start: packet.TimeOf(t.start).Add(scaled(flow.SliceLength, t.luck.Float64())), Resolver: t.resolver, IsSecure: true,
		DNS: t.rtt(flow.Access) + t.lookup, Connect: exchange(), TLS: exchange(),
	}
	p.Get = p.TLS + exchange() + t.luck.around(40*time.Millisecond, 0.5)
	p.Response = exchange() + t.luck.around(milliseconds(1000*pageKbit/t.kbps), 0.5)
	return p
}
