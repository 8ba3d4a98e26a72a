// Package demo simulates the raw measurements of a small wireless ISP with four faults. What they come to is left to the code that judges real ones.
package demo

import (
	"fmt"
	"math"
	"net/netip"
	"strings"
	"time"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/pipeline"
	"github.com/qoescope/qoescope/internal/table"
)

const (
	seed          = 1
	homesPerTower = 13
	firstNumber   = 101
)

var towers = []string{"airfield", "harbour", "hilltop", "lakeside", "market", "orchard", "quarry", "station"}

type plan struct {
	name             string
	downKbps, upKbps float64
}

var plans = []plan{{"basic-25", 25_000, 5_000}, {"family-50", 50_000, 10_000}, {"max-100", 100_000, 20_000}}

// An appetite is how much a home uses its line.
type appetite struct {
	// online is the share of the busiest hour in which it does, and bitRate scales that of its streams and downloads.
	online, bitRate float64
	plans           []plan
}

var (
	light  = appetite{0.3, 0.6, plans[:2]}
	medium = appetite{0.6, 1, plans}
	heavy  = appetite{0.95, 1.6, plans[1:]}
	// appetites repeat along the homes.
	appetites = []appetite{light, medium, heavy, light, medium, light, medium, light}
)

type home struct {
	index       int
	name, tower string
	plan        plan
	appetite
	v4, v6, resolver netip.Addr
	// floor is the least round trip to it, and signalDB its radio's usual SINR.
	floor    time.Duration
	signalDB float64
}

// An ISP gives the same measurements whenever it is asked for a time. It is safe for concurrent use.
type ISP struct {
	pipeline *pipeline.Config
	homes    []home
	// now is when the past ends. The faults are timed by it.
	now time.Time
}

// New lists its homes in config's directory, and will use the classifier and curves.
func New(config *pipeline.Config, now time.Time) (*ISP, error) {
	isp := &ISP{pipeline: config, now: now.UTC().Truncate(flow.SliceLength)}
	var list strings.Builder
	list.WriteString("address,name,tower,plan,down_kbps,up_kbps\n")
	for i := range len(towers) * homesPerTower {
		h := newHome(i)
		for _, address := range []netip.Addr{h.v4, h.v6} {
			fmt.Fprintf(&list, "%s,%s,%s,%s,%.0f,%.0f\n", address, h.name, h.tower, h.plan.name, h.plan.downKbps, h.plan.upKbps)
		}
		isp.homes = append(isp.homes, h)
	}
	return isp, config.Directory.ReadAccounts(table.Source{Name: "the demo's subscribers", In: strings.NewReader(list.String())})
}

func newHome(index int) home {
	luck, number, tower := chanceOf(ofHome, index, 0), firstNumber+index, index/homesPerTower
	distance := luck.Float64()
	h := home{
		index: index, name: fmt.Sprintf("home-%04d", number), tower: towers[tower], appetite: appetites[index%len(appetites)],
		v4: netip.AddrFrom4([4]byte{100, 64, byte(tower + 1), byte(number)}), v6: netip.MustParseAddr(fmt.Sprintf("2001:db8:100:%d::1", number)),
		floor: milliseconds(8 + 22*distance), signalDB: 28 - 16*distance, resolver: goodResolver,
	}
	h.plan = h.plans[luck.IntN(len(h.plans))]
	// Some homes of every tower have it, or a model couldn't tell the resolver from the tower.
	if h.tower == SlowResolverTower && index%4 != 0 || index%9 == 3 {
		h.resolver = slowResolver
	}
	return h
}

func milliseconds(ms float64) time.Duration { return time.Duration(ms * float64(time.Millisecond)) }

func scaled(d time.Duration, factor float64) time.Duration { return time.Duration(float64(d) * factor) }

// hourlyUse is the share of the busiest hour's use that each hour of a UTC day has.
var hourlyUse = [24]float64{.6, .5, .44, .4, .4, .42, .48, .55, .6, .6, .6, .62, .66, .64, .62, .64, .7, .78, .88, .96, 1, 1, .9, .72}

func useAt(t time.Time) float64 {
	between := float64(t.Minute()) / 60
	use := (1-between)*hourlyUse[t.Hour()] + between*hourlyUse[(t.Hour()+1)%24]
	if day := t.Weekday(); day == time.Saturday || day == time.Sunday {
		return math.Pow(use, 0.75)
	}
	return use
}
