package api

import (
	"cmp"
	"context"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/quantity"
	"github.com/qoescope/qoescope/internal/service"
	"github.com/qoescope/qoescope/internal/store"
	"github.com/qoescope/qoescope/internal/table"
	"github.com/qoescope/qoescope/internal/view"
)

// OfService narrows a query to one.
type OfService struct {
	Service string `query:"service" doc:"Count only this service's traffic, such as voice_call."`
}

func (o *OfService) filter() (store.Filter, error) {
	if o.Service == "" {
		return store.Filter{}, nil
	}
	kind, err := service.Parse(o.Service)
	if err != nil {
		return store.Filter{}, huma.Error400BadRequest(err.Error())
	}
	return store.Filter{Service: &kind}, nil
}

// Ranking says how a list is sorted.
type Ranking struct {
	Paging
	Sort     string `query:"sort" enum:"mos,bytes,failed_connections" default:"mos" doc:"Each puts the worst or the largest first."`
	Evidence int    `query:"min_scored_s" minimum:"0" maximum:"1000000000" doc:"Leave out what has fewer seconds of scored use."`
}

func (r *Ranking) listing() store.Listing {
	l := r.Paging.listing()
	l.Order, l.Evidence = store.Order(r.Sort), time.Duration(r.Evidence)*time.Second
	return l
}

type listInput struct {
	Period
	Ranking
	OfService
	Group  string `query:"group" doc:"Only the subscribers in this group."`
	Search string `query:"q" maxLength:"300" doc:"Only names that contain this, or the subscriber who has this address now."`
}

type oneInput struct {
	Period
	Written
	Name string `path:"name"`
}

type seriesInput struct {
	Period
	Written
	OfService
	By   string            `query:"by" enum:"subscriber,group,service,app,network" default:"service"`
	Name string            `query:"name" doc:"One of those. Without it, the series is of all traffic."`
	Step quantity.Duration `query:"step" doc:"A period's length, a multiple of 10s. It grows where finer totals have expired or would be over 5,000."`
}

func (a *API) addTotals() {
	for d, path := range map[store.Dimension]string{store.Subscribers: "/subscribers", store.Groups: "/groups", store.Services: "/services", store.Apps: "/apps", store.Networks: "/networks"} {
		registerTable(a, operation("GET "+path, "The totals of each "+string(d)), view.StoredColumns(d), func(ctx context.Context, in *listInput) (*result, error) { return a.list(ctx, d, in) })
		if d != store.Services {
			registerTable(a, operation("GET "+path+"/{name}", "One "+string(d)+"'s total, and then each service's"), view.BreakdownColumns(d), func(ctx context.Context, in *oneInput) (*result, error) {
				return a.one(ctx, d, in)
			})
		}
	}
	type overviewInput struct {
		Period
		Written
	}
	registerTable(a, operation("GET /overview", "The total of all traffic, and then each service's"), view.BreakdownColumns(store.Services), func(ctx context.Context, in *overviewInput) (*result, error) {
		return a.overview(ctx, &in.Period)
	})
	registerTable(a, operation("GET /series", "Totals over time"), view.PointColumns(), a.series)
}

func (a *API) list(ctx context.Context, d store.Dimension, in *listInput) (*result, error) {
	asked, rangeErr := in.asked()
	f, filterErr := in.filter()
	if err := cmp.Or(rangeErr, filterErr); err != nil {
		return nil, err
	} else if in.Group != "" && d != store.Subscribers {
		return nil, huma.Error400BadRequest("only subscribers are in groups; leave group out")
	}
	if f.Group, f.Search = in.Group, in.Search; d == store.Subscribers && in.Search != "" {
		f.Alias = a.StoredNow(in.Search)
	}
	rows, covered, err := a.Store.List(ctx, d, asked, f, in.listing())
	return pageOf(&in.Paging, covered, rows, func(r *store.Row) []table.Cell { return view.StoredCells(d, r) }), err
}

func breakdown(d store.Dimension, row *store.Row, covered store.Range) *result {
	return &result{From: covered.From, To: covered.To, rows: view.BreakdownRows(d, row)}
}

func (a *API) one(ctx context.Context, d store.Dimension, in *oneInput) (*result, error) {
	asked, err := in.asked()
	if err != nil {
		return nil, err
	}
	name := in.Name
	if d == store.Subscribers {
		if name, err = a.Subscriber(ctx, name, asked); err != nil {
			return nil, err
		}
	}
	if rows, covered, err := a.Store.List(ctx, d, asked, store.Filter{Name: name}, store.Listing{}); err != nil {
		return nil, err
	} else if len(rows) > 0 {
		return breakdown(d, &rows[0], covered), nil
	}
	return nil, huma.Error404NotFound("it had no traffic in that range; check its name, or widen the range")
}

func (a *API) overview(ctx context.Context, p *Period) (*result, error) {
	asked, err := p.asked()
	if err != nil {
		return nil, err
	}
	all, covered, err := a.Store.Overview(ctx, asked)
	return breakdown(store.Services, all, covered), err
}

func (a *API) series(ctx context.Context, in *seriesInput) (*result, error) {
	asked, rangeErr := in.asked()
	f, filterErr := in.filter()
	if err := cmp.Or(rangeErr, filterErr); err != nil {
		return nil, err
	} else if in.Step.Duration%flow.SliceLength != 0 {
		return nil, huma.Error400BadRequest("flows are measured in slices of 10s; give a step that is a multiple of that, such as 1m or 1h")
	}
	d := store.Dimension(in.By)
	if f.Name = in.Name; in.Name == "" {
		d = store.Services
	} else if d == store.Subscribers {
		var err error
		if f.Name, err = a.Subscriber(ctx, in.Name, asked); err != nil {
			return nil, err
		}
	}
	series, err := a.Store.Series(ctx, d, asked, f, cmp.Or(in.Step.Duration, asked.Step(usualPoints)))
	if err != nil {
		return nil, err
	}
	r := pageOf(&Paging{Limit: len(series.Points)}, series.Range, series.Points, view.PointCells)
	r.StepS = int64(series.Step / time.Second)
	return r, nil
}

// usualPoints is the most that a series has unless it is given a step.
const usualPoints = 400
