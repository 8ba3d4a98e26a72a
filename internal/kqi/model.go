package kqi

import (
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/qoescope/qoescope/internal/learn"
	"github.com/qoescope/qoescope/internal/learn/method"
	"github.com/qoescope/qoescope/internal/table"
)

// ModelKind is that of this package's model files.
const ModelKind = "kqi"

// A Model has everything that is needed to predict from a table. With no learner it is the baseline.
type Model struct {
	Description learn.Description `json:"-"`
	Encoder     encoder           `json:"encoder"`
	Zone        string            `json:"zone"`
	Levels      []Levels          `json:"levels"`
	Usual       []Usual           `json:"usual"`
	// Background is some training points, to compare a group's with.
	Background learn.Matrix `json:"background"`
	Nearest    *nearest     `json:"mlknn,omitempty"`
	Boosted    *boosted     `json:"boosted,omitempty"`
}

// Usual describes a label in the training window.
type Usual struct {
	Samples   int     `json:"samples"`
	Threshold float32 `json:"threshold"`
	Median    float32 `json:"median"`
}

// Predictions have a column for each label. They are NaN for one that training never saw.
type Predictions struct {
	// Risks are chances of being bad. A label is called bad above a half.
	Risks, Delays learn.Matrix
}

func (w *window) train(s *Settings) *Model {
	const background = 256
	m := &Model{Encoder: w.encoder, Usual: make([]Usual, w.LabelCount)}
	m.Background = w.Points.Take(learn.Random(s.Seed, 0).Perm(w.Points.Rows)[:min(background, w.Points.Rows)])
	for label, sorted := range w.sorted {
		m.Usual[label] = Usual{len(sorted), w.thresholds[label], learn.Quantile(sorted, 0.5)}
	}
	switch s.Method {
	case MLKNN:
		m.Nearest = trainNearest(w, s)
	case Boost:
		m.Boosted = trainBoosted(w, s)
	}
	return m
}

func (m *Model) predict(points learn.Matrix) *Predictions {
	p := &Predictions{learn.NewMatrix(points.Rows, len(m.Usual)), learn.NewMatrix(points.Rows, len(m.Usual))}
	if m.Nearest != nil {
		m.Nearest.predict(points, p)
	} else if m.Boosted != nil {
		m.Boosted.predict(points, p)
	}
	for i := range p.Risks.Values {
		switch usual := m.Usual[i%len(m.Usual)]; {
		case usual.Samples == 0:
			p.Risks.Values[i], p.Delays.Values[i] = float32(math.NaN()), float32(math.NaN())
		case m.Nearest == nil && m.Boosted == nil:
			p.Risks.Values[i], p.Delays.Values[i] = 0, usual.Median
		}
	}
	return p
}

func (s *Samples) lastWindow(days int) (span, error) {
	of := s.between(s.LastDay()-Day(days-1), s.LastDay())
	if of.size() < FewestInWindow {
		return of, fmt.Errorf("%s: the %d days up to %v have %d samples, and a model needs %d; give more, or a longer --window", s.Name, days, s.LastDay(), of.size(), FewestInWindow)
	}
	return of, nil
}

// Train learns from the last window. It scores the settings on so many of the last test days, if there are any.
func (s *Samples) Train(settings Settings, thresholds Thresholds, testDays int, progress learn.Progress) (*Model, error) {
	of, err := s.lastWindow(settings.Window)
	if err != nil {
		return nil, err
	}
	m := s.window(of, thresholds).train(&settings)
	progress.Add(1 / float64(testDays+1))
	m.Zone, m.Levels = s.Zone.String(), s.levelsIn(of)
	m.Description = learn.Description{
		Kind: ModelKind, Method: string(settings.Method), Settings: method.Flags(settings.List()) + " --seed " + strconv.FormatUint(settings.Seed, 10), Classes: s.Labels, Rows: of.size(),
		TrainedOn: fmt.Sprintf("%s, %v to %v", filepath.Base(s.Name), s.moments[of.to-1].day, s.LastDay()), Scores: map[string]float64{},
	}
	for _, f := range s.Features {
		m.Description.Features = append(m.Description.Features, f.Name)
	}
	for label, usual := range m.Usual {
		m.Description.Scores["threshold_"+s.Labels[label]] = float64(usual.Threshold)
	}
	if testDays > 0 && s.EndsThin() {
		testDays++
	}
	if testDays > 0 && s.testDays(settings.Window, 1) != nil {
		results, err := s.Evaluate([]Settings{settings}, thresholds, testDays, progress.Part(float64(testDays)/float64(testDays+1)))
		if err != nil {
			return nil, err
		}
		var loss mean
		for _, day := range results[0].Days {
			if n := float64(day.Samples); day.Scores[HammingLoss] >= 0 {
				loss = mean{loss.sum + n*day.Scores[HammingLoss], loss.count + n}
				m.Description.Scores["hamming_loss"], m.Description.Scores["unseen_rows"] = loss.value(), loss.count
			}
		}
	}
	return m, nil
}

