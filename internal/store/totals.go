package store

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/qoescope/qoescope/internal/mos"
	"github.com/qoescope/qoescope/internal/service"
)

// A Filter narrows totals down. Its zero value takes all.
type Filter struct {
	Name    string
	Service *service.Service
	// Group takes the subscribers who were in it, and Search the names that contain it in any case, or are its Alias.
	Group, Search, Alias string
}

func (f *Filter) conditions() (where []SQL) {
	if f.Name != "" {
		where = append(where, sqlf("id = %d", idOf(f.Name)))
	}
	if f.Service != nil {
		where = append(where, sqlf("service = %d", *f.Service))
	}
	if f.Group != "" {
		where = append(where, with("instr(member_of, ?) > 0", joinGroups([]string{f.Group})))
	}
	if f.Search != "" {
		where = append(where, with(fmt.Sprintf("(instr(lower(name), ?) > 0 OR id != 0 AND id = %d)", idOf(f.Alias)), strings.ToLower(f.Search)))
	}
	return where
}

// An Order is how a list is sorted.
type Order string

// The orders.
const (
	WorstFirst   Order = "mos"
	LargestFirst Order = "bytes"
	MostFailures Order = "failed_connections"
)

// A Listing says which part of a list is wanted.
type Listing struct {
	Order         Order
	Offset, Limit int
	// Evidence leaves out what has fewer seconds of scored use.
	Evidence time.Duration
}

const scoredSeconds = "sum(full_s) + sum(partial_s)"

// worstFirst is mos.Mean, and then the weight of evidence. What has no score comes last.
var worstFirst = fmt.Sprintf(`CASE WHEN %s = 0 THEN 1e9 ELSE least((sum(full_points) + sum(partial_points)) / (%[1]s),
	CASE WHEN sum(full_s) >= %d THEN sum(full_points) / sum(full_s) ELSE 1e9 END) END, %[1]s DESC`, scoredSeconds, mos.LeadingSeconds)

// rank returns the wanted values of a column by which some rows are grouped. Nobody's comes last.
func (s *Store) rank(ctx context.Context, key string, rows SQL, l Listing) ([]int64, error) {
	const bytes = "sum(bytes_up + bytes_down)"
	order := map[Order]string{MostFailures: "sum(failed_connections) DESC, "}[l.Order] + bytes + " DESC"
	if l.Order == WorstFirst {
		// Most pages are filled by what has a score, which takes half the time to rank.
		scored := rows.around("", " AND full_s + partial_s > 0")
		if keys, err := s.rankBy(ctx, key, worstFirst, scored, l); err != nil || l.Evidence >= time.Second || len(keys) == l.Limit && !slices.Contains(keys, 0) {
			return keys, err
		}
		order = worstFirst + ", CASE WHEN " + scoredSeconds + " = 0 THEN " + bytes + " ELSE 0 END DESC"
	}
	return s.rankBy(ctx, key, order, rows, l)
}

func (s *Store) rankBy(ctx context.Context, key, order string, rows SQL, l Listing) ([]int64, error) {
	having := ""
	if l.Evidence > 0 {
		having = fmt.Sprintf(" HAVING %s >= %d", scoredSeconds, l.Evidence/time.Second)
	}
	return valuesOf[int64](ctx, s.engine, rows.around("SELECT "+key+" FROM ", fmt.Sprintf(" GROUP BY %s%s ORDER BY %[1]s = 0, %[3]s, %[1]s LIMIT %[4]d OFFSET %d", key, having, order, l.Limit, l.Offset)))
}

// A total of page loads alone has no last packet.
const (
	lastSeen     = "greatest(last_at / 1e9, start / 1)"
	latestGroups = "argMax(member_of, " + lastSeen + ")"
)

// A Row is one name's total.
type Row struct {
	Name string
	// Groups are a subscriber's latest.
	Groups []string
	Total
	Services map[service.Service]*Total
	// seen is when it was in those groups.
	seen float64
}

// AddService adds to the total and to one service's.
func (r *Row) AddService(kind service.Service, t *Total) {
	if r.Services == nil {
		r.Services = map[service.Service]*Total{}
	}
	r.Services[kind] = cmp.Or(r.Services[kind], new(Total))
	r.Services[kind].Merge(t)
	r.Merge(t)
}

