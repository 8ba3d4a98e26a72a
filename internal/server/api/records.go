package api

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/qoescope/qoescope/internal/quantity"
	"github.com/qoescope/qoescope/internal/server/train"
	"github.com/qoescope/qoescope/internal/store"
	"github.com/qoescope/qoescope/internal/table"
	"github.com/qoescope/qoescope/internal/view"
)

// OfSubscriber narrows a query to one.
type OfSubscriber struct {
	Subscriber string `query:"subscriber" doc:"A name, or an address."`
}

type flowsInput struct {
	Period
	Ranking
	OfService
	OfSubscriber
	Network string `query:"network" doc:"Only those to this server network."`
}

type pagesInput struct {
	Period
	Paging
	OfSubscriber
	Group string `query:"group"`
}

type sessionsInput struct {
	Period
	Paging
	UE string `query:"ue"`
}

type tiersInput struct {
	Paging
	OfSubscriber
	Tier string `query:"tier"`
}

type forecastsInput struct {
	Paging
	Day string `query:"day" format:"date" doc:"The default is the latest."`
}

func (a *API) addRecords() {
	registerTable(a, operation("GET /flows", "The flows behind a total"), view.StoredFlowColumns(), func(ctx context.Context, in *flowsInput) (*result, error) {
		asked, rangeErr := in.inSlices()
		f, filterErr := in.filter()
		err := cmp.Or(rangeErr, filterErr)
		if err != nil {
			return nil, err
		} else if f.Name, err = a.Subscriber(ctx, in.Subscriber, asked); err != nil {
			return nil, err
		}
		flows, err := a.Store.Flows(ctx, asked, f, in.Network, in.listing())
		return pageOf(&in.Paging, asked, flows, view.StoredFlowCells), err
	})
	registerTable(a, operation("GET /pages", "Page loads, the latest first"), view.StoredPageColumns(), func(ctx context.Context, in *pagesInput) (*result, error) {
		asked, err := in.inSlices()
		if err != nil {
			return nil, err
		}
		name, err := a.Subscriber(ctx, in.Subscriber, asked)
		if err != nil {
			return nil, err
		}
		pages, err := a.Store.Pages(ctx, asked, store.Filter{Name: name, Group: in.Group}, in.listing())
		return pageOf(&in.Paging, asked, pages, view.StoredPageCells), err
	})
	registerTable(a, operation("GET /radio", "Radio sessions' scores, the worst first"), view.PredictionColumns(), func(ctx context.Context, in *sessionsInput) (*result, error) {
		asked, err := in.inSlices()
		if err != nil {
			return nil, err
		}
		sessions, err := a.Store.Sessions(ctx, asked, a.Labels.Pseudonyms.Of(in.UE), in.listing())
		return pageOf(&in.Paging, asked, sessions, view.PredictionCells), err
	})
	registerTable(a, operation("GET /tiers", "Each subscriber's tier, as of the latest run"), view.TierColumns(), func(ctx context.Context, in *tiersInput) (*result, error) {
		const learntWithin = 14 * quantity.Day // a run is weekly, and reads a week
		now := time.Now()
		name, err := a.Subscriber(ctx, in.Subscriber, store.Range{From: now.Add(-learntWithin), To: now})
		if err != nil {
			return nil, err
		}
		tiers, err := a.Store.Tiers(ctx, store.Filter{Name: name}, in.Tier, in.listing())
		return pageOf(&in.Paging, store.Range{}, tiers, view.TierCells), err
	})
	registerTable(a, operation("GET /forecasts", "A day's risk of slow pages, and what happened"), forecastColumns, a.forecasts)
}

var forecastColumns = []table.Column{
	{Name: "day"}, {Name: "by"}, {Name: "name"}, {Name: "samples", Kind: table.IntegerKind}, {Name: "risk", Kind: table.NumberKind}, {Name: "yesterday", Kind: table.NumberKind},
	{Name: "actual", Kind: table.NumberKind}, {Name: "actual_samples", Kind: table.IntegerKind}, {Name: "drivers"},
}

func (a *API) forecasts(ctx context.Context, in *forecastsInput) (*result, error) {
	days, err := a.Models.Forecasts(ctx)
	var day []train.Forecast
	if at := slices.IndexFunc(days, func(day []train.Forecast) bool { return in.Day == "" || day[0].Day == in.Day }); at >= 0 {
		day = days[at]
	}
	return pageOf(&in.Paging, store.Range{}, day[min(in.Offset, len(day)):], func(f *train.Forecast) []table.Cell {
		return []table.Cell{
			table.Text(f.Day), table.Text(f.By), table.Text(f.Name), table.Integer(uint64(f.Samples)), figure(&f.Risk), figure(f.Yesterday), figure(f.Actual), table.Integer(uint64(f.ActualSamples)), table.Text(f.Drivers),
		}
	}), err
}
