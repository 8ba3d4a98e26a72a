package cli

import (
	"os"
	"runtime/debug"
	"runtime/metrics"
)

// A pacer spares the garbage collector work that would free nothing: while flows are
// being opened, the heap grows by what they hold. Memory still follows the open flows.
type pacer struct {
	live      [1]metrics.Sample
	mostFlows int // since the last collection
	percent   int // as GOGC, or 0 where the user has set that
}

const (
	defaultGCPercent = 100
	leastGCPercent   = 33 // a steady load makes little garbage, so it needs little room
)

func newPacer() *pacer {
	p := &pacer{live: [1]metrics.Sample{{Name: "/gc/heap/live:bytes"}}}
	if os.Getenv("GOGC") == "" {
		p.percent = defaultGCPercent
	}
	return p
}

func (p *pacer) follow(openFlows int) {
	const fixedBytes, flowBytes = 16 << 20, 3 << 10 // a little above what they take
	if p.percent == 0 {
		return
	}
	before := p.live[0].Value
	metrics.Read(p.live[:])
	if p.live[0].Value != before { // it has run, and freed what ended flows held
		p.mostFlows = 0
	}
	p.mostFlows = max(p.mostFlows, openFlows)
	live := max(int(p.live[0].Value.Uint64()), 4<<20) // the runtime's least goal, which it also scales
	percent := max(100*(fixedBytes+flowBytes*p.mostFlows-live)/live, leastGCPercent)
	if change := percent - p.percent; 8*max(change, -change) > p.percent { // each change stops the world
		p.percent = percent
		debug.SetGCPercent(percent)
	}
}

// rest hands the collector back, since whatever follows a capture makes garbage as any program does.
func (p *pacer) rest() {
	if p.percent != 0 {
		debug.SetGCPercent(defaultGCPercent)
	}
}
