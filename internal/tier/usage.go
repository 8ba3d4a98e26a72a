// Package tier describes subscribers by what they consume, and sorts them into low, medium and high.
package tier

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/learn/tabular"
	"github.com/qoescope/qoescope/internal/service"
	"github.com/qoescope/qoescope/internal/table"
)

// ModelKind is that of this package's model files.
const ModelKind = "tier"

const totalColumn = "total_bytes"

// The paper's four features of each application, as the ends of their columns' names.
var suffixes = [...]string{"_flows", "_duration_s", "_packet_bytes", "_bytes_per_s"}

// A Flow is what counts of one toward its subscriber's usage.
type Flow struct {
	Subscriber, App string
	Service         service.Service
	Duration        time.Duration
	Packets, Bytes  uint64
}

type use struct {
	flows, packets, bytes uint64
	duration              time.Duration
}

func (u use) features() [len(suffixes)]float64 {
	if u.flows == 0 {
		return [len(suffixes)]float64{}
	}
	seconds := max(u.duration.Seconds(), 1) // a lone packet has no duration, and must not have a rate without end
	return [...]float64{float64(u.flows), u.duration.Seconds() / float64(u.flows), float64(u.bytes) / float64(max(u.packets, 1)), float64(u.bytes) / seconds}
}

// Usage adds up flows by subscriber and application.
type Usage struct {
	uses  map[string]map[string]use
	names map[string]string // what an application's columns start with, by its name and by that folded
}

// NewUsage returns an empty one.
func NewUsage() *Usage { return &Usage{map[string]map[string]use{}, map[string]string{}} }

// Add leaves out control traffic, and what is nobody's. A flow of no known application counts for its service.
func (u *Usage) Add(f Flow) {
	if f.Subscriber == "" || f.Service == service.Control {
		return
	}
	app := cmp.Or(f.App, f.Service.String())
	if u.names[app] == "" {
		folded := table.Fold(app)
		u.names[folded] = cmp.Or(u.names[folded], strings.Join(tabular.Words(strings.ToLower(app)), "_"), "other")
		u.names[app] = u.names[folded]
	}
	if u.uses[f.Subscriber] == nil {
		u.uses[f.Subscriber] = map[string]use{}
	}
	sum := u.uses[f.Subscriber][u.names[app]]
	u.uses[f.Subscriber][u.names[app]] = use{sum.flows + 1, sum.packets + f.Packets, sum.bytes + f.Bytes, sum.duration + f.Duration.Truncate(time.Microsecond)}
}

var flowColumns = []string{"subscriber", "app", "service", "start", "end", "packets_up", "packets_down", "bytes_up", "bytes_down"}

// HoldsFlows reports whether a table is one that analyze --by flow wrote.
func HoldsFlows(t *table.Table) bool {
	return !slices.ContainsFunc(flowColumns, func(name string) bool { return t.Column(name) < 0 })
}

// AddFlows reads a table that HoldsFlows.
func (u *Usage) AddFlows(t *table.Table) error {
	var at []int
	for _, name := range flowColumns {
		at = append(at, t.Column(name))
	}
	starts, err := t.Times(at[3], time.UTC)
	if err != nil {
		return err
	}
	ends, err := t.Times(at[4], time.UTC)
	if err != nil {
		return err
	}
	arePeriods := t.Rows() > 0
	for row := range t.Rows() {
		f := Flow{Subscriber: t.Text(row, at[0]), App: t.Text(row, at[1]), Duration: ends[row].Sub(starts[row])}
		if f.Service, err = service.Parse(t.Text(row, at[2])); err != nil {
			return t.Errorf(row, at[2], "%w", err)
		}
		if f.Duration < 0 || starts[row].IsZero() {
			return t.Errorf(row, at[3], "a flow needs a start, and an end that is not before it; write the flows again with analyze --by flow")
		}
		for i, sum := range []*uint64{&f.Packets, &f.Packets, &f.Bytes, &f.Bytes} {
			n, err := t.Number(row, at[5+i])
			if err != nil || !(n >= 0) {
				return t.Errorf(row, at[5+i], "%q is not a count; write the flows again with analyze --by flow", t.Text(row, at[5+i]))
			}
			*sum += uint64(n)
		}
		arePeriods = arePeriods && f.Duration > 0 && f.Duration%flow.SliceLength == 0 && starts[row].Truncate(flow.SliceLength).Equal(starts[row])
		u.Add(f)
	}
	if arePeriods {
		return fmt.Errorf("%s: its rows are periods, and not whole flows; run analyze --by flow without --interval", t.Name)
	}
	return nil
}

// Table gives a row for each subscriber, the heaviest first, with the applications that carried most first.
func (u *Usage) Table(name string) *table.Table {
	bytesOf, appBytes := map[string]uint64{}, map[string]uint64{}
	for who, uses := range u.uses {
		for app, sum := range uses {
			bytesOf[who], appBytes[app] = bytesOf[who]+sum.bytes, appBytes[app]+sum.bytes
		}
	}
	apps, columns := heaviestFirst(appBytes), []table.Column{{Name: "subscriber"}, {Name: totalColumn, Kind: table.NumberKind}}
	for _, app := range apps {
		for _, suffix := range suffixes {
			columns = append(columns, table.Column{Name: app + suffix, Kind: table.NumberKind})
		}
	}
	t := table.New(name, columns)
	var row []table.Cell
	for _, who := range heaviestFirst(bytesOf) {
		row = append(row[:0], table.Text(who), table.Number(float64(bytesOf[who])))
		for _, app := range apps {
			for _, value := range u.uses[who][app].features() {
				row = append(row, table.Number(math.Round(value*1000)/1000))
			}
		}
		t.Add(row)
	}
	return t
}

func heaviestFirst(bytes map[string]uint64) []string {
	return slices.SortedFunc(maps.Keys(bytes), func(a, b string) int { return cmp.Or(cmp.Compare(bytes[b], bytes[a]), cmp.Compare(a, b)) })
}

// AddUnusedApps gives a table that Usage made the columns of a model's applications that nobody in it used.
func AddUnusedApps(t *table.Table, needed []string) {
	if t.Column(totalColumn) < 0 {
		return
	}
	var unused []string
	for _, name := range needed {
		if app, ok := strings.CutSuffix(name, suffixes[0]); ok && !slices.ContainsFunc(suffixes[:], func(suffix string) bool { return t.Column(app+suffix) >= 0 }) {
			for _, suffix := range suffixes {
				unused = append(unused, app+suffix)
			}
		}
	}
	t.AddZeros(unused)
}
