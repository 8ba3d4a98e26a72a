package console

import (
	"fmt"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/mos"
	"github.com/qoescope/qoescope/internal/report"
	"github.com/qoescope/qoescope/internal/store"
	"github.com/qoescope/qoescope/internal/view"
)

// An outage is periods in a row in which nothing worked, and most attempts failed. It leaves nothing to score.
type outage struct {
	store.Range
	failures string
	isOver   bool
}

func (o *outage) finding(w witness) finding {
	f := finding{Grade: report.Poor, Text: "Failing: " + o.failures + ".", Detail: "It began by " + w.moment(o.From) + ", and nothing has worked since.", during: o.Range, order: store.MostFailures}
	if o.isOver {
		f.Text, f.Detail = fmt.Sprintf("It failed between %s and %s: %s.", w.moment(o.From), w.moment(o.To), o.failures), "It has worked since."
	}
	return f
}

func works(p *store.Point) bool { return p.MOS() >= mos.Poor && scoredTime(&p.Total) > 0 }

// outageIn returns the latest, or nil. One may have begun within the last period that worked, so that is looked at in fine steps.
func outageIn(series *store.Series, w witness) (*outage, error) {
	if n := len(series.Points); n > 0 && series.Step > flow.SliceLength && works(&series.Points[n-1]) {
		start := series.Points[n-1].Start
		fine, err := closeUp(w, store.Range{From: start, To: start.Add(series.Step)})
		if err != nil {
			return nil, err
		}
		if o, err := latestOutage(fine, w); err != nil || o != nil && !o.isOver {
			return o, err
		}
	}
	return latestOutage(series, w)
}

func latestOutage(series *store.Series, w witness) (*outage, error) {
	// One device that retries a dead server fails as often as a dead line does.
	const fewestServers, mostTried = 3, 5
	for end, tried := len(series.Points), 0; end > 0 && tried < mostTried; {
		var since flow.Slice
		start := end
		for ; start > 0 && !works(&series.Points[start-1]); start-- {
			since.Merge(&series.Points[start-1].Slice)
		}
		if view.Failures(&since) != "" {
			o := &outage{From: series.Points[start].Start, To: series.Points[end-1].Start.Add(series.Step), isOver: end < len(series.Points)}
			servers, err := w.silentServers(o.Range)
			if tried++; servers < fewestServers {
				since.Connections = flow.Count{}
			}
			if o.failures = view.Failures(&since); err != nil || o.failures != "" {
				return o, err
			}
		}
		end = start - 1
	}
	return nil, nil
}
