package ingest

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/kqi"
	"github.com/qoescope/qoescope/internal/learn"
	"github.com/qoescope/qoescope/internal/learn/tabular"
	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/server/personal"
	"github.com/qoescope/qoescope/internal/service"
	"github.com/qoescope/qoescope/internal/store"
	"github.com/qoescope/qoescope/internal/subscriber"
	"github.com/qoescope/qoescope/internal/table"
)

var (
	delayColumns = kqi.DelayColumns()
	// textColumns have a place of their own in a page.
	textColumns = []string{"time", "subscriber", "imsi", "group", "cell", "website", "server_ip", "server_network", "dns_ip", "protocol", "service"}
	// unkeptColumn matches those that may say where a person is or what they read, and those that are known only after the load.
	unkeptColumn = regexp.MustCompile(`(^| )(ur[il]|path|query|refer+er|host|hostname|domain|cookie|title|ip|ipv[46]|address|addr|port|phone|mail|name|lat|lon|lng|latitude|longitude)( |$)|user|subscriber|login|^(tls|first packet|page open) ms$`)
	// placeColumn matches the identifiers that are not a person's.
	placeColumn = regexp.MustCompile(`(^| )(cell|site|tower|sector|area|region|tac|lac|pci|[ge]nb|enodeb|plmn|mcc|mnc|apn|probe)( |$)`)
	// unkeptCell matches a path, a mailbox or a host.
	unkeptCell = regexp.MustCompile(`[/@]|[\pL\pN]\.\pL`)
)

const mostContextColumns = 100

// Pages stores a table of page loads, as analyze --by page writes it, with any further columns of context.
func (u *Uploads) Pages(ctx context.Context, in Table) (*Receipt, error) {
	return u.take(ctx, "pages", "", in.Name, u.Limits.Table, in.In, func(f *file) (func(*store.Writer) error, error) {
		t, err := table.Load(in.from(f), func(column string) bool { return tabular.Named(textColumns, column) || isUnkept(column) })
		if err != nil {
			return nil, err
		}
		p, err := newPageTable(t, in.Zone, f)
		if err != nil {
			return nil, err
		}
		if p.labels = u.Labels; p.namesByAddress() { // leases may be millions
			p.labels, err = u.labelsDuring(ctx, store.Range{From: f.receipt.First, To: f.receipt.Last.Add(time.Second)})
		}
		return p.write, err
	})
}

func isUnkept(column string) bool {
	words := strings.Join(tabular.Words(column), " ")
	return personal.NamesPerson(column) || unkeptColumn.MatchString(words) || tabular.IsIdentifier(column) && !placeColumn.MatchString(words)
}

func holdsUnkept(t *table.Table, column int) bool {
	for row := 0; row < t.Rows() && t.Columns[column].Kind != table.NumberKind; row++ {
		if cell := t.Text(row, column); personal.HoldsAddress(cell) || strings.ContainsAny(cell, "./@") && !table.IsMissing(cell) && unkeptCell.MatchString(cell) {
			return true
		}
	}
	return false
}

type pageTable struct {
	*table.Table
	labels  *Labels
	times   []time.Time
	places  map[string]int
	header  []string
	context []int
}

func newPageTable(t *table.Table, zone *time.Location, f *file) (p *pageTable, err error) {
	p = &pageTable{Table: t, places: map[string]int{}}
	for _, name := range slices.Concat(delayColumns, textColumns) {
		p.places[name] = t.Column(name)
	}
	if p.places["time"] < 0 || !slices.ContainsFunc(delayColumns, func(name string) bool { return p.places[name] >= 0 }) {
		return nil, fmt.Errorf("%s: it lacks a column; page loads need time, and some of %s", t.Name, strings.Join(delayColumns, ", "))
	}
	var unkept []string
	for i, c := range t.Written(learn.Sequence[int](len(t.Columns))) {
		switch {
		case slices.Contains(slices.Collect(maps.Values(p.places)), i):
		case isUnkept(c.Name) || holdsUnkept(t, i):
			unkept = append(unkept, c.Name)
		default:
			p.header, p.context = append(p.header, strings.Join(tabular.Words(c.Name), "_")), append(p.context, i)
		}
	}
	if len(p.context) > mostContextColumns {
		return nil, fmt.Errorf("%s: it has over %d columns of context; leave some out", t.Name, mostContextColumns)
	} else if unkept != nil {
		f.receipt.Warnings = []string{"columns that are not kept: " + strings.Join(unkept, ", ")}
	}
	if p.times, err = t.Times(p.places["time"], zone); err != nil {
		return nil, err
	}
	for row, at := range p.times {
		if at.Year() < 1970 || at.Year() > 2200 {
			return nil, t.Errorf(row, p.places["time"], "a page load needs a time from 1970 on; correct or remove the row")
		}
		f.count(at.UTC(), at.UTC())
	}
	return p, nil
}

