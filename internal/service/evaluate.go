package service

import (
	"math"

	"github.com/qoescope/qoescope/internal/learn"
	"github.com/qoescope/qoescope/internal/learn/method"
	"github.com/qoescope/qoescope/internal/learn/tabular"
)

// ByProtocolColumn holds the service that a flow's protocol or port gives, without its name and address.
const ByProtocolColumn = "by_protocol"

// Evaluate tries the settings with each task's features. The baseline comes first, and once.
func Evaluate(tasks []*Task, settings []method.Settings, p tabular.Protocol, progress learn.Progress) (all []tabular.Result, err error) {
	for i, task := range tasks {
		results, err := task.Evaluate(settings[min(i, 1):], p, progress.Part(1/float64(len(tasks))))
		if err != nil {
			return nil, err
		}
		for _, r := range results {
			if r.Figures = task.Figures(r.Answers); r.Method != method.Baseline {
				r.Features = string(task.Set)
			}
			all = append(all, r)
		}
	}
	return all, nil
}

// Figures gives the share of answers that are sure, their accuracy, and the accuracy of all where protocols decide first.
func (t *Task) Figures(answers []tabular.Answer) []tabular.Figure {
	var tested, sure, rightWhenSure, withProtocols float64
	protocols := t.Table.Column(ByProtocolColumn)
	for i, a := range answers {
		if a.Confidence == 0 {
			continue
		}
		answer, truth := t.Classes[a.Class], t.Classes[t.Labels[i]]
		if tested++; a.Confidence > Sure {
			sure, rightWhenSure = sure+1, rightWhenSure+oneIf(answer == truth)
		}
		if protocols < 0 {
			withProtocols = math.NaN()
		} else if s, _ := Parse(t.Table.Text(t.Rows[i], protocols)); s != Unknown { // an empty cell is no service
			answer = s.String()
		}
		withProtocols += oneIf(answer == truth)
	}
	return []tabular.Figure{{Name: "sure", Value: sure / tested}, {Name: "accuracy_when_sure", Value: rightWhenSure / sure}, {Name: "with_protocols", Value: withProtocols / tested}}
}
