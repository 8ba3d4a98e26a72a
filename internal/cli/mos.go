package cli

import (
	"cmp"
	"slices"

	"github.com/spf13/cobra"

	"github.com/qoescope/qoescope/internal/figure"
	"github.com/qoescope/qoescope/internal/learn"
	"github.com/qoescope/qoescope/internal/mos"
	"github.com/qoescope/qoescope/internal/report"
	"github.com/qoescope/qoescope/internal/service"
	"github.com/qoescope/qoescope/internal/table"
	"github.com/qoescope/qoescope/internal/view"
)

const (
	anyRatings  = "a table of ratings, or a capture"
	ratingsHelp = `

An input is a table of service, rtt_ms, loss, throughput_kbps and rating (1 to 5), or
a capture with --ratings: a survey of subscriber, time, rating and optionally service.`
)

func newMOS() *cobra.Command {
	cmd := newGroup("mos", "Work with the curves that turn delay, loss and rate into a score")
	cmd.Example = `  qoescope mos sensitivity --target 3.5
  qoescope mos train mirror.pcap --ratings survey.csv -o curves.model
  qoescope analyze mirror.pcap --mos-model curves.model`
	cmd.AddCommand(newMOSPredict(), newMOSTrain(), newMOSEvaluate(), newMOSJoin(), newMOSSensitivity())
	return cmd
}

func newMOSPredict() *cobra.Command {
	var in tables
	var by yardsticks
	var out output
	cmd := &cobra.Command{
		Use:   "predict TABLE...",
		Short: "Score each row of a table of network conditions",
		Long: `Score each row of a table of network conditions.

A table has the columns service, rtt_ms, loss (a fraction) and
throughput_kbps; - is standard input. An empty cell was not measured, and costs nothing.
Each row comes back with mos, from 1 to 5, the rounded grade, and qoo, from 0 to 100.
qoo also reads rtt_p90_ms, rtt_p95_ms, rtt_p99_ms and rtt_p999_ms, where there are any.`,
		Example: `  printf 'service,rtt_ms,loss,throughput_kbps\nvoice_call,80,0.02,\n' | qoescope mos predict -`,
		Args:    needsInput("a table"),
		RunE: func(_ *cobra.Command, paths []string) error {
			model, err := by.load(&in)
			if err != nil {
				return err
			}
			return out.write(append(by.files(), paths...), func(target table.Target) error {
				predictions := view.NewPredictions(target, model)
				for _, path := range paths {
					if err := in.read(path, predictions.Add); err != nil {
						return err
					}
				}
				return predictions.Close()
			})
		},
	}
	by.addFlags(cmd, "model")
	in.addFlags(cmd)
	out.addFlags(cmd)
	return cmd
}

func newMOSTrain() *cobra.Command {
	var in ratings
	var fitter fitting
	var out modelOutput
	const purpose = "Fit the curves to people's ratings, and write a model"
	cmd := &cobra.Command{
		Use:   "train INPUT... -o MODEL",
		Short: purpose,
		Long: purpose + "." + ratingsHelp + `
It prints what became of each service's curve, and its error on ratings that were held out.`,
		Args: needsInput(anyRatings),
		RunE: func(cmd *cobra.Command, paths []string) error {
			settings, err := fitter.settings()
			if err = cmp.Or(err, checkTraining(cmd, len(settings), fitter.folds)); err != nil {
				return err
			}
			return out.write(in.files(paths), func() (*trained, error) {
				study, defaults, err := in.studyAndDefaults(cmd, paths)
				if err != nil {
					return nil, err
				}
				return withProgress("fitting", func(progress learn.Progress) (*trained, error) {
					model, fits := study.Train(defaults, settings[0], fitter.folds, progress)
					return &trained{model, func(target table.Target) error {
						warnOfFits(cmd, fits, fitter.fewest)
						return view.Fits(target, model, fits)
					}}, nil
				})
			})
		},
	}
	in.addStudyFlags(cmd)
	fitter.addFlags(cmd, string(mos.LeastSquares))
	out.addFlags(cmd)
	return cmd
}

