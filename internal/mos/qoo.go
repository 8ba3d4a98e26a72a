package mos

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/service"
	"github.com/qoescope/qoescope/internal/table"
)

// A band runs from the value that scores 100 to the one that scores 0. The zero band requires nothing.
type band struct{ optimal, unacceptable float64 }

// The metrics that can be required: the round trip's median and its tail, loss and rate.
const (
	medianMetric = 0
	p99Metric    = 3
	lossMetric   = 1 + len(flow.Tail{})
	rateMetric   = lossMetric + 1
)

var metricNames = [...]string{"rtt_ms", "rtt_p90_ms", "rtt_p95_ms", "rtt_p99_ms", "rtt_p999_ms", "loss", "throughput_kbps"}

// A Requirement is what a service asks of a network, in the terms of the IETF's Quality of Outcome.
type Requirement [len(metricNames)]band

// Requirements has one for each service.
type Requirements [service.Control]Requirement

func needs(median, p99, loss band, kbps float64) Requirement {
	return Requirement{medianMetric: median, p99Metric: p99, lossMetric: loss, rateMetric: {unacceptable: kbps}}
}

var defaultRequirements = Requirements{
	service.VoiceCall:      needs(band{180, 680}, band{300, 900}, band{0.01, 0.1}, 24),
	service.MeetingVideo:   needs(band{100, 600}, band{200, 800}, band{0.005, 0.08}, 300),
	service.OnlineGame:     needs(band{40, 250}, band{80, 400}, band{0.002, 0.06}, 100),
	service.OnDemandVideo:  needs(band{100, 1000}, band{400, 2500}, band{0.005, 0.08}, 700),
	service.LiveVideo:      needs(band{80, 600}, band{300, 1500}, band{0.003, 0.05}, 700),
	service.OnDemandAudio:  needs(band{200, 2000}, band{800, 4000}, band{0.02, 0.15}, 32),
	service.LiveAudio:      needs(band{150, 1500}, band{600, 3000}, band{0.01, 0.12}, 32),
	service.WebBrowsing:    needs(band{50, 600}, band{200, 1500}, band{0.002, 0.08}, 1000),
	service.InstantMessage: needs(band{150, 1500}, band{500, 3000}, band{0.02, 0.2}, 32),
	service.Location:       needs(band{80, 1000}, band{300, 2000}, band{0.005, 0.1}, 300),
	service.FileSharing:    needs(band{100, 1000}, band{400, 2500}, band{0.001, 0.05}, 1000),
	service.Unknown:        needs(band{100, 800}, band{300, 2000}, band{0.005, 0.1}, 300),
}

// Outcome returns the lowest of the metrics' scores, from 0 to 100, or NaN if none that is required
// was measured. A percentile that is not known takes the one below it, which is the best that it can be.
func (r *Requirement) Outcome(m Metrics, tail flow.Tail) float64 {
	lowest := math.Inf(1)
	count := func(b band, value float64) {
		if b.unacceptable > 0 && value >= 0 {
			lowest = min(lowest, (b.unacceptable-value)/(b.unacceptable-b.optimal))
		}
	}
	for i, rtt := 0, m.RTT; i < lossMetric; i++ {
		if i > 0 {
			rtt = max(rtt, tail[i-1])
		}
		if rtt > 0 {
			count(r[i], float64(rtt)/float64(time.Millisecond))
		}
	}
	count(r[lossMetric], m.Loss)
	switch least := r[rateMetric].unacceptable; {
	case m.Kbps < least:
		return 0
	case math.IsInf(lowest, 1) && (least == 0 || math.IsNaN(m.Kbps)):
		return math.NaN()
	}
	return 100 * min(max(lowest, 0), 1)
}

// Read replaces the requirements of the services that a table names.
func (all *Requirements) Read(src table.Source) error {
	rows, err := table.NewReader(src, "service", "metric", "optimal", "unacceptable")
	if err != nil {
		return err
	}
	var given Requirements
	for {
		if more, err := rows.Next(); !more {
			if err == nil && given == (Requirements{}) {
				return fmt.Errorf("%s: it holds no requirement; give a row for each", src.Name)
			}
			for s := range all {
				all[s] = cmp.Or(given[s], all[s])
			}
			return err
		}
		if err := given.readRow(rows); err != nil {
			return err
		}
	}
}

func (all *Requirements) readRow(rows *table.Reader) error {
	s, err := service.ParseScored(rows.Text(rows.Column("service")))
	if err != nil {
		return rows.Errorf(rows.Column("service"), "%w", err)
	}
	name := rows.Text(rows.Column("metric"))
	metric := slices.IndexFunc(metricNames[:], func(known string) bool { return table.Fold(known) == table.Fold(name) })
	if metric < 0 {
		return rows.Errorf(rows.Column("metric"), "%q is not a metric; use one of %s", name, strings.Join(metricNames[:], ", "))
	}
	if all[s][metric] != (band{}) {
		return rows.Errorf(-1, "%s has %s twice; remove one", s, name)
	}
	b, last := &all[s][metric], rows.Column("unacceptable")
	if b.optimal, err = readMetric(rows, rows.Column("optimal"), metric == lossMetric); err == nil {
		b.unacceptable, err = readMetric(rows, last, metric == lossMetric)
	}
	switch {
	case err != nil:
		return err
	case metric == rateMetric && !(b.unacceptable > 0):
		return rows.Errorf(last, "a rate passes or fails; give the rate below which it fails")
	case metric == rateMetric:
		b.optimal = 0
	case !(b.optimal < b.unacceptable):
		return rows.Errorf(last, "it must be above the optimal value; give both")
	}
	return nil
}
