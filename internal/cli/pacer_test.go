package cli

import (
	"runtime"
	"runtime/debug"
	"testing"
)

func TestPacerFollowsTheOpenFlows(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(defaultGCPercent))
	percentAt := func(p *pacer, openFlows int) int {
		runtime.GC()
		p.follow(openFlows)
		percent := debug.SetGCPercent(defaultGCPercent)
		debug.SetGCPercent(percent)
		return percent
	}
	t.Setenv("GOGC", "100")
	if got := percentAt(newPacer(), 100_000); got != defaultGCPercent {
		t.Errorf("the user's GOGC became %d", got)
	}
	t.Setenv("GOGC", "")
	p := newPacer()
	if busy, quiet := percentAt(p, 100_000), percentAt(p, 0); busy < 10*quiet || quiet < leastGCPercent {
		t.Errorf("GOGC is %d with many flows and %d with none", busy, quiet)
	}
}
