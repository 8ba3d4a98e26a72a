package tree

import "math"

// lanes is how many trees are walked at once, so that the processor overlaps their steps.
const lanes = 8

// A node sends a row to the next node, or further by skip. A leaf sends every row to itself.
type node struct {
	threshold float32
	feature   int32
	next      int32
	skip      int32 // of a leaf, its class: no value is above its threshold
}

// A voter is a forest laid out for prediction.
type voter struct {
	nodes []node
	roots []int32
}

// layOut takes a forest that passes Check.
func (f *Forest) layOut() *voter {
	v := &voter{}
	for _, t := range f.Trees {
		root := int32(len(v.nodes))
		v.roots = append(v.roots, root)
		for i, feature := range t.Features {
			at := int32(i)
			if feature < 0 {
				v.nodes = append(v.nodes, node{threshold: float32(math.Inf(1)), next: root + at, skip: t.Targets[i]})
			} else {
				v.nodes = append(v.nodes, node{t.Thresholds[i], feature, root + at + 1, t.Targets[i] - at - 1})
			}
		}
	}
	return v
}

// probabilities gives each class its share of the votes.
func (v *voter) probabilities(row, out []float32) {
	clear(out)
	var walkers [lanes]int32
	for roots := v.roots; len(roots) > 0; {
		places := walkers[:copy(walkers[:], roots)]
		roots = roots[len(places):]
		for moved := int32(1); moved != 0; {
			moved = 0
			for i, at := range places {
				n := &v.nodes[at]
				var goesRight int32 // not a branch, which would be mispredicted half the time
				if row[n.feature] > n.threshold {
					goesRight = 1
				}
				places[i] = n.next + n.skip&-goesRight
				moved |= places[i] ^ at
			}
		}
		for _, leaf := range places {
			out[v.nodes[leaf].skip]++
		}
	}
	for i := range out {
		out[i] /= float32(len(v.roots))
	}
}
