package cli

import (
	"cmp"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/qoescope/qoescope/internal/figure"
	"github.com/qoescope/qoescope/internal/kqi"
	"github.com/qoescope/qoescope/internal/learn"
	"github.com/qoescope/qoescope/internal/report"
	"github.com/qoescope/qoescope/internal/table"
	"github.com/qoescope/qoescope/internal/view"
)

const anySamples = "a table of page loads"

func newKQI() *cobra.Command {
	cmd := newGroup("kqi", "Predict which cells, sites and handsets will give slow pages, and why")
	cmd.Long = cmd.Short + `.

Each command takes a table with a row for each page load: a time, some of dns_ms, tcp_ms,
get_ms and response_ms, and any columns of context. analyze --by page writes one.`
	cmd.Example = `  qoescope analyze mirror-*.pcap --by page -o pages.csv
  qoescope kqi rank pages.csv
  qoescope kqi forecast pages.csv --by subscriber`
	cmd.AddCommand(newKQIRank(), newKQITrain(), newKQIPredict(), newKQIEvaluate(), newKQIForecast())
	return cmd
}

func newKQIRank() *cobra.Command {
	var in samples
	var out reporting
	by := "feature"
	cmd := &cobra.Command{
		Use:     "rank TABLE...",
		Short:   "Weigh the features by how much they have to do with slow pages",
		Example: "  qoescope kqi rank pages.csv --ranker all",
		Args:    needsInput(anySamples),
		RunE: func(cmd *cobra.Command, paths []string) error {
			rankers, err := in.plan()
			if err != nil {
				return err
			}
			if slices.ContainsFunc(rankers, func(s kqi.Settings) bool { s.Ranker = rankers[0].Ranker; return s != rankers[0] }) {
				return errors.New("only --ranker takes a list here; give one value for each other setting")
			} else if !cmd.Flags().Changed("window") {
				rankers[0].Window = 0
			}
			return out.write(cmd, "What goes with slow pages", paths, func(target table.Target) error {
				all, thresholds, err := in.load(cmd, paths, nil)
				if err != nil {
					return err
				}
				steps, err := withProgress("ranking", func(progress learn.Progress) ([][][]float64, error) { return all.Rank(rankers, thresholds, progress) })
				if err != nil {
					return err
				}
				out.draw(func() []report.Card { return figure.Weights(all.Features, rankers, steps) })
				return view.Weights(target, all.Features, rankers, steps, by == "iteration")
			})
		},
	}
	in.addFlags(cmd, "", "window", "ranker", "distance", "iterations", "chance")
	choiceFlag(cmd, &by, "by", "what a row is", "feature", "iteration")
	out.addFlags(cmd)
	return cmd
}

func newKQITrain() *cobra.Command {
	var in samples
	var out modelOutput
	var days int
	cmd := &cobra.Command{
		Use:   "train TABLE... -o MODEL",
		Short: "Learn from the last days of page loads, and write a model",
		Args:  needsInput(anySamples),
		RunE: func(cmd *cobra.Command, paths []string) error {
			settings, err := in.planOne(cmd, days)
			if err != nil {
				return err
			}
			return out.write(paths, func() (*trained, error) {
				all, thresholds, err := in.load(cmd, paths, nil)
				if err != nil {
					return nil, err
				}
				return withProgress("training", func(progress learn.Progress) (*trained, error) {
					model, err := all.Train(settings, thresholds, days, progress)
					return &trained{model, func(target table.Target) error { return view.Model(target, model.Description, "") }}, err
				})
			})
		},
	}
	in.addFlags(cmd, string(kqi.Boost))
	cmd.Flags().IntVar(&days, "days", 1, "score the method on the last `N` test days")
	out.addFlags(cmd)
	return cmd
}

func newKQIPredict() *cobra.Command {
	var in tables
	var out output
	var modelPath, by string
	cmd := &cobra.Command{
		Use:   "predict TABLE... --model MODEL",
		Short: "Give each context its risk of a slow page and its delays, or total those by a column",
		Args:  needsInput("a table of contexts"),
		RunE: func(_ *cobra.Command, paths []string) error {
			if modelPath == "" {
				return errors.New("name a model that kqi train wrote with --model FILE; kqi forecast needs none")
			}
			model, err := parse(&in, modelPath, kqi.ReadModel)
			if err != nil {
				return err
			}
			return out.write(append(paths, modelPath), func(target table.Target) error {
				t, err := in.loadTables(paths, model.IsText)
				if err != nil {
					return err
				}
				if by != "" {
					groups, err := model.PredictBy(t, by)
					if err != nil {
						return err
					}
					return view.GroupRisks(target, by, model.Encoder.Labels, groups)
				}
				predictions, err := model.Predict(t)
				if err != nil {
					return err
				}
				return view.Risks(target, t, model.Encoder.Labels, predictions)
			})
		},
	}
	cmd.Flags().StringVar(&modelPath, "model", "", "the `FILE` that kqi train wrote")
	cmd.Flags().StringVar(&by, "by", "", "give a row for each value of `COLUMN`, the most at risk first")
	in.addFlags(cmd)
	out.addFlags(cmd)
	return cmd
}

