package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/qoescope/qoescope/internal/learn"
	"github.com/qoescope/qoescope/internal/learn/method"
	"github.com/qoescope/qoescope/internal/learn/tabular"
	"github.com/qoescope/qoescope/internal/table"
	"github.com/qoescope/qoescope/internal/tier"
	"github.com/qoescope/qoescope/internal/view"
)

const anyUsers = "a table of subscribers, or a capture"

func tierLearning(defaultMethod string) learning {
	return learning{methods: method.All(), defaults: map[string][]string{"method": {defaultMethod}, "k": {"17"}}}
}

func newTier() *cobra.Command {
	cmd := newGroup("tier", "Sort subscribers into low, medium and high consumption")
	cmd.Long = cmd.Short + `.

Each command takes a table with a row for each subscriber, or captures, or the flows that
analyze --by flow wrote. A table is CSV, TSV, JSON Lines, xlsx, Parquet or ARFF.`
	cmd.Example = `  qoescope tier label mirror.pcap
  qoescope tier train users.csv --label tier -o tiers.model
  qoescope tier predict next-month.csv --model tiers.model`
	cmd.AddCommand(newTierFeatures(), newTierLabel(), newTierTrain(), newTierPredict(), newTierEvaluate(), newTierOversample())
	return cmd
}

func newTierFeatures() *cobra.Command {
	var in users
	var out output
	cmd := &cobra.Command{
		Use:   "features CAPTURE...",
		Short: "Describe each subscriber's use of each application, from captures or flows",
		Args:  needsInput("a capture, or a table of flows"),
		RunE: func(cmd *cobra.Command, paths []string) error {
			return out.write(in.files(paths), func(target table.Target) error {
				t, err := in.load(cmd, paths, in.roles.IsText)
				if err == nil && !in.wasTraffic {
					err = fmt.Errorf("%s: it holds no flows; give a capture, or what analyze --by flow wrote", t.Name)
				}
				if err != nil {
					return err
				}
				return view.Table(target, t)
			})
		},
	}
	in.traffic.addFlags(cmd)
	out.addFlags(cmd)
	return cmd
}

func newTierLabel() *cobra.Command {
	var in users
	var out output
	var seed uint64
	cmd := &cobra.Command{
		Use:   "label INPUT...",
		Short: "Cluster subscribers that have no labels into tiers, by what they consume",
		Args:  needsInput(anyUsers),
		RunE: func(cmd *cobra.Command, paths []string) error {
			return out.write(in.files(paths), func(target table.Target) error {
				t, err := in.load(cmd, paths, in.roles.IsText)
				if err == nil {
					err = in.label(cmd, t, seed, !in.wasTraffic)
				}
				if err != nil {
					return err
				}
				return view.Table(target, t)
			})
		},
	}
	in.addFlags(cmd)
	addSeedFlag(cmd, &seed)
	out.addFlags(cmd)
	return cmd
}

func newTierTrain() *cobra.Command {
	var in users
	learner := tierLearning(string(method.SVM))
	var out modelOutput
	cmd := &cobra.Command{
		Use:   "train INPUT... -o MODEL",
		Short: "Learn tiers from labelled subscribers, and write a model",
		Args:  needsInput(anyUsers),
		RunE: func(cmd *cobra.Command, paths []string) error {
			combinations, err := learner.combinations()
			if err = cmp.Or(err, checkTraining(cmd, len(combinations), learner.folds)); err != nil {
				return err
			}
			return out.write(in.files(paths), func() (*trained, error) {
				task, settings, err := in.taskFor(cmd, paths, &learner, combinations)
				if err != nil {
					return nil, err
				}
				model, err := withProgress("training", func(progress learn.Progress) (*tabular.Model, error) {
					return task.Train(tier.ModelKind, settings[0], learner.folds, progress)
				})
				if err != nil {
					return nil, err
				}
				return reported(cmd, model, model.Description), nil
			})
		},
	}
	in.addTaskFlags(cmd)
	learner.addFlags(cmd)
	out.addFlags(cmd)
	return cmd
}

