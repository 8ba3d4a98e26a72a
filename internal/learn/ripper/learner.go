package ripper

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/qoescope/qoescope/internal/learn"
)

// Settings.
const (
	folds         = 10 // one of them prunes, as in the tiers paper
	surplusBits   = 64 // over the shortest description so far, at which no more rules are added
	optimisations = 2
	fewestCovered = 2
)

type condition struct {
	feature int
	last    uint8 // the bins up to it pass, or those above
	above   bool
}

type rule struct {
	conditions []condition
	covers     set
}

// A learner finds the rules that tell one class from the rest of some rows.
type learner struct {
	*learn.Binned
	all, positive      set
	random             *rand.Rand
	possibleConditions float64
}

func newLearner(data *learn.Binned, all, class set, random *rand.Rand) *learner {
	l := &learner{Binned: data, all: all, positive: class.and(all), random: random}
	for _, edges := range data.Edges {
		l.possibleConditions += 2 * float64(len(edges)+1)
	}
	return l
}

func (l *learner) learn() []rule {
	rules := l.extend(nil)
	for range optimisations {
		for i := range rules {
			rules[i] = l.improve(rules, i)
		}
		rules = l.reduce(l.extend(rules))
	}
	return rules
}

func (l *learner) uncovered(rules []rule) set {
	rest := l.all
	for _, r := range rules {
		rest = rest.without(r.covers)
	}
	return rest
}

// extend adds rules while they are right more often than not, and the description has not grown too long.
func (l *learner) extend(rules []rule) []rule {
	rest := l.uncovered(rules)
	for shortest := l.bits(rules, rest); rest.and(l.positive).size() > 0; {
		growing, pruning := l.split(rest)
		r := l.prune(l.grow(nil, growing), pruning, func(right, wrong float64) float64 { return (right + 1) / (right + wrong + 2) })
		taken := r.covers.and(rest)
		rest = rest.without(taken)
		bits := l.bits(append(rules, r), rest)
		if len(r.conditions) == 0 || bits > shortest+surplusBits || 2*taken.and(l.positive).size() <= taken.size() {
			break
		}
		rules, shortest = append(rules, r), min(shortest, bits)
	}
	return rules
}

// improve returns whichever describes the data best: rule i, a replacement, or a revision that grows on from it.
func (l *learner) improve(rules []rule, i int) rule {
	growing, pruning := l.split(l.uncovered(rules[:i]))
	others := l.uncovered(slices.Concat(rules[:i], rules[i+1:]))
	pruning = slices.DeleteFunc(pruning, func(row int) bool { return !others.has(row) })
	byErrors := func(right, wrong float64) float64 { return right - wrong }
	best, shortest := rules[i], math.Inf(1)
	for _, r := range []rule{rules[i], l.prune(l.grow(nil, growing), pruning, byErrors), l.prune(l.grow(rules[i].conditions, growing), pruning, byErrors)} {
		if bits := l.bits([]rule{r}, others.without(r.covers)); len(r.conditions) > 0 && bits < shortest {
			best, shortest = r, bits
		}
	}
	return best
}

// reduce drops each rule that lengthens the description, from the last.
func (l *learner) reduce(rules []rule) []rule {
	for i, r := range slices.Backward(slices.Clone(rules)) {
		fewer := slices.Concat(rules[:i], rules[i+1:])
		if rest := l.uncovered(fewer); l.bits(nil, rest) <= l.bits(rules[i:i+1], rest.without(r.covers)) {
			rules = fewer
		}
	}
	return rules
}

// split deals rows into those to grow on and those to prune on, with the same share of each class.
func (l *learner) split(rows set) (growing, pruning []int) {
	for _, class := range [][]int{rows.and(l.positive).rows(), rows.without(l.positive).rows()} {
		l.random.Shuffle(len(class), func(i, j int) { class[i], class[j] = class[j], class[i] })
		growing, pruning = append(growing, class[len(class)/folds:]...), append(pruning, class[:len(class)/folds]...)
	}
	slices.Sort(growing) // so that columns are read in order
	return growing, pruning
}

// passing keeps the rows that meet a condition, in place.
func (l *learner) passing(c condition, rows []int) []int {
	column := l.Columns[c.feature]
	return slices.DeleteFunc(rows, func(row int) bool { return column[row] > c.last != c.above })
}

