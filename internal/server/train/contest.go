package train

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/qoescope/qoescope/internal/learn"
	"github.com/qoescope/qoescope/internal/whole"
)

// A measure is what models are compared by.
type measure struct {
	name, words    string
	higherIsBetter bool
}

func (m measure) isNoWorse(score, other float64) bool {
	return score == other || (score > other) == m.higherIsBetter
}

// An entrant is a model that has read a job's input.
type entrant interface {
	Write(out io.Writer) error
	description() *learn.Description
}

// A contest is what is particular to a kind. Its methods are called in this order.
type contest[E entrant] interface {
	// admit reads the model in use, and fails if that can't read the input.
	admit(file []byte) (E, error)
	// holdOut sets rows aside that the model in use, if there is one, has not learnt from either. It counts them, or returns a shortage.
	holdOut(current []E) (rows int, err error)
	// train learns from the other rows, or returns a shortage.
	train() (E, error)
	// score judges on the held-out rows, by one truth.
	score(entrants []E) (scores []float64, baseline float64)
	// deliver adds the results of the model that is in use from now on.
	deliver(winner E, o *Outcome) error
}

// hold runs a contest. The model in use gives results even where a shortage keeps another from being trained.
func hold[E entrant](job Job, c contest[E], by measure, o *Outcome) error {
	var inUse []E // one, or none
	var unfit error
	if file, err := os.ReadFile(job.path(CurrentFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	} else if err == nil {
		var current E
		if current, unfit = c.admit(file); unfit == nil {
			inUse = []E{current}
		}
	}
	var err error
	if job.KeepsModel {
		err = keep(c, inUse, unfit, o)
	} else {
		inUse, err = challenge(job, c, by, inUse, unfit, o)
	}
	if _, isShortage := errors.AsType[shortage](err); inUse != nil && (err == nil || isShortage) {
		if failure := c.deliver(inUse[0], o); failure != nil {
			return failure
		}
	}
	return err
}

// keep scores a pinned model where it can, so that the operator sees it age.
func keep[E entrant](c contest[E], pinned []E, unfit error, o *Outcome) error {
	if unfit != nil {
		return shortagef("the pinned model can't be used (%s); unpin it, or choose another", causeOf(unfit))
	} else if pinned == nil {
		return shortage("training is off, and no model is in use; unpin it, or upload a model")
	}
	o.Reason = "The model in use is pinned, so none was trained."
	if rows, err := c.holdOut(pinned); err == nil {
		scores, baseline := c.score(pinned)
		o.Current, o.Baseline, o.HeldOut = known(scores[0]), known(baseline), rows
	}
	return nil
}

// challenge trains a candidate, and returns the model that is then in use.
func challenge[E entrant](job Job, c contest[E], by measure, current []E, unfit error, o *Outcome) ([]E, error) {
	rows, err := c.holdOut(current)
	if err != nil {
		return current, err
	}
	candidate, err := c.train()
	if err != nil {
		return current, err
	}
	scores, baseline := c.score(append([]E{candidate}, current...))
	if math.IsNaN(scores[0]) {
		return current, shortage("the held-out rows have nothing that the models predict; wait for more data")
	}
	o.Trained, o.Candidate, o.Baseline, o.HeldOut = true, &scores[0], &baseline, rows
	rival, toBeat := "the baseline", baseline
	if current != nil {
		rival, toBeat, o.Current = "the model in use", scores[1], &scores[1]
	}
	o.Promoted = by.isNoWorse(scores[0], toBeat)
	o.Reason = reason(o, by, rival, toBeat, unfit)

	d := candidate.description()
	if d.Scores == nil {
		d.Scores = map[string]float64{}
	}
	d.Scores["held_out_"+by.name], d.Scores["held_out_rows"] = scores[0], float64(rows)
	if err := whole.Write(job.path(CandidateFile), false, candidate.Write); err != nil || !o.Promoted {
		return current, err
	}
	return []E{candidate}, nil
}

func reason(o *Outcome, by measure, rival string, toBeat float64, unfit error) string {
	start, verdict := "The", "worse than"
	if unfit != nil {
		start = fmt.Sprintf("The model in use can't be used on today's data (%s), and the", causeOf(unfit))
	}
	if o.Promoted {
		verdict = "no worse than"
	}
	return fmt.Sprintf("%s candidate did %s %s on %d held-out rows, with a %s of %.4f against %.4f.", start, verdict, rival, o.HeldOut, by.words, *o.Candidate, toBeat)
}

// causeOf leaves out an error's file and its way out, which are for someone at the command line.
func causeOf(err error) string {
	cause, _, _ := strings.Cut(err.Error(), "; ")
	return strings.NewReplacer(CurrentFile+": ", "", InputFile+": it ", "the data ", InputFile+": ", "").Replace(cause)
}

// With fewer subscribers or sessions than these, a score or a model would be chance.
const fewestHeldOut, fewestLearnt = 5, 15

// isHeldOut picks a fifth of all names. It must never change, or models in use would be judged on what they learnt from.
func isHeldOut(name string) bool { return xxhash.Sum64String(name)%5 == 0 }
