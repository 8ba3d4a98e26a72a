// Package view turns a run's records into the tables and the summary that users see.
package view

import (
	"math"
	"time"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/mos"
	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/pipeline"
	"github.com/qoescope/qoescope/internal/table"
)

// A View is a sink that writes a result.
type View interface {
	pipeline.Sink
	// Close writes what is left.
	Close(stats pipeline.Stats) error
}

func text(name string) table.Column  { return table.Column{Name: name, Kind: table.TextKind} }
func count(name string) table.Column { return table.Column{Name: name, Kind: table.IntegerKind} }
func when(name string) table.Column  { return table.Column{Name: name, Kind: table.TimeKind} }

func number(name string, decimals int) table.Column {
	return table.Column{Name: name, Kind: table.NumberKind, Decimals: decimals}
}

func detail(c table.Column) table.Column {
	c.Detail = true
	return c
}

// appendSpan gives the period's bounds where there is an interval, and else the first and last packets' times.
func appendSpan(row []table.Cell, s *flow.Slice, period packet.Time, interval time.Duration) []table.Cell {
	switch {
	case interval > 0:
		return append(row, table.Time(period.UTC()), table.Time(period.Add(interval).UTC()))
	case s.Packets == [2]uint64{}:
		return append(row, table.Cell{}, table.Cell{})
	}
	return append(row, table.Time(s.First.UTC()), table.Time(s.Last.UTC()))
}

// measureColumns are the same in every view. appendMeasures fills them.
func measureColumns() []table.Column {
	return []table.Column{
		detail(count("packets_up")), detail(count("packets_down")), count("bytes_up"), count("bytes_down"),
		number("rtt_ms", 1), detail(number("rtt_min_ms", 1)), detail(number("rtt_access_ms", 1)), detail(number("rtt_internet_ms", 1)),
		number("loss", 4), detail(number("loss_access", 4)), detail(number("loss_internet", 4)),
		detail(number("jitter_ms", 1)), detail(number("throughput_kbps", 0)),
		number("mos", 2), text("cause"), text("side"), detail(text("basis")),
		detail(number("mos_min", 2)), detail(when("mos_min_at")), detail(count("scored_s")), detail(count("poor_s")),
		detail(count("connections")), detail(count("failed_connections")), detail(count("dns_queries")), detail(count("failed_dns")),
		detail(count("missed_by_tap")), detail(number("qoo", 1)), detail(number("keeps_up", 2)),
	}
}

// appendMeasures takes a nil tally where nothing was scored.
func appendMeasures(row []table.Cell, s *flow.Slice, tally *mos.Tally) []table.Cell {
	loss, sideLoss := s.LossRates()
	jitter, _ := s.Jitter()
	row = append(row,
		table.Integer(s.Packets[flow.Up]), table.Integer(s.Packets[flow.Down]), table.Integer(s.Bytes[flow.Up]), table.Integer(s.Bytes[flow.Down]),
		milliseconds(s.RTT()), milliseconds(s.MinRTT), milliseconds(s.SideRTT[flow.Access].Median()), milliseconds(s.SideRTT[flow.Internet].Median()),
		table.Rounded(loss, 6), table.Rounded(sideLoss[flow.Access], 6), table.Rounded(sideLoss[flow.Internet], 6),
		milliseconds(jitter), table.Number(math.Ceil(s.ThroughputKbps())))
	outcome := math.NaN()
	if tally == nil {
		row = append(row, table.Cell{}, table.Cell{}, table.Cell{}, table.Cell{}, table.Cell{}, table.Cell{}, table.Integer(0), table.Cell{})
	} else {
		total := tally.Total()
		outcome = tally.QoO()
		row = append(row, MOSCell(total.MOS), table.Text(total.Cause.String()), table.Text(total.Side.String()), table.Text(tally.Basis.String()),
			MOSCell(tally.Lowest.MOS), table.Time(tally.Lowest.At.UTC()), seconds(tally.ScoredTime()), seconds(tally.PoorTime))
	}
	return append(row, table.Integer(s.Connections.All), table.Integer(s.Connections.Bad), table.Integer(s.DNSQueries.All), table.Integer(s.DNSQueries.Bad),
		table.Integer(s.Missed), table.Rounded(outcome, 1), table.Rounded(s.KeepsUp(), 3))
}

func seconds(d time.Duration) table.Cell { return table.Integer(uint64(d / time.Second)) }

func milliseconds(d time.Duration) table.Cell {
	if d == 0 {
		return table.Cell{}
	}
	return table.Number(float64(d.Microseconds()) / 1000)
}

// MOSCell returns a score to two decimals, coloured by its grade.
func MOSCell(score float64) table.Cell { return table.Rounded(score, 2).Styled(styleOf(score)) }

func styleOf(score float64) table.Style {
	switch {
	case score >= mos.Good:
		return table.Green
	case score >= mos.Poor:
		return table.Yellow
	case score < mos.Poor:
		return table.Red
	}
	return table.Plain
}
