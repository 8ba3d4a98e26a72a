package console

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/qoescope/qoescope/internal/quantity"
	"github.com/qoescope/qoescope/internal/report"
	"github.com/qoescope/qoescope/internal/server/api"
	"github.com/qoescope/qoescope/internal/service"
	"github.com/qoescope/qoescope/internal/store"
)

const (
	usualRange = "24h"
	pageRows   = 50
	// mostExported is the most that the API gives at once.
	mostExported = 10_000
)

// A place is a page's address, which has all that decides what it shows.
type place struct {
	path  string
	query url.Values
	asked store.Range
	// isLive says that the range ends now.
	isLive  bool
	service *service.Service
	offset  int
}

// zoneOf takes the cookie that the script sets.
func zoneOf(r *http.Request) *time.Location {
	var zone *time.Location
	if cookie, err := r.Cookie("zone"); err == nil {
		zone, _ = time.LoadLocation(cookie.Value)
	}
	return cmp.Or(zone, time.UTC)
}

func badAddress(what string) error {
	return problem{http.StatusBadRequest, "This address has " + what + "."}
}

func (p *place) read(address *url.URL, now time.Time) (err error) {
	p.path, p.query = address.Path, address.Query()
	maps.DeleteFunc(p.query, func(_ string, values []string) bool { return values[0] == "" })
	for _, values := range p.query {
		if !utf8.ValidString(values[0]) {
			return badAddress("text that is not UTF-8")
		}
	}
	if p.offset, err = strconv.Atoi(cmp.Or(p.query.Get("offset"), "0")); err != nil || p.offset < 0 || p.offset > 1e7 {
		return badAddress("an offset that is no count of rows")
	}
	if p.query.Has("service") {
		kind, err := service.Parse(p.query.Get("service"))
		if p.service = &kind; err != nil {
			return badAddress("an unknown service")
		}
	}
	if p.isLive = !p.query.Has("from") && !p.query.Has("to"); p.isLive {
		var length quantity.Duration
		if length.UnmarshalText([]byte(cmp.Or(p.query.Get("range"), usualRange))) != nil || length.Duration == 0 {
			return badAddress("a range that is no length of time, such as 6h or 7d")
		}
		p.asked = store.Range{From: now.Add(-length.Duration).Truncate(time.Minute), To: now}
		return nil
	}
	from, fromErr := time.Parse(time.RFC3339, p.query.Get("from"))
	to, toErr := time.Parse(time.RFC3339, p.query.Get("to"))
	if p.asked = (store.Range{From: from, To: to}); cmp.Or(fromErr, toErr) != nil || !from.Before(to) {
		return badAddress("no from that is before its to, each written like 2026-03-01T12:00:00Z")
	}
	return nil
}

// addressOf takes pairs of a key and its new value. An empty one removes the key.
func addressOf(path string, query url.Values, changes ...string) string {
	changed := url.Values{}
	maps.Copy(changed, query)
	for i := 0; i < len(changes); i += 2 {
		if changed.Set(changes[i], changes[i+1]); changes[i+1] == "" {
			changed.Del(changes[i])
		}
	}
	return strings.TrimSuffix(path+"?"+changed.Encode(), "?")
}

// changed returns this page's address with some changes, from its first row.
func (p *place) changed(changes ...string) string {
	return addressOf(p.path, p.query, append([]string{"offset", ""}, changes...)...)
}

// A field is a form's, and hidden.
type field struct{ Name, Value string }

func (p *place) rangeFields() (fields []field) {
	for _, key := range []string{"range", "from", "to"} {
		if p.query.Has(key) {
			fields = append(fields, field{key, p.query.Get(key)})
		}
	}
	return fields
}

