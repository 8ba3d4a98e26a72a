package alert

import "github.com/qoescope/qoescope/internal/store"

// members are the subscribers of each group, or the users of each network.
type members map[string][]*store.Summary

// membersOf returns at least those of some alerts' subjects, by one query at most.
func (r *round) membersOf(rule *Rule, f store.Filter, alerts []*Alert) (members, error) {
	switch f.Name = ""; {
	case len(alerts) == 0 || !rule.isShared():
		return nil, nil
	case rule.Scope == store.Groups:
		return r.groupMembers(rule, f)
	}
	networks := make([]string, len(alerts))
	for i, alert := range alerts {
		networks[i] = alert.Subject
	}
	return r.store.Users(r.ctx, networks, r.window(rule), f)
}

func (r *round) groupMembers(rule *Rule, f store.Filter) (members, error) {
	key := summariesKey(store.Subscribers, rule, f)
	if known, isKnown := r.byGroup[key]; isKnown {
		return known, nil
	}
	subscribers, err := r.summariesOf(store.Subscribers, rule, f)
	byGroup := members{}
	for i := range subscribers {
		for _, group := range subscribers[i].Groups {
			byGroup[group] = append(byGroup[group], &subscribers[i])
		}
	}
	r.byGroup[key] = byGroup
	return byGroup, err
}

// affected returns those of an alert's subject who are past its limit themselves.
func (m members) affected(rule *Rule, alert *Alert) map[string]bool {
	const shareOfEvidence = 20 // that one member must have
	g, names := gauges[rule.Metric], map[string]bool{}
	for _, member := range m[alert.Subject] {
		if value, evidence := g.read(&member.Brief); evidence >= min(rule.Evidence, g.evidence)/shareOfEvidence && g.worse*(value-alert.Limit) > 0 {
			names[member.Name] = true
		}
	}
	return names
}
