package tabular

import (
	"cmp"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/qoescope/qoescope/internal/learn"
	"github.com/qoescope/qoescope/internal/learn/method"
)

// A fold is one split of a task's rows. It is safe for concurrent use.
type fold struct {
	*Task
	number         int
	training, test []int
	protocol       Protocol
	ranks          func() []Rank
	mutex          sync.Mutex
	encodings      map[selection]func() *encoding
}

// A selection is what settings say of the columns.
type selection struct {
	set string
	top int
}

// An encoding is a fold's rows as numbers, by an encoder that has seen only the training rows.
type encoding struct {
	Encoder
	training *learn.Dataset
	test     learn.Matrix
}

func (task *Task) newFold(number int, training, test []int, p Protocol) *fold {
	return &fold{
		Task: task, number: number, training: training, test: test, protocol: p,
		ranks: sync.OnceValue(func() []Rank { return task.rank(task.Features, training) }), encodings: map[selection]func() *encoding{},
	}
}

func (f *fold) columns(s selection) []int {
	columns := f.Set(s.set)
	if s.top == 0 || s.top >= len(columns) {
		return columns
	}
	ranks := slices.DeleteFunc(slices.Clone(f.ranks()), func(r Rank) bool { return !slices.Contains(columns, r.Column) })
	kept := f.Kept(ranks, s.top)
	return slices.DeleteFunc(slices.Clone(columns), func(column int) bool { return !slices.Contains(kept, column) })
}

func (f *fold) encoded(s selection) *encoding {
	f.mutex.Lock()
	once := f.encodings[s]
	if once == nil {
		once = sync.OnceValue(func() *encoding {
			columns := f.columns(s)
			encoder, data := f.encode(columns, f.training)
			return &encoding{encoder, data, encoder.encode(f.Table, columns, learn.Pick(f.Rows, f.test))}
		})
		f.encodings[s] = once
	}
	f.mutex.Unlock()
	return once()
}

// choose returns the candidate with the least loss in folds of the training rows. Loss, unlike accuracy, shows overfitting as it begins.
func (f *fold) choose(s method.Settings, progress learn.Progress) method.Settings {
	const innerFolds = 5
	inner := *f.Task
	if inner.Rows, inner.Labels = learn.Pick(f.Rows, f.training), learn.Pick(f.Labels, f.training); f.Groups != nil {
		inner.Groups = learn.Pick(f.Groups, f.training)
	}
	results, err := inner.Evaluate(s.Candidates, Protocol{Folds: innerFolds, Seed: s.Seed}, progress)
	if err != nil { // there is one row or group, and nothing to choose by
		return s.Candidates[0]
	}
	return slices.MinFunc(results, func(a, b Result) int { return cmp.Compare(a.Total().Loss(), b.Total().Loss()) }).Settings
}

// try trains once for results that share a run, fills in their trial, and returns the model.
func (f *fold) try(run []Result, progress learn.Progress) (Encoder, *method.Model) {
	began, longest := time.Now(), slices.MaxFunc(run, func(a, b Result) int { return a.Epochs - b.Epochs }).Settings
	s := longest
	if s.Method == method.Chooser {
		s, progress = f.choose(s, progress), nil
	}
	choosing, rows := time.Since(began), f.encoded(selection{s.Features, s.Top})
	began = time.Now().Add(-choosing)
	var stages []Stage
	score := func(epochs int, model *method.Model) {
		if paused := time.Now(); f.protocol.Traces && longest.Method.IsNetwork() && isStage(epochs, longest.Epochs) {
			stages = append(stages, Stage{epochs, newTest(model, model.Predict(rows.test), learn.Pick(f.Labels, f.test)), rows.seenBy(model)})
			began = began.Add(time.Since(paused))
		}
		for _, r := range run {
			if paused := time.Now(); r.Epochs == epochs {
				r.Trials[f.number] = f.score(model, rows, r.Answers)
				t := &r.Trials[f.number]
				t.Training, t.Used, began = paused.Sub(began), s, began.Add(time.Since(paused))
				if t.Used.Epochs = cmp.Or(epochs, s.Epochs); epochs == longest.Epochs {
					t.Stages = stages
				}
			}
		}
	}
	model := method.TrainWatched(rows.training, s, progress, func(epochs int, model *method.Model) {
		if epochs < longest.Epochs {
			score(epochs, model)
		}
	})
	score(longest.Epochs, model)
	return rows.Encoder, model
}

// isStage spaces about twenty evenly, back from the last epoch.
func isStage(epochs, last int) bool { return (last-epochs)%max(last/20, 1) == 0 }

func (e *encoding) seenBy(model *method.Model) Test {
	return newTest(model, model.Predict(e.training.Matrix), e.training.Labels)
}

func (f *fold) score(model *method.Model, rows *encoding, answers []Answer) (t Trial) {
	if f.test == nil {
		return t
	}
	began, labels := time.Now(), learn.Pick(f.Labels, f.test)
	shares, filtered := model.PredictByStage(rows.test)
	t.Predicting, t.Filtered = time.Since(began), len(filtered)
	for i, row := range f.test {
		answers[row] = Answer{learn.Best(shares.Row(i)), slices.Max(shares.Row(i)), shares.Row(i)}
	}
	for _, row := range filtered {
		if learn.Best(shares.Row(row)) != labels[row] {
			t.WronglyFiltered++
		}
	}
	if t.Test = newTest(model, shares, labels); f.protocol.ScoresTraining {
		t.Seen = rows.seenBy(model)
	}
	return t
}

func newTest(model *method.Model, shares learn.Matrix, labels []int) Test {
	t := Test{Confusion: learn.NewConfusion(shares.Columns)}
	t.Add(labels, shares)
	for i, label := range labels {
		const leastShare = 1e-7 // a tree is sure enough to have an infinite loss
		t.losses -= math.Log(max(float64(model.Unfavoured(shares.Row(i))[label]), leastShare))
	}
	return t
}
