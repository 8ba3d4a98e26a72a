package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/qoescope/qoescope/internal/figure"
	"github.com/qoescope/qoescope/internal/learn"
	"github.com/qoescope/qoescope/internal/learn/method"
	"github.com/qoescope/qoescope/internal/learn/tabular"
	"github.com/qoescope/qoescope/internal/radio"
	"github.com/qoescope/qoescope/internal/report"
	"github.com/qoescope/qoescope/internal/table"
	"github.com/qoescope/qoescope/internal/view"
)

const anyCounters = "a table of radio counters"

func radioLearning(defaultMethod string) learning {
	set := word(func(s *method.Settings) *string { return &s.Features }, string(radio.Extended), string(radio.Paper))
	top := count(1, 1_000_000, func(s *method.Settings) *int { return &s.Top })
	return learning{
		methods: method.All(), unlisted: []method.Name{method.Chooser},
		defaults: map[string][]string{"method": {defaultMethod}, "k": {"17"}, "favour": {fmt.Sprint(radio.DefaultFavour)}},
		usages: map[string]string{
			"hidden":  "a network's layers, as `SIZE,...` (default 250,200, and for cnn 100)",
			"trees":   "forest's `N` trees (default 500), or boost's rounds (default 100)",
			"scaling": "the curve before standardising, by `NAME`: linear (default), root, log, auto",
		},
		own: []*setting[method.Settings]{
			{name: "features", usage: "the statistics, by `NAME`: extended (default), paper", set: set},
			{name: "top", usage: "keep the `N` features with the greatest F (default 30; forest and boost keep all)", set: top},
			{name: "favour", usage: "how far rare ratings are favoured, as a `POWER` from 0 (not at all) to 1 (as if all were equally common)", set: setFavour},
		},
	}
}

func setFavour(s *method.Settings, value string) (err error) {
	if s.Favour, err = strconv.ParseFloat(value, 64); err != nil || !(s.Favour >= 0 && s.Favour <= 1) {
		return errors.New("give a number from 0 to 1")
	}
	return nil
}

func newRadio() *cobra.Command {
	cmd := newGroup("radio", "Predict how each session felt from the radio's counters, and find the counters that matter")
	cmd.Long = cmd.Short + `.

Each command takes tables with a row for each second of a session or UE, G-NetTrack logs,
srsRAN metrics, or what radio features wrote. Ratings run from 1 to 5.`
	cmd.Example = `  qoescope radio rank counters.csv --ratings survey.csv --by counter
  qoescope radio train counters.csv --ratings survey.csv -o radio.model
  tail -f -n +1 gnb.jsonl | qoescope radio predict - --model radio.model --interval 30s`
	cmd.AddCommand(newRadioFeatures(), newRadioRank(), newRadioTrain(), newRadioPredict(), newRadioEvaluate())
	return cmd
}

func addSetFlag(cmd *cobra.Command, set *radio.FeatureSet) {
	*set = radio.Paper
	choiceFlag(cmd, set, "features", "the eleven statistics, or also those that see fades", radio.Paper, radio.Extended)
}

func newRadioFeatures() *cobra.Command {
	var in counters
	var out output
	var set radio.FeatureSet
	cmd := &cobra.Command{
		Use:   "features COUNTERS...",
		Short: "Describe each session by the statistics of each counter",
		Args:  needsInput(anyCounters),
		RunE: func(cmd *cobra.Command, paths []string) error {
			return out.write(in.files(paths), func(target table.Target) error {
				features, err := in.describe(cmd, paths, set, false)
				if err != nil {
					return err
				}
				return view.SessionFeatures(target, features)
			})
		},
	}
	in.addFlags(cmd)
	addSetFlag(cmd, &set)
	out.addFlags(cmd)
	return cmd
}

