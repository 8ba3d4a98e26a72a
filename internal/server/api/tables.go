package api

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"math"
	"reflect"
	"strconv"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/qoescope/qoescope/internal/quantity"
	"github.com/qoescope/qoescope/internal/store"
	"github.com/qoescope/qoescope/internal/table"
	"github.com/qoescope/qoescope/internal/view"
)

// A Period is a query's range of time.
type Period struct {
	From time.Time `query:"from" doc:"RFC 3339. The default is a day before to."`
	To   time.Time `query:"to" doc:"RFC 3339, and not included. The default is now."`
}

func (p *Period) asked() (store.Range, error) {
	to := cmp.Or(p.To, time.Now())
	r := store.Range{From: cmp.Or(p.From, to.Add(-quantity.Day).Truncate(time.Minute)), To: to}
	if !r.From.Before(r.To) {
		return r, huma.Error400BadRequest("from is not before to; swap them, or leave one out")
	}
	return r, nil
}

// inSlices is the range that rows which are not totals cover, so that they are those behind a total.
func (p *Period) inSlices() (store.Range, error) {
	r, err := p.asked()
	return r.InSlices(), err
}

// Written says how a table is wanted.
type Written struct {
	Format string `query:"format" enum:"json,csv" default:"json"`
}

func (w *Written) format() table.Format { return table.Format(w.Format) }

// Paging says which rows are.
type Paging struct {
	Written
	Limit  int `query:"limit" minimum:"1" maximum:"10000" default:"100"`
	Offset int `query:"offset" minimum:"0" maximum:"10000000" doc:"What next_offset gave. Give to as well, so that the list holds still."`
}

// listing asks for a row more than the page has, which shows whether there is another page.
func (p *Paging) listing() store.Listing { return store.Listing{Offset: p.Offset, Limit: p.Limit + 1} }

// A result is a table, and what is to be said of it.
type result struct {
	From       time.Time `json:"from,omitzero" doc:"The range that it covers: the asked one, widened to the periods that are kept."`
	To         time.Time `json:"to,omitzero"`
	StepS      int64     `json:"step_s,omitempty"`
	NextOffset int       `json:"next_offset,omitempty" doc:"Where the next page starts, if there is one."`

	rows [][]table.Cell
}

// pageOf takes the items from the page's first on.
func pageOf[T any](p *Paging, r store.Range, items []T, cells func(*T) []table.Cell) *result {
	page := &result{From: r.From.UTC(), To: r.To.UTC()}
	if len(items) > p.Limit {
		items, page.NextOffset = items[:p.Limit], p.Offset+p.Limit
	}
	for i := range items {
		page.rows = append(page.rows, cells(&items[i]))
	}
	return page
}

// registerTable adds a query whose answer has some columns, as JSON or CSV.
func registerTable[I any, P interface {
	*I
	format() table.Format
}](a *API, op huma.Operation, columns []table.Column, query func(context.Context, P) (*result, error)) {
	op.Responses = map[string]*huma.Response{"200": {Description: "OK", Content: map[string]*huma.MediaType{
		"application/json": {Schema: a.schemaOf(columns)}, "text/csv": {Schema: &huma.Schema{Type: huma.TypeString}},
	}}}
	register(a, op, func(ctx context.Context, in *I) (*huma.StreamResponse, error) {
		ctx, stop := context.WithTimeout(ctx, queryTime)
		defer stop()
		r, err := inTurn(ctx, a.queries, func() (*result, error) { return query(ctx, in) })
		return &huma.StreamResponse{Body: func(ctx huma.Context) { _ = r.write(ctx, P(in).format(), columns) }}, cmp.Or(ctx.Err(), err) // the client may be gone
	})
}

func (a *API) schemaOf(columns []table.Column) *huma.Schema {
	item := &huma.Schema{Type: huma.TypeObject, Properties: map[string]*huma.Schema{}}
	for _, c := range columns {
		property := &huma.Schema{Nullable: true, Type: [...]string{
			table.TextKind: huma.TypeString, table.IntegerKind: huma.TypeInteger, table.NumberKind: huma.TypeNumber, table.TimeKind: huma.TypeString, table.TruthKind: huma.TypeBoolean,
		}[c.Kind]}
		if item.Properties[c.Name], item.Required = property, append(item.Required, c.Name); c.Kind == table.TimeKind {
			property.Format = "date-time"
		}
	}
	schema := huma.SchemaFromType(a.huma.OpenAPI().Components.Schemas, reflect.TypeFor[result]())
	schema.Properties["items"], schema.Required = &huma.Schema{Type: huma.TypeArray, Items: item}, []string{"items"}
	return schema
}

func (r *result) write(ctx huma.Context, format table.Format, columns []table.Column) error {
	out := ctx.BodyWriter()
	if format == table.CSV {
		if ctx.SetHeader("Content-Type", "text/csv; charset=utf-8"); r.NextOffset > 0 {
			ctx.SetHeader("Next-Offset", strconv.Itoa(r.NextOffset))
		}
		return view.WriteAll(table.Target{Out: out, Format: format}.NewWriter(columns), r.rows)
	}
	var items bytes.Buffer
	if err := view.WriteAll(table.Target{Out: &items, Format: format}.NewWriter(columns), r.rows); err != nil {
		return err
	}
	ctx.SetHeader("Content-Type", "application/json")
	return json.NewEncoder(out).Encode(struct {
		*result
		Items json.RawMessage `json:"items"`
	}{r, items.Bytes()})
}

// figure is empty for nil.
func figure(v *float64) table.Cell { return table.Rounded(*cmp.Or(v, new(math.NaN())), 4) }
