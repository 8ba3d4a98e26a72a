package service

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/qoescope/qoescope/internal/learn/tabular"
)

// groupings keep a test from rewarding a model that only knows a recording again. The first that tells rows apart is used.
var groupings = []string{"capture", "file", "session", "subscriber", "server_ip"}

func (t *Task) cells(name string) []string {
	column, cells := t.Table.Column(name), make([]string, len(t.Rows))
	for i := 0; i < len(cells) && column >= 0; i++ {
		cells[i] = t.Table.Text(t.Rows[i], column)
	}
	return cells
}

// group goes by a column, or by the first of groupings. A row with an empty cell stays with its recording.
func (t *Task) group(by string) {
	if t.Groups, t.GroupedBy = nil, ""; by == tabular.NoGroup {
		return
	}
	for _, name := range groupings {
		cells := t.cells(name)
		if name == "capture" {
			t.joinRecordings(cells)
		}
		if slices.Min(cells) != slices.Max(cells) {
			t.Groups, t.GroupedBy = cells, name
			break
		}
	}
	if by != "" && !tabular.Named([]string{by}, t.GroupedBy) {
		named := t.cells(by)
		for i := range t.Groups {
			named[i] = cmp.Or(named[i], "\n"+t.Groups[i])
		}
		t.Groups, t.GroupedBy = named, by
	}
	for i, group := range t.Groups {
		t.Groups[i] = cmp.Or(group, "\n\n"+strconv.Itoa(i))
	}
}

// joinRecordings gives one name to captures that are copies of one recording, or its rotated pieces: a flow is in both.
func (t *Task) joinRecordings(captures []string) {
	const longestPause, mostCompared = 5 * time.Second, 32
	start, end := t.Table.Column("start"), t.Table.Column("end")
	if start < 0 || end < 0 || slices.Min(captures) == slices.Max(captures) {
		return
	}
	starts, startErr := t.Table.Times(start, time.UTC)
	ends, endErr := t.Table.Times(end, time.UTC)
	if startErr != nil || endErr != nil { // they are no features, so they may hold anything
		return
	}
	joinedTo := map[string]string{}
	root := func(name string) string {
		for joinedTo[name] != "" {
			name = joinedTo[name]
		}
		return name
	}
	isOneFlow := func(earlier, later int) bool {
		if pause := starts[later].Sub(ends[earlier]); pause >= 0 {
			return pause <= longestPause && starts[earlier].Before(ends[earlier])
		}
		return starts[later].Equal(starts[earlier]) && !slices.ContainsFunc(t.Features, func(c int) bool { return t.Table.Numbers(earlier)[c] != t.Table.Numbers(later)[c] })
	}
	for _, pieces := range t.byEnds() {
		slices.SortStableFunc(pieces, func(a, b int) int { return starts[t.Rows[a]].Compare(starts[t.Rows[b]]) })
		for i, later := range pieces {
			for _, earlier := range pieces[max(i-mostCompared, 0):i] {
				if a, b := root(captures[earlier]), root(captures[later]); a != b && isOneFlow(t.Rows[earlier], t.Rows[later]) {
					joinedTo[max(a, b)] = min(a, b)
					t.Joined++
				}
			}
		}
	}
	for i, name := range captures {
		captures[i] = root(name)
	}
}

// byEnds lists the task's rows by their addresses and ports, in either order.
func (t *Task) byEnds() map[string][]int {
	clients, clientPorts, servers, serverPorts, rows := t.cells("client_ip"), t.cells("client_port"), t.cells("server_ip"), t.cells("server_port"), map[string][]int{}
	for i := range t.Rows {
		if a, b := clients[i]+" "+clientPorts[i], servers[i]+" "+serverPorts[i]; clients[i] != "" {
			key := strings.Join([]string{min(a, b), max(a, b)}, " ")
			rows[key] = append(rows[key], i)
		}
	}
	return rows
}

// Lonely returns the services whose flows are all in one group, so that no test can get them right.
func (t *Task) Lonely() (services []string) {
	first, several := map[int]string{}, map[int]bool{}
	for i, group := range t.Groups {
		if known, seen := first[t.Labels[i]]; !seen {
			first[t.Labels[i]] = group
		} else if known != group {
			several[t.Labels[i]] = true
		}
	}
	for class, name := range t.Classes {
		if t.Groups != nil && !several[class] {
			services = append(services, name)
		}
	}
	return services
}