func newRadioRank() *cobra.Command {
	var in counters
	var out reporting
	var set radio.FeatureSet
	var top int
	by := "feature"
	cmd := &cobra.Command{
		Use:   "rank COUNTERS... --ratings FILE",
		Short: "Weigh features and counters by how well they tell ratings apart (ANOVA F)",
		Args:  needsInput(anyCounters),
		RunE: func(cmd *cobra.Command, paths []string) error {
			if top < 1 {
				return fmt.Errorf("--top %d: give 1 or more", top)
			}
			return out.write(cmd, "The counters that matter", in.files(paths), func(target table.Target) error {
				study, err := in.study(cmd, paths, set)
				if err != nil {
					return err
				}
				weights := study.Weights(set, top)
				out.draw(func() []report.Card { return figure.Counters(weights) })
				if by == "counter" {
					return view.CounterWeights(target, radio.ByCounter(weights))
				}
				return view.FeatureWeights(target, weights)
			})
		},
	}
	in.addFlags(cmd)
	addSetFlag(cmd, &set)
	cmd.Flags().IntVar(&top, "top", radio.DefaultTop, "mark the `N` features that a model with the same --features would keep")
	choiceFlag(cmd, &by, "by", "what a row is", "feature", "counter")
	out.addFlags(cmd)
	return cmd
}

func newRadioTrain() *cobra.Command {
	var in counters
	var out modelOutput
	learner := radioLearning(string(method.MLP))
	cmd := &cobra.Command{
		Use:   "train COUNTERS... --ratings FILE -o MODEL",
		Short: "Learn ratings from counters, and write a model",
		Long: `Learn ratings from counters, and write a model.

--method auto chooses the network's features, size and epochs by folds. Lists in --features,
--top, --hidden and --epochs are then what it chooses among.`,
		Args: needsInput(anyCounters),
		RunE: func(cmd *cobra.Command, paths []string) error {
			combinations, err := learner.combinations()
			models := len(combinations)
			if !slices.ContainsFunc(combinations, func(s method.Settings) bool { return s.Method != method.Chooser }) {
				models = 1
			}
			if err = cmp.Or(err, checkTraining(cmd, models, learner.folds)); err != nil {
				return err
			}
			return out.write(in.files(paths), func() (*trained, error) {
				study, settings, err := in.studyFor(cmd, paths, &learner, combinations)
				if err != nil {
					return nil, err
				}
				model, err := withProgress("training", func(progress learn.Progress) (*radio.Model, error) {
					return study.Train(settings[0], learner.folds, progress)
				})
				if err != nil {
					return nil, err
				}
				return reported(cmd, model, model.Description), nil
			})
		},
	}
	in.addStudyFlags(cmd)
	learner.addFlags(cmd)
	out.addFlags(cmd)
	return cmd
}

func newRadioEvaluate() *cobra.Command {
	var in counters
	var test trials
	learner := radioLearning(string(method.MLP))
	cmd := &cobra.Command{
		Use:   "evaluate COUNTERS... --ratings FILE",
		Short: "Compare methods and settings on sessions that they were not trained on",
		Long: `Compare methods and settings on sessions that they were not trained on.

--method takes a list or all, and a list in any setting tries each value (repeat --hidden).
auto chooses inside each fold, and is not among all. The baseline row always answers with
the commonest rating.`,
		Example: `  qoescope radio evaluate counters.csv --ratings survey.csv --method all,auto
  qoescope radio evaluate counters.csv --ratings survey.csv --top 10,30,50 --epochs 25,100,500
  qoescope radio evaluate counters.csv --ratings survey.csv --hidden 100,80 --hidden 250,200`,
		Args: needsInput(anyCounters),
		RunE: func(cmd *cobra.Command, paths []string) error {
			combinations, protocol, err := test.plan(cmd, &learner)
			if err != nil {
				return err
			}
			return test.out.write(cmd, "Ratings from radio counters", in.files(paths), func(target table.Target) error {
				study, settings, err := in.studyFor(cmd, paths, &learner, combinations)
				if err != nil {
					return err
				}
				results, err := withProgress("evaluating", func(progress learn.Progress) ([]tabular.Result, error) {
					return study.Evaluate(settings, protocol, progress)
				})
				if err != nil {
					return err
				}
				if last := &results[len(results)-1]; last.Method == method.Chooser {
					chosen, folds := last.Commonest()
					note(cmd, "auto chose %s in %d of %d folds", chosen, folds, len(last.Trials))
				}
				return test.write(target, results, study.Classes)
			})
		},
	}
	in.addStudyFlags(cmd)
	learner.addFlags(cmd)
	test.addFlags(cmd)
	return cmd
}
