package cli

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/qoescope/qoescope/internal/corpus"
	"github.com/qoescope/qoescope/internal/learn"
	"github.com/qoescope/qoescope/internal/learn/method"
	"github.com/qoescope/qoescope/internal/learn/tabular"
	"github.com/qoescope/qoescope/internal/service"
	"github.com/qoescope/qoescope/internal/table"
	"github.com/qoescope/qoescope/internal/view"
)

const (
	anyFlows   = "a capture, a folder of them or a table"
	labelsHelp = `.

Labels come from one of:
  a folder for each service, such as voice_call/ and online_game/, with captures of it
  any other capture, where flows whose server's name gives the service teach the model
  a table of file,service that lists captures
  a table that service features wrote, with its service column filled in as you see fit`
)

// flowMethods leaves out the cascade, which needs classes that run from low to high.
func flowMethods() []method.Name {
	return slices.DeleteFunc(method.All(), func(name method.Name) bool { return name == method.Cascade })
}

func newService() *cobra.Command {
	cmd := newGroup("service", "Teach a model to tell services by how flows behave, for those that hide their names")
	cmd.Long = cmd.Short + labelsHelp
	cmd.Example = `  qoescope service evaluate recordings/
  qoescope service train mirror.pcap -o services.model
  qoescope analyze mirror.pcap --service-model services.model`
	cmd.AddCommand(newServiceFeatures(), newServiceTrain(), newServicePredict(), newServiceEvaluate())
	return cmd
}

func newServiceFeatures() *cobra.Command {
	var in flows
	var out output
	cmd := &cobra.Command{
		Use:   "features INPUT...",
		Short: "Describe each flow as a model sees it, with its label if it has one",
		Args:  needsInput("a capture, or a folder of them"),
		RunE: func(cmd *cobra.Command, paths []string) error {
			files, err := in.find(paths)
			if err == nil && in.table != nil {
				err = fmt.Errorf("%s: it is no capture, and no list of file,service; give captures", in.table.Name)
			}
			if err = cmp.Or(err, in.checkLabels()); err != nil {
				return err
			}
			return out.write(files, func(target table.Target) error {
				rows := corpus.Rows{Sets: in.sets}
				writer := target.NewWriter(rows.Columns())
				if err := in.each(cmd, func(f *corpus.Flow) error { return writer.Write(rows.Of(f)) }); err != nil {
					return err
				}
				return writer.Close()
			})
		},
	}
	in.addFlags(cmd)
	in.addSetFlag(cmd)
	out.addFlags(cmd)
	return cmd
}

func newServiceTrain() *cobra.Command {
	var in flows
	var out modelOutput
	learner := learning{methods: flowMethods(), defaults: map[string][]string{"method": {string(method.Forest)}, "k": {"5"}}}
	const purpose = "Learn services from labelled flows, and write a model"
	cmd := &cobra.Command{
		Use:   "train INPUT... -o MODEL",
		Short: purpose,
		Long:  purpose + labelsHelp,
		Args:  needsInput(anyFlows),
		RunE: func(cmd *cobra.Command, paths []string) error {
			combinations, err := learner.combinations()
			if err = cmp.Or(err, checkTraining(cmd, len(combinations)*max(len(in.sets), 1), learner.folds)); err != nil {
				return err
			}
			files, err := in.find(paths)
			if err != nil {
				return err
			}
			return out.write(files, func() (*trained, error) {
				tasks, err := in.tasks(cmd, paths)
				if err != nil {
					return nil, err
				}
				settings, err := learner.completed(combinations, tasks[0].Task)
				if err != nil {
					return nil, err
				}
				model, err := withProgress("training", func(progress learn.Progress) (*service.Model, error) {
					return tasks[0].Train(settings[0], learner.folds, progress)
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

func newServicePredict() *cobra.Command {
	var in flows
	var out output
	var modelPath string
	cmd := &cobra.Command{
		Use:   "predict INPUT...",
		Short: "Give each flow the service that a model takes it for, whatever its name says",
		Args:  needsInput(anyFlows),
		RunE: func(cmd *cobra.Command, paths []string) error {
			model, err := in.readServiceModel(modelPath)
			if err != nil {
				return err
			}
			in.sets = []service.FeatureSet{model.Set}
			files, err := in.find(paths)
			if err != nil {
				return err
			}
			return out.write(append(files, modelPath), func(target table.Target) error {
				result := view.NewClasses(target, service.FeatureColumns(service.FeatureSets()...), 0)
				predict := func(t *table.Table) error {
					predictions, err := model.PredictTable(t)
					if err != nil {
						return err
					}
					return result.Add(t, predictions)
				}
				if in.table != nil {
					err = predict(in.table)
				} else {
					err = in.inBatches(cmd, predict)
				}
				if err != nil {
					return err
				}
				return result.Close()
			})
		},
	}
	cmd.Flags().StringVar(&modelPath, "model", "", "the `FILE` that service train wrote (default: the built-in model)")
	in.addFlags(cmd)
	out.addFlags(cmd)
	return cmd
}

func newServiceEvaluate() *cobra.Command {
	var in flows
	var test trials
	learner := learning{methods: flowMethods(), defaults: map[string][]string{"method": {"forest", "svm", "mlp", "knn"}, "k": {"1", "5"}}}
	const purpose = "Compare methods and features on captures that they were not trained on"
	cmd := &cobra.Command{
		Use:   "evaluate INPUT...",
		Short: purpose,
		Long: purpose + labelsHelp + `

No model sees a name or an address. --method takes a list or all, and a list in any setting tries
each value. --by class gives each service's scores and its row of the confusion matrix.`,
		Example: `  qoescope service evaluate recordings/ --features shape,paper
  qoescope service evaluate mirror.pcap --method forest --by class`,
		Args: needsInput(anyFlows),
		RunE: func(cmd *cobra.Command, paths []string) error {
			combinations, protocol, err := test.plan(cmd, &learner)
			if err != nil {
				return err
			}
			files, err := in.find(paths)
			if err != nil {
				return err
			}
			return test.out.write(cmd, "Services from flows", files, func(target table.Target) error {
				tasks, err := in.tasks(cmd, paths)
				if err != nil {
					return err
				}
				settings, err := learner.completed(combinations, tasks[0].Task)
				if err != nil {
					return err
				}
				results, err := withProgress("evaluating", func(progress learn.Progress) ([]tabular.Result, error) {
					return service.Evaluate(tasks, settings, protocol, progress)
				})
				if err != nil {
					return err
				}
				return test.write(target, results, tasks[0].Classes)
			})
		},
	}
	in.addTaskFlags(cmd)
	learner.addFlags(cmd)
	test.addFlags(cmd)
	return cmd
}