func newKQIEvaluate() *cobra.Command {
	var in samples
	var out reporting
	var days int
	by := "method"
	cmd := &cobra.Command{
		Use:   "evaluate TABLE...",
		Short: "Compare methods and settings, each day predicted from the days before it",
		Long: `Compare methods and settings, each day predicted from the days before it.

A list in any setting tries each value. The baseline row calls every delay good.`,
		Example: `  qoescope kqi evaluate pages.csv
  qoescope kqi evaluate pages.csv --method mlknn --ranker all --top 1,4,7 --weights equal,ranked`,
		Args: needsInput(anySamples),
		RunE: func(cmd *cobra.Command, paths []string) error {
			settings, err := in.plan()
			if err = cmp.Or(err, checkDays(days)); err != nil {
				return err
			}
			var baselines []kqi.Settings
			for _, s := range settings {
				if baseline := (kqi.Settings{Method: kqi.Baseline, Window: s.Window}); !slices.Contains(baselines, baseline) {
					baselines = append(baselines, baseline)
				}
			}
			return out.write(cmd, "Predicting slow pages", paths, func(target table.Target) error {
				all, thresholds, err := in.load(cmd, paths, nil)
				if err != nil {
					return err
				}
				results, err := withProgress("evaluating", func(progress learn.Progress) ([]kqi.Result, error) {
					return all.Evaluate(append(baselines, settings...), thresholds, days, progress)
				})
				if err != nil {
					return err
				}
				out.draw(func() []report.Card { return figure.Days(results) })
				return view.DayScores(target, results, by == "day")
			})
		},
	}
	in.addFlags(cmd, allMethods)
	cmd.Flags().IntVar(&days, "days", 0, "score on the last `N` test days (default: all)")
	choiceFlag(cmd, &by, "by", "what a row is", "method", "day")
	out.addFlags(cmd)
	return cmd
}

func newKQIForecast() *cobra.Command {
	var in samples
	var out output
	var by string
	var days int
	cmd := &cobra.Command{
		Use:   "forecast TABLE...",
		Short: "List the cells or sites most at risk tomorrow, and how such forecasts have fared",
		Long: `List the cells or sites most at risk tomorrow, and how such forecasts have fared.

It replays the last seven days' contexts with the date after the last. risk is the share of delays
that should be bad, and yesterday the share that were. The two errors are theirs on past days.`,
		Args: needsInput(anySamples),
		RunE: func(cmd *cobra.Command, paths []string) error {
			settings, err := in.planOne(cmd, days)
			if err != nil {
				return err
			}
			return out.write(paths, func(target table.Target) error {
				var groups kqi.Groups
				all, thresholds, err := in.load(cmd, paths, func(t *table.Table, l *kqi.Layout) (err error) {
					if by = cmp.Or(by, l.Place()); by == "" {
						return errors.New(t.Name + ": it has no column of cells, sites or subscribers; name the one to total by with --by")
					}
					groups, err = kqi.GroupsOf(t, by)
					return err
				})
				if err != nil {
					return err
				}
				f, err := withProgress("forecasting", func(progress learn.Progress) (*kqi.Forecast, error) {
					return all.Forecast(settings, thresholds, groups, days, progress)
				})
				if err != nil {
					return err
				}
				if all.EndsThin() {
					warn(cmd, "%v has far fewer samples than the day before; if it is not over, leave it out to forecast it", all.LastDay())
				}
				if f.Miss.Forecast >= 0 {
					note(cmd, "forecast for %v; on %d past days it missed a group's share of bad delays by %.3f, and \"the same as yesterday\" by %.3f", f.Day, f.PastDays, f.Miss.Forecast, f.Miss.Yesterday)
				} else {
					note(cmd, "forecast for %v; it was scored on no past day", f.Day)
				}
				return view.Forecast(target, by, all.Labels, f)
			})
		},
	}
	in.addFlags(cmd, string(kqi.Boost))
	cmd.Flags().StringVar(&by, "by", "", "total by `COLUMN` (default: the cell, site, group or subscriber)")
	cmd.Flags().IntVar(&days, "days", 7, "score the forecast on the last `N` test days")
	out.addFlags(cmd)
	return cmd
}
