package mos

import (
	"math"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/service"
	"github.com/qoescope/qoescope/internal/testenv"
)

// busy returns a full slice on a good network, with a change.
func busy(change func(c *flow.Conditions)) *flow.Conditions {
	c := &flow.Conditions{Packets: 500, Bytes: 1000, Active: flow.SliceLength, RTT: 20 * ms, HeldKbps: none, SharedKbps: none}
	change(c)
	return c
}

func (m *Model) tally(s service.Service, planKbps float64, slices ...*flow.Conditions) *Tally {
	tally := new(Tally)
	for _, c := range slices {
		if score, ok := m.Score(s, c, [2]float64{flow.Down: planKbps}); ok {
			tally.Add(&score, c)
		}
	}
	return tally
}

func TestCauseSideAndBasis(t *testing.T) {
	model := defaults(t)
	held := func(c *flow.Conditions) {
		c.HeldKbps, c.SharedKbps, c.LineKbps[flow.Down], c.HeldDirection = 900, 900, 950, flow.Down
	}
	for _, test := range []struct {
		name     string
		service  service.Service
		planKbps float64
		change   func(c *flow.Conditions)
		want     string
	}{
		{"nothing wrong", service.OnlineGame, 0, func(*flow.Conditions) {}, "//delay+loss"},
		{"a far server", service.OnlineGame, 0, func(c *flow.Conditions) { c.RTT, c.DelaySide = 200*ms, flow.Internet }, "delay/internet/delay+loss"},
		{"a lossy line", service.VoiceCall, 0, func(c *flow.Conditions) { c.RTT, c.Loss = 0, 0.1 }, "loss/access/loss"},
		{"jitter", service.VoiceCall, 0, func(c *flow.Conditions) { c.RTT, c.Jitter, c.JitterSide = 0, 40*ms, flow.Internet }, "jitter/internet/loss+jitter"},
		{"a slow line", service.OnDemandVideo, 0, held, "throughput/access/delay+loss+throughput"},
		{"a line far below its plan", service.OnDemandVideo, 50000, held, "throughput/access/delay+loss+throughput"},
		{"a line at its plan", service.OnDemandVideo, 1000, held, "plan/access/delay+loss+throughput"},
		{"a full line, and a bottleneck beyond it", service.OnDemandVideo, 1000, func(c *flow.Conditions) { held(c); c.HeldSide = flow.Internet }, "throughput/internet/delay+loss+throughput"},
		{"a line that is full the other way", service.OnDemandVideo, 1000, func(c *flow.Conditions) { held(c); c.HeldDirection = flow.Up }, "throughput/access/delay+loss+throughput"},
		{"a healthy line", service.WebBrowsing, 0, func(c *flow.Conditions) { c.RTT = 30 * ms }, "//delay+loss"},
		{"a rate that loss holds down", service.OnDemandVideo, 0, func(c *flow.Conditions) {
			held(c)
			c.Loss, c.LossSide, c.HeldByLoss = 0.006, flow.Internet, true
		}, "loss/internet/delay+loss+throughput"},
		{"one of many flows of a fast download", service.FileSharing, 0, func(c *flow.Conditions) { c.HeldKbps, c.SharedKbps = 900, 90000 }, "//delay+loss+throughput"},
		{"nothing measured", service.WebBrowsing, 0, func(c *flow.Conditions) { c.RTT, c.Loss = 0, none }, "//"},
		{"too little evidence", service.WebBrowsing, 0, func(c *flow.Conditions) { c.Active = 0 }, "//"},
		{"control traffic", service.Control, 0, func(*flow.Conditions) {}, "//"},
	} {
		tally := model.tally(test.service, test.planKbps, busy(test.change))
		total := tally.Total()
		if got := total.Cause.String() + "/" + total.Side.String() + "/" + tally.Basis.String(); got != test.want || math.IsNaN(total.MOS) != (test.want == "//") {
			t.Errorf("%s: %s with a score of %.2f, want %s", test.name, got, total.MOS, test.want)
		}
	}
}

func TestPartialScoresNeverRaiseATotal(t *testing.T) {
	model := defaults(t)
	bad := model.tally(service.VoiceCall, 0, busy(func(c *flow.Conditions) { c.Loss = 0.2 }))
	for _, test := range []struct {
		name   string
		change func(c *flow.Conditions)
		lowers bool
	}{
		{"idle flows", func(c *flow.Conditions) { c.Packets = 12 }, false},
		{"flows that hide their loss", func(c *flow.Conditions) { c.Loss = none }, false},
		{"flows that are worse still", func(c *flow.Conditions) { c.Loss, c.RTT = none, 5*time.Second }, true},
	} {
		total := *bad
		for range 1000 {
			total.Merge(model.tally(service.InstantMessage, 0, busy(test.change)))
		}
		if got, alone := total.Total().MOS, bad.Total().MOS; got > alone || (got < alone) != test.lowers {
			t.Errorf("a call of %.2f and a thousand %s come to %.2f", alone, test.name, got)
		}
	}
}

func TestTotalWeighsBySecondsAndKeepsTheLowest(t *testing.T) {
	var tally Tally
	tally.Add(&Score{MOS: 4.5, Basis: 1 << Loss}, &flow.Conditions{Start: 10, Packets: 100, Active: 9 * time.Second})
	tally.Add(&Score{MOS: 2.5, Basis: 1 << Loss}, &flow.Conditions{Start: 20, Packets: 100, Active: 3 * time.Second})
	if tally.Total().MOS != 4 || tally.Lowest.MOS != 2.5 || tally.Lowest.At != 20 || tally.PoorTime != 3*time.Second || tally.ScoredTime() != 12*time.Second {
		t.Errorf("total %+v of %+v", tally.Total(), tally)
	}
}

func TestTalliesMergeExactly(t *testing.T) {
	model := defaults(t)
	testenv.Property(t, func(t *rapid.T) {
		slices := rapid.SliceOf(rapid.Custom(func(t *rapid.T) *flow.Conditions {
			return busy(func(c *flow.Conditions) {
				c.Packets, c.Loss, c.LossSide = rapid.Uint64Max(100).Draw(t, "packets"), rapid.Float64Range(0, 1).Draw(t, "loss"), flow.Side(rapid.IntRange(0, 1).Draw(t, "side"))
			})
		})).Draw(t, "slices")
		var merged Tally
		for _, c := range rapid.Permutation(slices).Draw(t, "order") {
			merged.Merge(model.tally(service.VoiceCall, 0, c))
		}
		if whole := model.tally(service.VoiceCall, 0, slices...); merged != *whole {
			t.Fatalf("%+v differs from %+v", merged, *whole)
		}
	})
}
