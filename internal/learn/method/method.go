// Package method names the learners, and gives them one way to be set, trained and stored.
package method

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/qoescope/qoescope/internal/learn"
	"github.com/qoescope/qoescope/internal/learn/bayes"
	"github.com/qoescope/qoescope/internal/learn/neighbors"
	"github.com/qoescope/qoescope/internal/learn/neural"
	"github.com/qoescope/qoescope/internal/learn/ripper"
	"github.com/qoescope/qoescope/internal/learn/smote"
	"github.com/qoescope/qoescope/internal/learn/svm"
	"github.com/qoescope/qoescope/internal/learn/tree"
)

// Name is a method's, as users write it.
type Name string

// The methods.
const (
	Baseline Name = "baseline" // the commonest class
	KNN      Name = "knn"
	Tree     Name = "tree"
	SVM      Name = "svm"
	Bayes    Name = "bayes"
	Ripper   Name = "ripper"
	MLP      Name = "mlp"
	CNN      Name = "cnn"
	Forest   Name = "forest"
	Boost    Name = "boost"
	Cascade  Name = "cascade"
)

// All lists the methods that learn.
func All() []Name { return []Name{KNN, Tree, SVM, Bayes, Ripper, MLP, CNN, Forest, Boost, Cascade} }

// Settings hold a method and what it can be told. A zero value is the default.
type Settings struct {
	Method           Name
	K, Trees, Epochs int
	Hidden           []int
	Distance         neighbors.Distance
	Cost             float64 // of wrongly filtering a row, against 1 for passing it on
	Filter           Name    // KNN or Tree
	Scaling          learn.Curve
	Balance          bool
	Seed             uint64
}

// Completed fills in the defaults for so many rows, and clears what the method doesn't use.
func (s Settings) Completed(rows int) Settings {
	const mostRowsSeen = 3_200_000
	c := Settings{Method: s.Method, Balance: s.Balance && s.Method != Baseline, Seed: s.Seed}
	if s.Method == Cascade {
		c.Cost, c.Filter = cmp.Or(s.Cost, 30), cmp.Or(s.Filter, KNN)
	}
	if s.Method == KNN || c.Filter == KNN {
		c.K, c.Distance = cmp.Or(s.K, 17), cmp.Or(s.Distance, neighbors.Euclidean)
	}
	switch s.Method {
	case Forest, Boost:
		c.Trees = cmp.Or(s.Trees, 100)
	case MLP, CNN, Cascade:
		if c.Epochs, c.Hidden = cmp.Or(s.Epochs, min(max(mostRowsSeen/rows, 10), 100)), s.Hidden; c.Hidden == nil {
			c.Hidden = []int{100}
		}
		fallthrough
	case KNN, SVM, Bayes:
		c.Scaling = cmp.Or(s.Scaling, Auto)
	}
	return c
}

// A Setting is a flag's name and value.
type Setting struct{ Name, Value string }

// List returns every setting but the method and seed, with "" for those that are not set.
func (s Settings) List() []Setting {
	number := func(v float64) string { return strings.TrimPrefix(strconv.FormatFloat(v, 'f', -1, 64), "0") }
	return []Setting{
		{"k", number(float64(s.K))}, {"distance", string(s.Distance)}, {"trees", number(float64(s.Trees))}, {"epochs", number(float64(s.Epochs))},
		{"hidden", strings.Join(strings.Fields(strings.Trim(fmt.Sprint(s.Hidden), "[]")), ",")}, {"filter", string(s.Filter)}, {"cost", number(s.Cost)}, {"scaling", string(s.Scaling)},
	}
}

// Flags gives the settings that are set.
func Flags(list []Setting) string {
	var flags []string
	for _, setting := range slices.DeleteFunc(list, func(s Setting) bool { return s.Value == "" }) {
		flags = append(flags, "--"+setting.Name, setting.Value)
	}
	return strings.Join(flags, " ")
}

// String gives the settings as flags.
func (s Settings) String() string {
	flags := Flags(s.List())
	if s.Balance {
		flags += " --balance"
	}
	return strings.TrimSpace(flags + " --seed " + strconv.FormatUint(s.Seed, 10))
}

// Train fits everything, oversampling and scaling too, on data alone. The settings must be completed.
func Train(data *learn.Dataset, s Settings, progress learn.Progress) *Model {
	if s.Scaling == Auto {
		s.Scaling = bestCurve(data, s)
	}
	if s.Balance {
		data = smote.Balance(data, s.Seed)
	}
	var scaling *learn.Scaling
	if s.Scaling != "" {
		scaling = learn.FitScaling(data.Matrix, s.Scaling)
		data = &learn.Dataset{Matrix: scaling.Apply(data.Matrix), Labels: data.Labels, Classes: data.Classes}
	}
	m := trainScaled(data, s, progress)
	m.Scaling = scaling
	return m
}

func trainScaled(data *learn.Dataset, s Settings, progress learn.Progress) *Model {
	const softMargin = 1 // Weka's and scikit-learn's C
	ensemble := tree.Config{Trees: s.Trees, Seed: s.Seed, Progress: progress}
	switch s.Method {
	case Tree:
		return &Model{Tree: tree.TrainC45(data, progress)}
	case SVM:
		return &Model{SVM: svm.Train(data, softMargin, s.Seed, progress)}
	case Ripper:
		return &Model{Rules: ripper.Train(data, s.Seed, progress)}
	case MLP, CNN:
		return &Model{Network: neural.Train(data, neural.Config{Hidden: s.Hidden, Convolves: s.Method == CNN, Epochs: s.Epochs, Seed: s.Seed, Progress: progress})}
	case Forest:
		return &Model{Forest: tree.TrainForest(data, ensemble)}
	case Boost:
		return &Model{Boosted: tree.TrainBoosted(data, ensemble)}
	case Cascade:
		return &Model{Stages: trainStages(data, s, progress)}
	}
	defer progress.Add(1)
	switch s.Method {
	case KNN:
		return &Model{KNN: neighbors.Train(data, s.K, s.Distance)}
	case Bayes:
		return &Model{Bayes: bayes.Train(data)}
	}
	counts := make(learn.Counts, data.Classes)
	for _, label := range data.Labels {
		counts[label]++
	}
	return &Model{Rules: &ripper.Model{Rules: []ripper.Rule{{Counts: counts}}}}
}
