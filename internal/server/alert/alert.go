package alert

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/qoescope/qoescope/internal/quantity"
	"github.com/qoescope/qoescope/internal/store"
)

// An Alert is one time that a rule was broken for one subject. Its figures are those that opened it.
type Alert struct {
	ID       string          `json:"id"`
	Rule     string          `json:"rule"`
	Scope    store.Dimension `json:"scope"`
	Subject  string          `json:"subject"`
	Metric   Metric          `json:"metric"`
	Value    float64         `json:"value"`
	Limit    float64         `json:"limit"`
	Usual    *float64        `json:"usual,omitempty"`
	Cause    string          `json:"cause,omitempty"`
	Side     string          `json:"side,omitempty"`
	Affected int             `json:"affected,omitempty" doc:"The subscribers who share it."`
	Summary  string          `json:"summary"`
	Started  time.Time       `json:"started"`
	Ended    time.Time       `json:"ended,omitzero"`
	Ending   string          `json:"ending,omitempty" enum:"recovered,no_data,rule_removed"`
	// HeldBy and Notified say why nobody has been told, or that they have.
	HeldBy   string `json:"held_by,omitempty" doc:"The silence, or the alert on a shared fault, that holds its notice back."`
	Notified bool   `json:"notified"`
	// QuietSince is when its evidence ran out.
	QuietSince time.Time `json:"quiet_since,omitzero"`
}

// Subscriber makes an alert store.Personal.
func (a Alert) Subscriber() string {
	if a.Scope == store.Subscribers {
		return a.Subject
	}
	return ""
}

func keyOf(rule, subject string) string { return rule + "/" + subject }

// newID sorts by time.
func newID(now time.Time) string {
	return now.UTC().Format("20060102T150405") + "-" + strings.ToLower(rand.Text()[:8])
}

func (a *Alert) summarise() {
	words := gauges[a.Metric].words
	a.Summary = fmt.Sprintf("%s %s: %s", a.Scope, a.Subject, words(a.Value))
	if a.Usual != nil {
		a.Summary += ", and usually " + words(*a.Usual)
	}
	if a.Cause != "" {
		a.Summary += ", from " + a.Cause
	}
	if a.Side != "" {
		a.Summary += " on the " + a.Side + " side"
	}
	if a.Affected > 0 {
		a.Summary += fmt.Sprintf(", for %d subscribers", a.Affected)
	}
}

var (
	openAlerts = store.Collection[Alert]{Kind: "alert"}
	pastAlerts = store.Collection[Alert]{Kind: "past_alert"}
	rules      = store.Collection[Rule]{Kind: "rule"}
	configured = store.Collection[Rule]{Kind: "configured_rule"}
	silences   = store.Collection[Silence]{Kind: "silence"}
	notices    = store.Collection[notice]{Kind: "notice"}
)

// Config holds the settings of alerting.
type Config struct {
	Every         quantity.Duration
	Webhooks      []string
	Alertmanagers []string
	// Rules add to the defaults, or replace those of their names.
	Rules []Rule
}

// Check says what is wrong.
func (c *Config) Check() error {
	if c.Every.Duration < time.Second {
		return errors.New("every: give 1s or more")
	}
	for _, address := range slices.Concat(c.Webhooks, c.Alertmanagers) {
		if parsed, err := url.Parse(address); err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
			return errors.New("a webhook or an Alertmanager needs a URL like https://host/path")
		}
	}
	for _, r := range c.Rules {
		if _, err := r.Completed(); err != nil {
			return err
		}
	}
	return nil
}

// Alerts keeps all its state in the store, so that a restart changes nothing. It is safe for concurrent use.
type Alerts struct {
	config    Config
	store     *store.Store
	log       *slog.Logger
	receivers []*receiver
	// Lag is how long before now a window ends, so that its last slice has been stored.
	Lag time.Duration
	// Rename is applied to the subscribers that rules and silences name.
	Rename func(string) string

	// FollowsMain takes the configured rules of the server that judges, and not its own.
	FollowsMain bool

	judging sync.Mutex
	usuals  map[string]usuals // by what they are of
	// examined has when a broken rule and subject was last found to be no alert.
	examined map[string]time.Time
	// hearingSince is when the rounds that the store has answered in a row began.
	hearingSince time.Time
}

// New takes a config that has been checked.
func New(config Config, s *store.Store, log *slog.Logger) *Alerts {
	return &Alerts{config: config, store: s, log: log, receivers: receiversOf(config), Rename: func(name string) string { return name }}
}

// Run judges and delivers until the context is done.
func (a *Alerts) Run(ctx context.Context) {
	var deliveries sync.WaitGroup
	defer deliveries.Wait()
	for _, r := range a.receivers {
		deliveries.Go(func() { a.deliver(ctx, r) })
	}
	for ticks := time.Tick(a.config.Every.Duration); ; {
		select {
		case now := <-ticks:
			if err := a.Judge(ctx, now); err != nil && ctx.Err() == nil {
				a.log.Error("alerts could not be judged", "cause", err)
			}
		case <-ctx.Done():
			return
		}
	}
}

