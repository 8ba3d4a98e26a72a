package console

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/qoescope/qoescope/internal/radio"
	"github.com/qoescope/qoescope/internal/report"
	"github.com/qoescope/qoescope/internal/server/train"
	"github.com/qoescope/qoescope/internal/store"
	"github.com/qoescope/qoescope/internal/table"
	"github.com/qoescope/qoescope/internal/view"
)

const mostBars = 8

func (v *visit) forecast() error {
	v.Title, v.Subtitle = "Browsing forecast", "The share of a day's page delays that will be slow."
	days, err := v.Models.Forecasts(v.ctx)
	if err != nil || len(days) == 0 {
		return cmp.Or(err, v.explainNoModel(train.KQI, "There is no forecast yet.", "It is made each night from the page loads of a mirror port, of captures or of POST /api/v1/pages, once there are two days of them."))
	}
	day, pairs := days[0], []string{}
	for _, other := range days {
		if pairs = append(pairs, other[0].Day, other[0].Day); other[0].Day == v.query.Get("day") {
			day = other
		}
	}
	v.offer(v.menuOf("Day", "day", pairs...))
	risks := report.Bars{Unit: report.Share}
	for _, f := range day[:min(len(day), mostBars)] {
		risks.Items = append(risks.Items, report.Bar{Text: f.Name, Value: f.Risk})
	}
	quality, err := v.quality(train.KQI)
	quality.Note += outcomeOf(days)
	shown, links := paged(&v.place, day[min(v.offset, len(day)):])
	t := &report.Table{
		Columns: []table.Column{{Name: day[0].By}, {Name: "risk", Kind: table.NumberKind}, {Name: "yesterday", Kind: table.NumberKind}, {Name: "actual", Kind: table.NumberKind}, {Name: "samples", Kind: table.IntegerKind}, {Name: "drivers"}},
		Rows: rowsOf(shown, func(f *train.Forecast) []table.Cell {
			return []table.Cell{table.Text(f.Name), table.Number(f.Risk), optional(f.Yesterday), optional(f.Actual), table.Integer(uint64(f.Samples)), table.Text(f.Drivers)}
		}),
	}
	v.add(report.Card{Title: "The highest risks on " + day[0].Day, IsHalf: true, Figure: risks}, quality)
	v.addPaged(report.Card{Title: "What drives each", Figure: v.link(t, "group", store.Groups), Links: []report.Link{export("/forecasts", "day", day[0].Day, "limit", fmt.Sprint(mostExported))}}, links)
	return err
}

// outcomeOf compares the forecasts whose day is over with the plainest one.
func outcomeOf(days [][]train.Forecast) string {
	var count, off, plainOff float64
	for _, f := range slices.Concat(days...) {
		if f.Actual != nil && f.Yesterday != nil {
			count, off, plainOff = count+1, off+math.Abs(f.Risk-*f.Actual), plainOff+math.Abs(*f.Yesterday-*f.Actual)
		}
	}
	if count == 0 {
		return ""
	}
	return fmt.Sprintf(" Its %.0f past forecasts were off by %.1f points on average, and “as the day before” by %.1f.", count, 100*off/count, 100*plainOff/count)
}

func (v *visit) radio() error {
	v.offerRange()
	sessions, err := v.Store.Sessions(v.ctx, v.asked, "", v.listing())
	model, _, modelErr := v.Models.Radio(v.ctx)
	if err = cmp.Or(err, modelErr); err != nil || model == nil {
		return cmp.Or(err, v.explainNoModel(train.Radio, "There is no radio model yet.", "Send counters to POST /api/v1/counters, and ratings of 20 sessions or more to POST /api/v1/ratings."))
	}
	quality, err := v.quality(train.Radio)
	sessions, links := paged(&v.place, sessions)
	v.add(quality, countersOf(model))
	v.addPaged(report.Card{Title: "Sessions", Note: "The worst first.", Links: []report.Link{v.exportRange("/radio", "limit", fmt.Sprint(mostExported))}, Figure: &report.Table{
		Columns: view.PredictionColumns(), Rows: rowsOf(sessions, view.PredictionCells), Shown: []string{"session", "ue", "mos", "confidence", "start", "samples", "lacks"},
		Empty: "No session ended in this range. Widen it, or send counters to POST /api/v1/counters.",
	}}, links)
	return err
}

func countersOf(model *radio.Model) report.Card {
	card := report.Card{Title: "What drives it", Note: "The counters that it reads.", IsHalf: true, Figure: report.List(model.Needs())}
	bars := report.Bars{Unit: report.Share}
	for _, counter := range model.Needs() {
		bars.Items = append(bars.Items, report.Bar{Text: table.Printable(counter), Value: model.Shares[counter]})
	}
	slices.SortStableFunc(bars.Items, func(a, b report.Bar) int { return cmp.Compare(b.Value, a.Value) })
	if bars.Items = bars.Items[:min(len(bars.Items), mostBars)]; model.Shares != nil {
		card.Note, card.Figure = "Each counter's share of what tells its ratings apart.", bars
	}
	return card
}

func (v *visit) tiers() error {
	v.Subtitle = "How much each subscriber consumes, from a week of use."
	sizes, err := v.Store.TierSizes(v.ctx)
	if err != nil || len(sizes) == 0 {
		return cmp.Or(err, v.explainNoModel(train.Tier, "There are no tiers yet.", "They are found each week, from any source's traffic of 20 subscribers or more."))
	}
	bars, pairs := report.Bars{Unit: report.Number}, []string{"", "All tiers"}
	for _, s := range sizes {
		bars.Items, pairs = append(bars.Items, report.Bar{Text: s.Tier, Address: v.elsewhere(v.path, "tier", s.Tier), Value: float64(s.Subscribers)}), append(pairs, s.Tier, s.Tier)
	}
	v.offer(v.menuOf("Tier", "tier", pairs...))
	tiers, err := v.Store.Tiers(v.ctx, store.Filter{Name: v.query.Get("subscriber")}, v.query.Get("tier"), v.listing())
	quality, qualityErr := v.quality(train.Tier)
	tiers, links := paged(&v.place, tiers)
	v.add(report.Card{Title: "Subscribers in each tier", IsHalf: true, Figure: bars}, quality)
	v.addPaged(report.Card{
		Title: "What drives each", Links: []report.Link{export("/tiers", "tier", v.query.Get("tier"), "limit", fmt.Sprint(mostExported))},
		Figure: v.link(&report.Table{Columns: view.TierColumns(), Rows: rowsOf(tiers, view.TierCells), Shown: []string{"subscriber", "tier", "confidence", "why"}, Empty: "Nobody matches."}, "subscriber", store.Subscribers),
	}, links)
	return cmp.Or(err, qualityErr)
}
