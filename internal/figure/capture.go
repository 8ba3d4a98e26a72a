package figure

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/mos"
	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/pipeline"
	"github.com/qoescope/qoescope/internal/report"
	"github.com/qoescope/qoescope/internal/service"
	"github.com/qoescope/qoescope/internal/view"
)

const mostPeriods = 400

// A Capture watches a run beside the sink that writes its result.
type Capture struct {
	pipeline.Sink
	digest view.Digest

	mutex       sync.Mutex
	step        packet.Time
	first, last packet.Time // of the slices
	periods     map[packet.Time]*[service.Count]mos.Tally
}

// Add passes the record on.
func (c *Capture) Add(r *pipeline.Record) error {
	c.digest.Count(r)
	return c.Sink.Add(r)
}

// Scored is the run's. Periods double in length until a chart holds them.
func (c *Capture) Scored(_ *flow.Flow, s service.Service, conditions *flow.Conditions, score mos.Score) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.periods == nil {
		c.periods, c.step, c.first, c.last = map[packet.Time]*[service.Count]mos.Tally{}, packet.Time(0).Add(flow.SliceLength), math.MaxInt64, math.MinInt64
	}
	for c.first, c.last = min(c.first, conditions.Start), max(c.last, conditions.Start); c.last/c.step-c.first/c.step >= mostPeriods; c.step *= 2 {
		short := c.periods
		c.periods = map[packet.Time]*[service.Count]mos.Tally{}
		for at, tallies := range short {
			for kind := range tallies {
				c.period(at / 2)[kind].Merge(&tallies[kind])
			}
		}
	}
	c.period(conditions.Start / c.step)[s].Add(&score, conditions)
}

func (c *Capture) period(at packet.Time) *[service.Count]mos.Tally {
	if c.periods[at] == nil {
		c.periods[at] = new([service.Count]mos.Tally)
	}
	return c.periods[at]
}

func (c *Capture) line(name string, kinds ...service.Service) report.Line {
	line := report.Line{Name: name}
	for at := c.first / c.step; at <= c.last/c.step; at++ {
		var sum mos.Tally
		for _, kind := range kinds {
			sum.Merge(&c.period(at)[kind])
		}
		line.Values = append(line.Values, sum.Total().MOS)
	}
	return line
}

// timeline draws the services that had the most use.
func (c *Capture) timeline() report.Card {
	use := map[service.Service]time.Duration{}
	for _, tallies := range c.periods {
		for kind := range service.Count {
			if scored := tallies[kind].ScoredTime(); scored > 0 {
				use[kind] += scored
			}
		}
	}
	kinds := slices.SortedFunc(maps.Keys(use), func(a, b service.Service) int { return cmp.Or(cmp.Compare(use[b], use[a]), cmp.Compare(a, b)) })
	t := report.Timeline{From: (c.first / c.step * c.step).UTC(), Step: c.step.Sub(0), Unit: report.Score, Low: 1, High: 5, Lines: []report.Line{c.line("all", kinds...)}}
	for _, kind := range first(kinds, report.MostLines-1) {
		t.Lines = append(t.Lines, c.line(report.Words(kind.String()), kind))
	}
	return report.Card{Title: "MOS over time", Note: "The most used services. Times are in UTC.", Figure: t}
}

// Cards says who suffers, why and when.
func (c *Capture) Cards(stats pipeline.Stats) []report.Card {
	const mostSufferers = 100
	all := c.digest.All()
	packets := view.PacketsLine(stats, all.Missed)
	if all.Flows == 0 {
		return []report.Card{lead(view.NoPackets, packets)}
	}
	sufferers, judged := c.digest.Sufferers()
	verdict := report.Notice{Text: "No subscriber has enough measured traffic to judge.", Detail: fmt.Sprintf("From %s to %s UTC. %s", all.First.UTC().Format(time.DateTime), all.Last.UTC().Format(time.DateTime), packets)}
	if len(sufferers.Rows) > 0 {
		verdict.Text = fmt.Sprintf("Subscribers who suffer: %s of %s judged.", grouped(len(sufferers.Rows)), grouped(judged))
	} else if judged > 0 {
		verdict.Grade, verdict.Text = report.Good, fmt.Sprintf("Nobody suffers, of %s judged.", grouped(judged))
	}
	cards := []report.Card{{Figure: verdict}, {Figure: report.Tiles{
		{Label: "MOS", Value: report.Score.Of(all.MOS()), Grade: report.GradeOf(all.MOS()), Note: report.Share.Of(all.ScoredShare()) + " of the traffic was scored"},
		{Label: "Traffic", Value: report.Bytes(float64(all.TotalBytes())), Note: "flows: " + grouped(all.Flows)},
		{Label: "Unanswered connections", Value: grouped(all.Connections.Bad), Note: "of " + grouped(all.Connections.All)},
		{Label: "Failed DNS lookups", Value: grouped(all.DNSQueries.Bad), Note: "of " + grouped(all.DNSQueries.All)},
	}}}
	if len(sufferers.Rows) > 0 {
		cards = append(cards, report.Card{Title: "Who suffers", Note: fmt.Sprintf("The worst first, up to %d, each with their worst service.", mostSufferers), Figure: &report.Table{Columns: sufferers.Columns, Rows: first(sufferers.Rows, mostSufferers)}})
	}
	if c.periods != nil {
		cards = append(cards, c.timeline())
	}
	services := c.digest.Services()
	return append(cards, report.Card{Title: "Services", Figure: &report.Table{
		Columns: services.Columns, Rows: services.Rows, Shown: []string{"service", "mos", "cause", "side", "rtt_ms", "loss", "throughput_kbps", "bytes_down", "bytes_up", "flows", "scored_s"},
	}})
}
