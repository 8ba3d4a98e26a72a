// Package models keeps the server's models, trains them on schedule, and stores their forecasts and tiers.
package models

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/qoescope/qoescope/internal/radio"
	"github.com/qoescope/qoescope/internal/server/train"
	"github.com/qoescope/qoescope/internal/store"
	"github.com/qoescope/qoescope/internal/turns"
)

// mostKept is how many models of a kind can be gone back to.
const mostKept = 20

// A Model is what is known of one, without its file.
type Model struct {
	ID      string     `json:"id"`
	Kind    train.Kind `json:"kind" enum:"kqi,tier,radio"`
	Created time.Time  `json:"created"`
	Method  string     `json:"method"`
	Rows    int        `json:"rows" doc:"That it learnt from."`
	// LearntFrom is learn.Description's.
	LearntFrom string `json:"learnt_from,omitempty"`
	// Test is nil for one that was uploaded.
	Test   *Test `json:"test,omitempty"`
	InUse  bool  `json:"in_use"`
	Pinned bool  `json:"pinned" doc:"No new model replaces it."`
}

// A Test is how a candidate did on held-out data, beside the model in use and the baseline.
type Test struct {
	Measure   string   `json:"measure"`
	Candidate *float64 `json:"candidate,omitempty"`
	Current   *float64 `json:"current,omitempty"`
	Baseline  *float64 `json:"baseline,omitempty"`
	HeldOut   int      `json:"held_out"`
	Promoted  bool     `json:"promoted"`
	Reason    string   `json:"reason"`
}

// A choice is the model that a kind uses.
type choice struct {
	ID     string `json:"id"`
	Pinned bool   `json:"pinned"`
}

var (
	descriptions = store.Collection[Model]{Kind: "model"}
	files        = store.Collection[[]byte]{Kind: "model_file"}
	choices      = store.Collection[choice]{Kind: "model_choice"}
	runs         = store.Collection[Run]{Kind: "training_run"}
	// ratingsRead has when the latest ratings that a radio job has had were stored.
	ratingsRead = store.Collection[time.Time]{Kind: "ratings_read"}
	forecasts   = store.Collection[[]train.Forecast]{Kind: "forecast"}
)

// ErrUnknown says that a model is not kept.
var ErrUnknown = errors.New("there is no such model; list them first")

// Kinds lists those that the server trains.
func Kinds() []train.Kind { return []train.Kind{train.KQI, train.Tier, train.Radio} }

// Config holds the settings of training.
type Config struct {
	// Command runs train.Serve.
	Command []string
	// Folder holds a job's files while it runs.
	Folder string
	Zone   *time.Location
}

// Models is safe for concurrent use.
type Models struct {
	config Config
	store  *store.Store
	log    *slog.Logger
	// turn is held by the job that runs.
	turn    turns.Places
	stopJob atomic.Pointer[context.CancelCauseFunc]
}

// New starts nothing.
func New(config Config, s *store.Store, log *slog.Logger) *Models {
	return &Models{config: config, store: s, log: log, turn: turns.New(1)}
}

// List returns the models that are kept, the newest first.
func (m *Models) List(ctx context.Context) ([]Model, error) {
	all, listErr := descriptions.All(ctx, m.store)
	chosen, chosenErr := choices.All(ctx, m.store)
	for i := range all {
		if at := slices.IndexFunc(chosen, func(c choice) bool { return c.ID == all[i].ID }); at >= 0 {
			all[i].InUse, all[i].Pinned = true, chosen[at].Pinned
		}
	}
	slices.SortFunc(all, func(a, b Model) int { return b.Created.Compare(a.Created) })
	return all, cmp.Or(listErr, chosenErr)
}

// File returns a model's, which the command line reads too.
func (m *Models) File(ctx context.Context, id string) ([]byte, error) {
	file, isFound, err := files.Get(ctx, m.store, id)
	if err == nil && !isFound {
		err = ErrUnknown
	}
	return file, err
}

// current returns no file where a kind has no model.
func (m *Models) current(ctx context.Context, kind train.Kind) (c choice, file []byte, err error) {
	c, isFound, err := choices.Get(ctx, m.store, string(kind))
	if isFound {
		file, err = m.File(ctx, c.ID)
	}
	return c, file, err
}

// Radio returns the radio model in use and its ID, or nil.
func (m *Models) Radio(ctx context.Context) (*radio.Model, string, error) {
	c, file, err := m.current(ctx, train.Radio)
	if file == nil {
		return nil, "", err
	}
	model, err := radio.ReadModel(c.ID, bytes.NewReader(file))
	return model, c.ID, err
}

// Use goes over to a model that is kept. One that is pinned stays until another is chosen.
func (m *Models) Use(ctx context.Context, id string, pinned bool) error {
	return m.store.Edit(ctx, func(w *store.Writer) error {
		model, isFound, err := descriptions.Get(ctx, w, id)
		if !isFound {
			return cmp.Or(err, ErrUnknown)
		}
		return choices.Put(w, string(model.Kind), choice{id, pinned})
	})
}

// Describe says what is wrong with a file, or else describes it as a new model.
func Describe(kind train.Kind, name string, file []byte) (Model, error) {
	d, err := train.Check(kind, name, file)
	now := time.Now().UTC().Truncate(time.Millisecond)
	return Model{ID: fmt.Sprintf("%s-%s-%.3x", kind, now.Format("20060102-150405"), sha256.Sum256(file)), Kind: kind, Created: now, Method: d.Method, Rows: d.Rows, LearntFrom: d.LearntFrom}, err
}

// Install keeps a model that the operator has trained, and pins it, since it was tested on nothing of ours.
func (m *Models) Install(ctx context.Context, model Model, file []byte) error {
	return m.store.Edit(ctx, func(w *store.Writer) error {
		return cmp.Or(choices.Put(w, string(model.Kind), choice{model.ID, true}), keep(ctx, w, model, file))
	})
}

// keep also drops the oldest models of the kind, those that were never promoted first, but not the one in use.
func keep(ctx context.Context, w *store.Writer, model Model, file []byte) error {
	all, listErr := descriptions.All(ctx, w)
	chosen, _, chosenErr := choices.Get(ctx, w, string(model.Kind))
	all = slices.DeleteFunc(all, func(other Model) bool {
		return other.Kind != model.Kind || other.ID == chosen.ID || other.ID == model.ID
	})
	room := mostKept - 1
	if chosen.ID != "" && chosen.ID != model.ID {
		room--
	}
	rejected := slices.DeleteFunc(slices.Clone(all), func(other Model) bool { return other.Test == nil || other.Test.Promoted })
	var dropped []string
	for _, other := range slices.Concat(rejected, all) {
		if len(all)-len(dropped) > room && !slices.Contains(dropped, other.ID) {
			dropped = append(dropped, other.ID)
		}
	}
	return cmp.Or(listErr, chosenErr, descriptions.Delete(w, dropped...), files.Delete(w, dropped...), descriptions.Put(w, model.ID, model), files.Put(w, model.ID, file))
}

// Forecasts returns each day's, the latest first, with what happened once that is known.
func (m *Models) Forecasts(ctx context.Context) ([][]train.Forecast, error) {
	all, err := forecasts.All(ctx, m.store)
	slices.Reverse(all)
	return all, err
}