// LastDay returns the latest that it learnt from, with which Train ends TrainedOn, or 0 if its file doesn't say.
func (m *Model) LastDay() Day {
	from := m.Description.TrainedOn
	day, _ := ParseDay(from[max(len(from)-len(time.DateOnly), 0):])
	return day
}

// levelsIn leaves out the values of other days, so that a model holds no more names than it needs.
func (s *Samples) levelsIn(of span) (kept []Levels) {
	for i, levels := range s.levels {
		isUsed := make([]bool, len(levels))
		for row := of.from; row < of.to && s.Features[i].Nominal; row++ {
			isUsed[int(s.contexts.Row(row)[i])] = true
		}
		kept = append(kept, Levels{})
		for value, code := range levels {
			if isUsed[int(code)] {
				kept[i][value] = code
			}
		}
	}
	return kept
}

// Matrices makes a model learn.Bulky.
func (m *Model) Matrices() []*learn.Matrix {
	all := []*learn.Matrix{&m.Background}
	if m.Nearest != nil {
		all = append(all, &m.Nearest.Points, &m.Nearest.Delays)
	}
	for i := 0; m.Boosted != nil && i < len(m.Boosted.Labels); i++ {
		for j := range m.Boosted.Labels[i].Histories {
			all = append(all, &m.Boosted.Labels[i].Histories[j])
		}
	}
	return all
}

// Write writes the model file.
func (m *Model) Write(out io.Writer) error { return learn.WriteModel(out, m.Description, m) }

// ReadModel reads what Write wrote.
func ReadModel(name string, in io.Reader) (*Model, error) {
	description, m, err := learn.ReadModel[Model](name, in, ModelKind)
	if err != nil {
		return nil, err
	}
	m.Description = description
	if err := m.check(); err != nil {
		return nil, learn.Damaged(name, err)
	}
	return m, nil
}

func (m *Model) check() error {
	e := &m.Encoder
	if e.Layout == nil || len(e.Features) == 0 || len(e.Scales) != len(e.Features) || len(m.Levels) != len(e.Features) || len(e.Labels) == 0 || len(e.Labels) > learn.MaxLabels || len(m.Usual) != len(e.Labels) {
		return learn.ErrShape
	}
	columns, _ := e.columns()
	_, err := time.LoadLocation(m.Zone)
	switch {
	case m.Background.Rows == 0 || m.Background.Columns != len(columns):
		return learn.ErrShape
	case m.Nearest != nil:
		return errors.Join(err, m.Nearest.check(len(columns), len(e.Labels)))
	case m.Boosted != nil:
		return errors.Join(err, m.Boosted.check(len(columns), len(e.Labels)))
	}
	return errors.New("it holds no learner that this release knows")
}

// IsText reports whether a column of a table to predict from is to be read as text: all are, but for the model's numbers.
func (m *Model) IsText(column string) bool {
	return isTimeFeature(column) || !slices.ContainsFunc(m.Encoder.Features, func(f Feature) bool { return !f.Nominal && table.Fold(f.Name) == table.Fold(column) })
}

func (m *Model) contextsOf(t *table.Table) (learn.Matrix, error) {
	zone, err := time.LoadLocation(m.Zone)
	var moments []moment
	if err == nil && slices.ContainsFunc(m.Encoder.Features, func(f Feature) bool { return isTimeFeature(f.Name) }) {
		moments, err = momentsOf(t, zone)
	}
	if err != nil {
		return learn.Matrix{}, err
	}
	return m.Encoder.contexts(t, moments, m.Levels, false)
}

func (m *Model) pointsOf(t *table.Table) (learn.Matrix, error) {
	contexts, err := m.contextsOf(t)
	if err != nil {
		return learn.Matrix{}, err
	}
	return m.Encoder.encode(contexts), nil
}

// Predict matches the table's columns by name.
func (m *Model) Predict(t *table.Table) (*Predictions, error) {
	points, err := m.pointsOf(t)
	if err != nil {
		return nil, err
	}
	return m.predict(points), nil
}
