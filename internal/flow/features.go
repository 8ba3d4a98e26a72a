package flow

import (
	"time"

	"github.com/qoescope/qoescope/internal/packet"
)

// FeatureCount is the number of features in table 2 of the traffic paper.
const FeatureCount = 18

// FeatureNames names the values of Features.Vector. Lengths are IP bytes and gaps are seconds.
func FeatureNames() []string {
	names := make([]string, 0, FeatureCount)
	for _, direction := range []string{"up_", "down_"} {
		for _, name := range []string{"pkts", "len_max", "len_min", "len_mean", "len_var", "iat_max", "iat_min", "iat_mean", "iat_var"} {
			names = append(names, direction+name)
		}
	}
	return names
}

// Features gathers the sizes and gaps of a flow's packets in each direction.
type Features [2]directionFeatures

type directionFeatures struct {
	packets, bytes, squaredBytes uint64
	shortest, longest            uint32
	last                         packet.Time
	leastGap, greatestGap, gaps  time.Duration
	squaredGaps                  float64
}

// Add counts a packet of length IP bytes.
func (f *Features) Add(d Direction, at packet.Time, length uint32) {
	s := &f[d&1]
	if s.packets == 0 {
		s.shortest, s.last = length, at
	} else {
		gap := max(at.Sub(s.last), 0)
		if s.packets == 1 {
			s.leastGap = gap
		}
		s.leastGap, s.greatestGap = min(s.leastGap, gap), max(s.greatestGap, gap)
		s.gaps += gap
		s.squaredGaps += float64(float64(gap) * float64(gap)) // the conversion forbids a fused multiply, which differs by processor
		s.last = s.last.Add(gap)
	}
	s.packets++
	s.bytes += uint64(length)
	s.squaredBytes += uint64(length) * uint64(length)
	s.shortest, s.longest = min(s.shortest, length), max(s.longest, length)
}

// Vector returns the features. Variances are the population's, and what has no packet or no gap is 0.
func (f *Features) Vector() (v [FeatureCount]float64) {
	for d := range f {
		s, out := &f[d], v[d*FeatureCount/2:]
		if s.packets > 0 {
			n := float64(s.packets)
			mean := float64(s.bytes) / n
			copy(out, []float64{n, float64(s.longest), float64(s.shortest), mean, max(float64(s.squaredBytes)/n-mean*mean, 0)})
		}
		if s.packets > 1 {
			n := float64(s.packets - 1)
			mean := s.gaps.Seconds() / n
			copy(out[5:], []float64{s.greatestGap.Seconds(), s.leastGap.Seconds(), mean, max(s.squaredGaps/1e18/n-mean*mean, 0)})
		}
	}
	return v
}
