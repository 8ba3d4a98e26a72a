package radio

import (
	"errors"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/qoescope/qoescope/internal/learn"
	"github.com/qoescope/qoescope/internal/learn/method"
	"github.com/qoescope/qoescope/internal/learn/tabular"
)

const (
	modelKind = "radio"
	// Estimates is what a model says that it learnt from, where people gave no ratings.
	Estimates = "estimated scores, not people's ratings"
)

// A Model has everything that is needed to rate a session.
type Model struct {
	tabular.Model
	// Counters are those that its features are statistics of. Its other inputs are columns as they stand.
	Counters []Counter `json:"counters"`
	// Gap cut the sessions that it learnt from, and Length is their median.
	Gap    time.Duration `json:"gap"`
	Length time.Duration `json:"length"`
	// Fewest is the number of samples below which a session is too unlike those to be rated.
	Fewest int `json:"fewest"`
	// Calibration is nil for a model that was not scored.
	Calibration *learn.Calibration `json:"calibration,omitempty"`
	// Shares has each counter's share of all features' F, where that is known. Predictions don't use it.
	Shares map[string]float64 `json:"shares,omitempty"`

	set    FeatureSet
	grades []float64
	// sources has each input's counter, or its own name.
	sources []string
}

// Train makes a model, and scores and calibrates it by so many folds unless that is 0.
func (s *Study) Train(settings method.Settings, folds int, progress learn.Progress) (*Model, error) {
	trained, err := s.Task.Train(modelKind, settings, folds, progress)
	if err != nil {
		return nil, err
	}
	f := s.features
	m := &Model{Model: *trained, Gap: f.Gap, Length: s.usualLength()}
	const enough = 3
	for _, row := range s.Rows {
		m.Fewest = max(m.Fewest, min(f.Sessions[row].Samples, enough))
	}
	for _, in := range m.Encoder {
		if at := f.counterOf[f.Column(in.Name)]; at >= 0 && !slices.Contains(m.Counters, f.Counters[at]) {
			m.Counters = append(m.Counters, f.Counters[at])
		}
	}
	m.Shares = map[string]float64{}
	for _, c := range ByCounter(s.Weights(Extended, 1)) {
		if c.Share > 0 {
			m.Shares[c.Best.Counter] = c.Share
		}
	}
	if f.IsEstimated() {
		m.Description.LearntFrom = Estimates
	}
	if m.Unseen != nil {
		var shares learn.Matrix
		var labels []int
		for i, answer := range m.Unseen.Answers {
			if answer.Shares != nil {
				shares.Append(answer.Shares)
				labels = append(labels, s.Labels[i])
			}
		}
		m.Calibration = learn.Calibrate(shares, labels)
		m.Description.Scores["mae"], m.Description.Scores["within_one"] = s.ordinal(m.Unseen.Total().Confusion)
	}
	err = m.prepare()
	m.Description.Needs = m.Needs()
	return m, err
}

func (s *Study) usualLength() time.Duration {
	var lengths []time.Duration
	for _, row := range s.Rows {
		if one := &s.features.Sessions[row]; one.Samples > 1 && !one.Start.IsZero() && one.End.After(one.Start) {
			took := one.End.Sub(one.Start)
			lengths = append(lengths, took+took/time.Duration(one.Samples-1)) // the last sample lasts too
		}
	}
	if slices.Sort(lengths); lengths == nil {
		return 0
	}
	return lengths[len(lengths)/2].Round(time.Second)
}

// prepare works out what the file doesn't hold.
func (m *Model) prepare() error {
	for _, class := range m.Description.Classes {
		grade, err := strconv.ParseFloat(class, 64)
		if m.grades = append(m.grades, grade); err != nil || !(grade >= 1 && grade <= 5) {
			return errors.New("its classes are no ratings")
		}
	}
	m.set = Paper
	for _, in := range m.Encoder {
		counter, statistic := splitFeature(in.Name)
		if statistic == "" || in.Nominal || !slices.ContainsFunc(m.Counters, func(c Counter) bool { return c.Name == counter }) {
			counter = in.Name
		} else if !slices.Contains(Paper.Statistics(), statistic) {
			m.set = Extended
		}
		m.sources = append(m.sources, counter)
	}
	if m.Gap <= 0 || m.Length < 0 {
		return errors.New("its times make no sense")
	} else if m.Calibration != nil {
		return m.Calibration.Check(len(m.grades))
	}
	return nil
}

// Needs returns the counters and other columns that the model reads.
func (m *Model) Needs() []string { return slices.Compact(slices.Sorted(slices.Values(m.sources))) }

// Write writes the model file.
func (m *Model) Write(out io.Writer) error { return learn.WriteModel(out, m.Description, m) }

// ReadModel reads what Write wrote.
func ReadModel(name string, in io.Reader) (*Model, error) {
	description, m, err := learn.ReadModel[Model](name, in, modelKind)
	if err != nil {
		return nil, err
	}
	if err = m.Accept(description); err == nil {
		err = m.prepare()
	}
	if err != nil {
		return nil, learn.Damaged(name, err)
	}
	return m, nil
}
