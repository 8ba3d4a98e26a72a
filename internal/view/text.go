package view

import (
	"bytes"
	"fmt"
	"math"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/mos"
	"github.com/qoescope/qoescope/internal/pipeline"
	"github.com/qoescope/qoescope/internal/quantity"
	"github.com/qoescope/qoescope/internal/table"
)

const (
	screenLines  = 24
	fewestListed = 5
)

// writeText writes the summary for a person, within a screen where it can.
func (v *summary) writeText(stats pipeline.Stats) error {
	var page bytes.Buffer
	onPage := v.target
	onPage.Out = &page
	all := &v.all
	if all.Flows == 0 {
		fmt.Fprintln(&page, NoPackets)
	} else {
		fmt.Fprintf(&page, "%s UTC, for %s: %s in %s\n\n", all.First.UTC().Format(time.DateTime), duration(all.Last.Sub(all.First)),
			size(all.TotalBytes()), counted(all.Flows, "flow"))
		_ = v.writeServices(onPage) // a buffer takes everything
		const otherLines = 7
		_ = v.writeComplaints(onPage, min(max(screenLines-bytes.Count(page.Bytes(), []byte("\n"))-otherLines, fewestListed), mostListed))
		fmt.Fprintf(&page, "\nFailed: %s of %s, %s of %s. Evicted: %s.\n", grouped(all.Connections.Bad), counted(all.Connections.All, "connection"),
			grouped(all.DNSQueries.Bad), counted(all.DNSQueries.All, "DNS lookup"), counted(stats.Evicted, "flow"))
	}
	fmt.Fprintln(&page, PacketsLine(stats, all.Missed))
	_, err := page.WriteTo(v.target.Out)
	return err
}

func (v *summary) writeServices(target table.Target) error {
	right := func(name string) table.Column { return table.Column{Name: name, Right: true} }
	row := func(name string, t *total) []table.Cell {
		var why, scored string
		if t.Tally != nil {
			why = causeInWords(t.Tally.Total())
		}
		if share := t.ScoredShare(); !math.IsNaN(share) {
			scored = fmt.Sprintf("%.0f%%", 100*share)
		}
		return []table.Cell{table.Text(name), table.Text(size(t.TotalBytes())), table.Text(grouped(t.Flows)), table.Text(scored), MOSCell(t.MOS()), table.Text(why)}
	}
	var rows [][]table.Cell
	for _, s := range v.usedServices() {
		rows = append(rows, row(s.String(), &v.services[s]))
	}
	if len(rows) > 1 {
		rows = append(rows, row("all", &v.all))
	}
	return WriteAll(target.NewWriter([]table.Column{text("Service"), right("Traffic"), right("Flows"), right("Scored"), number("MOS", 1), text("Main cause")}), rows)
}

func (v *summary) writeComplaints(target table.Target, most int) error {
	complaints, judged := v.complaints()
	var err error
	switch {
	case judged == 0:
		_, err = fmt.Fprintln(target.Out, "\nNo subscriber has enough measured traffic to judge; --by flow shows what there is.")
	case len(complaints) == 0:
		_, err = fmt.Fprintf(target.Out, "\nNo service scores below %.0f for the %s with enough traffic to judge.\n", mos.Good, counted(uint64(judged), "subscriber"))
	case len(complaints) > most:
		_, err = fmt.Fprintf(target.Out, "\nThe worst %d of %s who suffer, among %s judged (--by subscriber has all):\n", most, grouped(uint64(len(complaints))), grouped(uint64(judged)))
	default:
		_, err = fmt.Fprintf(target.Out, "\nWho suffers, among %s judged:\n", counted(uint64(judged), "subscriber"))
	}
	if err != nil || len(complaints) == 0 {
		return err
	}
	var rows [][]table.Cell
	for _, c := range complaints[:min(len(complaints), most)] {
		rows = append(rows, c.cells())
	}
	return WriteAll(target.NewWriter([]table.Column{text("Subscriber"), text("Service"), number("MOS", 1), text("Why")}), rows)
}

// cells gives who, which service, its score, and why.
func (c *complaint) cells() []table.Cell {
	name := c.name
	if c.group != "" {
		name += " (" + c.group + ")"
	}
	if c.use == nil {
		return []table.Cell{table.Text(name), {}, {}, table.Text(c.failuresInWords()).Styled(table.Red)}
	}
	return []table.Cell{table.Text(name), table.Text(c.use.service.String()), MOSCell(c.use.MOS()), table.Text(c.use.inWords())}
}

