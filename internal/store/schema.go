// Package store keeps history: slices of flows, their totals by minute, hour and day, and what the
// server has learnt and been told. Its schema and queries are written once, for any Engine.
package store

import (
	"strings"
	"sync"

	"github.com/cespare/xxhash/v2"
)

// Version is the schema's. A release that changes it must bring older databases up to it.
const Version = 1

// A Dimension is what totals are kept by. Each is also kept by service.
type Dimension string

// The dimensions. All but Groups add up to the same, since a subscriber may be in several groups.
const (
	Subscribers Dimension = "subscriber"
	Groups      Dimension = "group"
	Services    Dimension = "service"
	Apps        Dimension = "app"
	Networks    Dimension = "network"
)

var dimensions = [...]Dimension{Subscribers, Groups, Services, Apps, Networks}

// A level is a length of period that totals are kept for.
type level int

const (
	bySlice level = iota
	byMinute
	byHour
	byDay
	levels
)

// seconds returns a period's length. Days are UTC's.
func (l level) seconds() int64 { return [levels]int64{10, 60, 3600, 86400}[l] }

func floor(t, step int64) int64 { return t - (t%step+step)%step }
func ceil(t, step int64) int64  { return floor(t+step-1, step) }

func totalsTable(d Dimension, l level) string {
	return "totals_" + string(d) + "_" + [levels]string{"10s", "1m", "1h", "1d"}[l]
}

// A Type is a column's.
type Type uint8

// The types. No column holds NULL.
const (
	Integer Type = iota
	Text
	Bytes
)

// A Table is one of the schema's. Its first column, batch, is the microsecond at which a row was stored, and names its transaction.
type Table struct {
	Name    string
	Columns []Column
	// Changes says that rows are replaced. Those of other tables are only added, until they expire or are erased.
	Changes bool
	// IsSearched says that lists pick a few of its rows from everywhere, for which its text is better left uncompressed.
	IsSearched bool

	// dimension is "" but for totals.
	dimension Dimension
	level     level
}

// A Column is one of a table's.
type Column struct {
	Name string
	Type Type
}

func (t *Table) columnNames() []string {
	names := make([]string, len(t.Columns))
	for i, c := range t.Columns {
		names[i] = c.Name
	}
	return names
}

// newTable takes names, each with ":t" after it for text and ":b" for bytes.
func newTable(name, columns string) Table {
	t := Table{Name: name}
	for column := range strings.FieldsSeq("batch " + columns) {
		name, kind, _ := strings.Cut(column, ":")
		t.Columns = append(t.Columns, Column{name, map[string]Type{"t": Text, "b": Bytes}[kind]})
	}
	return t
}

// The tables that are not totals.
const (
	slicesTable    = "slices"
	pagesTable     = "pages"
	countersTable  = "counters"
	ratingsTable   = "ratings"
	sessionsTable  = "radio_sessions"
	tiersTable     = "tiers"
	leasesTable    = "leases"
	documentsTable = "documents"
)

// Schema returns every table. In those that are about a subscriber, id is the hash of the name.
// A start is in seconds since 1970, and other times are in microseconds.
func Schema() []Table { return schema() }

func tableNamed(name string) *Table { return tablesByName()[name] }

var tablesByName = sync.OnceValue(func() map[string]*Table {
	all := map[string]*Table{}
	for i, t := range Schema() {
		all[t.Name] = &Schema()[i]
	}
	return all
})

var schema = sync.OnceValue(func() []Table {
	measures := " " + strings.Join(summed[:], " ") + " first_at last_at min_rtt lowest counts:t"
	documents := newTable(documentsTable, "kind:t name:t id body:b")
	documents.Changes = true
	tables := []Table{
		documents,
		newTable(slicesTable, "start id name:t service flow network probe:t model:t client:t client_port server:t server_port protocol domain:t app:t source"+measures),
		newTable(pagesTable, "seen_at id name:t probe:t imsi:t member_of:t cell:t website:t network:t resolver:t protocol:t service:t dns_us tcp_us get_us response_us header:t cells:t"),
		newTable(countersTable, "seen_at id ue:t session:t header:t cells:t"),
		newTable(ratingsTable, "id ue:t session:t first_at last_at points is_estimated"),
		newTable(sessionsTable, "id ue:t session:t first_at last_at samples grade points confidence lacks:t model:t"),
		newTable(tiersTable, "id name:t tier:t confidence why:t model:t"),
		newTable(leasesTable, "id name:t session:t network:t imsi:t cell:t first_at last_at"),
	}
	for _, d := range dimensions {
		for l := range levels {
			totals := newTable(totalsTable(d, l), "start id name:t service member_of:t"+measures)
			totals.IsSearched, totals.dimension, totals.level = d == Subscribers, d, l
			tables = append(tables, totals)
		}
	}
	return tables
})

// idOf stands for a name wherever rows are grouped or searched. Nobody's is 0.
func idOf(name string) int64 {
	if name == "" {
		return 0
	}
	return int64(xxhash.Sum64String(name))
}

// apart separates the items of a list in one cell.
const apart = "\x1f"

// joinGroups puts a separator around each, so that one is found by its whole name.
func joinGroups(groups []string) string {
	if len(groups) == 0 {
		return ""
	}
	return apart + strings.Join(groups, apart) + apart
}

func splitGroups(cell string) []string {
	return strings.FieldsFunc(cell, func(c rune) bool { return string(c) == apart })
}

// clean makes text from outside fit to be stored.
func clean(text string) string {
	for i := range len(text) {
		if text[i]-' ' > '~'-' ' {
			return strings.Map(func(c rune) rune {
				if c < ' ' {
					return ' '
				}
				return c
			}, text)
		}
	}
	return text
}
