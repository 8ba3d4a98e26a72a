package cli

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/qoescope/qoescope/internal/learn"
	"github.com/qoescope/qoescope/internal/server"
	"github.com/qoescope/qoescope/internal/table"
)

func newBackup() *cobra.Command {
	var data string
	out := output{isPrivate: true, outlivesSignals: true}
	cmd := &cobra.Command{
		Use:     "backup -o FILE",
		Short:   "Copy serve's history, models, rules and tokens to one file, also while it runs",
		Example: "  qoescope backup --data /var/lib/qoescope -o monday.backup",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := untilInterrupted(cmd)
			defer stop()
			own, _ := filepath.Glob(filepath.Join(data, "*")) // a strange name only spares fewer
			return out.open(own, table.Target{}, func(target table.Target) error {
				if out.path == "" || target.Terminal {
					return errors.New("name the backup's file with -o FILE")
				}
				return cmp.Or(server.Backup(ctx, data, target.Out), context.Cause(ctx))
			})
		},
	}
	addDataFlag(cmd, &data)
	cmd.Flags().StringVarP(&out.path, "output", "o", "", "write the backup to `FILE`")
	return cmd
}

func newRestore() *cobra.Command {
	var data string
	var in tables
	cmd := &cobra.Command{
		Use:     "restore FILE",
		Short:   "Make a backup the history of a new data folder",
		Example: "  qoescope restore monday.backup --data /var/lib/qoescope",
		Args:    needsOne("backup"),
		RunE: func(cmd *cobra.Command, paths []string) error {
			ctx, stop := untilInterrupted(cmd)
			defer stop()
			return in.read(paths[0], func(src table.Source) error { return server.Restore(ctx, data, src.Name, src.In) })
		},
	}
	addDataFlag(cmd, &data)
	return cmd
}

func newCopy() *cobra.Command {
	var data, to string
	const purpose = "Copy serve's embedded history into a ClickHouse cluster, and check its totals there"
	cmd := &cobra.Command{
		Use:     "copy --store URL",
		Short:   purpose,
		Long:    purpose + ".\n\nStop the folder's server first. If the copy is cut short, run it again: it adds only what is lacking.",
		Example: "  qoescope copy --data /var/lib/qoescope --store 'clickhouse://ch1/qoescope?cluster=main'",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			rows, err := withProgress("copying", func(progress learn.Progress) (rows int64, err error) {
				err = server.Copy(cmd.Context(), data, to, func(done, all int64) {
					progress.Add(float64(done-rows) / float64(all))
					rows = done
				})
				return rows, err
			})
			if err == nil {
				note(cmd, "the cluster has all %d rows, and their totals are the same there", rows)
			}
			return err
		},
	}
	addDataFlag(cmd, &data)
	addStoreFlag(cmd, &to, "copy it to the database")
	return cmd
}
