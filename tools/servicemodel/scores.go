package main

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/qoescope/qoescope/internal/corpus"
	"github.com/qoescope/qoescope/internal/learn"
	"github.com/qoescope/qoescope/internal/learn/method"
	"github.com/qoescope/qoescope/internal/learn/tabular"
	"github.com/qoescope/qoescope/internal/service"
)

const folds, seeds = 10, 10

// unseenHalf returns the flows of every other capture of each service, in the order of their names' hashes.
// The features were chosen by their scores on the rest alone.
func unseenHalf(flows []*corpus.Flow) []*corpus.Flow {
	var captures [service.Count][]string
	for _, f := range flows {
		captures[f.Label] = append(captures[f.Label], f.Capture)
	}
	for s := range captures {
		slices.SortFunc(captures[s], func(a, b string) int {
			return cmp.Compare(crc32.ChecksumIEEE([]byte(a)), crc32.ChecksumIEEE([]byte(b)))
		})
		captures[s] = slices.Compact(captures[s])
	}
	return slices.DeleteFunc(slices.Clone(flows), func(f *corpus.Flow) bool { return slices.Index(captures[f.Label], f.Capture)%2 == 0 })
}

type figures struct{ accuracy, least, most, f1, withProtocols float64 }

// score does what service evaluate does, with several seeds, and counts some of the flows.
func score(flows, counted []*corpus.Flow, set service.FeatureSet, group string) (mean figures, err error) {
	task, err := taskOf(flows, set, group)
	if err != nil {
		return mean, err
	}
	mean.least = 1
	for seed := uint64(1); seed <= seeds; seed++ {
		results, err := task.Evaluate([]method.Settings{method.Settings{Method: method.Forest, Seed: seed}.Completed(len(flows))}, tabular.Protocol{Folds: folds, Seed: seed}, nil)
		if err != nil {
			return mean, err
		}
		confusion, answers := learn.NewConfusion(len(task.Classes)), results[0].Answers
		for i, f := range flows {
			if slices.Contains(counted, f) {
				confusion[task.Labels[i]][answers[i].Class]++
			} else {
				answers[i] = tabular.Answer{}
			}
		}
		accuracy := confusion.Accuracy()
		mean = figures{mean.accuracy + accuracy/seeds, min(mean.least, accuracy), max(mean.most, accuracy), mean.f1 + confusion.Macro().F1/seeds, mean.withProtocols + task.Figures(answers)[2].Value/seeds}
	}
	return mean, nil
}

// outcomes count flows that analyze would get right, get wrong, and call unknown.
type outcomes struct{ right, wrong, unknown float64 }

func (o *outcomes) add(answer, truth service.Service) {
	switch answer {
	case truth:
		o.right++
	case service.Unknown:
		o.unknown++
	default:
		o.wrong++
	}
}

func (o outcomes) String() string {
	all := o.right + o.wrong + o.unknown
	return fmt.Sprintf("%.3f right, %.3f wrong, %.3f unknown", o.right/all, o.wrong/all, o.unknown/all)
}

// scoreDefault builds the default model without each fold's captures. It counts all their flows, and those that no protocol gives away.
func (s *sources) scoreDefault() (all, byModel outcomes, err error) {
	labels, captures := make([]int, len(s.apps)), make([]string, len(s.apps))
	for i, f := range s.apps {
		labels[i], captures[i] = int(f.Label), f.Capture
	}
	for trial := range folds * seeds {
		training, test := learn.Split(learn.Folds(labels, captures, folds, uint64(1+trial/folds)), trial%folds)
		model, err := train((&sources{learn.Pick(s.apps, training), s.lab, s.series}).chosen())
		if err != nil {
			return all, byModel, err
		}
		for _, f := range learn.Pick(s.apps, test) {
			answer := f.ByProtocol
			if answer == service.Unknown {
				answer = model.Guess(f.Evidence)
				byModel.add(answer, f.Label)
			}
			all.add(answer, f.Label)
		}
	}
	return all, byModel, nil
}

func (s *sources) printScores(out io.Writer) error {
	fmt.Fprintln(out, "| Flows | Held out | Count | Features | Accuracy | Range | Macro-F1 | With protocols |\n|---|---|--:|---|--:|---|--:|--:|")
	for _, row := range []struct {
		name, group    string
		flows, counted []*corpus.Flow
	}{
		{"captures", "capture", s.apps, s.apps}, {"their unseen half", "capture", s.apps, unseenHalf(s.apps)},
		{"packet series", "capture", s.series, s.series}, {"packet series", "app", s.series, s.series},
	} {
		for _, set := range service.FeatureSets() {
			f, err := score(row.flows, row.counted, set, row.group)
			if err != nil {
				return err
			}
			fmt.Fprintf(out, "| %s | %s | %d | `%s` | %.3f | %.2f to %.2f | %.3f | %.3f |\n", row.name, row.group, len(row.counted), set, f.accuracy, f.least, f.most, f.f1, f.withProtocols)
		}
	}
	all, byModel, err := s.scoreDefault()
	fmt.Fprintf(out, "With the default model, held-out flows are %v. Those that reach it are %v.\n", all, byModel)
	return err
}
