package flow

import (
	"math/bits"
	"slices"
	"time"
)

// A Histogram counts round trips in fixed buckets, 32 to each doubling of
// microseconds. So a median is within 1.6%, and histograms merge exactly.
type Histogram struct {
	// Each entry is a bucket's number above its count, in order. Empty buckets are left out.
	entries []uint64
}

const (
	stepBits  = 5
	countBits = 48
	countMask = 1<<countBits - 1
)

func bucketOf(d time.Duration) uint64 {
	micros := uint64(max(d.Microseconds(), 1))
	shift := max(bits.Len64(micros)-stepBits-1, 0)
	return uint64(shift)<<stepBits + micros>>shift
}

func middleOf(bucket uint64) time.Duration {
	shift := max(int(bucket>>stepBits)-1, 0)
	low := (bucket - uint64(shift)<<stepBits) << shift
	return time.Duration(low+1<<shift>>1) * time.Microsecond
}

// Add counts d weight times.
func (h *Histogram) Add(d time.Duration, weight uint64) { h.AddToBucket(bucketOf(d), weight) }

// AddToBucket counts in one of those that Buckets gives.
func (h *Histogram) AddToBucket(bucket, count uint64) { h.add(bucket, count) }

// add returns the bucket's place.
func (h *Histogram) add(bucket, count uint64) int {
	at := 0
	for n := len(h.entries); n > 0; n /= 2 { // a binary search without branches, which would be mispredicted
		_, isBelow := bits.Sub64(h.entries[at+n/2], bucket<<countBits, 0)
		at += (n + 1) / 2 & -int(isBelow)
	}
	if at < len(h.entries) && h.entries[at]>>countBits == bucket {
		h.entries[at] += count
		return at
	}
	if h.entries == nil {
		h.entries = make([]uint64, 0, 4)
	}
	h.entries = slices.Insert(h.entries, at, bucket<<countBits|count)
	return at
}

// Merge adds other's counts to h.
func (h *Histogram) Merge(other *Histogram) {
	if len(h.entries) == 0 {
		h.entries = append(h.entries, other.entries...)
		return
	}
	next := 0
	for bucket, count := range other.Buckets {
		if next < len(h.entries) && h.entries[next]>>countBits == bucket { // as most often in a sum of many
			h.entries[next] += count
		} else {
			next = h.add(bucket, count)
		}
		next++
	}
}

// Buckets yields the number and count of each that is not empty. The numbers are part of the stored format.
func (h *Histogram) Buckets(yield func(bucket, count uint64) bool) {
	for _, entry := range h.entries {
		if !yield(entry>>countBits, entry&countMask) {
			return
		}
	}
}

func (h *Histogram) total() (total uint64) {
	for _, entry := range h.entries {
		total += entry & countMask
	}
	return total
}

// Median returns the lower median, or 0 if nothing was counted.
func (h *Histogram) Median() time.Duration {
	total, below := h.total(), uint64(0)
	for _, entry := range h.entries {
		if below += entry & countMask; 2*below >= total {
			return middleOf(entry >> countBits)
		}
	}
	return 0
}

// A Tail is the 90th, 95th, 99th and 99.9th percentiles of a round trip. One that is not known is 0.
type Tail [4]time.Duration

// Tail returns the percentiles by nearest rank.
func (h *Histogram) Tail() (tail Tail) {
	thousandthsAbove := [len(tail)]uint64{100, 50, 10, 1}
	total, above, next := h.total(), uint64(0), len(tail)-1
	for at := len(h.entries) - 1; at >= 0 && next >= 0; at-- {
		for above += h.entries[at] & countMask; next >= 0 && 1000*above > thousandthsAbove[next]*total; next-- {
			tail[next] = middleOf(h.entries[at] >> countBits)
		}
	}
	return tail
}
