package corpus

import (
	"slices"

	"github.com/qoescope/qoescope/internal/service"
	"github.com/qoescope/qoescope/internal/table"
)

// Rows turns flows into those of a table.
type Rows struct {
	Sets   []service.FeatureSet
	cells  []table.Cell
	values []float64
}

// Columns describes the table. A terminal shows what a flow is, and not its features.
func (r *Rows) Columns() []table.Column {
	columns := []table.Column{
		{Name: "capture"}, {Name: "start", Detail: true}, {Name: "end", Detail: true}, {Name: "subscriber"}, {Name: "client_ip", Detail: true}, {Name: "client_port", Kind: table.NumberKind, Detail: true},
		{Name: "server_ip"}, {Name: "server_port", Kind: table.NumberKind}, {Name: "protocol"}, {Name: "name", Detail: true}, {Name: "app"}, {Name: service.ByProtocolColumn, Detail: true}, {Name: "service"},
	}
	for _, name := range service.FeatureColumns(r.Sets...) {
		columns = append(columns, table.Column{Name: name, Kind: table.NumberKind, Detail: true})
	}
	return columns
}

func cellOf(s service.Service) table.Cell {
	if s == service.Unknown {
		return table.Cell{}
	}
	return table.Text(s.String())
}

// Of returns a flow's row, which holds until the next call.
func (r *Rows) Of(f *Flow) []table.Cell {
	const layout = "2006-01-02T15:04:05.000000Z"
	r.cells = append(r.cells[:0], table.Text(f.Capture), table.Text(f.Start.UTC().Format(layout)), table.Text(f.End.UTC().Format(layout)), table.Text(f.Subscriber),
		table.Text(f.Client.Addr().String()), table.Number(float64(f.Client.Port())), table.Text(f.Server.Addr().String()), table.Number(float64(f.Server.Port())),
		table.Text(f.Protocol.String()), table.Text(f.Name), table.Text(f.App), cellOf(f.ByProtocol), cellOf(f.Label))
	r.values = f.AppendFeatures(r.values[:0], r.Sets...)
	for _, value := range r.values {
		r.cells = append(r.cells, table.Number(value))
	}
	return r.cells
}

// Table returns a row for each flow.
func Table(name string, flows []*Flow, sets ...service.FeatureSet) *table.Table {
	rows := Rows{Sets: sets}
	t := table.New(name, rows.Columns())
	for _, f := range flows {
		t.Add(rows.Of(f))
	}
	return t
}

// A Sample keeps labelled flows: all up to a limit, and past it an even share.
type Sample struct {
	Limit int
	Flows []*Flow
	// Labelled and Unlabelled count what it was given.
	Labelled, Unlabelled int
	halvings             int
}

// Add has the signature that Source.Read takes. It never fails.
func (s *Sample) Add(f *Flow) error {
	if f.Label == service.Unknown {
		s.Unlabelled++
		return nil
	}
	if s.Labelled%(1<<s.halvings) == 0 {
		s.Flows = append(s.Flows, f)
	}
	if s.Labelled++; len(s.Flows) > s.Limit {
		n := 0
		s.Flows = slices.DeleteFunc(s.Flows, func(*Flow) bool {
			n++
			return n%2 == 0
		})
		s.halvings++
	}
	return nil
}
