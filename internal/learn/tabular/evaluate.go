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
	// ScoresTraining also tests each model on the rows that it was trained on.
	ScoresTraining bool
	// Traces also tests each network as it learns.
	Traces bool
}

// A Test is a model's results on some rows.
type Test struct {
	learn.Confusion
	losses float64
}

// Loss returns the mean cross-entropy.
func (t Test) Loss() float64 { return t.losses / float64(t.Rows()) }

func (t *Test) add(other Test) {
	for truth, counts := range other.Confusion {
		for predicted, n := range counts {
			t.Confusion[truth][predicted] += n
		}
	}
	t.losses += other.losses
}

// A Trial is one model's results on rows that it has not seen.
type Trial struct {
	Test
	// Seen is empty unless the protocol scores training.
	Seen Test
	// Used are its settings, which a chooser has picked.
	Used                      method.Settings
	Training, Predicting      time.Duration
	Filtered, WronglyFiltered int
	// Stages are a traced network's. Of results that share a run, the one with the most epochs has them.
	Stages []Stage
}

// A Stage is a network's results after some epochs.
type Stage struct {
	Epochs       int
	Unseen, Seen Test
}

// A Result is a method's trial in each fold.
type Result struct {
	method.Settings
	Trials []Trial
	// Answers has one for each of the task's rows. It is zero for a row that was not tested.
	Answers []Answer
	// Figures are the caller's further scores.
	Figures []Figure
}

// An Answer is a row's predicted class, that class's share, and every class's.
type Answer struct {
	Class      int
	Confidence float32
	Shares     []float32
}

// A Figure is a score with a name.
type Figure struct {
	Name  string
	Value float64
	// Detail leaves it out on a terminal.
	Detail bool
}

// Commonest returns the settings that most folds used, and how many did.
func (r *Result) Commonest() (s method.Settings, folds int) {
	counts := map[string]int{}
	for _, t := range r.Trials {
		if counts[t.Used.String()]++; counts[t.Used.String()] > folds {
			s, folds = t.Used, folds+1
		}
	}
	return s, folds
}

// Total returns the sum over folds, in which each row counts once.
func (r *Result) Total() Trial {
	classes := len(r.Trials[0].Confusion)
	total := Trial{Confusion: learn.NewConfusion(classes), Seen: Test{Confusion: learn.NewConfusion(classes)}}
	for _, t := range r.Trials {
		total.add(t.Test)
		total.Seen.add(t.Seen)
		for i, stage := range t.Stages {
			if i == len(total.Stages) {
				total.Stages = append(total.Stages, Stage{stage.Epochs, Test{Confusion: learn.NewConfusion(classes)}, Test{Confusion: learn.NewConfusion(classes)}})
			}
			total.Stages[i].Unseen.add(stage.Unseen)
			total.Stages[i].Seen.add(stage.Seen)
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

func (task *Task) newResult(s method.Settings, folds int) Result {
	return Result{Settings: s, Trials: make([]Trial, folds), Answers: make([]Answer, len(task.Rows))}
}

// sharingRuns groups the results that one training run gives: those of a network that differ only in their epochs.
func sharingRuns(results []Result) (runs [][]Result) {
	places := map[string]int{}
	for _, r := range results {
		s := r.Settings
		s.Epochs = 0
		key := string(s.Method) + s.String()
		if at, seen := places[key]; seen && s.Method.IsNetwork() {
			runs[at] = append(runs[at], r)
		} else {
			places[key], runs = len(runs), append(runs, []Result{r})
		}
	}
	return runs
}

// Evaluate tries each of the settings on the same folds. Everything is fitted inside the fold, the choice of features too.
func (task *Task) Evaluate(settings []method.Settings, p Protocol, progress learn.Progress) ([]Result, error) {
	folds, count, err := task.split(p)
	results := make([]Result, len(settings))
	for i, s := range settings {
		if results[i], err = task.newResult(s, count), errors.Join(err, task.check(s)); err != nil {
			return nil, err
		}
	}
	runs := sharingRuns(results)
	var jobs []func()
	for number := range count {
		training, test := learn.Split(folds, number)
		f := task.newFold(number, training, test, p)
		for _, run := range runs {
			jobs = append(jobs, func() { f.try(run, progress.Part(1/float64(count*len(runs)))) })
		}
	}
	do := func(i int) {
		jobs[i]()
		jobs[i] = nil // which frees a fold's rows after its last job
	}
	const mostCellsAtOnce = 4 << 20 // a larger table keeps the cores busy by itself, and its copies would fill memory
	if len(task.Rows)*len(task.Features) < mostCellsAtOnce {
		learn.Parallel(len(jobs), do)
	} else {
		for i := range jobs {
			do(i)
		}
	}
	return results, nil
}
