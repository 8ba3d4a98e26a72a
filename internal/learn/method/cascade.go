package method

import (
	"github.com/qoescope/qoescope/internal/learn"
	"github.com/qoescope/qoescope/internal/learn/metacost"
)

// What a filter says of a row.
const (
	surelyLowest = iota
	unsure
	surelyHighest
	verdicts
)

// Stages are the tiers paper's cascade. A filter takes the rows that are surely of the lowest or highest class, and a network the rest.
type Stages struct {
	Classes int   `json:"classes"`
	Filter  Model `json:"filter"`
	Rest    Model `json:"rest"`
}

func trainStages(data *learn.Dataset, s Settings, progress learn.Progress) *Stages {
	filter, network := s, s
	filter.Method, network.Method = s.Filter, MLP
	ends := &learn.Dataset{Matrix: data.Matrix, Labels: make([]int, data.Rows), Classes: verdicts}
	for row, label := range data.Labels {
		if ends.Labels[row] = min(label, unsure); label == data.Classes-1 {
			ends.Labels[row] = surelyHighest
		}
	}
	train := func(d *learn.Dataset) *Model { return trainScaled(d, filter, progress.Part(0.5/(metacost.Bags+1))) }
	chances := metacost.Estimate(ends, func(d *learn.Dataset) learn.Classifier { return train(d) }, s.Seed)
	ends.Labels = metacost.Relabel(chances, func(predicted, truth int) float32 {
		switch predicted {
		case truth:
			return 0
		case unsure:
			return 1
		}
		return float32(s.Cost)
	})
	return &Stages{data.Classes, *train(ends), *trainScaled(data, network, progress.Part(0.5))}
}

func (s *Stages) predict(rows learn.Matrix) (shares learn.Matrix, filtered []int) {
	shares, said := learn.NewMatrix(rows.Rows, s.Classes), s.Filter.Predict(rows)
	var passed []int
	for row := range rows.Rows {
		verdict := learn.Best(said.Row(row))
		if verdict == unsure {
			passed = append(passed, row)
			continue
		}
		sureness := said.Row(row)[verdict]
		for class := range s.Classes {
			shares.Row(row)[class] = (1 - sureness) / float32(s.Classes-1)
		}
		shares.Row(row)[verdict/surelyHighest*(s.Classes-1)] = max(sureness, 0.51)
		learn.Normalise(shares.Row(row))
		filtered = append(filtered, row)
	}
	rest := s.Rest.Predict(rows.Take(passed))
	for i, row := range passed {
		copy(shares.Row(row), rest.Row(i))
	}
	return shares, filtered
}

// Predict is that of a learn.Classifier.
func (s *Stages) Predict(rows learn.Matrix) learn.Matrix {
	shares, _ := s.predict(rows)
	return shares
}

// Check is that of a learn.Classifier.
func (s *Stages) Check(features, classes int) error {
	if err := s.Filter.Check(features, verdicts); err != nil {
		return err
	}
	if s.Classes != classes || classes < 2 {
		return learn.ErrShape
	}
	return s.Rest.Check(features, classes)
}
