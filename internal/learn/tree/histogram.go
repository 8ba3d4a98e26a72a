package tree

import (
	"math/bits"

	"github.com/qoescope/qoescope/internal/learn"
)

// A vote is a row's class, and how often it was drawn.
type vote struct{ class, draws int32 }

// A histogram counts one feature's rows by bin and class. It is empty between scans.
type histogram struct {
	counts, left []int32
}

func newHistogram(classes int) *histogram {
	return &histogram{make([]int32, learn.MaxBins*classes), make([]int32, classes)}
}

// scan calls try for each way to split rows, with the last bin that goes left and the classes there. That bin is midway across any empty ones.
func (h *histogram) scan(column []uint8, rows []int32, votes []vote, try func(last uint8, left []int32, leftSize int32)) {
	classes := len(h.left)
	used := [learn.MaxBins / 64]uint64{}
	if len(rows) < learn.MaxBins { // a small node visits only the bins that it has
		for i, row := range rows {
			bin := column[row]
			used[bin/64] |= 1 << (bin % 64)
			h.counts[int(bin)*classes+int(votes[i].class)] += votes[i].draws
		}
	} else {
		used = [...]uint64{1<<64 - 1, 1<<64 - 1, 1<<64 - 1, 1<<64 - 1}
		for i, row := range rows {
			h.counts[int(column[row])*classes+int(votes[i].class)] += votes[i].draws
		}
	}
	clear(h.left)
	leftSize, previous := int32(0), 0
	for word, set := range used {
		for ; set != 0; set &= set - 1 {
			bin, size := 64*word+bits.TrailingZeros64(set), int32(0)
			inBin := h.counts[bin*classes:][:classes]
			for _, count := range inBin {
				size += count
			}
			if size == 0 {
				continue
			}
			if leftSize > 0 {
				try(uint8((previous+bin-1)/2), h.left, leftSize)
			}
			for class, count := range inBin {
				h.left[class], inBin[class] = h.left[class]+count, 0
			}
			leftSize, previous = leftSize+size, bin
		}
	}
}
