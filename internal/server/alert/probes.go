package alert

import (
	"time"

	"github.com/qoescope/qoescope/internal/store"
)

// judgeProbes blames none for the time in which we could not have heard of it either.
func (r *round) judgeProbes(rule *Rule) error {
	all, err := store.Probes.All(r.ctx, r.store)
	if err != nil {
		return err
	}
	silences := map[string]time.Duration{}
	for _, p := range all {
		// A probe that has moved to another folder is there twice under its name.
		if known, isKnown := silences[p.Name]; p.Sources > 0 && (rule.Subject == "" || rule.Subject == p.Name) && (!isKnown || p.Silence(r.now) < known) {
			silences[p.Name] = p.Silence(r.now)
		}
	}
	for _, alert := range r.open {
		if silence, isKnown := silences[alert.Subject]; alert.Rule != rule.Name || alert.Ending != "" {
			continue
		} else if !isKnown {
			alert.Ended, alert.Ending = r.now, "no_data"
		} else if *rule.Limit-silence.Seconds() >= *rule.Margin {
			alert.Ended, alert.Ending = r.now, "recovered"
		}
	}
	for name, silence := range silences {
		if key := keyOf(rule.Name, name); r.open[key] == nil && min(silence, r.now.Sub(r.hearingSince)).Seconds() > *rule.Limit {
			r.open[key] = &Alert{ID: newID(r.now), Rule: rule.Name, Scope: Probes, Subject: name, Metric: SilentSeconds, Value: silence.Seconds(), Limit: *rule.Limit, Started: r.now}
			r.open[key].summarise()
		}
	}
	return nil
}
