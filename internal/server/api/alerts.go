package api

import (
	"context"
	"slices"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/qoescope/qoescope/internal/server/alert"
	"github.com/qoescope/qoescope/internal/table"
)

type named struct {
	Name string `path:"name"`
}

type alertsInput struct {
	Period
	Paging
	State   string `query:"state" enum:"open,past" default:"open" doc:"Past ones are those that were open at some time in the range."`
	Subject string `query:"subject"`
}

var alertColumns = []table.Column{
	{Name: "id"}, {Name: "rule"}, {Name: "scope"}, {Name: "subject"}, {Name: "metric"}, {Name: "value", Kind: table.NumberKind}, {Name: "limit", Kind: table.NumberKind}, {Name: "usual", Kind: table.NumberKind},
	{Name: "cause"}, {Name: "side"}, {Name: "affected", Kind: table.IntegerKind}, {Name: "summary"}, {Name: "started", Kind: table.TimeKind}, {Name: "ended", Kind: table.TimeKind}, {Name: "ending"},
	{Name: "held_by"}, {Name: "notified", Kind: table.TruthKind},
}

func alertCells(a *alert.Alert) []table.Cell {
	var affected, ended table.Cell
	if a.Affected > 0 {
		affected = table.Integer(uint64(a.Affected))
	}
	if !a.Ended.IsZero() {
		ended = table.Time(a.Ended)
	}
	return []table.Cell{
		table.Text(a.ID), table.Text(a.Rule), table.Text(string(a.Scope)), table.Text(a.Subject), table.Text(string(a.Metric)), table.Number(a.Value), table.Number(a.Limit), figure(a.Usual),
		table.Text(a.Cause), table.Text(a.Side), affected, table.Text(a.Summary), table.Time(a.Started), ended, table.Text(a.Ending), table.Text(a.HeldBy), table.Truth(a.Notified),
	}
}

func (a *API) alerts(ctx context.Context, in *alertsInput) (*result, error) {
	asked, err := in.asked()
	if err != nil {
		return nil, err
	}
	list := a.Alerts.Open
	if in.State == "past" {
		list = a.Alerts.Past
	}
	all, err := list(ctx)
	alias := a.Labels.Pseudonyms.Of(in.Subject)
	all = slices.DeleteFunc(all, func(one alert.Alert) bool {
		return !one.IsDuring(asked) || in.Subject != "" && one.Subject != in.Subject && one.Subject != alias
	})
	return pageOf(&in.Paging, asked, all[min(in.Offset, len(all)):], alertCells), err
}

func (a *API) addAlerts() {
	registerTable(a, operation("GET /alerts", "Alerts, the newest first"), alertColumns, a.alerts)
	register(a, operation("GET /rules", "The alert rules"), func(ctx context.Context, _ *nothing) (*answer[Items[alert.Rule]], error) {
		return itemsOf(a.Alerts.Rules(ctx))
	})
	type ruleInput struct {
		Name string `path:"name"`
		Body alert.Rule
	}
	register(a, operation("PUT /rules/{name}", "Add a rule, or replace or disable one"), func(ctx context.Context, in *ruleInput) (*answer[alert.Rule], error) {
		in.Body.Name = in.Name
		rule, err := in.Body.Completed()
		if err != nil {
			return nil, huma.Error400BadRequest(err.Error())
		}
		return &answer[alert.Rule]{rule}, a.Alerts.SaveRule(ctx, rule)
	})
	register(a, operation("DELETE /rules/{name}", "Remove a rule that was put; a default or configured one of its name is back"), func(ctx context.Context, in *named) (*nothing, error) {
		return gone(a.Alerts.RemoveRule(ctx, in.Name))
	})
	register(a, operation("GET /silences", "The silences"), func(ctx context.Context, _ *nothing) (*answer[Items[alert.Silence]], error) {
		return itemsOf(a.Alerts.Silences(ctx))
	})
	register(a, operation("POST /silences", "Hold notices back until a time"), func(ctx context.Context, in *answer[alert.Silence]) (*answer[alert.Silence], error) {
		if !in.Body.Until.After(time.Now()) {
			return nil, huma.Error400BadRequest("until has passed; give a later time")
		}
		if rules, err := a.Alerts.Rules(ctx); err == nil && in.Body.Rule != "" && !slices.ContainsFunc(rules, func(r alert.Rule) bool { return r.Name == in.Body.Rule }) {
			return nil, huma.Error400BadRequest("there is no such rule; list them first")
		}
		silence, err := a.Alerts.Silence(ctx, in.Body)
		return &answer[alert.Silence]{silence}, err
	})
	register(a, operation("DELETE /silences/{name}", "End a silence, by its id"), func(ctx context.Context, in *named) (*nothing, error) {
		return gone(a.Alerts.RemoveSilence(ctx, in.Name))
	})
}
