package tabular

import (
	"errors"
	"io"
	"path/filepath"
	"slices"

	"github.com/qoescope/qoescope/internal/learn"
	"github.com/qoescope/qoescope/internal/learn/method"
	"github.com/qoescope/qoescope/internal/table"
)

// A Model has everything that is needed to predict from a table.
type Model struct {
	Description learn.Description `json:"-"`
	Encoder     Encoder           `json:"inputs"`
	method.Model
	// Unseen is what a model that was just trained was scored by, or nil.
	Unseen *Result `json:"-"`
}

// Past mostFolded rows, folds would take many times as long as training. So heldOut rows are kept back
// for the score or, where a group may hold all that is known of a class, there are fewFolds.
const mostFolded, heldOut, fewFolds = 20_000, 2000, 3

// Train makes a model of a kind, and scores it by so many folds unless that is 0.
func (task *Task) Train(kind string, s method.Settings, folds int, progress learn.Progress) (*Model, error) {
	if err := task.check(s); err != nil {
		return nil, err
	}
	m, training := &Model{}, learn.Sequence[int](len(task.Rows))
	var test []int
	if len(task.Rows) > mostFolded {
		folds = min(folds, fewFolds)
	}
	if folds > 0 && len(task.Rows) > mostFolded && task.Groups == nil {
		if foldOf, _, err := task.split(Protocol{HoldOut: heldOut / float64(len(task.Rows)), Seed: s.Seed}); err == nil {
			training, test = learn.Split(foldOf, 0)
		}
	} else if folds > 0 {
		if results, err := task.Evaluate([]method.Settings{s}, Protocol{Folds: folds, Seed: s.Seed}, progress.Part(float64(folds)/float64(folds+1))); err == nil {
			m.Unseen, progress = &results[0], progress.Part(1/float64(folds+1))
		}
	}
	result := task.newResult(s, 1)
	encoder, trained := task.newFold(0, training, test, Protocol{}).try([]Result{result}, progress)
	if m.Encoder, m.Model, s = encoder, *trained, result.Trials[0].Used; test != nil {
		m.Unseen = &result
	}
	if m.Scaling != nil {
		s.Scaling = m.Scaling.Curve
	}
	m.Description = learn.Description{Kind: kind, Method: string(s.Method), Settings: s.String(), Classes: task.Classes, TrainedOn: filepath.Base(task.Table.Name), Rows: len(training)}
	for _, in := range encoder {
		m.Description.Features = append(m.Description.Features, in.Name)
	}
	if m.Unseen != nil {
		score := m.Unseen.Total()
		m.Description.Scores = map[string]float64{"accuracy": score.Accuracy(), "macro_f1": score.Macro().F1, "unseen_rows": float64(score.Rows())}
	}
	return m, nil
}

// Write writes the model file.
func (m *Model) Write(out io.Writer) error { return learn.WriteModel(out, m.Description, m) }

// ReadModel reads what Write wrote.
func ReadModel(name string, in io.Reader, kind string) (*Model, error) {
	description, m, err := learn.ReadModel[Model](name, in, kind)
	if err != nil {
		return nil, err
	}
	if err := m.Accept(description); err != nil {
		return nil, learn.Damaged(name, err)
	}
	return m, nil
}

// Accept gives a model from a file its description, and reports whether it can be run.
func (m *Model) Accept(description learn.Description) error {
	m.Description = description
	features := len(m.Encoder.Features())
	if features == 0 || len(description.Classes) < 2 || slices.ContainsFunc(m.Encoder, func(in Input) bool { return !in.Nominal && in.Values != nil }) {
		return errors.New("its inputs or classes make no sense")
	}
	return m.Check(features, len(description.Classes))
}

// Names returns those of the features and classes.
func (m *Model) Names() learn.Names {
	return learn.Names{Features: m.Encoder.Features(), Classes: m.Description.Classes}
}

// IsText reports whether a column of a table to predict from is to be read as text: all are, but for the model's numbers.
func (m *Model) IsText() func(column string) bool {
	numeric := map[string]bool{}
	for _, in := range m.Encoder {
		numeric[table.Fold(in.Name)] = !in.Nominal
	}
	return func(column string) bool { return !numeric[table.Fold(column)] }
}

// Predictions are a model's for each row of a table.
type Predictions struct {
	Classes []string
	Shares  learn.Matrix
	// Known is false of a row without any of the model's inputs, which gets no class.
	Known []bool
	// Why is nil for a model that can't say.
	Why []string
	// Strange are the nominal columns that have no value that the model has seen.
	Strange []string
}

// PredictTable matches the table's columns by name.
func (m *Model) PredictTable(t *table.Table) (*Predictions, error) {
	columns, err := m.Encoder.find(t)
	if err != nil {
		return nil, err
	}
	rows := m.Encoder.encode(t, columns, learn.Sequence[int](t.Rows()))
	p, explainer, names := &Predictions{Classes: m.Description.Classes, Shares: m.Predict(rows), Known: make([]bool, rows.Rows)}, m.Explainer(), m.Names()
	for i, in := range m.Encoder {
		if in.Nominal && rows.Rows > 0 && !slices.ContainsFunc(canonicals(t, columns[i], learn.Sequence[int](rows.Rows)), func(v string) bool { return slices.Contains(in.Values, v) }) {
			p.Strange = append(p.Strange, in.Name)
		}
	}
	if explainer != nil {
		p.Why = make([]string, rows.Rows)
	}
	learn.InBlocks(rows.Rows, func(from, to int) {
		for row := from; row < to; row++ {
			if p.Known[row] = slices.ContainsFunc(columns, func(column int) bool { return t.Has(row, column) }); p.Known[row] && explainer != nil {
				p.Why[row] = explainer.Explain(rows.Row(row), names)
			}
		}
	})
	return p, nil
}
