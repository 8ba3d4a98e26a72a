package main

import (
	"context"
	"encoding/json"
	"io"
	"math"
	"net/netip"
	"os"
	"path/filepath"

	"github.com/qoescope/qoescope/internal/corpus"
	"github.com/qoescope/qoescope/internal/mos"
	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/pipeline"
	"github.com/qoescope/qoescope/internal/service"
	"github.com/qoescope/qoescope/internal/subscriber"
	"github.com/qoescope/qoescope/internal/table"
)

func isUnlabelled(f *corpus.Flow) bool { return f.Label == service.Unknown }

// flowsOf returns a capture's flows that have a share of its bytes.
func flowsOf(source corpus.Source, share float64) (flows []*corpus.Flow, err error) {
	config := pipeline.Config{Directory: subscriber.NewDirectory(nil), Classifier: &service.Classifier{NeverGuesses: true}, MaxFlows: pipeline.DefaultMaxFlows, PaperFeatures: true, KeepsOpenings: true}
	if config.Curves, err = mos.DefaultModel(); err != nil {
		return nil, err
	}
	if config.Classifier.Catalogue, err = service.NewCatalogue(); err != nil {
		return nil, err
	}
	stream, err := packet.OpenStream([]packet.Input{{Name: source.Path, Open: func() (io.ReadCloser, error) { return os.Open(source.Path) }}})
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	sample := corpus.Sample{Limit: math.MaxInt}
	err = source.Read(config.Classifier, share, func(sink pipeline.Sink) error {
		_, err := pipeline.Run(context.Background(), config, stream, sink)
		return err
	}, sample.Add)
	return sample.Flows, err
}

// eachRow calls visit with the cells of the named columns, for each row of a table.
func eachRow(path string, columns []string, visit func(cells []string) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // it was only read
	rows, err := table.NewReader(table.Source{Name: path, In: file}, columns...)
	if err != nil {
		return err
	}
	indexes, cells := make([]int, len(columns)), make([]string, len(columns))
	for i, name := range columns {
		indexes[i] = rows.Column(name)
	}
	for {
		if more, err := rows.Next(); !more {
			return err
		}
		for i, index := range indexes {
			cells[i] = rows.Text(index)
		}
		if err := visit(cells); err != nil {
			return rows.Errorf(-1, "%w", err)
		}
	}
}

func readApps(data string) (all []*corpus.Flow, err error) {
	folder := filepath.Join(data, "captures", "apps")
	err = eachRow(filepath.Join(folder, "labels.csv"), []string{"file", "service_type", "holds_service"}, func(cells []string) error {
		label, err := service.Parse(cells[1])
		if err != nil || cells[2] == "no" {
			return err
		}
		flows, err := flowsOf(corpus.Source{Path: filepath.Join(folder, cells[0]), Label: label}, corpus.DefaultShare)
		for _, f := range flows {
			f.Capture, all = cells[0], append(all, f)
		}
		return err
	})
	return all, err
}

// readLab adds long transfers, of which the public captures have none. Each emulated line is a source.
func readLab(data string) (transfers []*corpus.Flow, err error) {
	path := filepath.Join(data, "lab", "isp")
	text, err := os.ReadFile(path + ".truth.json")
	if err != nil {
		return nil, err
	}
	var lines []struct {
		Name, Workload string
		Subscriber     netip.Addr
	}
	if err := json.Unmarshal(text, &lines); err != nil {
		return nil, err
	}
	flows, err := flowsOf(corpus.Source{Path: path + ".pcap.zst", Label: service.FileSharing}, 0)
	for _, line := range lines {
		for _, f := range flows {
			if f.Client.Addr() == line.Subscriber && (line.Workload == "download" || line.Workload == "upload") {
				f.Capture, transfers = line.Name, append(transfers, f)
			}
		}
	}
	return transfers, err
}
