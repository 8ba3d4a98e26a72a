// Package alert watches the store's totals by rules, and tells webhooks and Alertmanager when one is broken and when it holds again.
package alert

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"time"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/quantity"
	"github.com/qoescope/qoescope/internal/service"
	"github.com/qoescope/qoescope/internal/store"
)

// A Metric is what a rule watches.
type Metric string

// The metrics.
const (
	MOS               Metric = "mos"
	FailedConnections Metric = "failed_connections"
	PageMs            Metric = "page_ms"
	SilentSeconds     Metric = "silent_s"
)

// Probes is the scope of SilentSeconds, which no total has.
const Probes store.Dimension = "probe"

// A gauge is how a metric is read and judged.
type gauge struct {
	read func(*store.Brief) (value float64, evidence uint64)
	// worse is 1 where higher is worse, and -1 where lower is.
	worse, most float64
	// The defaults of a rule.
	margin   float64
	evidence uint64
	words    func(float64) string
}

var gauges = map[Metric]gauge{
	MOS:               {(*store.Brief).MOS, -1, 5, 0.3, 120, func(v float64) string { return fmt.Sprintf("MOS %.1f", v) }},
	FailedConnections: {(*store.Brief).Failures, 1, 1, 0.05, 100, func(v float64) string { return fmt.Sprintf("%.0f%% of connections failing", 100*v) }},
	PageMs:            {(*store.Brief).PageMs, 1, 1e6, 100, 30, func(v float64) string { return fmt.Sprintf("%.0f ms to a page's first byte", v) }},
	SilentSeconds:     {nil, 1, 1e6, 30, 1, func(v float64) string { return fmt.Sprintf("no data for %v", time.Duration(v)*time.Second) }},
}

// A Rule says when a subscriber, group, service or server network is in trouble.
type Rule struct {
	Name     string            `json:"name" required:"false" doc:"In the API, the path gives it."`
	Scope    store.Dimension   `json:"scope,omitempty" enum:"subscriber,group,service,network,probe"`
	Subject  string            `json:"subject,omitempty" doc:"Watch only this one of the scope."`
	Service  string            `json:"service,omitempty" doc:"Count only this service's traffic."`
	Metric   Metric            `json:"metric,omitempty" enum:"mos,failed_connections,page_ms,silent_s"`
	Limit    *float64          `json:"threshold,omitempty" yaml:"threshold" doc:"Fire when the metric is worse than this."`
	Worse    *float64          `json:"worse_than_usual,omitempty" yaml:"worse_than_usual" doc:"Fire when it is worse by this much than at this hour of the last 7 days. With a threshold, both must hold."`
	Margin   *float64          `json:"margin,omitempty" doc:"Resolve once it is better than its limit by this much."`
	Window   quantity.Duration `json:"window,omitzero" required:"false" doc:"Judge the traffic of this last while, such as 5m."`
	Evidence uint64            `json:"evidence,omitempty" doc:"The fewest scored seconds, connections or pages to judge by."`
	Members  int               `json:"members,omitempty" doc:"The fewest subscribers who must share a group's or network's trouble."`
	Disabled bool              `json:"disabled,omitempty"`
	// IsStored says that it was saved, and can be removed.
	IsStored bool `json:"-" yaml:"-"`
}

// Subscriber makes a rule store.Personal.
func (r Rule) Subscriber() string {
	if r.Scope == store.Subscribers {
		return r.Subject
	}
	return ""
}

// Defaults are quiet unless many suffer, or one suffers long and badly.
func Defaults() []Rule {
	quarter := quantity.Duration{Duration: 15 * time.Minute}
	return []Rule{
		{Name: "subscriber-mos", Scope: store.Subscribers, Metric: MOS, Limit: new(2.5), Window: quarter, Evidence: 300},
		{Name: "subscriber-connections", Scope: store.Subscribers, Metric: FailedConnections, Limit: new(0.95), Window: quarter},
		{Name: "group-mos", Scope: store.Groups, Metric: MOS, Limit: new(3.0)},
		{Name: "group-mos-unusual", Scope: store.Groups, Metric: MOS, Worse: new(0.8), Window: quarter, Evidence: 600},
		{Name: "group-connections", Scope: store.Groups, Metric: FailedConnections, Limit: new(0.5), Worse: new(0.3)},
		{Name: "network-mos", Scope: store.Networks, Metric: MOS, Limit: new(3.0), Evidence: 300},
		{Name: "service-mos-unusual", Scope: store.Services, Metric: MOS, Worse: new(0.6), Window: quarter, Evidence: 1800},
		{Name: "probe-silent", Scope: Probes, Metric: SilentSeconds, Limit: new(120.0)},
		{Name: "service-pages", Scope: store.Services, Subject: service.WebBrowsing.String(), Metric: PageMs, Limit: new(2000.0), Evidence: 100},
	}
}

