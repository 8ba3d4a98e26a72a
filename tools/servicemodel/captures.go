package main

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/mos"
	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/pipeline"
	"github.com/qoescope/qoescope/internal/service"
	"github.com/qoescope/qoescope/internal/subscriber"
	"github.com/qoescope/qoescope/internal/table"
)

const (
	// A capture's small flows are mostly the device's background, which the label doesn't describe.
	leastByteShare = 0.05
	fewestPackets  = 8
)

// A witness keeps the evidence that the pipeline would classify each flow by.
type witness struct {
	mutex sync.Mutex
	flows []service.Evidence
}

func (w *witness) Classify(e *service.Evidence) service.Verdict {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.flows = append(w.flows, *e)
	return service.Verdict{}
}

func (*witness) Add(*pipeline.Record) error { return nil }
func (*witness) Complete(packet.Time) error { return nil }

func bytesOf(e *service.Evidence) uint64 {
	return e.Features.Bytes(flow.Up) + e.Features.Bytes(flow.Down)
}

// flowsOf returns a capture's flows that are long enough to judge, largest first.
func flowsOf(path string) ([]service.Evidence, error) {
	curves, err := mos.DefaultModel()
	if err != nil {
		return nil, err
	}
	stream, err := packet.OpenStream([]packet.Input{{Name: path, Open: func() (io.ReadCloser, error) { return os.Open(path) }}})
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	w := &witness{}
	config := pipeline.Config{Directory: subscriber.NewDirectory(nil), Classifier: w, Curves: curves, MaxFlows: pipeline.DefaultMaxFlows}
	if _, err := pipeline.Run(context.Background(), config, stream, w); err != nil {
		return nil, err
	}
	slices.SortFunc(w.flows, func(a, b service.Evidence) int {
		return cmp.Or(cmp.Compare(bytesOf(&b), bytesOf(&a)), a.Client.Compare(b.Client), a.Server.Compare(b.Server))
	})
	return slices.DeleteFunc(w.flows, func(e service.Evidence) bool {
		return e.Features.Packets(flow.Up)+e.Features.Packets(flow.Down) < fewestPackets || e.Server.Port() == 53 || e.Server.Addr().IsMulticast()
	}), nil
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

func readApps(data string) (samples []sample, err error) {
	folder := filepath.Join(data, "captures", "apps")
	err = eachRow(filepath.Join(folder, "labels.csv"), []string{"file", "service_type", "holds_service"}, func(cells []string) error {
		label, err := service.Parse(cells[1])
		if err != nil || cells[2] == "no" {
			return err
		}
		flows, err := flowsOf(filepath.Join(folder, cells[0]))
		var total uint64
		for i := range flows {
			total += bytesOf(&flows[i])
		}
		for i := range flows {
			// A label that the flow's transport rules out belongs to its neighbours, as a call's does to its signalling.
			if e := &flows[i]; float64(bytesOf(e)) >= leastByteShare*float64(total) && slices.Contains(e.Plausible(), label) {
				samples = append(samples, sample{service.Example{Features: e.Features, Service: label}, cells[0], e.Plausible()})
			}
		}
		return err
	})
	return samples, err
}

// readLab adds long transfers, of which the public captures have none. Each emulated line is a source.
func readLab(data string) (samples []sample, err error) {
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
	flows, err := flowsOf(path + ".pcap.zst")
	for _, line := range lines {
		for _, e := range flows {
			if e.Client.Addr() == line.Subscriber && (line.Workload == "download" || line.Workload == "upload") {
				samples = append(samples, sample{Example: service.Example{Features: e.Features, Service: service.FileSharing}, source: line.Name})
			}
		}
	}
	return samples, err
}
