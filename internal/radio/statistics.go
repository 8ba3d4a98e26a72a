// Package radio predicts how a session felt from the radio's counters: it cuts them into sessions,
// describes each by statistics, joins ratings, and learns and applies a model.
package radio

import (
	"math"
	"slices"
	"time"

	"github.com/qoescope/qoescope/internal/learn"
)

// A FeatureSet names the statistics that describe a counter.
type FeatureSet string

// The sets.
const (
	Paper    FeatureSet = "paper"
	Extended FeatureSet = "extended"
)

// The paper's statistics, which are a spreadsheet's, and then those that see fades.
const (
	mean = iota
	standardError
	median
	mode
	deviation
	variance
	kurtosis
	skewness
	span
	greatest
	least
	firstPercentile
	firstRolling = iota + len(percentiles) - 1
	belowShare   = iota + len(percentiles) - 1 + 2*len(windows) - 1
	longestBelow
	longestAbove
	fadesPerMinute
	change
	autocorrelation
)

var (
	percentiles = [...]float64{5, 10, 25, 75, 90, 95}
	windows     = [...]time.Duration{5 * time.Second, 30 * time.Second}
	statistics  = [...]string{
		"mean", "stderr", "median", "mode", "std", "variance", "kurtosis", "skewness", "range", "max", "min",
		"p5", "p10", "p25", "p75", "p90", "p95", "min5s", "max5s", "min30s", "max30s",
		"below_share", "below_s", "above_s", "fades", "change", "autocorrelation",
	}
)

// Statistics returns a set's, as features' names end.
func (s FeatureSet) Statistics() []string {
	if s == Paper {
		return statistics[:firstPercentile]
	}
	return statistics[:]
}

// A series is one counter's samples in a session, by time and without the missing ones.
type series struct {
	times  []time.Duration // since 1970
	values []float64
	step   time.Duration // the session's usual time between samples
}

// A calculator keeps its room from one series to the next.
type calculator struct {
	sorted  []float64
	buckets []int32
}

// describe fills out with a set's statistics. What a series is too short or too even to have is NaN.
func (c *calculator) describe(s series, level float64, out []float64) {
	for i := range out {
		out[i] = math.NaN()
	}
	if len(s.values) == 0 {
		return
	}
	sorted := c.sort(s.values)
	out[least], out[greatest], out[median], out[mode] = sorted[0], sorted[len(sorted)-1], learn.Quantile(sorted, 0.5), commonest(sorted)
	out[span] = out[greatest] - out[least]
	moments(s.values, out)
	if len(out) > firstPercentile {
		for i, p := range percentiles {
			out[firstPercentile+i] = learn.Quantile(sorted, p/100)
		}
		s.fades(level, out)
	}
}

// moments sums about the median, so that a constant counter has exactly no variance.
func moments(values, out []float64) {
	n, origin := float64(len(values)), out[median]
	var shift, squares, cubes, fourths float64
	for _, v := range values {
		shift += v - origin
	}
	shift /= n
	for _, v := range values {
		gap := v - origin - shift
		square := gap * gap
		squares, cubes, fourths = squares+square, cubes+square*gap, fourths+square*square
	}
	if out[mean] = origin + shift; n < 2 {
		return
	}
	out[variance] = squares / (n - 1)
	out[deviation], out[standardError] = math.Sqrt(out[variance]), math.Sqrt(out[variance]/n)
	if n > 2 && fourths > 0 {
		out[skewness] = n / ((n - 1) * (n - 2)) * cubes / (out[variance] * out[deviation])
	}
	if n > 3 && fourths > 0 {
		out[kurtosis] = (n*(n+1)*(n-1)*(fourths/squares/squares) - 3*(n-1)*(n-1)) / ((n - 2) * (n - 3))
	}
}

// commonest returns the least of the commonest values.
func commonest(sorted []float64) float64 {
	best, longest := sorted[0], 1
	for i := 1; i < len(sorted); i++ {
		if sorted[i] == sorted[i-longest] {
			best, longest = sorted[i], longest+1
		}
	}
	return best
}

// sort deals values into as many buckets as there are values, which is several times as fast as comparing them.
func (c *calculator) sort(values []float64) []float64 {
	const crowded = 24
	n, low, high := len(values), values[0], values[0]
	for _, v := range values {
		if v < low {
			low = v
		} else if v > high {
			high = v
		}
	}
	c.sorted, c.buckets = slices.Grow(c.sorted[:0], n)[:n], slices.Grow(c.buckets[:0], n+1)[:n+1]
	sorted, starts, scale := c.sorted, c.buckets, float64(n-1)/max(high-low, 1e-200)
	clear(starts)
	for _, v := range values {
		starts[int((v-low)*scale)]++
	}
	end, fullest := int32(0), int32(0)
	for i, size := range starts {
		end += size
		starts[i], fullest = end, max(fullest, size)
	}
	for _, v := range values {
		start := &starts[int((v-low)*scale)]
		*start--
		sorted[*start] = v
	}
	for i := 0; i < n && fullest > crowded; i++ {
		if bucket := sorted[starts[i]:starts[i+1]]; len(bucket) > crowded && !slices.IsSorted(bucket) {
			slices.Sort(bucket)
		}
	}
	for i := 1; i < n; i++ { // no value has far to go
		v, at := sorted[i], i
		for ; at > 0 && sorted[at-1] > v; at-- {
			sorted[at] = sorted[at-1]
		}
		sorted[at] = v
	}
	return sorted
}
