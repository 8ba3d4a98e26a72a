package service

import (
	"bytes"
	_ "embed"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/learn"
	"github.com/qoescope/qoescope/internal/learn/tree"
)

//go:embed default.model
var defaultModel []byte

const modelKind = "service"

// The forest is sure of a service that has most of the plausible votes, if those are not a few stray ones.
const (
	sureShare      = 0.5
	plausibleShare = 0.3
)

// A Model is the traffic paper's forest over the 18 flow features.
type Model struct {
	Description learn.Description
	forest      *tree.Forest
	voter       *tree.Voter
	classes     []Service
}

// An Example is a flow to learn from.
type Example struct {
	Features flow.Features
	Service  Service
	Weight   float64
}

// Train grows a forest. There must be an example.
func Train(examples []Example, config tree.Config) *Model {
	data := &learn.Dataset{}
	m := &Model{Description: learn.Description{Kind: modelKind, Method: "forest", Features: flow.FeatureNames(), Rows: len(examples)}}
	for s := range Count {
		if slices.ContainsFunc(examples, func(e Example) bool { return e.Service == s }) {
			m.classes, m.Description.Classes = append(m.classes, s), append(m.Description.Classes, s.String())
			data.Classes++
		}
	}
	for i := range examples {
		e := &examples[i]
		row := featureRow(&e.Features)
		data.Append(row[:])
		data.Labels = append(data.Labels, slices.Index(m.classes, e.Service))
		data.Weights = append(data.Weights, e.Weight)
	}
	m.forest = tree.TrainForest(data, config)
	m.voter = m.forest.Voter()
	return m
}

func featureRow(features *flow.Features) (row [flow.FeatureCount]float32) {
	for i, value := range features.Vector() {
		row[i] = float32(value)
	}
	return row
}

// DefaultModel returns the model that is built in. It is read on first use.
var DefaultModel = sync.OnceValue(func() *Model {
	m, err := ReadModel("the built-in service model", bytes.NewReader(defaultModel))
	if err != nil {
		panic(err) // the build is broken, whatever the input
	}
	return m
})

// ReadModel reads what Write wrote.
func ReadModel(name string, in io.Reader) (*Model, error) {
	description, forest, err := learn.ReadModel[tree.Forest](name, in, modelKind)
	if err != nil {
		return nil, err
	}
	m := &Model{Description: description, forest: forest}
	for _, class := range description.Classes {
		s, parseErr := Parse(class)
		m.classes, err = append(m.classes, s), errors.Join(err, parseErr)
	}
	if !slices.Equal(description.Features, flow.FeatureNames()) || len(m.classes) > int(Count) {
		err = errors.New("its features or classes are not a flow's")
	}
	if err = errors.Join(err, forest.Check(flow.FeatureCount, len(m.classes))); err != nil {
		return nil, learn.Damaged(name, err)
	}
	m.voter = forest.Voter()
	return m, nil
}

// Write writes the model file.
func (m *Model) Write(out io.Writer) error { return learn.WriteModel(out, m.Description, m.forest) }

// Guess returns the plausible service that the forest is sure of, or Unknown.
func (m *Model) Guess(features *flow.Features, plausible []Service) Service {
	var votes [Count]float32
	row := featureRow(features)
	m.voter.Probabilities(row[:], votes[:len(m.classes)])
	var total float32
	for i, s := range m.classes {
		if !slices.Contains(plausible, s) {
			votes[i] = 0
		}
		total += votes[i]
	}
	if best := learn.Best(votes[:]); total >= plausibleShare && votes[best] > sureShare*total {
		return m.classes[best]
	}
	return Unknown
}
