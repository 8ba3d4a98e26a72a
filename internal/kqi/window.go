package kqi

import (
	"fmt"
	"math"
	"slices"

	"github.com/qoescope/qoescope/internal/learn"
	"github.com/qoescope/qoescope/internal/learn/relief"
)

// A scale is equations 5 to 7 for one feature. A missing number takes the median and, if training had any, a nominal column that says so.
type scale struct {
	Low          float32 `json:"low"`
	High         float32 `json:"high"`
	Median       float32 `json:"median"`
	FlagsMissing bool    `json:"flags_missing,omitempty"`
}

// sortedColumn leaves out what is missing.
func sortedColumn(m learn.Matrix, column int) []float32 {
	values := make([]float32, 0, m.Rows)
	for row := range m.Rows {
		if v := m.Row(row)[column]; !isMissing(v) {
			values = append(values, v)
		}
	}
	slices.Sort(values)
	return values
}

func isMissing(v float32) bool { return math.IsNaN(float64(v)) }

func fitScale(sorted []float32, rows int) scale {
	s := scale{learn.Quantile(sorted, 0), learn.Quantile(sorted, 1), learn.Quantile(sorted, 0.5), len(sorted) < rows}
	if q1, q3 := learn.Quantile(sorted, 0.25), learn.Quantile(sorted, 0.75); q1 < q3 { // with no box, the bounds would make it constant
		s.Low, s.High = max(q1-3*(q3-q1), s.Low), min(q3+3*(q3-q1), s.High)
	}
	return s
}

// An encoder turns contexts into points.
type encoder struct {
	*Layout
	Scales []scale `json:"scales"`
}

// columns returns, for each column of a point, whether it is nominal and which feature it is of.
func (e *encoder) columns() (nominal []bool, featureOf []int) {
	for i, f := range e.Features {
		if nominal, featureOf = append(nominal, f.Nominal), append(featureOf, i); e.Scales[i].FlagsMissing {
			nominal, featureOf = append(nominal, true), append(featureOf, i)
		}
	}
	return nominal, featureOf
}

func (e *encoder) encode(contexts learn.Matrix) learn.Matrix {
	nominal, _ := e.columns()
	return learn.MapRows(contexts, len(nominal), func(context, point []float32) {
		point = point[:0]
		for i, v := range context {
			s, flag := e.Scales[i], float32(0)
			if isMissing(v) {
				v, flag = s.Median, 1
			}
			if !e.Features[i].Nominal {
				v = (min(max(v, s.Low), s.High) - s.Low) / max(s.High-s.Low, math.SmallestNonzeroFloat32)
			}
			if point = append(point, v); s.FlagsMissing {
				point = append(point, flag)
			}
		}
	})
}

// A window is the samples that a model learns from. Its bounds, thresholds and weights come from them alone.
type window struct {
	encoder
	relief.Data
	moments    []moment
	delays     learn.Matrix
	sorted     [][]float32 // each label's delays
	thresholds []float32
	weights    map[ranking][]float64
}

// Thresholds are in milliseconds, by label. A label without one has its upper quartile.
type Thresholds map[string]float64

// of lists them by label, with NaN for one that has none.
func (t Thresholds) of(labels []string) []float32 {
	list := slices.Repeat([]float32{float32(math.NaN())}, len(labels))
	for i, label := range labels {
		if ms, has := t[label]; has {
			list[i] = float32(ms)
		}
	}
	return list
}

// learnt returns the thresholds of the labels that have samples.
func (w *window) learnt() Thresholds {
	learnt := Thresholds{}
	for label, name := range w.Layout.Labels {
		if len(w.sorted[label]) > 0 {
			learnt[name] = float64(w.thresholds[label])
		}
	}
	return learnt
}

func (s *Samples) window(of span, given Thresholds) *window {
	contexts, features := s.contexts.Slice(of.from, of.to), len(s.Features)
	w := &window{encoder: encoder{s.Layout, make([]scale, features)}, moments: s.moments[of.from:of.to], delays: s.delays.Slice(of.from, of.to), weights: map[ranking][]float64{}}
	w.sorted, w.thresholds = make([][]float32, len(s.Labels)), make([]float32, len(s.Labels))
	learn.Parallel(features+len(s.Labels), func(i int) {
		if label := i - features; label >= 0 {
			w.sorted[label] = sortedColumn(w.delays, label)
			w.thresholds[label] = learn.Quantile(w.sorted[label], 0.75)
			if ms, isGiven := given[s.Labels[label]]; isGiven {
				w.thresholds[label] = float32(ms)
			}
		} else if !s.Features[i].Nominal {
			w.Scales[i] = fitScale(sortedColumn(contexts, i), contexts.Rows)
		}
	})
	w.Data = relief.Data{Points: w.encode(contexts), Labels: labelsOf(w.delays, w.thresholds), LabelCount: len(s.Labels)}
	w.Nominal, w.FeatureOf = w.columns()
	return w
}

// labelsOf calls a delay bad above its threshold. One that is NaN or negative is not known.
func labelsOf(delays learn.Matrix, thresholds []float32) []learn.Labels {
	labels := make([]learn.Labels, delays.Rows)
	for row := range labels {
		for i, v := range delays.Row(row) {
			if v > thresholds[i] {
				labels[row].Has |= 1 << i
			}
			if v >= 0 {
				labels[row].Known |= 1 << i
			}
		}
	}
	return labels
}

// reliefNeighbors is ReliefF's usual number.
const reliefNeighbors = 10

type ranking struct {
	relief.Ranker
	relief.Config
}

func (s *Settings) ranking() ranking {
	return ranking{s.Ranker, relief.Config{Iterations: s.Iterations, K: reliefNeighbors, Distance: s.Distance, Seed: s.Seed, Corrects: s.Chance == Subtract}}
}

// weigh remembers its results, since a sweep asks for the same again.
func (w *window) weigh(r ranking) []float64 {
	if w.weights[r] == nil {
		steps := relief.Rank(r.Ranker, &w.Data, r.Config)
		w.weights[r] = steps[len(steps)-1]
	}
	return w.weights[r]
}

// Rank returns each ranker's weights after each iteration, on the last days of the window's length, or on all if that is 0.
func (s *Samples) Rank(all []Settings, thresholds Thresholds, progress learn.Progress) (steps [][][]float64, err error) {
	of := span{0, len(s.Rows)}
	if days := all[0].Window; days > 0 {
		if of, err = s.lastWindow(days); err != nil {
			return nil, err
		}
	}
	w := s.window(of, thresholds)
	if !slices.ContainsFunc(w.Labels, func(l learn.Labels) bool { return l.Has != 0 }) || !slices.ContainsFunc(w.Labels, func(l learn.Labels) bool { return l.Has != l.Known }) {
		return nil, fmt.Errorf("%s: its delays are all good or all bad, so nothing tells them apart; give another --threshold", s.Name)
	}
	for _, settings := range all {
		r := settings.ranking()
		steps = append(steps, relief.Rank(r.Ranker, &w.Data, r.Config))
		progress.Add(1 / float64(len(all)))
	}
	return steps, nil
}
