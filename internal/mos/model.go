package mos

import (
	"bytes"
	_ "embed"
	"fmt"
	"io"

	"github.com/qoescope/qoescope/internal/learn"
	"github.com/qoescope/qoescope/internal/service"
)

//go:embed default.model
var defaultModel []byte

// ModelKind is that of this package's model files.
const ModelKind = "mos"

// A Model holds a curve for every service but Control. Unknown's is the general one.
type Model struct {
	Description learn.Description
	Curves      [service.Control]Curve
	// Requirements are Quality of Outcome's. They are no part of a model's file.
	Requirements Requirements
	voiceByG107  bool
}

func (m *Model) yardstick(s service.Service) yardstick {
	if m.voiceByG107 && s == service.VoiceCall {
		return eModel{}
	}
	return &m.Curves[s]
}

// Rate returns a service's MOS, from 1 to 5. The service is not Control.
func (m *Model) Rate(s service.Service, metrics Metrics) float64 {
	return m.yardstick(s).Score(metrics)
}

// DefaultModel returns the curves that are built in.
func DefaultModel() (*Model, error) {
	return ReadModel("the built-in curves", bytes.NewReader(defaultModel))
}

// ReadModel reads what Write wrote.
func ReadModel(name string, in io.Reader) (*Model, error) {
	description, curves, err := learn.ReadModel[map[string]Curve](name, in, ModelKind)
	if err != nil {
		return nil, err
	}
	m := &Model{Description: description, Requirements: defaultRequirements}
	for s := range service.Control {
		m.Curves[s] = (*curves)[s.String()]
		if err := m.Curves[s].check(); err != nil {
			return nil, learn.Damaged(name, fmt.Errorf("%s: %w", s, err))
		}
	}
	return m, nil
}

// Write writes the model file.
func (m *Model) Write(out io.Writer) error {
	curves := map[string]Curve{}
	for s := range service.Control {
		curves[s.String()] = m.Curves[s]
	}
	description := m.Description
	description.Kind, description.Features = ModelKind, Columns()
	return learn.WriteModel(out, description, &curves)
}
