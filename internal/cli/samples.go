package cli

import (
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/qoescope/qoescope/internal/kqi"
	"github.com/qoescope/qoescope/internal/learn/neighbors"
	"github.com/qoescope/qoescope/internal/learn/relief"
	"github.com/qoescope/qoescope/internal/learn/tabular"
	"github.com/qoescope/qoescope/internal/table"
)

// samples holds the flags with which kqi's commands read page loads, and set their learners.
type samples struct {
	tables
	sweep[kqi.Settings]
	roles      kqi.Roles
	zone       zone
	thresholds []string
	seed       uint64
}

// addFlags adds those of the named settings, or of all.
func (s *samples) addFlags(cmd *cobra.Command, defaultMethod string, only ...string) {
	flags := cmd.Flags()
	flags.StringSliceVar(&s.roles.Labels, "labels", nil, "predict the delays in `COLUMN,...` (default: dns_ms, tcp_ms, get_ms and response_ms)")
	addRoleFlags(cmd, &s.roles.Ignore, &s.roles.Nominal, &s.roles.Numeric)
	flags.StringSliceVar(&s.thresholds, "threshold", nil, "a delay is bad above `MS`, or above LABEL=MS,... (default: the window's upper quartile)")
	s.zone.addFlag(cmd)
	s.tables.addFlags(cmd)
	addSeedFlag(cmd, &s.seed)
	days := count(1, 10_000, func(s *kqi.Settings) *int { return &s.Window })
	s.settings = []*setting[kqi.Settings]{
		{name: "method", usage: "the learner's `NAME`: mlknn, boost", all: wordsOf(kqi.Methods()), values: []string{defaultMethod}, set: word(func(s *kqi.Settings) *kqi.Method { return &s.Method }, kqi.Methods()...)},
		{name: "window", usage: "learn from the last `DAYS` (default 14, and in rank all)", set: func(s *kqi.Settings, value string) error { return days(s, strings.TrimSuffix(value, "d")) }},
		{name: "ranker", usage: "what weighs the features, by `NAME`: uml-relieff (default), ml-relieff, rf-ml", all: wordsOf(relief.Rankers()), set: word(func(s *kqi.Settings) *relief.Ranker { return &s.Ranker }, relief.Rankers()...)},
		{name: "top", usage: "mlknn keeps the `N` heaviest features (default: all)", set: count(1, 10_000, func(s *kqi.Settings) *int { return &s.Top })},
		{name: "weights", usage: "how those count in its distance, by `NAME`: ranked (default), equal", set: word(func(s *kqi.Settings) *kqi.Weighting { return &s.Weights }, kqi.Ranked, kqi.Equal)},
		{name: "k", usage: "mlknn's `N` neighbours (default 15)", set: count(1, 200, func(s *kqi.Settings) *int { return &s.K })},
		{name: "distance", usage: "the distance, by `NAME`: euclidean (default), manhattan", set: word(func(s *kqi.Settings) *neighbors.Distance { return &s.Distance }, neighbors.Euclidean, neighbors.Manhattan)},
		{name: "iterations", usage: "the ranker draws `N` samples (default 1000)", set: count(1, 100_000, func(s *kqi.Settings) *int { return &s.Iterations })},
		{name: "chance", usage: "what the ranker does with the weights of shuffled labels, by `NAME`: subtract (default), keep", set: word(func(s *kqi.Settings) *kqi.Chance { return &s.Chance }, kqi.Subtract, kqi.Keep)},
		{name: "trees", usage: "boost's `N` rounds (default 60)", set: count(1, 10_000, func(s *kqi.Settings) *int { return &s.Trees })},
	}
	if only != nil {
		s.settings = slices.DeleteFunc(s.settings, func(one *setting[kqi.Settings]) bool { return !slices.Contains(only, one.name) })
	}
	s.sweep.addFlags(cmd)
}

// plan returns the distinct settings that the lists give.
func (s *samples) plan() (distinct []kqi.Settings, err error) {
	all, err := s.combinations(kqi.Settings{Method: kqi.MLKNN, Seed: s.seed})
	for _, settings := range all {
		if settings = settings.Completed(); !slices.Contains(distinct, settings) {
			distinct = append(distinct, settings)
		}
	}
	if err == nil {
		err = s.checkUsed(distinct, string(distinct[len(distinct)-1].Method))
	}
	return distinct, err
}

// planOne is plan, for a command that makes one model.
func (s *samples) planOne(cmd *cobra.Command, days int) (kqi.Settings, error) {
	all, err := s.plan()
	if err == nil {
		err = checkTraining(cmd, len(all), 0)
	}
	if err == nil {
		err = checkDays(days)
	}
	if err != nil {
		return kqi.Settings{}, err
	}
	return all[0], nil
}

func checkDays(days int) error {
	if days < 0 {
		return fmt.Errorf("--days %d: give 0 or more", days)
	}
	return nil
}

func (s *samples) thresholdsFor(labels []string) (kqi.Thresholds, error) {
	thresholds := kqi.Thresholds{}
	for _, given := range s.thresholds {
		name, number, isNamed := strings.Cut(given, "=")
		if !isNamed {
			number = name
		}
		ms, err := strconv.ParseFloat(strings.TrimSuffix(strings.TrimSpace(number), "ms"), 64)
		meant := slices.DeleteFunc(slices.Clone(labels), func(label string) bool { return isNamed && !tabular.Named([]string{label, kqi.ShortName(label)}, name) })
		if err != nil || !(ms >= 0 && ms < 1e18) || len(meant) == 0 || !isNamed && len(s.thresholds) > 1 {
			return nil, fmt.Errorf("--threshold %q: give one number of ms for all, or a list like %s=100 for some of %s", given, labels[0], strings.Join(labels, ", "))
		}
		for _, label := range meant {
			thresholds[label] = ms
		}
	}
	return thresholds, nil
}

// load says how it read the tables. It lets look see them first, unless that is nil.
func (s *samples) load(cmd *cobra.Command, paths []string, look func(*table.Table, *kqi.Layout) error) (*kqi.Samples, kqi.Thresholds, error) {
	t, err := s.loadTables(paths, s.roles.IsText)
	if err != nil {
		return nil, nil, err
	}
	layout, err := s.roles.Layout(t)
	if err == nil && look != nil {
		err = look(t, layout)
	}
	if err != nil {
		return nil, nil, err
	}
	thresholds, err := s.thresholdsFor(layout.Labels)
	if err != nil {
		return nil, nil, err
	}
	all, err := kqi.Read(t, layout, s.zone.Location)
	if err != nil {
		return nil, nil, err
	}
	note(cmd, "%s: %d samples; %s", all.Name, len(all.Rows), layout.Describe())
	for _, reason := range slices.Sorted(maps.Keys(all.Dropped)) {
		warn(cmd, "rows dropped for having %s: %d", reason, all.Dropped[reason])
	}
	const large = 100_000
	if len(all.Rows) > large {
		runtime.GC() // the table is most of the heap, and the collector would let that double
	}
	return all, thresholds, nil
}
