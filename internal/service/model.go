package service

import (
	"bytes"
	_ "embed"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/qoescope/qoescope/internal/learn"
	"github.com/qoescope/qoescope/internal/learn/method"
	"github.com/qoescope/qoescope/internal/learn/tabular"
	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/table"
)

//go:embed default.model
var defaultModel []byte

// ModelKind is that of this package's model files.
const ModelKind = "service"

// Sure is the share of the votes above which a model's answer counts.
const Sure = 0.5

// carriers says which kinds of flow a model learnt from, by whether they run over TCP and then over the web's protocols.
type carriers [2][2]bool

// A Model tells services by how flows behave. It is safe for concurrent use.
type Model struct {
	tabular.Model
	Set      FeatureSet `json:"feature_set"`
	Carriers carriers   `json:"carriers"`
	classes  []Service
	places   []int // of each input among the set's features
}

// Train makes a model, and scores it by so many folds unless that is 0.
func (t *Task) Train(s method.Settings, folds int, progress learn.Progress) (*Model, error) {
	learnt, err := t.Task.Train(ModelKind, s, folds, progress)
	if err != nil {
		return nil, err
	}
	m := &Model{Model: *learnt, Set: t.Set, Carriers: t.carriers()}
	m.Description.Settings = "--features " + string(t.Set) + " " + m.Description.Settings
	return m, m.link()
}

// link finds the model's classes and inputs among a flow's.
func (m *Model) link() error {
	for _, class := range m.Description.Classes {
		s, err := ParseScored(class)
		if m.classes = append(m.classes, s); err != nil {
			return err
		}
	}
	names := FeatureColumns(m.Set)
	for i, name := range names {
		names[i] = table.Fold(name)
	}
	for _, in := range m.Encoder {
		place := slices.Index(names, table.Fold(in.Name))
		if m.places = append(m.places, place); place < 0 || in.Nominal || !slices.Contains(FeatureSets(), m.Set) {
			return errors.New("its features are not a flow's")
		}
	}
	return nil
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
	description, m, err := learn.ReadModel[Model](name, in, ModelKind)
	if err != nil {
		return nil, err
	}
	if err = m.Accept(description); err == nil {
		err = m.link()
	}
	if err != nil {
		return nil, learn.Damaged(name, err)
	}
	return m, nil
}

// Write writes the model file.
func (m *Model) Write(out io.Writer) error { return learn.WriteModel(out, m.Description, m) }

func (m *Model) knows(e *Evidence) bool {
	return m.Carriers[int(oneIf(e.Protocol == packet.TCP))][int(oneIf(e.IsWeb()))]
}

// Guess returns the service that the model is sure of, or Unknown.
func (m *Model) Guess(e *Evidence) Service {
	var room [72]float64
	shares := m.Predict(m.Encoder.EncodeNumbers(e.AppendFeatures(room[:0], m.Set), m.places)).Values
	if best := learn.Best(shares); shares[best] > Sure {
		return m.classes[best]
	}
	return Unknown
}