// grow adds the condition with the greatest FOIL gain until no row of another class passes.
func (l *learner) grow(conditions []condition, rows []int) []condition {
	conditions, rows = slices.Clone(conditions), slices.Clone(rows)
	for _, c := range conditions {
		rows = l.passing(c, rows)
	}
	candidates, gains := make([]condition, len(l.Columns)), make([]float64, len(l.Columns))
	for {
		sides := [2][]int{slices.DeleteFunc(slices.Clone(rows), l.positive.has), slices.DeleteFunc(slices.Clone(rows), func(row int) bool { return !l.positive.has(row) })}
		if len(sides[0]) == 0 {
			return conditions
		}
		learn.Parallel(len(gains), func(feature int) { candidates[feature], gains[feature] = l.bestOn(feature, sides) })
		best := learn.Best(gains)
		if gains[best] == 0 {
			return conditions
		}
		conditions, rows = append(conditions, candidates[best]), l.passing(candidates[best], rows)
	}
}

// bestOn takes the rows of other classes, and then of this one.
func (l *learner) bestOn(feature int, sides [2][]int) (best condition, gain float64) {
	var counts [2][learn.MaxBins]int32
	for side, rows := range sides {
		for _, row := range rows {
			counts[side][l.Columns[feature][row]]++
		}
	}
	allWrong, allRight := float64(len(sides[0])), float64(len(sides[1]))
	before := (allRight + 1) / (allRight + allWrong + 1)
	try := func(c condition, right, wrong float64) {
		// The logarithm is at most its argument less one, which rules most out cheaply.
		if lift := (right + 1) / (right + wrong + 1) / before; right >= fewestCovered && right*(lift-1) > gain && right*math.Log(lift) > gain {
			best, gain = c, right*math.Log(lift)
		}
	}
	var wrong, right float64
	for bin := range l.Edges[feature] {
		if counts[0][bin]+counts[1][bin] > 0 {
			wrong, right = wrong+float64(counts[0][bin]), right+float64(counts[1][bin])
			try(condition{feature, uint8(bin), false}, right, wrong)
			try(condition{feature, uint8(bin), true}, allRight-right, allWrong-wrong)
		}
	}
	return best, gain
}

// prune keeps the first conditions that are worth most on rows that they were not grown on.
func (l *learner) prune(conditions []condition, rows []int, worth func(right, wrong float64) float64) rule {
	rows = slices.Clone(rows)
	kept, best := len(conditions), worth(0, 0)
	for i, c := range conditions {
		rows = l.passing(c, rows)
		var right float64
		for _, row := range rows {
			if l.positive.has(row) {
				right++
			}
		}
		if value := worth(right, float64(len(rows))-right); value > best {
			kept, best = i+1, value
		}
	}
	rows = l.all.rows()
	for _, c := range conditions[:kept] {
		rows = l.passing(c, rows)
	}
	return rule{conditions[:kept], setOf(len(l.Labels), rows)}
}

// subsetBits is the length of a message that picks k of n things, each with chance p.
func subsetBits(n, k, p float64) (bits float64) {
	if k > 0 {
		bits -= k * math.Log2(p)
	}
	if n > k {
		bits -= (n - k) * math.Log2(1-p)
	}
	return bits
}

// bits is the description length of some rules, and of the errors made when rest is left uncovered (Quinlan, 1995).
func (l *learner) bits(rules []rule, rest set) (bits float64) {
	for _, r := range rules {
		if k := float64(len(r.conditions)); k > 0 {
			bits += (math.Log2(k) + 2*math.Log2(max(math.Log2(k), 1)) + subsetBits(l.possibleConditions, k, k/l.possibleConditions)) / 2 // halved for redundancy
		}
	}
	all, positive := float64(l.all.size()), float64(l.positive.size())
	sizes, missed := [2]float64{all - float64(rest.size()), float64(rest.size())}, float64(rest.and(l.positive).size())
	errors, expected := [2]float64{sizes[0] - (positive - missed), missed}, [2]float64{positive / all, 1 - positive/all}
	larger := learn.Best(sizes[:])
	return bits + math.Log2(all+1) + subsetBits(sizes[1-larger], errors[1-larger], errors[1-larger]/sizes[1-larger]) +
		subsetBits(sizes[larger], errors[larger], min(expected[larger]*(errors[0]+errors[1])/sizes[larger], 1-1e-9))
}