var ruleName = regexp.MustCompile(`^[\w.-]{1,64}$`)

// Completed fills in the defaults, or says what is wrong.
func (r Rule) Completed() (Rule, error) {
	if r == (Rule{Name: r.Name, Disabled: true}) && ruleName.MatchString(r.Name) { // it only turns another of its name off
		return r, nil
	}
	g, isKnown := gauges[r.Metric]
	// The margin must leave a value at which it recovers.
	room := math.Inf(1)
	if r.Limit != nil && g.worse > 0 {
		room = *r.Limit
	} else if r.Limit != nil {
		room = g.most - *r.Limit
	}
	if g.margin = min(g.margin, room/4); r.Worse != nil {
		g.margin = min(g.margin, *r.Worse/2)
	}
	r.Window.Duration, r.Evidence, r.Margin = cmp.Or(r.Window.Duration, 5*time.Minute), cmp.Or(r.Evidence, g.evidence), cmp.Or(r.Margin, &g.margin)
	if r.isShared() {
		r.Members = cmp.Or(r.Members, 3)
	}
	outside := func(v *float64) bool { return v != nil && !(*v >= 0 && *v <= g.most) }
	var err error
	switch {
	case !ruleName.MatchString(r.Name):
		err = errors.New("give it a name of up to 64 letters, digits, dots and dashes")
	case !slices.Contains([]store.Dimension{store.Subscribers, store.Groups, store.Services, store.Networks, Probes}, r.Scope):
		err = errors.New("give it the scope subscriber, group, service, network or probe")
	case (r.Scope == Probes) != (r.Metric == SilentSeconds) || r.Scope == Probes && (r.Worse != nil || r.Service != ""):
		err = errors.New("give a probe's rule, and no other, the metric silent_s, and only a threshold")
	case !isKnown:
		err = errors.New("give it the metric mos, failed_connections or page_ms")
	case r.Limit == nil && r.Worse == nil:
		err = errors.New("give it a threshold, worse_than_usual or both")
	case outside(r.Limit) || outside(r.Worse) || outside(r.Margin):
		err = fmt.Errorf("give %s's threshold, worse_than_usual and margin from 0 to %g", r.Metric, g.most)
	case *r.Margin > room:
		err = errors.New("give it a smaller margin, or it could never resolve")
	case r.Window.Duration%flow.SliceLength != 0 || r.Window.Duration > quantity.Day:
		err = errors.New("give it a window of up to 1d that is a multiple of 10s")
	case r.Members < 0 || r.Members > 0 && !r.isShared():
		err = errors.New("give members only for a group or a network, and as 1 or more")
	default:
		_, err = r.filter()
	}
	if err != nil {
		return r, fmt.Errorf("rule %q: %w", r.Name, err)
	}
	return r, nil
}

// watches reports whether an alert is still the rule's.
func (r *Rule) watches(a *Alert) bool {
	f, _ := r.filter() // the rule was checked
	return r.Name == a.Rule && r.Scope == a.Scope && r.Metric == a.Metric && (f.Name == "" || f.Name == a.Subject)
}

func (r *Rule) isShared() bool { return r.Scope == store.Groups || r.Scope == store.Networks }

func (r *Rule) filter() (store.Filter, error) {
	f := store.Filter{Name: r.Subject}
	if r.Scope == store.Services && r.Subject != "" {
		kind, err := service.Parse(r.Subject)
		if f.Name = kind.String(); err != nil {
			return f, err
		}
	}
	if r.Service == "" {
		return f, nil
	}
	kind, err := service.Parse(r.Service)
	f.Service = &kind
	return f, err
}

// limit returns the value past which the rule is broken. It is NaN for a rule that needs a usual value, and has none.
func (r *Rule) limit(usual float64) float64 {
	worse := gauges[r.Metric].worse
	switch {
	case r.Worse == nil:
		return *r.Limit
	case r.Limit == nil:
		return usual + worse**r.Worse
	}
	return worse * max(worse**r.Limit, worse*usual+*r.Worse)
}

// A Silence holds back the notices of some alerts. They still show as open.
type Silence struct {
	ID      string    `json:"id" readOnly:"true"`
	Rule    string    `json:"rule,omitempty" maxLength:"64" doc:"Only this rule's."`
	Subject string    `json:"subject,omitempty" maxLength:"300" doc:"Only this subscriber's, group's, service's or network's."`
	Until   time.Time `json:"until"`
	Comment string    `json:"comment,omitempty" maxLength:"1000"`
}

// Subscriber makes a silence store.Personal.
func (s Silence) Subscriber() string { return s.Subject }

// Covers compares subjects as they are renamed, since either may be stored as its pseudonym.
func (s *Silence) Covers(a *Alert, now time.Time, rename func(string) string) bool {
	return now.Before(s.Until) && (s.Rule == "" || s.Rule == a.Rule) && (s.Subject == "" || rename(s.Subject) == rename(a.Subject))
}
