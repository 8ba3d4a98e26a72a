package flow

import "testing"

func TestOnlyAFlightThatCostsTooMuchIsForgotten(t *testing.T) {
	for holes, wantKept := range map[uint32]bool{2000: true, 10_000: false} {
		var f flight
		for i := range 2 * holes {
			f.push(span{start: i, end: i + 1, state: [...]spanState{hole, seen}[i%2]}, maxSpans)
		}
		for i := range holes { // the receiver selects what it has
			f.remove(f.between(2*i+1, 2*i+2))
		}
		if isKept := len(f.spans()) == int(holes); isKept != wantKept {
			t.Errorf("%d of %d holes are left", len(f.spans()), holes)
		}
	}
}