func (c *complaint) failuresInWords() string {
	if c.cannotConnect() {
		return unanswered(c.connections)
	}
	return failedLookups(c.dns)
}

func unanswered(c flow.Count) string {
	return fmt.Sprintf("%s of %s got no answer", grouped(c.Bad), counted(c.All, "connection"))
}

func failedLookups(c flow.Count) string {
	return fmt.Sprintf("%s of %s failed", grouped(c.Bad), counted(c.All, "DNS lookup"))
}

// Failures says how many connections or lookups failed, or is "" unless most did.
func Failures(s *flow.Slice) string {
	switch {
	case isFailing(s.Connections):
		return unanswered(s.Connections)
	case isFailing(s.DNSQueries) && s.Packets[flow.Down] > 0: // and not a one-way mirror
		return failedLookups(s.DNSQueries)
	}
	return ""
}

// Why gives the cause of a score that is less than good, with its figure, or "".
func Why(t *pipeline.Total) string {
	if t.MOS() < mos.Good {
		return (&use{total: total{*t}}).inWords()
	}
	return ""
}

func onSide(side flow.Side) string {
	if side == flow.UnknownSide {
		return ""
	}
	return " on the " + side.String() + " side"
}

func causeInWords(t mos.Total) string {
	switch t.Cause {
	case mos.NoCause:
		return ""
	case mos.Plan:
		return "the plan's rate"
	case mos.Throughput:
		return "low throughput" + onSide(t.Side)
	}
	return t.Cause.String() + onSide(t.Side)
}

// inWords gives the cause with its figure or, where the whole was good, the bad spell.
func (u *use) inWords() string {
	t := u.Tally.Total()
	if lowest := u.Tally.Lowest; t.MOS >= mos.Good {
		return fmt.Sprintf("%.1f at %s: %s", lowest.MOS, lowest.At.UTC().Format(time.TimeOnly), causeInWords(lowest.Total))
	}
	loss, losses := u.LossRates()
	jitter, _ := u.Jitter()
	stalled := t.Cause == mos.Loss && u.Tally.Outage > 0 && (2*u.Tally.Outage > u.Tally.PoorTime || losses[t.Side] < loss/2)
	switch kbps := u.ThroughputKbps(); {
	case t.Cause == mos.Delay && u.Tally.CostlyRTT(t.Side) > 0:
		return fmt.Sprintf("%d ms round trip%s", u.Tally.CostlyRTT(t.Side).Milliseconds(), onSide(t.Side))
	case stalled && u.Flows > 1: // their seconds may overlap
		return "stalls" + onSide(t.Side)
	case stalled:
		return fmt.Sprintf("stalled for %d s%s", u.Tally.Outage/time.Second, onSide(t.Side))
	case t.Cause == mos.Loss && losses[t.Side] > 0 && losses[t.Side] < loss*3/4:
		return fmt.Sprintf("%.1f%% lost, %.1f%% on the %v side", 100*loss, 100*losses[t.Side], t.Side)
	case t.Cause == mos.Loss && losses[t.Side] > 0:
		return fmt.Sprintf("%.1f%% of packets lost%s", 100*losses[t.Side], onSide(t.Side))
	case t.Cause == mos.Jitter:
		return fmt.Sprintf("%d ms of jitter%s", jitter.Round(time.Millisecond).Milliseconds(), onSide(t.Side))
	case t.Cause == mos.Throughput && kbps > 0:
		return "held to " + quantity.Scaled(kbps*1000, "bit/s") + onSide(t.Side)
	case t.Cause == mos.Plan:
		return "the line is full at its plan's rate"
	}
	return causeInWords(t)
}

// NoPackets stands in place of a summary.
const NoPackets = "The capture holds no IP packets."

// PacketsLine says what became of a capture's frames.
func PacketsLine(stats pipeline.Stats, missed uint64) string {
	return fmt.Sprintf("Packets: %s read, %s undecodable, %s duplicate, %s not IP, %s missed by the tap.",
		grouped(stats.Frames), grouped(stats.Undecodable), grouped(stats.Duplicates), grouped(stats.NotIP), grouped(missed))
}

func size(bytes uint64) string { return quantity.Scaled(float64(bytes), "B") }

func grouped(n uint64) string { return humanize.Comma(int64(n)) }

func counted(n uint64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return grouped(n) + " " + noun + "s"
}

func duration(d time.Duration) time.Duration {
	if d < time.Second {
		return d.Round(time.Millisecond)
	}
	return d.Round(time.Second)
}
