package console

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/qoescope/qoescope/internal/report"
	"github.com/qoescope/qoescope/internal/server/api"
	"github.com/qoescope/qoescope/internal/server/models"
	"github.com/qoescope/qoescope/internal/server/train"
	"github.com/qoescope/qoescope/internal/table"
)

var (
	kindNames    = map[train.Kind]string{train.KQI: "Browsing forecast", train.Tier: "Tiers", train.Radio: "Radio"}
	measureNames = map[string]string{"hamming_loss": "Hamming loss, lower is better", "macro_f1": "Macro-F1, higher is better", "mae": "Mean error in grades, lower is better"}
)

// lastRun says what came of a kind's last training.
func (v *visit) lastRun(runs []models.Run, kind train.Kind) string {
	at := slices.IndexFunc(runs, func(r models.Run) bool { return r.Kind == kind })
	if at < 0 {
		return "It has not been trained yet."
	}
	run, outcome := &runs[at], "it kept the model in use"
	if run.Failed != "" {
		outcome = "it failed: " + run.Failed
	} else if run.Test != nil {
		outcome = run.Test.Reason
	}
	return fmt.Sprintf("The last training, %s: %s.", v.moment(run.Finished), strings.TrimSuffix(cmp.Or(run.Skipped, outcome), "."))
}

func (v *visit) explainNoModel(kind train.Kind, text, advice string) error {
	runs, err := v.Models.Runs(v.ctx)
	v.add(report.Card{Figure: report.Notice{Text: text, Detail: advice + " " + v.lastRun(runs, kind), Links: []report.Link{{Text: "Models", Address: v.elsewhere("/models")}}}})
	return err
}

// quality shows how the model in use did on what it had not seen.
func (v *visit) quality(kind train.Kind) (report.Card, error) {
	all, err := v.Models.List(v.ctx)
	card := report.Card{Title: "How well its model scores", IsHalf: true, Links: []report.Link{{Text: "Models", Address: v.elsewhere("/models")}}}
	bars := report.Bars{Unit: report.Number}
	if at := slices.IndexFunc(all, func(m models.Model) bool { return m.Kind == kind && m.InUse }); at < 0 || all[at].Test == nil || all[at].Test.Candidate == nil {
		card.Note = "It was not tested here."
	} else {
		test := all[at].Test
		card.Note = fmt.Sprintf("%s, on %s held-out rows.", measureNames[test.Measure], report.Number(float64(test.HeldOut)))
		for i, score := range []*float64{test.Candidate, test.Current, test.Baseline} {
			if score != nil {
				bars.Items = append(bars.Items, report.Bar{Text: []string{"In use (" + all[at].Method + ")", "The one before", "Baseline"}[i], Value: *score})
			}
		}
	}
	card.Figure = bars
	return card, err
}

func (v *visit) models() error {
	v.Subtitle = "A new model replaces the one in use only if it does no worse on held-out data. One that you choose is pinned."
	all, err := v.Models.List(v.ctx)
	runs, runsErr := v.Models.Runs(v.ctx)
	for _, kind := range models.Kinds() {
		kept := slices.DeleteFunc(slices.Clone(all), func(m models.Model) bool { return m.Kind != kind })
		card := report.Card{Title: kindNames[kind], Note: v.lastRun(runs, kind), Figure: v.modelTable(kept)}
		if v.isAdmin && v.Role != api.Console {
			card.Controls = fragment(v, "controls", []control{{Text: "Train now", Method: "POST", Path: "/training/" + string(kind)}})
		}
		v.add(card)
	}
	return cmp.Or(err, runsErr)
}

func (v *visit) modelTable(kept []models.Model) *report.Table {
	return &report.Table{
		Columns: []table.Column{
			{Name: "file"}, {Name: "state"}, {Name: "made", Kind: table.TimeKind}, {Name: "method"}, {Name: "rows", Kind: table.IntegerKind}, {Name: "measure"},
			{Name: "score", Kind: table.NumberKind}, {Name: "the_one_before", Kind: table.NumberKind}, {Name: "baseline", Kind: table.NumberKind},
		},
		Empty: "There is none yet.",
		Links: map[string]func(int) string{"file": func(i int) string { return api.Prefix + "/models/" + url.PathEscape(kept[i].ID) + "/file" }},
		Rows: rowsOf(kept, func(m *models.Model) []table.Cell {
			state, test := "kept", cmp.Or(m.Test, &models.Test{Promoted: true})
			switch {
			case m.Pinned:
				state = "in use, pinned"
			case m.InUse:
				state = "in use"
			case !test.Promoted:
				state = "rejected"
			}
			return []table.Cell{
				table.Text(m.ID), table.Text(state), table.Time(m.Created), table.Text(m.Method), table.Integer(uint64(m.Rows)), table.Text(test.Measure), optional(test.Candidate), optional(test.Current), optional(test.Baseline),
			}
		}),
		Controls: controlsOf(v, kept, func(m *models.Model) []control {
			use := control{Text: "Use this one", Method: "POST", Path: "/models/" + url.PathEscape(m.ID) + "/use", Body: bodyOf(api.Choice{Pinned: new(!m.Pinned)})}
			if m.InUse && m.Pinned {
				use.Text = "Unpin"
			} else if m.InUse {
				use.Text = "Pin"
			}
			return []control{use}
		}),
	}
}
