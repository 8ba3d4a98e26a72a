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

const modelKind = "mos"

// A Model holds a curve for every service but Control. Unknown's is the general one.
type Model struct {
	Description learn.Description
	Curves      [service.Control]Curve
}

// DefaultModel returns the curves that are built in.
func DefaultModel() (*Model, error) {
	return ReadModel("the built-in curves", bytes.NewReader(defaultModel))
}

// ReadModel reads what Write wrote.
func ReadModel(name string, in io.Reader) (*Model, error) {
	description, curves, err := learn.ReadModel[map[string]Curve](name, in, modelKind)
	if err != nil {
		return nil, err
	}
	m := &Model{Description: description}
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
	description.Kind, description.Features = modelKind, Columns()
	return learn.WriteModel(out, description, &curves)
}
