package demo

import (
	"net/netip"
	"time"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/quantity"
)

// Where the faults are planted.
const (
	CongestedTower = "harbour"
	// LossyNetwork is the servers' that lies behind the transit link.
	LossyNetwork = "203.0.113.0/24"
	SlowResolver = "100.64.0.54"
	// SlowResolverTower has most of the homes that use it.
	SlowResolverTower = "orchard"
	BadHome           = "home-0142"
)

// How long before the start each began. They all last.
const (
	crowdAge    = 45 * time.Minute
	transitAge  = 5 * time.Hour
	badHomeAge  = 9 * quantity.Day
	resolverAge = 17 * quantity.Day
)

// The tower is congested between these hours of each UTC day, and by a crowd from crowdAge on.
const peakBegins, peakEnds = 19 * time.Hour, 23 * time.Hour

var goodResolver, slowResolver = netip.MustParseAddr("100.64.0.53"), netip.MustParseAddr(SlowResolver)

func (isp *ISP) hasBegun(age time.Duration, t time.Time) bool { return isp.now.Sub(t) <= age }

func (isp *ISP) isCongested(h *home, t time.Time) bool {
	sinceMidnight := t.Sub(t.Truncate(quantity.Day))
	return h.tower == CongestedTower && (sinceMidnight >= peakBegins && sinceMidnight < peakEnds || isp.hasBegun(crowdAge, t))
}

// changes returns when the faults that a rule can see began or ended, for the tower since yesterday.
func (isp *ISP) changes() []time.Time {
	all := []time.Time{isp.now.Add(-badHomeAge), isp.now.Add(-transitAge), isp.now.Add(-crowdAge)}
	for days := range 2 {
		midnight := isp.now.Truncate(quantity.Day).AddDate(0, 0, -days)
		all = append(all, midnight.Add(peakBegins), midnight.Add(peakEnds))
	}
	return all
}

// A path is the true state of the way from a home to a server. Its pairs are by side.
type path struct {
	floor, queue [2]time.Duration
	loss         [2]float64
	kbps         float64
	lookup       time.Duration
}

func (p *path) rtt(side flow.Side) time.Duration { return p.floor[side] + p.queue[side] }
func (p *path) wholeRTT() time.Duration          { return p.rtt(flow.Access) + p.rtt(flow.Internet) }

func (isp *ISP) pathAt(t time.Time, h *home, to *serverNetwork, luck chance) path {
	use := useAt(t)
	p := path{
		floor: [2]time.Duration{h.floor, to.floor}, queue: [2]time.Duration{luck.around(milliseconds(9*use*use), 0.3), luck.around(time.Millisecond, 0.3)},
		loss: [2]float64{0.0006 * use * luck.factor(0.6), 0.0001}, kbps: 0.94 * h.plan.downKbps, lookup: luck.around(6*time.Millisecond, 0.6),
	}
	if isp.isCongested(h, t) {
		load := 1 + 0.2*chanceOf(ofEvening, 0, t.Truncate(quantity.Day).Unix()).Float64()
		p.queue[flow.Access], p.loss[flow.Access], p.kbps = luck.around(milliseconds(260*load), 0.15), 0.002, 2200/load*luck.factor(0.15)
	}
	if h.name == BadHome && isp.hasBegun(badHomeAge, t) {
		p.loss[flow.Access] = 0.24 * luck.factor(0.15)
	}
	if to == &overTransit && isp.hasBegun(transitAge, t) {
		p.loss[flow.Internet] = 0.04 * luck.factor(0.15)
	}
	if h.resolver == slowResolver && isp.hasBegun(resolverAge, t) {
		p.lookup = luck.around(450*time.Millisecond, 0.4)
	}
	return p
}