func warnOfFew(cmd *cobra.Command, s service.Service, ratings, fewest int) {
	warn(cmd, "%s keeps its default curve: it needs %d ratings, and has %d", s, fewest, ratings)
}

func warnOfFits(cmd *cobra.Command, fits []mos.Fit, fewest int) {
	for s, fit := range fits {
		switch {
		case fit.Ratings == 0:
		case !fit.IsFitted:
			warnOfFew(cmd, service.Service(s), fit.Ratings, fewest)
		case fit.RMSE > fit.DefaultRMSE:
			warn(cmd, "%s: on ratings that were held out, the default curve does better than the fitted one; gather more", service.Service(s))
		}
	}
	if slices.ContainsFunc(fits, func(fit mos.Fit) bool { return fit.Ratings == 0 }) {
		note(cmd, "services without ratings keep their default curves")
	}
}

func newMOSEvaluate() *cobra.Command {
	var in ratings
	var fitter fitting
	var out reporting
	var models []string
	by := "method"
	const purpose = "Compare the fitters, the default curves and a linear model on ratings that were held out"
	cmd := &cobra.Command{
		Use:   "evaluate INPUT...",
		Short: purpose,
		Long:  purpose + "." + ratingsHelp + "\nThe baseline row answers with each service's mean.",
		Example: `  qoescope mos evaluate ratings.csv --by service
  qoescope mos evaluate ratings.csv --model paper,g107,last-year.model`,
		Args: needsInput(anyRatings),
		RunE: func(cmd *cobra.Command, paths []string) error {
			settings, err := fitter.settings()
			if err = cmp.Or(err, checkFolds(fitter.folds)); err != nil {
				return err
			}
			return out.write(cmd, "Curves against ratings", append(in.files(paths), models...), func(target table.Target) error {
				study, defaults, err := in.studyAndDefaults(cmd, paths)
				if err != nil {
					return err
				}
				contenders := []mos.Contender{mos.Baseline(), mos.Fixed(mos.Default, defaults)}
				for _, name := range slices.DeleteFunc(models, func(name string) bool { return name == mos.Default }) {
					model, err := in.curves(name)
					if err != nil {
						return err
					}
					contenders = append(contenders, mos.Fixed(name, model))
				}
				contenders = append(contenders, mos.Linear(defaults))
				for _, s := range settings {
					contenders = append(contenders, mos.Fitted(defaults, s))
				}
				scores, err := withProgress("evaluating", func(progress learn.Progress) ([][]float64, error) {
					return study.Predict(contenders, fitter.folds, fitter.seed, progress)
				})
				if err != nil {
					return err
				}
				for s, n := range study.Counts() {
					if n > 0 && n < fitter.fewest {
						warnOfFew(cmd, service.Service(s), n, fitter.fewest)
					}
				}
				out.draw(func() []report.Card { return figure.Fits(study, contenders, scores) })
				return view.CurveErrors(target, study, contenders, scores, by == "service")
			})
		},
	}
	in.addStudyFlags(cmd)
	fitter.addFlags(cmd, allMethods)
	cmd.Flags().StringSliceVar(&models, "model", nil, "also "+curvesUsage)
	choiceFlag(cmd, &by, "by", "what a row is", "method", "service")
	out.addFlags(cmd)
	return cmd
}

func newMOSJoin() *cobra.Command {
	var in ratings
	var out output
	cmd := &cobra.Command{
		Use:   "join CAPTURE... --ratings SURVEY",
		Short: "Give each rating of a survey the delay, loss and rate that its subscriber had",
		Long: `Give each rating of a survey the delay, loss and rate that its subscriber had.

A survey has subscriber, rating, either time or start and end, and optionally service.
The result is a table that mos train reads, so the captures need not be kept.`,
		Args: needsInput("a capture"),
		RunE: func(cmd *cobra.Command, paths []string) error {
			return out.write(in.files(paths), func(target table.Target) error {
				answers, err := in.join(cmd, paths)
				if err != nil {
					return err
				}
				return view.Answers(target, answers)
			})
		},
	}
	in.addFlags(cmd)
	out.addFlags(cmd)
	return cmd
}