// Paused runs work while nothing is judged, and then forgets what was known of subscribers.
func (a *Alerts) Paused(work func() error) error {
	a.judging.Lock()
	defer a.judging.Unlock()
	a.usuals, a.examined = nil, nil
	return work()
}

// Open returns the alerts that have not ended, and Past the latest that have. Both have the newest first.
func (a *Alerts) Open(ctx context.Context) ([]Alert, error) {
	return newestFirst(openAlerts.All(ctx, a.store))
}

// Past is described with Open.
func (a *Alerts) Past(ctx context.Context) ([]Alert, error) {
	return newestFirst(pastAlerts.All(ctx, a.store))
}

func newestFirst(all []Alert, err error) ([]Alert, error) {
	slices.SortFunc(all, func(a, b Alert) int { return strings.Compare(b.ID, a.ID) })
	return all, err
}

// Rules returns those in force and those that are disabled: the defaults, under the config's, under the stored ones.
func (a *Alerts) Rules(ctx context.Context) ([]Rule, error) {
	stored, err := rules.All(ctx, a.store)
	byName, fromConfig := map[string]Rule{}, a.config.Rules
	if a.FollowsMain && err == nil {
		fromConfig, err = configured.All(ctx, a.store)
	}
	for _, r := range slices.Concat(Defaults(), fromConfig, stored) {
		if r, _ = r.Completed(); r.Scope == store.Subscribers { // each was checked as it came
			r.Subject = a.Rename(r.Subject)
		}
		if under, isOver := byName[r.Name]; isOver && r.Scope == "" {
			r, r.Disabled = under, true
		}
		r.IsStored = slices.ContainsFunc(stored, func(saved Rule) bool { return saved.Name == r.Name })
		byName[r.Name] = r
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b Rule) int { return strings.Compare(a.Name, b.Name) }), err
}

// Publish stores the configured rules, for the processes that follow.
func (a *Alerts) Publish(ctx context.Context) error {
	return a.store.Edit(ctx, func(w *store.Writer) error {
		err := configured.Trim(w, 0)
		for _, r := range a.config.Rules {
			if r, _ = r.Completed(); r.Scope == store.Subscribers { // each was checked
				r.Subject = a.Rename(r.Subject)
			}
			err = cmp.Or(err, configured.Put(w, r.Name, r))
		}
		return err
	})
}

// SaveRule takes one that is completed.
func (a *Alerts) SaveRule(ctx context.Context, r Rule) error {
	if r.Scope == store.Subscribers {
		r.Subject = a.Rename(r.Subject)
	}
	return rules.Save(ctx, a.store, r.Name, r)
}

// RemoveRule removes a stored one, which uncovers any default or configured one of its name.
func (a *Alerts) RemoveRule(ctx context.Context, name string) (wasFound bool, err error) {
	return rules.Remove(ctx, a.store, name)
}

// Silences returns those that had not ended when alerts were last judged.
func (a *Alerts) Silences(ctx context.Context) ([]Silence, error) { return silences.All(ctx, a.store) }

// Silence stores a new one, and returns it with its ID.
func (a *Alerts) Silence(ctx context.Context, s Silence) (Silence, error) {
	subject, err := a.storable(ctx, s.Subject)
	if err != nil {
		return s, err
	}
	s.ID, s.Subject = newID(time.Now()), subject
	return s, silences.Save(ctx, a.store, s.ID, s)
}

// storable renames a subject that may be a subscriber: any but a probe, group, service or network that the store names already.
func (a *Alerts) storable(ctx context.Context, subject string) (string, error) {
	renamed := a.Rename(subject)
	if renamed == subject {
		return subject, nil
	}
	if probes, err := store.Probes.All(ctx, a.store); err != nil || slices.ContainsFunc(probes, func(p store.Probe) bool { return p.Name == subject }) {
		return subject, err
	}
	for _, d := range []store.Dimension{store.Groups, store.Services, store.Networks} {
		if isKnown, err := a.store.Has(ctx, d, store.Range{To: time.Now().Add(quantity.Day)}, subject); isKnown || err != nil {
			return subject, err
		}
	}
	return renamed, nil
}

// RemoveSilence ends one early.
func (a *Alerts) RemoveSilence(ctx context.Context, id string) (wasFound bool, err error) {
	return silences.Remove(ctx, a.store, id)
}

// IsDuring reports whether it was open at some time in a range.
func (a *Alert) IsDuring(r store.Range) bool {
	return a.Started.Before(r.To) && (a.Ended.IsZero() || !a.Ended.Before(r.From))
}
