package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/qoescope/qoescope/internal/figure"
	"github.com/qoescope/qoescope/internal/learn/method"
	"github.com/qoescope/qoescope/internal/learn/tabular"
	"github.com/qoescope/qoescope/internal/report"
	"github.com/qoescope/qoescope/internal/table"
	"github.com/qoescope/qoescope/internal/view"
)

// trials holds the flags that every classifier's evaluate adds to those of learning.
type trials struct {
	holdOut float64
	by      string
	out     reporting
}

func (t *trials) addFlags(cmd *cobra.Command) {
	t.by = "method"
	cmd.Flags().Float64Var(&t.holdOut, "holdout", 0, "test once, on this `SHARE` of the rows, and not by folds")
	choiceFlag(cmd, &t.by, "by", "what a row is", "method", "class")
	t.out.addFlags(cmd)
	cmd.MarkFlagsMutuallyExclusive("folds", "holdout")
}

// plan returns what to try, with the baseline first, and how.
func (t *trials) plan(cmd *cobra.Command, l *learning) (combinations []method.Settings, p tabular.Protocol, err error) {
	if combinations, err = l.combinations(); err == nil {
		err = checkFolds(l.folds)
	}
	if err == nil && cmd.Flags().Changed("holdout") && !(t.holdOut > 0 && t.holdOut < 1) {
		err = fmt.Errorf("--holdout %v: give a share between 0 and 1, such as 0.2", t.holdOut)
	}
	return slices.Insert(combinations, 0, method.Settings{Method: method.Baseline, Seed: l.base.Seed}), tabular.Protocol{Folds: l.folds, HoldOut: t.holdOut, Seed: l.base.Seed, Traces: t.out.wantsReport()}, err
}

func (t *trials) write(target table.Target, results []tabular.Result, classes []string) error {
	t.out.draw(func() []report.Card { return figure.Classifiers(results, classes) })
	if t.by == "class" {
		return view.EvaluationByClass(target, results, classes)
	}
	return view.Evaluation(target, results)
}
