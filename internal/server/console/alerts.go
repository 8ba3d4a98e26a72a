package console

import (
	"cmp"
	"encoding/json"
	"fmt"
	"html/template"
	"math"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/qoescope/qoescope/internal/report"
	"github.com/qoescope/qoescope/internal/server/alert"
	"github.com/qoescope/qoescope/internal/table"
)

// A control is a button that makes a request of the API.
type control struct {
	Text, Method, Path string
	// Body is JSON, to which a Lasting control adds until.
	Body    string
	Lasting bool
}

func bodyOf[T any](value T) string {
	body, _ := json.Marshal(value) // ours are plain structs
	return string(body)
}

// controlsOf returns nil for a viewer who may only read.
func controlsOf[T any](v *visit, items []T, controls func(*T) []control) (all []template.HTML) {
	for i := 0; v.isAdmin && i < len(items); i++ {
		all = append(all, fragment(v, "controls", controls(&items[i])))
	}
	return all
}

func (v *visit) alertTable(alerts []alert.Alert, empty string, shown ...string) *report.Table {
	columns := []table.Column{{Name: "subject"}, {Name: "what"}, {Name: "rule"}, {Name: "started", Kind: table.TimeKind}, {Name: "ended", Kind: table.TimeKind}, {Name: "ending"}, {Name: "notice"}}
	return &report.Table{
		Columns: columns, Shown: append([]string{"subject", "what", "rule", "started"}, shown...), Empty: empty,
		Links: map[string]func(int) string{"subject": func(i int) string {
			if alerts[i].Scope == alert.Probes {
				return "/sources"
			}
			return v.pageOf(alerts[i].Scope, alerts[i].Subject)
		}},
		Rows: rowsOf(alerts, func(a *alert.Alert) []table.Cell {
			notice := "not held"
			if a.HeldBy != "" && !a.Notified {
				notice = "held back"
			}
			what := strings.TrimPrefix(a.Summary, fmt.Sprintf("%s %s: ", a.Scope, a.Subject))
			return []table.Cell{table.Text(a.Subject), table.Text(what), table.Text(a.Rule), table.Time(a.Started), table.Time(a.Ended), table.Text(a.Ending), table.Text(notice)}
		}),
	}
}

// sharedFirst puts their victims last.
func sharedFirst(open []alert.Alert) {
	slices.SortStableFunc(open, func(a, b alert.Alert) int {
		return cmp.Or(cmp.Compare(b.Affected, a.Affected), cmp.Compare(len(a.HeldBy), len(b.HeldBy)))
	})
}

func (v *visit) openAlerts(open []alert.Alert) report.Card {
	return report.Card{Title: "Open alerts", Figure: v.alertTable(open, "")}
}

func (v *visit) alerts() error {
	open, openErr := v.Alerts.Open(v.ctx)
	past, pastErr := v.Alerts.Past(v.ctx)
	rules, rulesErr := v.Alerts.Rules(v.ctx)
	silences, silencesErr := v.Alerts.Silences(v.ctx)
	if err := cmp.Or(openErr, pastErr, rulesErr, silencesErr); err != nil {
		return err
	}
	v.offerRange()
	sharedFirst(open)
	open, openLinks := paged(&v.place, open[min(v.offset, len(open)):])
	current := v.alertTable(open, "No alert is open.", "notice")
	silencedUntil := func(a *alert.Alert) (until time.Time) {
		for _, s := range silences {
			if s.Covers(a, time.Now(), v.Alerts.Rename) && s.Until.After(until) {
				until = s.Until
			}
		}
		return until
	}
	for i := range open {
		if until := silencedUntil(&open[i]); !until.IsZero() {
			current.Rows[i][len(current.Columns)-1] = table.Text("silenced")
		}
	}
	current.Controls = controlsOf(v, open, func(a *alert.Alert) []control {
		if !silencedUntil(a).IsZero() {
			return nil
		}
		return []control{{Text: "Silence", Method: "POST", Path: "/silences", Body: bodyOf(map[string]string{"rule": a.Rule, "subject": a.Subject}), Lasting: true}}
	})
	past = slices.DeleteFunc(past, func(a alert.Alert) bool { return !a.IsDuring(v.asked) })
	all := fmt.Sprint(mostExported)
	v.addPaged(report.Card{Title: "Open", Note: "With the figures that opened them.", Figure: current, Links: []report.Link{export("/alerts", "limit", all)}}, openLinks)
	v.add(
		v.silences(silences),
		report.Card{Title: "Ended", Note: fmt.Sprintf("The latest %d in this range. The export has the rest.", pageRows), Figure: v.alertTable(past[:min(len(past), pageRows)], "None in this range.", "ended", "ending"), Links: []report.Link{v.exportRange("/alerts", "state", "past", "limit", all)}},
		v.rules(rules),
	)
	if v.isAdmin {
		v.add(report.Card{Title: "Add a rule", Note: "One of the same name is replaced.", Figure: report.HTML(fragment(v, "rule", v.serviceMenu()))})
	}
	return nil
}

func (v *visit) silences(all []alert.Silence) report.Card {
	all = slices.DeleteFunc(all, func(s alert.Silence) bool { return s.Until.Before(time.Now()) })
	return report.Card{Title: "Silences", Note: "They hold notices back. The alerts stay open.", Figure: &report.Table{
		Columns: []table.Column{{Name: "subject"}, {Name: "rule"}, {Name: "until", Kind: table.TimeKind}, {Name: "comment"}}, Empty: "Nothing is silenced.",
		Rows: rowsOf(all, func(s *alert.Silence) []table.Cell {
			return []table.Cell{table.Text(cmp.Or(s.Subject, "any")), table.Text(cmp.Or(s.Rule, "any")), table.Time(s.Until), table.Text(s.Comment)}
		}),
		Controls: controlsOf(v, all, func(s *alert.Silence) []control {
			return []control{{Text: "End", Method: "DELETE", Path: "/silences/" + url.PathEscape(s.ID)}}
		}),
	}}
}

// optional is empty for nil.
func optional(value *float64) table.Cell { return table.Number(*cmp.Or(value, new(math.NaN()))) }

func (v *visit) rules(all []alert.Rule) report.Card {
	return report.Card{Title: "Rules", Figure: &report.Table{
		Columns: []table.Column{
			{Name: "name"}, {Name: "state"}, {Name: "watches"}, {Name: "service"}, {Name: "metric"}, {Name: "threshold", Kind: table.NumberKind}, {Name: "worse_than_usual", Kind: table.NumberKind}, {Name: "window"},
		},
		Rows: rowsOf(all, func(r *alert.Rule) []table.Cell {
			return []table.Cell{
				table.Text(r.Name), table.Text(stateOf(!r.Disabled)), table.Text(cmp.Or(r.Subject, "each "+string(r.Scope))), table.Text(cmp.Or(r.Service, "all")),
				table.Text(string(r.Metric)), optional(r.Limit), optional(r.Worse), table.Text(r.Window.String()),
			}
		}),
		Controls: controlsOf(v, all, func(r *alert.Rule) []control {
			switched, path := *r, "/rules/"+url.PathEscape(r.Name)
			switched.Disabled = !r.Disabled
			controls := []control{{Text: "Turn " + stateOf(r.Disabled), Method: "PUT", Path: path, Body: bodyOf(switched)}}
			if r.IsStored {
				controls = append(controls, control{Text: "Remove", Method: "DELETE", Path: path})
			}
			return controls
		}),
	}}
}

func stateOf(isOn bool) string {
	if isOn {
		return "on"
	}
	return "off"
}
