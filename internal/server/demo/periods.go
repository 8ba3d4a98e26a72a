package demo

import (
	"context"
	"slices"
	"time"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/pipeline"
	"github.com/qoescope/qoescope/internal/quantity"
)

// A Period is simulated at once.
type Period struct {
	Start  time.Time
	Length time.Duration
}

// eras make the past coarser with age, each as fine as a chart that reaches so far back.
var eras = []struct{ age, step time.Duration }{{21 * quantity.Day, time.Hour}, {quantity.Day, 5 * time.Minute}, {time.Hour, flow.SliceLength}}

// Past returns the periods up to the start, in order.
func (isp *ISP) Past() (all []Period) {
	at := isp.now.Add(-eras[0].age).Truncate(eras[0].step)
	for i, era := range eras {
		end := isp.now
		if i+1 < len(eras) {
			end = end.Add(-eras[i+1].age).Truncate(era.step)
		}
		for ; at.Before(end); at = at.Add(era.step) {
			all = append(all, Period{at, era.step})
		}
	}
	return all
}

// Rounds returns the times at which to judge the past, in order: soon after each change, since judging it all would take hours.
func (isp *ISP) Rounds() []time.Time {
	// A rule's longest window has filled by then.
	const noticing = 15 * time.Minute
	past, all := isp.Past(), []time.Time{isp.now}
	for _, change := range isp.changes() {
		if i := slices.IndexFunc(past, func(p Period) bool { return !p.Start.Before(change) && p.Start.Add(p.Length).Sub(change) >= noticing }); i >= 0 {
			all = append(all, past[i].Start.Add(flow.SliceLength))
		}
	}
	slices.SortFunc(all, time.Time.Compare)
	return slices.CompactFunc(all, time.Time.Equal)
}

// Run simulates each slice after the past as it ends, until the context is done.
func (isp *ISP) Run(ctx context.Context, sink pipeline.Sink) error {
	for start := isp.now; ; start = start.Add(flow.SliceLength) {
		select {
		case <-time.After(time.Until(start.Add(flow.SliceLength))):
		case <-ctx.Done():
			return nil
		}
		if err := isp.Simulate(Period{start, flow.SliceLength}, sink); err != nil {
			return err
		}
	}
}
