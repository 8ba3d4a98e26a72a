package tabular

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/qoescope/qoescope/internal/learn"
	"github.com/qoescope/qoescope/internal/learn/method"
)

// A Protocol says which rows to test on.
type Protocol struct {
	Folds int
	// HoldOut, unless it is 0, is the share of rows in a single test.
	HoldOut float64
	Seed    uint64
}

// A Trial is one model's results on rows that it has not seen.
type Trial struct {
	learn.Confusion
	Training, Predicting      time.Duration
	Filtered, WronglyFiltered int
}

// A Result is a method's trial in each fold.
type Result struct {
	method.Settings
	Trials []Trial
	// Answers has one for each of the task's rows. It is zero for a row that was not tested.
	Answers []Answer
	// Features and Figures are the caller's: which set was used, and further scores.
	Features string
	Figures  []Figure
}

// An Answer is a row's predicted class, and that class's share.
type Answer struct {
	Class      int
	Confidence float32
}

// A Figure is a score with a name.
type Figure struct {
	Name  string
	Value float64
}

// List returns the features and the settings.
func (r *Result) List() []method.Setting {
	return slices.Insert(r.Settings.List(), 0, method.Setting{Name: "features", Value: r.Features})
}

// Total returns the sum over folds, in which each row counts once.
func (r *Result) Total() Trial {
	total := Trial{Confusion: learn.NewConfusion(len(r.Trials[0].Confusion))}
	for _, t := range r.Trials {
		for truth, counts := range t.Confusion {
			for predicted, n := range counts {
				total.Confusion[truth][predicted] += n
			}
		}
		total.Training, total.Predicting = total.Training+t.Training, total.Predicting+t.Predicting
		total.Filtered, total.WronglyFiltered = total.Filtered+t.Filtered, total.WronglyFiltered+t.WronglyFiltered
	}
	return total
}

// split returns each row's fold, and their number. There are fewer than asked for where there are few rows or groups.
func (task *Task) split(p Protocol) (folds []int, count int, err error) {
	if p.HoldOut > 0 {
		folds = learn.HoldOut(task.Labels, task.Groups, p.HoldOut, p.Seed)
	} else {
		folds = learn.Folds(task.Labels, task.Groups, p.Folds, p.Seed)
	}
	if slices.Max(folds) == slices.Min(folds) {
		return nil, 0, fmt.Errorf("%s: it has too few rows or groups to train on some and test on others; give more, or another --holdout or --group", task.Table.Name)
	}
	return folds, slices.Max(folds) + 1, nil
}

// ErrUnordered says that a cascade can't tell the lowest and highest classes.
var ErrUnordered = errors.New("the cascade must know the lowest and highest classes; list them all from low to high with --order")

func (task *Task) check(s method.Settings) error {
	if s.Method == method.Cascade && !task.Ordered {
		return ErrUnordered
	}
	return nil
}

// Evaluate tries each of the settings on the same folds. Everything is fitted inside the fold.
func (task *Task) Evaluate(settings []method.Settings, p Protocol, progress learn.Progress) ([]Result, error) {
	folds, count, err := task.split(p)
	results := make([]Result, len(settings))
	for i, s := range settings {
		results[i], err = Result{Settings: s, Trials: make([]Trial, count), Answers: make([]Answer, len(task.Rows))}, errors.Join(err, task.check(s))
		if err != nil {
			return nil, err
		}
	}
	tryFold := func(fold int) {
		training, test := learn.Split(folds, fold)
		encoder, data := task.encode(training)
		unseen := encoder.encode(task.Table, task.Features, learn.Pick(task.Rows, test))
		for _, r := range results {
			var shares learn.Matrix
			_, shares, r.Trials[fold] = try(data, unseen, learn.Pick(task.Labels, test), r.Settings, progress.Part(1/float64(count*len(results))))
			for i, row := range test {
				r.Answers[row] = Answer{learn.Best(shares.Row(i)), slices.Max(shares.Row(i))}
			}
		}
	}
	const mostCellsAtOnce = 4 << 20 // a larger table keeps the cores busy by itself, and its copies would fill memory
	if len(task.Rows)*len(task.Features) < mostCellsAtOnce {
		learn.Parallel(count, tryFold)
	} else {
		for fold := range count {
			tryFold(fold)
		}
	}
	return results, nil
}

func try(data *learn.Dataset, unseen learn.Matrix, labels []int, s method.Settings, progress learn.Progress) (*method.Model, learn.Matrix, Trial) {
	began := time.Now()
	model := method.Train(data, s, progress)
	trained := time.Now()
	shares, filtered := model.PredictByStage(unseen)
	t := Trial{Confusion: learn.NewConfusion(data.Classes), Training: trained.Sub(began), Predicting: time.Since(trained), Filtered: len(filtered)}
	t.Add(labels, shares)
	for _, row := range filtered {
		if learn.Best(shares.Row(row)) != labels[row] {
			t.WronglyFiltered++
		}
	}
	return model, shares, t
}
