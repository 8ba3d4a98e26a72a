package flow

import (
	"math"
	"time"

	"github.com/qoescope/qoescope/internal/packet"
)

const (
	// Loss that was measured longer ago says nothing of the present.
	lossLifetime = time.Minute
	// A single loss may be chance until this many packets have been sent.
	plentyOfPackets = 1000
	// So many losses are no chance, though fewer than enoughPackets were sent.
	plentyOfLosses = 5
	// A loss is over once the packets since would have shown it this many times.
	refutingLosses = 3
)

// lossEvidence gathers slices until they are enough to tell a loss.
type lossEvidence struct {
	gathered  [2][2]Count
	shares    [2]float64 // by side, in the worse direction
	direction Direction
	at        packet.Time // 0 until there are shares
}

// gather updates the shares from the directions that have sent enough since they last did, which is never below fewest.
func (e *lossEvidence) gather(s *Slice, fewest uint64) {
	worst := -1.0
	for d := Up; d <= Down; d++ {
		counts := &e.gathered[d]
		counts[Access].Merge(s.Loss[d][Access])
		counts[Internet].Merge(s.Loss[d][Internet])
		sent, lost := counts[d.beforeTap()].All, counts[Access].Bad+counts[Internet].Bad
		isOver := lost == 0 && d == e.direction && float64(sent)*(e.shares[Access]+e.shares[Internet]) >= refutingLosses
		if sent < fewest || sent < enoughPackets && lost < plentyOfLosses && !isOver {
			continue
		}
		var shares [2]float64
		if lost != 1 || sent >= plentyOfPackets {
			for side, count := range counts {
				shares[side] = worse(0, count.share())
			}
			*counts = [2]Count{}
		}
		if loss := shares[Access] + shares[Internet]; loss > worst {
			worst, e.shares, e.direction, e.at = loss, shares, d, s.Last
		}
	}
}

func (e *lossEvidence) holdsAt(now packet.Time) bool {
	return e.at != 0 && now.Sub(e.at) <= lossLifetime
}

// judgeLoss lets short TCP flows, as browsing has, pool their evidence. They share the
// subscriber's access side, but the internet side's loss is only of those that saw some.
func (f *Flow) judgeLoss(c *Conditions) {
	s, e := f.slice, &f.evidence.loss
	shares := e.shares
	if !e.holdsAt(s.Last) {
		if f.tcp == nil {
			return
		}
		if f.line.loss == nil {
			f.line.loss = new(lossEvidence)
		}
		e = f.line.loss
		if e.gather(s, enoughPackets); !e.holdsAt(s.Last) {
			return
		}
		if shares = e.shares; s.Loss[e.direction][Internet].Bad == 0 {
			shares[Internet] = 0
		}
	}
	c.Loss, c.LossSide, c.LossDirection = math.Min(shares[Access]+shares[Internet], 1), greaterSide(shares), e.direction
}
