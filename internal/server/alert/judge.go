package alert

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/mos"
	"github.com/qoescope/qoescope/internal/quantity"
	"github.com/qoescope/qoescope/internal/store"
)

// UsualDays is how many days before say what is usual at an hour.
const UsualDays = 7

const (
	// A rule looks into mostNew subjects in a round, and has mostOpen alerts at most.
	mostNew, mostOpen = 100, 1000
	mostPast          = 5000
	// An alert that has had no evidence for this long, and for a few windows, ends.
	longestQuiet = time.Hour
)

// usuals are a metric's values at one hour of the last days, by subject.
type usuals struct {
	hour   time.Time
	values map[string]float64
}

// A round is one judging of every rule.
type round struct {
	*Alerts
	ctx  context.Context
	now  time.Time
	open map[string]*Alert
	// shared are the open alerts on groups and networks, with who suffers from each.
	shared       []sharedFault
	summaries    map[string][]store.Summary
	byGroup      map[string]members // by the summaries' key
	keptUsual    map[string]usuals
	keptExamined map[string]time.Time
}

type sharedFault struct {
	*Alert
	affected map[string]bool
}

// Judge opens and ends alerts by the traffic up to a time, and lines their notices up.
func (a *Alerts) Judge(ctx context.Context, now time.Time) error {
	a.judging.Lock()
	defer a.judging.Unlock()
	before, openErr := openAlerts.All(ctx, a.store)
	all, rulesErr := a.Rules(ctx)
	quiet, silencesErr := a.Silences(ctx)
	if err := cmp.Or(openErr, rulesErr, silencesErr); err != nil {
		a.hearingSince = time.Time{}
		return err
	} else if a.hearingSince.IsZero() {
		a.hearingSince = now
	}
	r := &round{
		Alerts: a, ctx: ctx, now: now.UTC().Truncate(time.Second), open: map[string]*Alert{}, summaries: map[string][]store.Summary{}, byGroup: map[string]members{},
		keptUsual: map[string]usuals{}, keptExamined: map[string]time.Time{},
	}
	all = slices.DeleteFunc(all, func(rule Rule) bool { return rule.Disabled })
	for _, alert := range before {
		r.open[keyOf(alert.Rule, alert.Subject)] = &alert
		if !slices.ContainsFunc(all, func(rule Rule) bool {
			return rule.watches(&alert)
		}) {
			alert.Ended, alert.Ending = r.now, "rule_removed"
		}
	}
	for i := range all {
		if err := r.judge(&all[i]); err != nil {
			return fmt.Errorf("rule %s: %w", all[i].Name, err)
		}
	}
	a.usuals, a.examined = r.keptUsual, r.keptExamined
	r.hold(quiet)
	return r.save(before, quiet)
}

func (r *round) window(rule *Rule) store.Range {
	end := r.now.Add(-r.Lag).Truncate(flow.SliceLength)
	return store.Range{From: end.Add(-rule.Window.Duration), To: end}
}

func summariesKey(d store.Dimension, rule *Rule, f store.Filter) string {
	return fmt.Sprintln(d, f.Name, rule.Service, rule.Window)
}

func (r *round) summariesOf(d store.Dimension, rule *Rule, f store.Filter) (found []store.Summary, err error) {
	key := summariesKey(d, rule, f)
	found, isKnown := r.summaries[key]
	if !isKnown {
		found, err = r.store.Summaries(r.ctx, d, []store.Range{r.window(rule)}, f)
		r.summaries[key] = found
	}
	return found, err
}

func (r *round) usualOf(rule *Rule, f store.Filter) (map[string]float64, error) {
	if rule.Worse == nil {
		return nil, nil
	}
	key, hour := fmt.Sprintln(rule.Scope, f.Name, rule.Service, rule.Metric, rule.Evidence), r.window(rule).To.Add(-rule.Window.Duration/2).Truncate(time.Hour)
	known := r.usuals[key]
	if !known.hour.Equal(hour) {
		var hours []store.Range
		for day := range UsualDays {
			start := hour.Add(-time.Duration(day+1) * quantity.Day)
			hours = append(hours, store.Range{From: start, To: start.Add(time.Hour)})
		}
		all, err := r.store.Summaries(r.ctx, rule.Scope, hours, f)
		if known = (usuals{hour, map[string]float64{}}); err != nil {
			return nil, err
		}
		for i := range all {
			if value, evidence := gauges[rule.Metric].read(&all[i].Brief); evidence >= rule.Evidence {
				known.values[all[i].Name] = value
			}
		}
	}
	r.keptUsual[key] = known
	return known.values, nil
}

