package learn

import "math/bits"

// MaxLabels is the most that a row can have.
const MaxLabels = 32

// Labels are a row's answers to several questions of yes or no, a bit for each. Has is within Known.
type Labels struct{ Has, Known uint32 }

// Of returns one label.
func (l Labels) Of(label int) (has, isKnown bool) { return l.Has>>label&1 != 0, l.Known>>label&1 != 0 }

// Compare counts the labels that are known of both rows, and agree or differ.
func (l Labels) Compare(other Labels) (same, differing int) {
	both := l.Known & other.Known
	differing = bits.OnesCount32((l.Has ^ other.Has) & both)
	return bits.OnesCount32(both) - differing, differing
}
