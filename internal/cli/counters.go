package cli

import (
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/qoescope/qoescope/internal/learn/method"
	"github.com/qoescope/qoescope/internal/radio"
	"github.com/qoescope/qoescope/internal/table"
)

// counters holds the flags with which radio's commands read sessions and their ratings.
type counters struct {
	tables
	options        radio.Options
	zone           zone
	ratings, group string
	levels         []string
}

// addReadingFlags adds those that predict has too.
func (c *counters) addReadingFlags(cmd *cobra.Command, gap time.Duration, gapDefault, ratingsUsage string) {
	flags := cmd.Flags()
	flags.StringVar(&c.ratings, "ratings", "", ratingsUsage)
	flags.StringVar(&c.options.Time, "time", "", "the `COLUMN` of times, if its name doesn't say")
	flags.StringVar(&c.options.Session, "session", "", "the `COLUMN` of sessions, if its name doesn't say")
	flags.StringVar(&c.options.UE, "ue", "", "the `COLUMN` of UEs, if its name doesn't say")
	durationFlag(cmd, &c.options.Gap, "gap", gap, "without a session column, a UE's session ends after this `DURATION` without rows"+gapDefault)
	c.zone.addFlag(cmd)
	c.tables.addFlags(cmd)
}

func (c *counters) addFlags(cmd *cobra.Command) {
	c.addReadingFlags(cmd, radio.DefaultGap, "", "a table `FILE` of session,rating, or of ue,start,end,rating, or analyze's scores")
	cmd.Flags().StringVar(&c.options.Rating, "label", "", "the `COLUMN` of ratings (default: rating or mos)")
	cmd.Flags().StringSliceVar(&c.levels, "level", nil, "a counter has faded at or below `COUNTER=VALUE,...` (default: by its name, else 0)")
	addRoleFlags(cmd, &c.options.Ignore, &c.options.Nominal, &c.options.Numeric)
}

func (c *counters) addStudyFlags(cmd *cobra.Command) {
	c.addFlags(cmd)
	cmd.Flags().StringVar(&c.group, "group", "", "keep sessions that agree in the ratings' `COLUMN` in one fold, or none (default: the UE, if there are 10)")
}

func (c *counters) files(paths []string) []string { return append(slices.Clone(paths), c.ratings) }

func (c *counters) settle(cmd *cobra.Command) (radio.Options, error) {
	o := c.options
	if o.Zone = c.zone.Location; o.Gap <= 0 && cmd.Flags().Changed("gap") {
		return o, fmt.Errorf("--gap %v: give a length of time, such as 30s or 5m", o.Gap)
	}
	if err := o.SetLevels(c.levels); err != nil {
		return o, fmt.Errorf("--level %w", err)
	}
	return o, nil
}

// fill reads the files into a log, and says how.
func (c *counters) fill(cmd *cobra.Command, g *radio.Log, paths []string, needsRatings bool) error {
	for _, path := range paths {
		if err := c.read(path, g.Read); err != nil {
			return err
		}
	}
	err := g.Cut()
	if err == nil && c.ratings != "" {
		err = c.read(c.ratings, func(src table.Source) error { return g.Join(src, needsRatings) })
	}
	for _, line := range g.Notes {
		note(cmd, "%s", line)
	}
	warnAll(cmd, g.Warnings)
	g.Warnings = nil
	return err
}

func (c *counters) describe(cmd *cobra.Command, paths []string, set radio.FeatureSet, needsRatings bool) (*radio.Features, error) {
	options, err := c.settle(cmd)
	if err != nil {
		return nil, err
	}
	g := radio.NewLog(options)
	if err := c.fill(cmd, g, paths, needsRatings); err != nil {
		return nil, err
	}
	if err := g.CheckNames(); err != nil {
		return nil, err
	}
	return g.Describe(set)
}

func (c *counters) study(cmd *cobra.Command, paths []string, set radio.FeatureSet) (*radio.Study, error) {
	features, err := c.describe(cmd, paths, set, true)
	if err != nil {
		return nil, err
	}
	study, err := radio.NewStudy(features, c.group)
	if err != nil {
		return nil, err
	}
	if note(cmd, "%s", study.Summary()); features.IsEstimated() {
		note(cmd, "it learns from %s", radio.Estimates)
	}
	warnAll(cmd, study.Suspicions())
	return study, nil
}

// studyFor also completes the settings. Those of auto become one chooser, whose candidates are all their networks.
func (c *counters) studyFor(cmd *cobra.Command, paths []string, l *learning, combinations []method.Settings) (*radio.Study, []method.Settings, error) {
	study, err := c.study(cmd, paths, radio.Extended)
	if err != nil {
		return nil, nil, err
	}
	if study.GroupedBy != "" {
		note(cmd, "sessions with the same %s stay in one fold", study.GroupedBy)
	}
	var plain, candidates []method.Settings
	for _, s := range combinations {
		if s.Balance && !cmd.Flags().Changed("favour") {
			s.Favour = 0
		}
		if s.Method != method.Chooser {
			plain = append(plain, radio.WithDefaults(s))
			continue
		}
		for _, candidate := range radio.Candidates(s) {
			candidates = append(candidates, radio.WithDefaults(candidate))
		}
	}
	if _, err := l.completed(slices.Concat(plain, candidates), study.Task); err != nil {
		return nil, nil, err
	}
	settings := distinctSettings(plain, study.Task)
	if candidates != nil {
		settings = append(settings, method.Settings{Method: method.Chooser, Seed: l.base.Seed, Candidates: distinctSettings(candidates, study.Task)})
	}
	return study, settings, nil
}
