package view

import (
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/pipeline"
	"github.com/qoescope/qoescope/internal/service"
	"github.com/qoescope/qoescope/internal/table"
)

// flows writes each record as it comes, and so holds none.
type flows struct {
	out      table.Writer
	interval time.Duration
	features bool
	row      []table.Cell
	texts    strings.Builder // of addresses, which so share one allocation
}

func (v *flows) spell(address netip.Addr) string {
	const longest, shared = 64, 4096
	if v.texts.Cap()-v.texts.Len() < longest {
		v.texts.Reset()
		v.texts.Grow(shared)
	}
	start := v.texts.Len()
	v.texts.Write(address.AppendTo(make([]byte, 0, longest)))
	return v.texts.String()[start:]
}

func flowColumns() []table.Column {
	return []table.Column{
		when("start"), detail(when("end")), text("subscriber"), detail(text("client_ip")), detail(count("client_port")), text("server_ip"), count("server_port"),
		detail(text("protocol")), detail(text("name")), text("app"), text("service"), detail(text("service_source")),
	}
}

func portCell(protocol packet.Protocol, port uint16) table.Cell {
	if !protocol.HasPorts() {
		return table.Cell{}
	}
	return table.Integer(uint64(port))
}

func appendVerdict(row []table.Cell, protocol packet.Protocol, name string, v service.Verdict) []table.Cell {
	return append(row, table.Text(protocol.String()), table.Text(name), table.Text(v.App), table.Text(v.Service.String()), table.Text(v.Source.String()))
}

// Flows returns the view with a row for each flow, or each period of one. It can add the paper's 18 features.
func Flows(target table.Target, interval time.Duration, features bool) View {
	columns := slices.Concat(flowColumns(), measureColumns(), []table.Column{detail(text("group"))})
	if features {
		for _, name := range flow.FeatureNames() {
			columns = append(columns, number(name, 0))
		}
	}
	return &flows{out: target.NewWriter(columns), interval: interval, features: features}
}

func (v *flows) Add(r *pipeline.Record) error {
	client := v.spell(r.Client.Addr())
	owner := client
	if !r.Subscriber.IsAddress(r.Client.Addr()) {
		owner = r.Subscriber.String()
	}
	row := append(appendSpan(v.row[:0], r.Slice, r.Period, v.interval),
		table.Text(owner), table.Text(client), portCell(r.Protocol, r.Client.Port()), table.Text(v.spell(r.Server.Addr())), portCell(r.Protocol, r.Server.Port()))
	row = append(appendMeasures(appendVerdict(row, r.Protocol, r.Name, r.Verdict), r.Slice, r.Tally), table.Text(r.Subscriber.Group()))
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