func (p *pageTable) text(row int, name string) string {
	if p.places[name] < 0 || table.IsMissing(p.Text(row, p.places[name])) {
		return ""
	}
	return p.Text(row, p.places[name])
}

// address returns that of a row's subscriber, if it is given by one.
func (p *pageTable) address(row int) (netip.Addr, bool) {
	network, err := subscriber.ParseNetwork(p.text(row, "subscriber"))
	return network.Addr(), err == nil
}

func (p *pageTable) namesByAddress() bool {
	for row := range p.Rows() {
		if _, isAddress := p.address(row); isAddress {
			return true
		}
	}
	return false
}

// siteOf takes a name or a URL. A word without a dot, such as a category, is neither.
func siteOf(cell string) string {
	if !strings.ContainsAny(cell, "./") && !personal.HoldsAddress(cell) {
		return cell
	}
	if _, rest, hasScheme := strings.Cut(cell, "://"); hasScheme {
		cell = rest
	}
	parsed, err := url.Parse("//" + cell)
	if err != nil {
		return ""
	}
	return registeredDomain(parsed.Hostname())
}

func (p *pageTable) page(row int) (store.Page, error) {
	page := store.Page{At: p.times[row], Website: siteOf(p.text(row, "website")), Network: p.text(row, "server_network"), Resolver: p.text(row, "dns_ip"),
		Protocol: p.text(row, "protocol"), Service: p.text(row, "service"), Header: p.header}
	name := p.text(row, "subscriber")
	if address, isAddress := p.address(row); isAddress {
		page.Owner = p.labels.owner(subscriber.At(address), address, packet.TimeOf(page.At), 0)
	}
	page.IMSI, page.Cell = cmp.Or(p.labels.Pseudonyms.Of(p.text(row, "imsi")), page.IMSI), cmp.Or(p.text(row, "cell"), page.Cell)
	if page.Name = cmp.Or(page.Name, p.labels.Pseudonyms.Of(name), page.IMSI); page.Groups == nil {
		if account := p.labels.Directory.Named(page.Name); account != nil && account.Groups != nil {
			page.Groups = account.Groups
		} else if group := p.text(row, "group"); group != "" {
			page.Groups = []string{group}
		}
	}
	if server, err := netip.ParseAddr(p.text(row, "server_ip")); err == nil {
		page.Network = p.labels.Networks.Of(server)
	}
	for i, delay := range [...]*time.Duration{&page.DNS, &page.Connect, &page.Get, &page.Response} {
		const longestMs = 1e9
		column, ms, err := p.places[delayColumns[i]], math.NaN(), error(nil)
		if column >= 0 {
			ms, err = p.Number(row, column)
		}
		if *delay = flow.Unseen; err != nil || ms < 0 || ms > longestMs {
			return page, p.Errorf(row, column, "%q is not a delay; give milliseconds, or leave the cell empty", p.Text(row, column))
		} else if !math.IsNaN(ms) {
			*delay = time.Duration(math.Round(ms*1000)) * time.Microsecond
		}
	}
	for _, column := range p.context {
		page.Cells = append(page.Cells, p.Text(row, column))
	}
	return page, nil
}

func (p *pageTable) write(w *store.Writer) error {
	batch := new(store.Batch)
	for row := range p.Rows() {
		page, err := p.page(row)
		if err != nil {
			return err
		}
		kind, err := service.Parse(page.Service)
		if err != nil {
			kind = service.WebBrowsing
		}
		if batch.AddPage(&page, kind, ""); batch.Rows() >= uploadRows || row == p.Rows()-1 {
			if err := w.Add(batch); err != nil {
				return stored(err)
			}
			batch = new(store.Batch)
		}
	}
	return nil
}