func (r *round) judge(rule *Rule) error {
	if rule.Scope == Probes {
		return r.judgeProbes(rule)
	}
	g := gauges[rule.Metric]
	f, _ := rule.filter() // the rule was checked
	subjects, summariesErr := r.summariesOf(rule.Scope, rule, f)
	usual, usualErr := r.usualOf(rule, f)
	if err := cmp.Or(summariesErr, usualErr); err != nil {
		return err
	}
	var broken, lasting []*Alert
	judged, open := map[string]bool{}, 0
	for i := range subjects {
		name := subjects[i].Name
		value, evidence := g.read(&subjects[i].Brief)
		normal, hasUsual := usual[name]
		switch alert := r.open[keyOf(rule.Name, name)]; {
		case evidence < rule.Evidence:
		case alert != nil:
			if rule.Worse == nil { // else it keeps its limit, since a long fault would become the usual
				alert.Limit = *rule.Limit
			}
			if judged[name], alert.QuietSince = true, (time.Time{}); alert.Ending == "" && g.worse*(alert.Limit-value) >= *rule.Margin {
				alert.Ended, alert.Ending = r.now, "recovered"
			}
		case (hasUsual || rule.Worse == nil) && g.worse*(value-rule.limit(normal)) > 0:
			alert = &Alert{Rule: rule.Name, Scope: rule.Scope, Subject: name, Metric: rule.Metric, Value: rounded(value), Limit: rounded(rule.limit(normal))}
			if broken = append(broken, alert); hasUsual {
				alert.Usual = new(rounded(normal))
			}
		}
	}
	for _, alert := range r.open {
		if alert.Rule != rule.Name || alert.Ending != "" {
			continue
		}
		if open++; !judged[alert.Subject] && alert.QuietSince.IsZero() {
			alert.QuietSince = r.now
		} else if !judged[alert.Subject] && r.now.Sub(alert.QuietSince) >= max(longestQuiet, 3*rule.Window.Duration) {
			alert.Ended, alert.Ending = r.now, "no_data"
			continue
		}
		lasting = append(lasting, alert)
	}
	broken = r.toExamine(rule, broken, min(mostNew, mostOpen-open))
	bySubject, err := r.membersOf(rule, f, slices.Concat(lasting, broken))
	if err != nil {
		return err
	}
	for _, alert := range lasting {
		if rule.isShared() {
			r.shared = append(r.shared, sharedFault{alert, bySubject.affected(rule, alert)})
		}
	}
	for _, alert := range broken {
		if err := r.raise(rule, alert, f, bySubject.affected(rule, alert)); err != nil {
			return err
		}
	}
	return nil
}

// toExamine takes the worst first, but lets those that were no alert when last looked into wait for the others.
func (r *round) toExamine(rule *Rule, broken []*Alert, most int) (chosen []*Alert) {
	examined := func(a *Alert) time.Time { return r.examined[keyOf(a.Rule, a.Subject)] }
	slices.SortFunc(broken, func(a, b *Alert) int {
		return cmp.Or(examined(a).Compare(examined(b)), gauges[rule.Metric].order(a.Value, b.Value), strings.Compare(a.Subject, b.Subject))
	})
	for i, alert := range broken {
		if r.keptExamined[keyOf(alert.Rule, alert.Subject)] = examined(alert); i >= most {
			continue
		}
		r.keptExamined[keyOf(alert.Rule, alert.Subject)], chosen = r.now, append(chosen, alert)
	}
	return chosen
}

func rounded(v float64) float64 { return math.Round(v*1000) / 1000 }

