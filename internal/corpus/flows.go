package corpus

import (
	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/pipeline"
	"github.com/qoescope/qoescope/internal/service"
)

// DefaultShare is how much of a capture's bytes a flow needs to take its label. Smaller ones are mostly the device's background.
const DefaultShare = 0.05

// A Flow is one that a model can go by.
type Flow struct {
	*service.Evidence
	Capture, Subscriber, App string
	Start, End               packet.Time
	Size                     uint64
	// Label, and what the protocol or port says, are Unknown where there is none.
	Label, ByProtocol service.Service
}

// LabelMain labels the largest of a recording's flows, and those that have a share of their size.
func LabelMain(flows []*Flow, label service.Service, share float64) {
	var total, largest uint64
	for _, f := range flows {
		total, largest = total+f.Size, max(largest, f.Size)
	}
	for _, f := range flows {
		if f.Label = service.Unknown; f.Size == largest || float64(f.Size) >= share*float64(total) {
			f.Label = label
		}
	}
}

// Read calls play with a sink for a run that keeps openings, and hands the source's flows to take.
func (s Source) Read(rules *service.Classifier, share float64, play func(pipeline.Sink) error, take func(*Flow) error) error {
	var held []*Flow
	err := play(pipeline.Each(func(r *pipeline.Record) error {
		if r.Opening == nil || r.Service == service.Control {
			return nil
		}
		f := &Flow{Evidence: r.Opening, Capture: s.Path, Subscriber: r.Subscriber.String(), App: r.App, Start: r.First, End: r.Last, Size: r.TotalBytes(), ByProtocol: rules.ByProtocol(r.Opening)}
		if !s.ByName {
			held = append(held, f)
			return nil
		}
		if r.Source == service.ByName {
			f.Label = r.Service
		}
		return take(f)
	}))
	LabelMain(held, s.Label, share)
	for _, f := range held {
		if err == nil {
			err = take(f)
		}
	}
	return err
}
