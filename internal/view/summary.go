package view

import (
	"slices"

	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/pipeline"
	"github.com/qoescope/qoescope/internal/table"
)

const mostListed = 10

type summary struct {
	Digest
	target table.Target
}

// Summary returns the view that answers a complaint: each service's score, and the subscribers who fare worst.
func Summary(target table.Target) View {
	return &summary{target: target}
}

func (v *summary) Add(r *pipeline.Record) error {
	v.Count(r)
	return nil
}

func (v *summary) Complete(packet.Time) error { return nil }

func (v *summary) Close(stats pipeline.Stats) error {
	if v.target.Format == table.Aligned {
		return v.writeText(stats)
	}
	return v.writeRows(stats)
}

// writeRows gives the summary to programs: a row for the capture, for each service and for each listed subscriber.
func (v *summary) writeRows(stats pipeline.Stats) error {
	columns := slices.Concat(
		[]table.Column{text("kind"), text("subscriber"), text("group"), text("service"), when("start"), when("end")}, totalColumns(),
		[]table.Column{count("frames"), count("not_ip"), count("undecodable"), count("duplicates"), count("evicted")})
	var rows [][]table.Cell
	add := func(t *total, kind, name, group, service string, counts ...uint64) {
		row := t.appendCells(appendSpan([]table.Cell{table.Text(kind), table.Text(name), table.Text(group), table.Text(service)}, &t.Slice, 0, 0))
		for _, n := range counts {
			row = append(row, table.Integer(n))
		}
		rows = append(rows, append(row, make([]table.Cell, len(columns)-len(row))...))
	}
	add(&v.all, "total", "", "", "", stats.Frames, stats.NotIP, stats.Undecodable, stats.Duplicates, stats.Evicted)
	for _, s := range v.usedServices() {
		add(&v.services[s], "service", "", "", s.String())
	}
	complaints, _ := v.complaints()
	for _, c := range complaints[:min(len(complaints), mostListed)] {
		if c.use != nil {
			add(&c.use.total, "subscriber", c.name, c.group, c.use.service.String())
		} else {
			add(&total{pipeline.Total{Connections: c.connections, DNSQueries: c.dns}}, "failing", c.name, c.group, "")
		}
	}
	return WriteAll(v.target.NewWriter(columns), rows)
}

// WriteAll writes rows, and closes the table.
func WriteAll(out table.Writer, rows [][]table.Cell) error {
	for _, row := range rows {
		if err := out.Write(row); err != nil {
			return err
		}
	}
	return out.Close()
}
