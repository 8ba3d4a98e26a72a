package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/qoescope/qoescope/internal/quantity"
	"github.com/qoescope/qoescope/internal/radio"
	"github.com/qoescope/qoescope/internal/table"
	"github.com/qoescope/qoescope/internal/view"
)

// radioPrediction holds radio predict's flags.
type radioPrediction struct {
	counters
	out              output
	modelPath        string
	interval, window time.Duration
	hasReadPipe      bool
}

func newRadioPredict() *cobra.Command {
	var p radioPrediction
	cmd := &cobra.Command{
		Use:   "predict COUNTERS... --model MODEL",
		Short: "Give each session a rating, an expected MOS and a confidence, from files or live",
		Args:  needsInput(anyCounters),
		RunE:  p.run,
	}
	flags := cmd.Flags()
	flags.StringVar(&p.modelPath, "model", "", "the `FILE` that radio train wrote")
	durationFlag(cmd, &p.interval, "interval", 0, "rate each session every `DURATION`, as its rows arrive")
	durationFlag(cmd, &p.window, "window", 0, "with --interval, rate by the last `DURATION` of rows (default: as long as the sessions that the model learnt from)")
	p.addReadingFlags(cmd, 0, " (default: the model's)", "a table `FILE` with the sessions' further columns, as in training; it needs no ratings")
	p.out.addFlags(cmd)
	return cmd
}

func (p *radioPrediction) check(cmd *cobra.Command) error {
	const longest = 7 * quantity.Day
	switch isGiven := cmd.Flags().Changed; {
	case p.modelPath == "":
		return errors.New("name a model that radio train wrote with --model FILE")
	case isGiven("interval") && (p.interval < time.Second || p.interval > longest):
		return fmt.Errorf("--interval %v: give from 1s to 7d, such as 30s", p.interval)
	case p.interval != 0 && p.ratings != "":
		return errors.New("--ratings: a stream must have its further columns among the counters; add them there, or train with them in --ignore")
	case isGiven("window") && (p.interval == 0 || p.window < p.interval || p.window > longest):
		return fmt.Errorf("--window %v: it needs an --interval, and must be from that to 7d long", p.window)
	}
	return nil
}

func (p *radioPrediction) run(cmd *cobra.Command, paths []string) error {
	options, err := p.settle(cmd)
	if err = cmp.Or(err, p.check(cmd)); err != nil {
		return err
	}
	model, err := parse(&p.tables, p.modelPath, radio.ReadModel)
	if err != nil {
		return err
	}
	if from := model.Description.LearntFrom; from != "" {
		note(cmd, "%s learnt from %s", p.modelPath, from)
	}
	p.out.outlivesSignals = p.interval > 0
	var late error
	err = p.out.write(append(p.files(paths), p.modelPath), func(target table.Target) error {
		scores, predict := view.NewSessionScores(target), p.whole
		if p.interval > 0 {
			predict = p.live
		}
		hasRows := false
		err := predict(cmd, paths, model, options, func(predictions []radio.Prediction) error {
			hasRows = hasRows || len(predictions) > 0
			return scores.Add(predictions)
		})
		if err != nil && (!hasRows || !p.hasReadPipe) {
			return err
		}
		late = err // what came through a pipe can't be rated again, so its rows are kept
		return scores.Close()
	})
	return cmp.Or(err, late)
}

func isPipe(path string) bool {
	info, err := os.Stat(path)
	return path == standardStream || err == nil && info.Mode()&os.ModeNamedPipe != 0
}

func (p *radioPrediction) whole(cmd *cobra.Command, paths []string, model *radio.Model, options radio.Options, emit func([]radio.Prediction) error) error {
	g := model.NewLog(options)
	if err := p.fill(cmd, g, paths, false); err != nil {
		return err
	}
	predictions, err := model.Predict(g)
	if warnAll(cmd, g.Warnings); err != nil {
		return err
	}
	return emit(predictions)
}

// live takes an interrupt for the end of its input, since a stream has no other.
func (p *radioPrediction) live(cmd *cobra.Command, paths []string, model *radio.Model, options radio.Options, emit func([]radio.Prediction) error) error {
	ctx, stop := untilInterrupted(cmd)
	defer stop()
	stream := radio.Stream{
		Model: model, Options: options, Interval: p.interval, Window: cmp.Or(p.window, max(model.Length, p.interval)),
		Emit: emit, Warn: func(warning string) { warn(cmd, "%s", warning) },
	}
	note(cmd, "every %v, each session is rated by its last %v", stream.Interval, stream.Window)
	for _, path := range paths {
		p.hasReadPipe = p.hasReadPipe || isPipe(path)
		if err := p.read(path, func(src table.Source) error { return stream.Run(ctx, src) }); err != nil {
			return err
		}
	}
	return nil
}
