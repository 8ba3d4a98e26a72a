package cli

import (
	"bytes"
	"io"

	"github.com/spf13/cobra"

	"github.com/qoescope/qoescope/internal/learn"
	"github.com/qoescope/qoescope/internal/learn/tabular"
	"github.com/qoescope/qoescope/internal/service"
	"github.com/qoescope/qoescope/internal/table"
	"github.com/qoescope/qoescope/internal/tier"
	"github.com/qoescope/qoescope/internal/view"
)

func newModel() *cobra.Command {
	var in tables
	var out output
	cmd := &cobra.Command{
		Use:   "model FILE",
		Short: "Describe a model: what it learnt from, how it scored, and its tree, rules or weights",
		Args:  needsOne("model file"),
		RunE: func(_ *cobra.Command, paths []string) error {
			return out.write(paths, func(target table.Target) error {
				return in.read(paths[0], func(src table.Source) error { return describeModel(target, src) })
			})
		},
	}
	out.addFlags(cmd)
	return cmd
}

func describeModel(target table.Target, src table.Source) error {
	var file bytes.Buffer
	description, _, err := learn.ReadModel[struct{}](src.Name, io.TeeReader(src.In, &file), "")
	if err != nil {
		return err
	}
	words := ""
	if description.Kind == tier.ModelKind || description.Kind == service.ModelKind {
		model, err := tabular.ReadModel(src.Name, &file, description.Kind)
		if err != nil {
			return err
		}
		if explainer := model.Explainer(); explainer != nil {
			words = explainer.Describe(model.Names())
		}
	}
	return view.Model(target, description, words)
}