func newTierPredict() *cobra.Command {
	var in users
	var out output
	var modelPath string
	cmd := &cobra.Command{
		Use:   "predict INPUT... --model MODEL",
		Short: "Give each subscriber a tier, with its confidence and why",
		Args:  needsInput(anyUsers),
		RunE: func(cmd *cobra.Command, paths []string) error {
			if modelPath == "" {
				return errors.New("name a model that tier train wrote with --model FILE; without one, tier label sorts subscribers by clustering")
			}
			model, err := parse(&in.tables, modelPath, func(name string, file io.Reader) (*tabular.Model, error) {
				return tabular.ReadModel(name, file, tier.ModelKind)
			})
			if err != nil {
				return err
			}
			return out.write(append(in.files(paths), modelPath), func(target table.Target) error {
				t, err := in.load(cmd, paths, model.IsText())
				if err != nil {
					return err
				}
				tier.AddUnusedApps(t, model.Description.Features)
				predictions, err := model.PredictTable(t)
				if err != nil {
					return err
				}
				if predictions.Strange != nil {
					warn(cmd, "%s: the model has seen none of the values in column %s; spell them as in training", t.Name, tabular.Few(predictions.Strange))
				}
				result := view.NewClasses(target, nil, 2)
				if err := result.Add(t, predictions); err != nil {
					return err
				}
				return result.Close()
			})
		},
	}
	cmd.Flags().StringVar(&modelPath, "model", "", "the `FILE` that tier train wrote")
	in.traffic.addFlags(cmd)
	out.addFlags(cmd)
	return cmd
}

func newTierEvaluate() *cobra.Command {
	var in users
	learner := tierLearning(allMethods)
	var test trials
	cmd := &cobra.Command{
		Use:   "evaluate INPUT...",
		Short: "Compare methods and settings on subscribers that they were not trained on",
		Long: `Compare methods and settings on subscribers that they were not trained on.

--method takes a list or all, and a list in any setting tries each value (repeat --hidden).
The baseline row always answers with the commonest class.`,
		Example: `  qoescope tier evaluate users.csv --method all
  qoescope tier evaluate users.csv --method cascade --filter knn,tree --cost 1,5,10,30
  qoescope tier evaluate users.csv --method mlp --by class`,
		Args: needsInput(anyUsers),
		RunE: func(cmd *cobra.Command, paths []string) error {
			combinations, protocol, err := test.plan(cmd, &learner)
			if err != nil {
				return err
			}
			return test.out.write(cmd, "Consumption tiers", in.files(paths), func(target table.Target) error {
				task, settings, err := in.taskFor(cmd, paths, &learner, combinations)
				if err != nil {
					return err
				}
				if learner.wantsAll() && !task.Ordered {
					warn(cmd, "%v", tabular.ErrUnordered)
					settings = slices.DeleteFunc(settings, func(s method.Settings) bool { return s.Method == method.Cascade })
				}
				results, err := withProgress("evaluating", func(progress learn.Progress) ([]tabular.Result, error) {
					return task.Evaluate(settings, protocol, progress)
				})
				if err != nil {
					return err
				}
				return test.write(target, results, task.Classes)
			})
		},
	}
	in.addTaskFlags(cmd)
	learner.addFlags(cmd)
	test.addFlags(cmd)
	return cmd
}

func newTierOversample() *cobra.Command {
	var in users
	var out output
	var seed uint64
	var times, rows int
	cmd := &cobra.Command{
		Use:   "oversample INPUT...",
		Short: "Add rows by SMOTE, to balance the classes or to make a larger table",
		Long: `Add rows by SMOTE, to balance the classes or to make a larger table.

Scores on such a table flatter every method. To score with balanced classes, use
tier evaluate --balance, which oversamples inside each fold.`,
		Args: needsInput(anyUsers),
		RunE: func(cmd *cobra.Command, paths []string) error {
			return out.write(in.files(paths), func(target table.Target) error {
				task, err := in.task(cmd, paths, seed)
				if err != nil {
					return err
				}
				wanted, most := max(rows, min(times, table.MaxCells)*len(task.Rows)), table.MaxCells/len(task.Table.Columns)
				if (times != 0 || rows != 0) && (wanted < len(task.Rows) || wanted > most) {
					return fmt.Errorf("%s: it can grow to between %d and %d rows; give another --times or --rows", task.Table.Name, len(task.Rows), most)
				}
				task.Oversample(wanted, seed)
				return view.Table(target, task.Table)
			})
		},
	}
	in.addFlags(cmd)
	cmd.Flags().IntVar(&times, "times", 0, "make the table `N` times as large, with the same share of each class")
	cmd.Flags().IntVar(&rows, "rows", 0, "grow the table to `N` rows, with the same share of each class")
	cmd.MarkFlagsMutuallyExclusive("times", "rows")
	addSeedFlag(cmd, &seed)
	out.addFlags(cmd)
	return cmd
}
