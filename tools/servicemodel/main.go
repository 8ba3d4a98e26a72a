// Command servicemodel rebuilds the default service model from labelled captures and
// packet series. With -scores it also compares the feature sets on sources that were held out.
//
// Usage, from the repository's root: go run ./tools/servicemodel [-scores] DATA
// DATA holds captures/apps, captures/flows/packets and lab.
package main

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"

	"github.com/qoescope/qoescope/internal/corpus"
	"github.com/qoescope/qoescope/internal/learn/method"
	"github.com/qoescope/qoescope/internal/learn/tabular"
	"github.com/qoescope/qoescope/internal/service"
)

const (
	output    = "internal/service/default.model"
	trainedOn = "flows of public captures and packet series, model-labelled from each application's name, and of emulated lines"
)

var forest = method.Settings{Method: method.Forest, Trees: 64, Seed: 1}

type sources struct{ apps, lab, series []*corpus.Flow }

func main() {
	wantsScores := flag.Bool("scores", false, "also compare the feature sets")
	if flag.Parse(); flag.NArg() != 1 {
		log.Fatal("usage: go run ./tools/servicemodel [-scores] DATA")
	}
	all, err := read(flag.Arg(0))
	if err != nil {
		log.Fatal(err)
	}
	file, err := all.build()
	if err == nil {
		err = os.WriteFile(output, file, 0o644)
	}
	if fmt.Printf("%d flows, %d bytes\n", len(all.chosen()), len(file)); err == nil && *wantsScores {
		err = all.printScores(os.Stdout)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func read(data string) (*sources, error) {
	apps, appsErr := readApps(data)
	lab, labErr := readLab(data)
	series, seriesErr := readSeries(data)
	return &sources{apps, lab, series}, errors.Join(appsErr, labErr, seriesErr)
}

// isSignalling knows a call's or a game's web flows, which took its label only by being in its capture.
func isSignalling(f *corpus.Flow) bool {
	return f.IsWeb() && slices.Contains([]service.Service{service.VoiceCall, service.MeetingVideo, service.OnlineGame}, f.Label)
}

// chosen takes only a few of each kind of series, since they are much alike. All their live audio is in one VPN, which a model would learn instead.
func (s *sources) chosen() []*corpus.Flow {
	const few = 8
	kinds, flows := map[string][]*corpus.Flow{}, slices.Concat(s.apps, s.lab)
	kindOf := func(f *corpus.Flow) string {
		set, _, _ := strings.Cut(f.Capture, "/")
		return set + f.Label.String()
	}
	for _, f := range s.series {
		kinds[kindOf(f)] = append(kinds[kindOf(f)], f)
	}
	for _, f := range s.series {
		if alike := kinds[kindOf(f)]; f.Label != service.LiveAudio && slices.Index(alike, f)*few%len(alike) < few {
			flows = append(flows, f)
		}
	}
	return slices.DeleteFunc(flows, isSignalling)
}

func taskOf(flows []*corpus.Flow, set service.FeatureSet, group string) (*service.Task, error) {
	return service.NewTask(corpus.Table(trainedOn, flows, set), set, tabular.Roles{Label: "service", Group: group})
}

func train(flows []*corpus.Flow) (*service.Model, error) {
	task, err := taskOf(flows, service.Shape, "")
	if err != nil {
		return nil, err
	}
	return task.Train(forest, 0, nil)
}

func (s *sources) build() ([]byte, error) {
	model, err := train(s.chosen())
	if err != nil {
		return nil, err
	}
	var file bytes.Buffer
	err = model.Write(&file)
	return file.Bytes(), err
}
