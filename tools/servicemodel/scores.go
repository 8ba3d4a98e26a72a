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
		confusion, right := learn.NewConfusion(len(task.Classes)), 0.0
		for i, f := range flows {
			if class := results[0].Answers[i].Class; slices.Contains(counted, f) {
				if confusion[task.Labels[i]][class]++; f.ByProtocol == f.Label || f.ByProtocol == service.Unknown && class == task.Labels[i] {
					right++
				}
			}
		}
		accuracy := confusion.Accuracy()
		mean = figures{mean.accuracy + accuracy/seeds, min(mean.least, accuracy), max(mean.most, accuracy), mean.f1 + confusion.Macro().F1/seeds, mean.withProtocols + right/float64(len(counted))/seeds}
	}
	return mean, nil
}

// scoreDefault builds the default model without each fold's captures, and tries it on their flows that no protocol
// gives away. It returns the share that it answers for, and that it is then right in.
func (s *sources) scoreDefault() (answered, right float64, err error) {
	labels, captures := make([]int, len(s.apps)), make([]string, len(s.apps))
	for i, f := range s.apps {
		labels[i], captures[i] = int(f.Label), f.Capture
	}
	var tried float64
	for trial := range folds * seeds {
		training, test := learn.Split(learn.Folds(labels, captures, folds, uint64(1+trial/folds)), trial%folds)
		model, err := train((&sources{learn.Pick(s.apps, training), s.lab, s.series}).chosen())
		if err != nil {
			return 0, 0, err
		}
		for _, f := range learn.Pick(s.apps, test) {
			if f.ByProtocol != service.Unknown {
				continue
			}
			tried++
			if guess := model.Guess(f.Evidence); guess == f.Label {
				answered, right = answered+1, right+1
			} else if guess != service.Unknown {
				answered++
			}
		}
	}
	return answered / tried, right / answered, nil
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
	answered, right, err := s.scoreDefault()
	fmt.Fprintf(out, "The default model answers for %.3f of held-out flows that no protocol gives away, and is right in %.3f of those.\n", answered, right)
	return err
}