// elsewhere returns another page's address, for the same range.
func (p *place) elsewhere(path string, changes ...string) string {
	query := url.Values{}
	for _, f := range p.rangeFields() {
		query.Set(f.Name, f.Value)
	}
	return addressOf(path, query, changes...)
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

func (p *place) zoomed(from, to time.Time) string {
	return p.changed("range", "", "from", stamp(from), "to", stamp(to))
}

// export returns a link to a query of the API, as CSV.
func export(path string, parameters ...string) report.Link {
	return report.Link{Text: "Export CSV", Address: addressOf(api.Prefix+path, nil, append(parameters, "format", "csv")...)}
}

// exportRange is export for the page's range.
func (p *place) exportRange(path string, parameters ...string) report.Link {
	return export(path, append(parameters, "from", stamp(p.asked.From), "to", stamp(p.asked.To))...)
}

// listing asks for a row more than a page has, which shows whether there is another.
func (p *place) listing() store.Listing { return store.Listing{Offset: p.offset, Limit: pageRows + 1} }

// paged takes the items from the page's first on, and returns the page's, with links to its neighbours.
func paged[T any](p *place, items []T) (_ []T, links []report.Link) {
	if p.offset > 0 {
		links = append(links, report.Link{Text: "← Previous", Address: p.changed("offset", fmt.Sprint(max(p.offset-pageRows, 0)))})
	}
	if len(items) > pageRows || p.offset > 0 && len(items) > 0 {
		links = append(links, report.Link{Text: fmt.Sprintf("Rows %d to %d", p.offset+1, p.offset+min(len(items), pageRows))})
	}
	if len(items) > pageRows {
		items, links = items[:pageRows], append(links, report.Link{Text: "Next →", Address: p.changed("offset", fmt.Sprint(p.offset+pageRows))})
	}
	return items, links
}

// addPaged adds the card of a table and its export, with the links that paged gave. A part of a list doesn't sort by itself, which would mislead.
func (v *visit) addPaged(card report.Card, pages []report.Link) {
	if t := card.Figure.(*report.Table); len(t.Rows) == 0 {
		card.Links = nil
	} else if pages != nil && t.Orders == nil {
		t.Orders = map[string]string{}
	}
	if pages != nil && card.Links != nil {
		card.Links[0].Text += ", up to " + report.Number(mostExported) + " rows"
	}
	card.Links = append(pages, card.Links...)
	v.add(card)
}

// A choice is one of a menu's or a list's.
type choice struct {
	Text, Value string
	IsCurrent   bool
}

// A menu sets one key of the address.
type menu struct {
	Label, Key string
	Choices    []choice
}

// menuOf takes pairs of a value and its text.
func (p *place) menuOf(label, key string, pairs ...string) menu {
	m := menu{Label: label, Key: key}
	for i := 0; i < len(pairs); i += 2 {
		m.Choices = append(m.Choices, choice{pairs[i+1], pairs[i], p.query.Get(key) == pairs[i]})
	}
	return m
}

func (p *place) serviceMenu() menu {
	pairs := []string{"", "All services"}
	for _, kind := range service.Scored() {
		pairs = append(pairs, kind.String(), report.Capitalised(report.Words(kind.String())))
	}
	return p.menuOf("Service", "service", pairs...)
}

// offer puts menus beside the title.
func (v *visit) offer(menus ...menu) { v.Tools = fragment(v, "tools", tools{Menus: menus}) }

type tools struct {
	Menus    []menu
	Ranges   []choice
	From, To string
	IsLive   bool
}

// offerRange also offers ranges of time, and says which is shown.
func (v *visit) offerRange(menus ...menu) {
	const clock = "2006-01-02T15:04"
	t := tools{menus, nil, v.asked.From.In(v.Page.Zone).Format(clock), v.asked.To.In(v.Page.Zone).Format(clock), v.isLive}
	for _, length := range []string{"1h", "6h", "24h", "7d", "21d"} {
		t.Ranges = append(t.Ranges, choice{length, v.changed("from", "", "to", "", "range", length), v.isLive && cmp.Or(v.query.Get("range"), usualRange) == length})
	}
	v.Tools, v.Subtitle = fragment(v, "tools", t), fmt.Sprintf("%s to %s, %s", v.moment(v.asked.From), v.moment(v.asked.To), v.Zone)
}

func (v *visit) moment(t time.Time) string { return report.Moment(t, v.Zone) }

// pastMoment also takes the end of a period that is not over.
func (v *visit) pastMoment(t time.Time) string {
	if t.After(time.Now()) {
		return "now"
	}
	return v.moment(t)
}
