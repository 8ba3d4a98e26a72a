package flow

import "time"

// A Summary is what was measured of a flow whose packets no meter saw. It may span many slices.
type Summary struct {
	*Slice
	// Floor is each side's least round trip.
	Floor [2]time.Duration
	IsTCP bool
}

// Conditions judges it as a meter would a flow that had its line to itself, and carried data in each of its seconds.
func (s Summary) Conditions() (c Conditions) {
	f := Flow{
		slice: s.Slice, sliceEnd: s.First.Truncate(SliceLength).Add(SliceLength), evidence: new(evidence), line: new(line), lineAtLast: s.Bytes,
		path: path{floor: s.Floor, timings: uint32(min(s.WholeRTT.total(), enoughTimings))}, activeSeconds: 1,
	}
	if s.IsTCP {
		f.tcp = &connection{stamped: true}
	}
	for d, delivered := range s.Delivery {
		f.runs[d].bulk.Transfer, f.runs[d].bulk.lineBytes = delivered, delivered.Bytes
	}
	if f.judge(&c); c.Active > 0 {
		c.Active = max(s.Last.Sub(s.First).Round(time.Second), time.Second)
	}
	return c
}
