package models

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/qoescope/qoescope/internal/server/train"
	"github.com/qoescope/qoescope/internal/store"
)

const (
	// The day's jobs wait for its last records to be stored.
	afterMidnight = 10 * time.Minute
	afterFailure  = time.Hour
	longestJob    = 3 * time.Hour
	forecastDays  = 90
)

// A Run is what came of a kind's last job.
type Run struct {
	Kind     train.Kind `json:"kind" enum:"kqi,tier,radio"`
	Finished time.Time  `json:"finished"`
	Model    string     `json:"model,omitempty" doc:"The candidate, if one was trained."`
	Test     *Test      `json:"test,omitempty"`
	Skipped  string     `json:"skipped,omitempty" doc:"Why nothing could be learnt."`
	Failed   string     `json:"failed,omitempty"`
}

// Runs returns each kind's last.
func (m *Models) Runs(ctx context.Context) ([]Run, error) { return runs.All(ctx, m.store) }

func (m *Models) midnight(now time.Time) time.Time {
	year, month, day := now.In(m.config.Zone).Date()
	return time.Date(year, month, day, 0, 0, 0, 0, m.config.Zone)
}

// isDue takes the zero Run for a kind that has had none.
func (m *Models) isDue(kind train.Kind, last Run, now time.Time) bool {
	since := m.midnight(now.Add(-afterMidnight))
	switch {
	case last.Failed != "":
		return now.Sub(last.Finished) >= afterFailure
	case kind != train.KQI && last.Skipped == "":
		since = since.AddDate(0, 0, -6)
	}
	return last.Finished.Before(since.Add(afterMidnight))
}

// needsTraining goes by the store alone, so that a restart changes nothing.
func (m *Models) needsTraining(ctx context.Context, kind train.Kind, now time.Time) (bool, error) {
	last, _, err := runs.Get(ctx, m.store, string(kind))
	if isDue := m.isDue(kind, last, now); err != nil || isDue || kind != train.Radio {
		return isDue, err
	}
	rated, ratedErr := m.store.LastRated(ctx)
	read, _, readErr := ratingsRead.Get(ctx, m.store, "")
	return rated.After(read), cmp.Or(ratedErr, readErr)
}

// Run trains what is due, until the context is done.
func (m *Models) Run(ctx context.Context) {
	for ticks := time.Tick(time.Minute); ; {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
		for _, kind := range Kinds() {
			isNeeded, err := m.needsTraining(ctx, kind, time.Now())
			if err == nil && isNeeded {
				_, err = m.Train(ctx, kind)
			}
			if err != nil && ctx.Err() == nil {
				m.log.Error("training failed", "kind", kind, "cause", err)
			}
		}
	}
}

// Interrupt ends the job that runs, which stays due, and runs work before the next.
func (m *Models) Interrupt(ctx context.Context, work func() error) error {
	if stop := m.stopJob.Load(); stop != nil {
		(*stop)(ErrInterrupted)
	}
	return m.turn.Run(ctx, work)
}

// ErrInterrupted ends a job that may have read a subscriber who is being erased.
var ErrInterrupted = errors.New("an erasure interrupted it; try again")

// Train runs a kind's job now. A job that fails is a Run too.
func (m *Models) Train(ctx context.Context, kind train.Kind) (Run, error) {
	return m.TrainAsOf(ctx, kind, time.Now())
}

// TrainAsOf is Train with the day of another time as the one to forecast.
func (m *Models) TrainAsOf(ctx context.Context, kind train.Kind, now time.Time) (run Run, err error) {
	err = m.turn.Run(ctx, func() error {
		ctx, stop := context.WithCancelCause(ctx)
		defer stop(nil)
		m.stopJob.Store(&stop)
		run.Kind = kind
		rated, err := m.store.LastRated(ctx) // before the job, so that those which come during it are new
		if err == nil {
			err = m.train(ctx, &run, now)
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		} else if run.Finished = time.Now().UTC().Truncate(time.Second); err != nil {
			run = Run{Kind: kind, Finished: run.Finished, Failed: err.Error()}
			m.log.Error("training failed", "kind", kind, "cause", err)
		} else if run.Test != nil {
			m.log.Info("trained", "kind", kind, "promoted", run.Test.Promoted, "reason", run.Test.Reason)
		}
		return m.store.Edit(ctx, func(w *store.Writer) (err error) {
			if kind == train.Radio {
				err = ratingsRead.Put(w, "", rated)
			}
			return cmp.Or(err, runs.Put(w, string(kind), run))
		})
	})
	return run, err
}

func (m *Models) train(ctx context.Context, run *Run, now time.Time) (err error) {
	ctx, stop := context.WithTimeout(ctx, longestJob)
	defer stop()
	job := train.Job{Kind: run.Kind, Zone: m.config.Zone.String(), Today: m.midnight(now)}
	if job.Folder, err = os.MkdirTemp(m.config.Folder, "job-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(job.Folder)) }()
	if run.Skipped, err = m.writeInputs(ctx, &job); err != nil || run.Skipped != "" {
		return err
	}
	before, file, err := m.current(ctx, job.Kind)
	if job.KeepsModel = before.Pinned; err == nil && file != nil {
		err = os.WriteFile(filepath.Join(job.Folder, train.CurrentFile), file, 0o600)
	}
	if err != nil {
		return err
	}
	outcome, err := train.Start(ctx, m.config.Command, job)
	if err != nil {
		return err
	}
	run.Skipped = outcome.Skipped
	return m.store.Edit(ctx, func(w *store.Writer) error {
		inUse, err := adopt(ctx, w, &job, outcome, before, run)
		return cmp.Or(err, saveResults(ctx, w, outcome, inUse))
	})
}

// adopt keeps the candidate, and returns the model that the results are of.
func adopt(ctx context.Context, w *store.Writer, job *train.Job, o *train.Outcome, before choice, run *Run) (inUse string, err error) {
	if !o.Trained {
		return before.ID, nil
	}
	if now, _, err := choices.Get(ctx, w, string(job.Kind)); err != nil || now != before {
		return "", cmp.Or(err, errors.New("another model was chosen while it ran"))
	}
	file, err := os.ReadFile(filepath.Join(job.Folder, train.CandidateFile))
	if err != nil {
		return "", err
	}
	model, err := Describe(job.Kind, train.CandidateFile, file)
	model.Test = &Test{o.Measure, o.Candidate, o.Current, o.Baseline, o.HeldOut, o.Promoted, o.Reason}
	if run.Model, run.Test = model.ID, model.Test; err == nil && o.Promoted {
		before.ID, err = model.ID, choices.Put(w, string(job.Kind), choice{ID: model.ID})
	}
	return before.ID, cmp.Or(err, keep(ctx, w, model, file))
}

func saveResults(ctx context.Context, w *store.Writer, o *train.Outcome, model string) error {
	for _, a := range o.Tiers {
		if err := w.AddTier(&store.Tier{Subscriber: a.Subscriber, Tier: a.Tier, Why: a.Why, Model: model, Confidence: a.Confidence}); err != nil {
			return err
		}
	}
	byDay := map[string][]train.Forecast{}
	for _, f := range slices.Concat(o.Scored, o.Forecasts) {
		byDay[f.Day] = append(byDay[f.Day], f)
	}
	for day, all := range byDay {
		if err := forecasts.Put(w, day, all); err != nil {
			return err
		}
	}
	return cmp.Or(ctx.Err(), forecasts.Trim(w, forecastDays))
}
