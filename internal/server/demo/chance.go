package demo

import (
	"math"
	"math/rand/v2"
	"time"
)

// A purpose keeps the draws for one thing apart from those for another.
type purpose uint64

const (
	ofHome purpose = iota
	ofSession
	ofPeriod
	ofEvening
	ofRadio
)

type chance struct{ *rand.Rand }

// chanceOf depends on nothing that was drawn before, so periods can be simulated in any order.
func chanceOf(p purpose, index int, when int64) chance {
	const mixer = 0x9e3779b97f4a7c15
	return chance{rand.New(rand.NewPCG((seed<<32|uint64(p)<<24|uint64(index))*mixer, uint64(when)*mixer))}
}

// factor is log-normal, with a median of 1.
func (c chance) factor(spread float64) float64 { return math.Exp(spread * c.NormFloat64()) }

func (c chance) around(d time.Duration, spread float64) time.Duration {
	return scaled(d, c.factor(spread))
}

// among returns how many of some cases have an outcome, by the normal approximation.
func (c chance) among(cases uint64, share float64) uint64 {
	mean := float64(cases) * share
	return min(uint64(max(math.Round(mean+math.Sqrt(mean)*c.NormFloat64()), 0)), cases)
}

// evenly gives draws from 0 to 1 that lie far apart, both between homes and between a home's turns, if the strides are irrational.
// With independent ones, so few homes would stray from their mix, and alerts would follow the luck.
func evenly(home int, homeStride float64, turn int64, turnStride float64) float64 {
	return math.Mod(float64(home)*homeStride+float64(turn)*turnStride, 1)
}