// gather adds some rows to the Row that rowOf gives for their key, which is an expression. The keys come in order.
func (s *Store) gather(ctx context.Context, key string, rows SQL, rowOf func(key int64) *Row) error {
	var value int64
	var seen float64
	var kind service.Service
	var name, groups string
	var m measures
	query := rows.around("SELECT "+key+" AS item, service, max("+lastSeen+"), min(name), "+latestGroups+", "+merged+" FROM ", " GROUP BY item, service ORDER BY item")
	return s.engine.Query(ctx, query, m.after(&value, &kind, &seen, &name, &groups), func() error {
		row := rowOf(value)
		if row.AddService(kind, new(m.total())); seen >= row.seen {
			row.Name, row.Groups, row.seen = name, splitGroups(groups), seen
		}
		return nil
	})
}

// List returns totals, and the range that they cover. That is the asked one, widened to the periods that are still kept.
func (s *Store) List(ctx context.Context, d Dimension, asked Range, f Filter, l Listing) ([]Row, Range, error) {
	st := s.currentState()
	covered, segments := st.plan(asked.span(bySlice.seconds()))
	rowsWith := func(more ...SQL) SQL { return s.rowsOf(d, segments, append(f.conditions(), more...)...) }
	ids, err := []int64{idOf(f.Name)}, error(nil)
	if f.Name == "" {
		ids, err = s.rank(ctx, "id", rowsWith(), l)
	}
	if err != nil || ids == nil {
		return nil, covered.toRange(), err
	}
	rows, places := make([]Row, len(ids)), map[int64]int{}
	for i, id := range ids {
		places[id] = i
	}
	err = s.gather(ctx, "id", s.engine.Search("id", ids, rowsWith), func(id int64) *Row { return &rows[places[id]] })
	return slices.DeleteFunc(rows, func(r Row) bool { return r.Services == nil }), covered.toRange(), err
}

// Overview returns the total of all traffic, also with an error.
func (s *Store) Overview(ctx context.Context, asked Range) (*Row, Range, error) {
	st, all := s.currentState(), &Row{Services: map[service.Service]*Total{}}
	covered, segments := st.plan(asked.span(bySlice.seconds()))
	err := s.gather(ctx, "id", s.rowsOf(Services, segments), func(int64) *Row { return all })
	all.Name = ""
	return all, covered.toRange(), err
}

// A Summary is a name's Brief.
type Summary struct {
	Name   string
	Groups []string
	Brief
}

// Summaries returns every name's over some ranges together.
func (s *Store) Summaries(ctx context.Context, d Dimension, ranges []Range, f Filter) (all []Summary, err error) {
	segments := s.segmentsOf(ranges...)
	err = s.eachSummary(ctx, "id", latestGroups, s.rowsOf(d, segments, f.conditions()...), func(_ int64, one Summary) { all = append(all, one) })
	return all, err
}

// Users returns for each of some server networks, one at least, the summary of each subscriber's flows to it.
func (s *Store) Users(ctx context.Context, networks []string, r Range, f Filter) (map[string][]*Summary, error) {
	names, users := map[int64]string{}, map[string][]*Summary{}
	for _, network := range networks {
		names[idOf(network)] = network
	}
	rows := s.slicesIn(r, append(f.conditions(), oneOf("network", slices.Collect(maps.Keys(names))))...)
	err := s.eachSummary(ctx, "network", "''", rows, func(network int64, one Summary) { users[names[network]] = append(users[names[network]], &one) })
	return users, err
}

// eachSummary hands over one for each name and each value of a column.
func (s *Store) eachSummary(ctx context.Context, keyColumn, groupsColumn string, rows SQL, each func(key int64, one Summary)) error {
	var key int64
	var one Summary
	var groups string
	into, columns := one.after(&key, &one.Name, &groups), "SELECT "+keyColumn+", min(name), "+groupsColumn+briefed
	return s.engine.Query(ctx, rows.around(columns+" FROM ", " AND id != 0 GROUP BY "+strings.TrimSuffix("id, "+keyColumn, ", id")), into, func() error {
		one.Groups = splitGroups(groups)
		each(key, one)
		return nil
	})
}

// EachUse hands over each subscriber's total of each service. each must not use the store.
func (s *Store) EachUse(ctx context.Context, r Range, each func(subscriber string, kind service.Service, t *Total) error) error {
	const parts = 16 // so that few cells are in memory at once
	segments := s.segmentsOf(r)
	var name string
	var kind service.Service
	var m measures
	for part := range parts {
		query := s.rowsOf(Subscribers, segments, sqlf("id != 0 AND abs(id %% %d) = %d", parts, part)).around("SELECT min(name), service, "+merged+" FROM ", " GROUP BY id, service ORDER BY id, service")
		if err := s.engine.Query(ctx, query, m.after(&name, &kind), func() error { return each(name, kind, new(m.total())) }); err != nil {
			return err
		}
	}
	return nil
}
