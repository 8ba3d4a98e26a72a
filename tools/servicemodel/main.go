// Command servicemodel rebuilds the default service model from labelled captures and
// packet series, and scores it on sources that it was not trained on.
//
// Usage, from the repository's root: go run ./tools/servicemodel DATA
// DATA holds captures/apps, captures/flows/packets and lab.
package main

import (
	"bytes"
	"fmt"
	"log"
	"math"
	"os"

	"github.com/qoescope/qoescope/internal/learn"
	"github.com/qoescope/qoescope/internal/learn/tree"
	"github.com/qoescope/qoescope/internal/service"
)

const (
	output    = "internal/service/default.model"
	trainedOn = "flows of public captures and packet series, model-labelled from each application's name, and of emulated lines"
	folds     = 10
)

var forest = tree.Config{Trees: 60, Seed: 1}

// A sample is a flow with the file or session that it came from.
type sample struct {
	service.Example
	source    string
	plausible []service.Service // nil for a packet series, which is trained on but not scored
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: go run ./tools/servicemodel DATA")
	}
	model, err := build(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	var file bytes.Buffer
	if err := model.Write(&file); err != nil {
		log.Fatal(err)
	}
	if err := os.WriteFile(output, file.Bytes(), 0o644); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%d flows, %d bytes, %v\n", model.Description.Rows, file.Len(), model.Description.Scores)
}

func build(data string) (*service.Model, error) {
	var samples []sample
	for _, read := range []func(string) ([]sample, error){readApps, readLab, readSeries} {
		more, err := read(data)
		if err != nil {
			return nil, err
		}
		samples = append(samples, more...)
	}
	model := train(samples)
	model.Description.TrainedOn, model.Description.Scores = trainedOn, crossValidate(samples)
	return model, nil
}

// train weighs a service by the root of its sources, and a service's sources equally, so that no one file teaches too much.
func train(samples []sample) *service.Model {
	rows, sources := map[string]float64{}, map[service.Service]float64{}
	for _, s := range samples {
		if rows[s.source]++; rows[s.source] == 1 {
			sources[s.Service]++
		}
	}
	examples := make([]service.Example, len(samples))
	for i, s := range samples {
		examples[i] = s.Example
		examples[i].Weight = 1 / rows[s.source] / math.Sqrt(sources[s.Service])
	}
	return service.Train(examples, forest)
}

// crossValidate holds out whole sources, and scores the captures' flows with their names hidden.
func crossValidate(samples []sample) map[string]float64 {
	groups, labels := make([]string, len(samples)), make([]int, len(samples))
	for i, s := range samples {
		groups[i], labels[i] = s.source, int(s.Service)
	}
	foldOf := learn.Folds(labels, groups, folds, forest.Seed)
	var scored, answered, right float64
	for fold := range folds {
		var kept []sample
		for i, s := range samples {
			if foldOf[i] != fold {
				kept = append(kept, s)
			}
		}
		model := train(kept)
		for i, s := range samples {
			if foldOf[i] != fold || s.plausible == nil {
				continue
			}
			scored++
			if guess := model.Guess(&s.Features, s.plausible); guess != service.Unknown {
				answered++
				if guess == s.Service {
					right++
				}
			}
		}
	}
	return map[string]float64{"held_out_flows": scored, "answered": answered / scored, "right_when_answered": right / answered}
}
