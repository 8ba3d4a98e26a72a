package kqi

import (
	"cmp"
	"strconv"

	"github.com/qoescope/qoescope/internal/learn/method"
	"github.com/qoescope/qoescope/internal/learn/neighbors"
	"github.com/qoescope/qoescope/internal/learn/relief"
)

// Method is a way to predict.
type Method string

// The methods.
const (
	Baseline Method = "baseline" // always good
	MLKNN    Method = "mlknn"
	Boost    Method = "boost"
)

// Methods lists those that learn.
func Methods() []Method { return []Method{MLKNN, Boost} }

// Weighting says how the features that are kept count in ML-kNN's distance.
type Weighting string

// The weightings.
const (
	Ranked Weighting = "ranked"
	Equal  Weighting = "equal"
)

// Chance says what a ranker does with the weights that shuffled labels would give.
type Chance string

// The choices. The paper keeps them.
const (
	Subtract Chance = "subtract"
	Keep     Chance = "keep"
)

// DefaultWindow is the paper's, in days.
const DefaultWindow = 14

// Settings hold a method and what it can be told. A zero value is the default, which for Top is all.
type Settings struct {
	Method                            Method
	Window, Top, K, Trees, Iterations int
	Ranker                            relief.Ranker
	Chance                            Chance
	Weights                           Weighting
	Distance                          neighbors.Distance
	Seed                              uint64
}

// Completed fills in the defaults, and clears what the method doesn't use.
func (s Settings) Completed() Settings {
	c := Settings{Method: s.Method, Window: cmp.Or(s.Window, DefaultWindow), Seed: s.Seed}
	switch s.Method {
	case Boost:
		c.Trees = cmp.Or(s.Trees, 60)
	case MLKNN:
		c.Top, c.K, c.Weights, c.Distance = s.Top, cmp.Or(s.K, 15), cmp.Or(s.Weights, Ranked), cmp.Or(s.Distance, neighbors.Euclidean)
	}
	if c.Top > 0 || c.Weights == Ranked {
		c.Ranker, c.Chance, c.Iterations = cmp.Or(s.Ranker, relief.Unified), cmp.Or(s.Chance, Subtract), cmp.Or(s.Iterations, 1000)
	}
	return c
}

// List returns every setting but the method and seed, with "" for those that are not set.
func (s Settings) List() []method.Setting {
	number := func(name string, n int) method.Setting {
		if n == 0 {
			return method.Setting{Name: name}
		}
		return method.Setting{Name: name, Value: strconv.Itoa(n)}
	}
	return []method.Setting{
		number("window", s.Window), {Name: "ranker", Value: string(s.Ranker)}, number("top", s.Top), {Name: "weights", Value: string(s.Weights)}, number("k", s.K),
		{Name: "distance", Value: string(s.Distance)}, number("iterations", s.Iterations), {Name: "chance", Value: string(s.Chance)}, number("trees", s.Trees),
	}
}
