package view

import (
	"net/netip"
	"slices"
	"time"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/pipeline"
	"github.com/qoescope/qoescope/internal/table"
)

// flows writes each record as it comes, and so holds none.
type flows struct {
	out      table.Writer
	interval time.Duration
	features bool
	row      []table.Cell
}

// Flows returns the view with a row for each flow, or each period of one. It can add the paper's 18 features.
func Flows(target table.Target, interval time.Duration, features bool) View {
	columns := slices.Concat([]table.Column{
		when("start"), detail(when("end")), text("subscriber"), detail(text("client_ip")), detail(count("client_port")), text("server_ip"), count("server_port"),
		detail(text("protocol")), detail(text("name")), text("app"), text("service"), detail(text("service_source")),
	}, measureColumns(), []table.Column{detail(text("group"))})
	if features {
		for _, name := range flow.FeatureNames() {
			columns = append(columns, number(name, 0))
		}
	}
	return &flows{out: target.NewWriter(columns), interval: interval, features: features}
}

func (v *flows) Add(r *pipeline.Record) error {
	port := func(end netip.AddrPort) table.Cell {
		if !r.Protocol.HasPorts() {
			return table.Cell{}
		}
		return table.Integer(uint64(end.Port()))
	}
	client := r.Client.Addr().String()
	owner := client
	if !r.Subscriber.IsAddress(r.Client.Addr()) {
		owner = r.Subscriber.String()
	}
	row := append(appendSpan(v.row[:0], r.Slice, r.Period, v.interval),
		table.Text(owner), table.Text(client), port(r.Client), table.Text(r.Server.Addr().String()), port(r.Server),
		table.Text(r.Protocol.String()), table.Text(r.Name), table.Text(r.App), table.Text(r.Service.String()), table.Text(r.Source.String()))
	row = append(appendMeasures(row, r.Slice, r.Tally), table.Text(r.Subscriber.Group()))
	if v.features {
		for _, value := range r.Features.Vector() {
			row = append(row, table.Number(value))
		}
	}
	v.row = row
	return v.out.Write(row)
}

func (v *flows) Complete(packet.Time) error { return nil }
func (v *flows) Close(pipeline.Stats) error { return v.out.Close() }
