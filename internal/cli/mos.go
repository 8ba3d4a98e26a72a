package cli

import (
	"github.com/spf13/cobra"

	"github.com/qoescope/qoescope/internal/mos"
	"github.com/qoescope/qoescope/internal/table"
	"github.com/qoescope/qoescope/internal/view"
)

func newMOS() *cobra.Command {
	cmd := newGroup("mos", "Work with the curves that turn delay, loss and rate into a score")
	cmd.AddCommand(newMOSPredict())
	return cmd
}

func newMOSPredict() *cobra.Command {
	var in tables
	var out output
	cmd := &cobra.Command{
		Use:   "predict TABLE...",
		Short: "Score each row of a table of network conditions",
		Long: `Score each row of a table of network conditions.

A table has the columns service, rtt_ms, loss (a fraction) and
throughput_kbps; - is standard input. An empty cell was not measured, and costs nothing.
Each row comes back with mos, from 1 to 5, and the rounded grade.`,
		Example: `  printf 'service,rtt_ms,loss,throughput_kbps\nvoice_call,80,0.02,\n' | qoescope mos predict -`,
		Args:    needsInput("a table"),
		RunE: func(_ *cobra.Command, paths []string) error {
			model, err := mos.DefaultModel()
			if err != nil {
				return err
			}
			return out.write(paths, func(target table.Target) error {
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
	in.addFlags(cmd)
	out.addFlags(cmd)
	return cmd
}