// raise opens an alert, unless its trouble is only a few members', or lies on the other side of the tap.
func (r *round) raise(rule *Rule, alert *Alert, f store.Filter, affected map[string]bool) error {
	if alert.Affected = len(affected); alert.Affected < rule.Members {
		return nil
	}
	if f.Name = alert.Subject; rule.Metric == MOS {
		rows, _, err := r.store.List(r.ctx, rule.Scope, r.window(rule), f, store.Listing{})
		if err != nil || len(rows) == 0 || rows[0].Tally == nil {
			return err
		}
		total := rows[0].Tally.Total()
		// A line that runs at the rate that it pays for is no fault, and neither are a tower's faults a server's, or a server's a tower's.
		if total.Cause == mos.Plan || rule.Subject == "" && (rule.Scope == store.Groups && total.Side == flow.Internet || rule.Scope == store.Networks && total.Side == flow.Access) {
			return nil
		}
		alert.Cause, alert.Side = total.Cause.String(), total.Side.String()
	}
	alert.ID, alert.Started = newID(r.now), r.now
	alert.summarise()
	if r.open[keyOf(rule.Name, alert.Subject)] = alert; rule.isShared() {
		r.shared = append(r.shared, sharedFault{alert, affected})
	}
	return nil
}

// hold finds the alerts that nobody is to be told of now: the silenced ones, and those that a shared fault explains.
func (r *round) hold(quiet []Silence) {
	for _, alert := range r.open {
		if alert.Ending == "" {
			alert.HeldBy = ""
		}
	}
	// One that has been told of stands for the others, and else the one that most share, and then the worst.
	slices.SortFunc(r.shared, func(a, b sharedFault) int {
		if a.Notified && !b.Notified {
			return -1
		} else if b.Notified && !a.Notified {
			return 1
		}
		return cmp.Or(len(b.affected)-len(a.affected), gauges[a.Metric].order(a.Value, b.Value), strings.Compare(keyOf(a.Rule, a.Subject), keyOf(b.Rule, b.Subject)))
	})
	explained := map[Metric]map[string]string{MOS: {}, FailedConnections: {}, PageMs: {}} // the alert's ID, by subscriber
	for _, fault := range r.shared {
		by, counts := explained[fault.Metric], map[string]int{}
		for name := range fault.affected {
			if counts[by[name]]++; by[name] != "" && 5*counts[by[name]] >= 4*len(fault.affected) && !fault.Notified {
				fault.HeldBy = by[name]
			}
		}
		for name := range fault.affected {
			by[name] = cmp.Or(by[name], fault.HeldBy, fault.ID)
		}
	}
	for _, alert := range r.open {
		if alert.Notified || alert.Ending != "" {
			continue
		}
		if alert.Scope == store.Subscribers {
			alert.HeldBy = explained[alert.Metric][alert.Subject]
		}
		for _, s := range quiet {
			if s.Covers(alert, r.now, r.Rename) {
				alert.HeldBy = s.ID
			}
		}
	}
}

// order puts the worse value first.
func (g gauge) order(a, b float64) int { return cmp.Compare(g.worse*b, g.worse*a) }

// save stores the alerts that have changed together with their notices, so that each is sent once.
func (r *round) save(before []Alert, quiet []Silence) error {
	old := map[string]Alert{}
	for _, alert := range before {
		old[alert.ID] = alert
	}
	var changed, told []Alert
	var keys, ended []string
	for _, key := range slices.Sorted(maps.Keys(r.open)) {
		alert := r.open[key]
		if isOver := alert.Ending != ""; isOver && alert.Notified || !isOver && !alert.Notified && alert.HeldBy == "" {
			alert.Notified = true
			told = append(told, *alert)
		}
		if *alert != old[alert.ID] {
			changed, keys = append(changed, *alert), append(keys, key)
		}
	}
	for _, s := range quiet {
		if !r.now.Before(s.Until) {
			ended = append(ended, s.ID)
		}
	}
	if changed == nil && ended == nil {
		return nil
	}
	err := r.store.Edit(r.ctx, func(w *store.Writer) error {
		err := errors.Join(openAlerts.Delete(w, keys...), silences.Delete(w, ended...))
		for i, alert := range changed {
			if alert.Ending == "" {
				err = cmp.Or(err, openAlerts.Add(w, keys[i], alert))
			} else {
				err = cmp.Or(err, pastAlerts.Add(w, alert.ID, alert))
			}
		}
		return cmp.Or(err, pastAlerts.Trim(w, mostPast), r.lineUp(w, told, r.now))
	})
	for _, alert := range told {
		if err == nil && alert.Scope != store.Subscribers { // a log can't be erased
			r.log.Info("alert "+statusOf(&alert), "rule", alert.Rule, "summary", alert.Summary)
		}
	}
	for _, receiver := range r.receivers {
		receiver.wake()
	}
	return err
}
