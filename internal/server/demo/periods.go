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

// StepAt returns the length of the period that a time is in.
func (isp *ISP) StepAt(at time.Time) time.Duration {
	for i, next := range eras[1:] {
		if at.Before(isp.now.Add(-next.age).Truncate(eras[i].step)) {
			return eras[i].step
		}
	}
	return eras[len(eras)-1].step
}

// Past returns the periods up to the start, in order.
func (isp *ISP) Past() (all []Period) {
	at := isp.now.Add(-eras[0].age).Truncate(eras[0].step)
	for ; at.Before(isp.now); at = at.Add(isp.StepAt(at)) {
		all = append(all, Period{at, isp.StepAt(at)})
	}
	return all
}

// Rounds returns the times at which to judge the past, in order: only after each change, since judging it all would take minutes,
// and only in the last day, since earlier periods are longer than a rule's window.
func (isp *ISP) Rounds() []time.Time {
	// A rule's window has filled by the first, and an alert without evidence has ended by the second.
	delays := []time.Duration{15 * time.Minute, 80 * time.Minute}
	lastDay, all := eras[1], []time.Time{isp.now}
	for _, change := range isp.changes() {
		for _, delay := range delays {
			if at := isp.now.Add(max(change.Sub(isp.now), -lastDay.age) + delay).Truncate(lastDay.step); at.Before(isp.now) {
				all = append(all, at)
			}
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
