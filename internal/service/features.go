package service

import (
	"slices"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/packet"
)

// A FeatureSet is a way to describe a flow to a model.
type FeatureSet string

// The sets.
const (
	Shape FeatureSet = "shape"
	Paper FeatureSet = "paper" // the 18 of its table 2
)

// FeatureSets lists them, the default first.
func FeatureSets() []FeatureSet { return []FeatureSet{Shape, Paper} }

// The features that say how a flow is carried.
const overTCP, overWeb = "over_tcp", "over_web"

// Names names the features that a model of the set reads.
func (s FeatureSet) Names() []string {
	if s == Paper {
		return flow.FeatureNames()
	}
	return FeatureColumns(Shape)
}

// FeatureColumns names the values that AppendFeatures gives. They start with the carriers', so that every model can know what it has seen.
func FeatureColumns(sets ...FeatureSet) []string {
	names := []string{overTCP, overWeb}
	if slices.Contains(sets, Shape) {
		names = append(names, flow.ShapeNames()...)
	}
	if slices.Contains(sets, Paper) {
		names = append(names, flow.FeatureNames()...)
	}
	return names
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

// AppendFeatures gives nothing that tells the flow's name or addresses.
func (e *Evidence) AppendFeatures(v []float64, sets ...FeatureSet) []float64 {
	if v = append(v, oneIf(e.Protocol == packet.TCP), oneIf(e.IsWeb())); slices.Contains(sets, Shape) {
		v = e.Shape.Append(v)
	}
	if slices.Contains(sets, Paper) {
		values := e.Features.Vector()
		v = append(v, values[:]...)
	}
	return v
}
