package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/mos"
	"github.com/qoescope/qoescope/internal/pipeline"
	"github.com/qoescope/qoescope/internal/service"
	"github.com/qoescope/qoescope/internal/table"
)

// ratings holds the flags with which mos's commands read opinions: from tables, or from a survey and captures.
type ratings struct {
	traffic
	survey, group string
	zone          zone
	window        time.Duration
}

func (r *ratings) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&r.survey, "ratings", "", "a survey's table `FILE` of subscriber,time,rating, to join to captures")
	durationFlag(cmd, &r.window, "window", 5*time.Minute, "a rating covers this `DURATION` before its time")
	r.zone.addFlag(cmd)
	r.traffic.addFlags(cmd)
}

func (r *ratings) addStudyFlags(cmd *cobra.Command) {
	r.addFlags(cmd)
	cmd.Flags().StringVar(&r.group, "group", "", "keep rows that agree in `COLUMN` in one fold, or none (default: subscriber, if there is one)")
}

func (r *ratings) files(paths []string) []string { return append(r.traffic.files(paths), r.survey) }

func (r *ratings) readSurvey(curves *mos.Model) (survey *mos.Survey, err error) {
	clock := mos.Clock{Zone: r.zone.Location, Window: r.window}
	switch {
	case r.window <= 0:
		return nil, fmt.Errorf("--window %v: give a length of time, such as 90s or 5m", r.window)
	case r.survey == "":
		return nil, errors.New("a capture holds no ratings; name a survey with --ratings FILE")
	}
	err = r.read(r.survey, func(src table.Source) (err error) {
		survey, err = mos.ReadSurvey(src, clock, curves)
		return err
	})
	return survey, err
}

// join plays the captures past the survey.
func (r *ratings) join(cmd *cobra.Command, paths []string) ([]*mos.Answer, error) {
	config, err := r.config()
	if err != nil {
		return nil, err
	}
	survey, err := r.readSurvey(config.Curves)
	if err != nil {
		return nil, err
	}
	config.Scored = func(f *flow.Flow, s service.Service, c *flow.Conditions, _ mos.Score) {
		survey.Observe(f.Subscriber().Aliases(f.Client().Addr()), s, c)
	}
	if err := r.play(cmd, paths, config, pipeline.Each(func(*pipeline.Record) error { return nil })); err != nil {
		return nil, err
	}
	joined, unmatched := survey.Join()
	if joined == nil {
		return nil, errors.New(strings.Join(append(unmatched, "no rating matches a flow"), "\n"))
	}
	for _, line := range unmatched {
		warn(cmd, "left out: %s", line)
	}
	if survey.Unrated > 0 {
		warn(cmd, "rows left out for having no rating: %d", survey.Unrated)
	}
	return joined, nil
}

func (r *ratings) study(cmd *cobra.Command, paths []string) (*mos.Study, error) {
	study := &mos.Study{}
	isCapture, err := r.isCapture(paths[0])
	switch {
	case err != nil:
		return nil, err
	case isCapture && !slices.Contains([]string{"", "subscriber", mos.NoGroup}, r.group):
		return nil, fmt.Errorf("--group %s: a survey's ratings are grouped by subscriber, or by %s", r.group, mos.NoGroup)
	case isCapture:
		answers, err := r.join(cmd, paths)
		study.AddAnswers(inputName(r.survey), answers, r.group)
		return study, err
	case r.survey != "":
		return nil, fmt.Errorf("%s: it is no capture, and --ratings joins a survey to captures; give those, or a table with a rating column and no --ratings", inputName(paths[0]))
	}
	for _, path := range paths {
		if err := r.read(path, func(src table.Source) error { return study.Read(src, r.group) }); err != nil {
			return nil, err
		}
	}
	if study.Opinions == nil {
		return nil, fmt.Errorf("%s: no row has both a rating and a measured condition; give a row for each rating", study.Names[0])
	}
	if study.Unrated > 0 {
		warn(cmd, "rows left out for having no rating: %d", study.Unrated)
	}
	if study.Unmeasured > 0 {
		warn(cmd, "rows left out for having nothing to score: %d", study.Unmeasured)
	}
	return study, nil
}

func (r *ratings) studyAndDefaults(cmd *cobra.Command, paths []string) (*mos.Study, *mos.Model, error) {
	study, err := r.study(cmd, paths)
	if err != nil {
		return nil, nil, err
	}
	counts := study.Counts()
	for _, s := range study.Ungroup() {
		if counts[s] > 1 {
			warn(cmd, "%s: all its ratings are from one %s, so its error says nothing of others", s, cmp.Or(r.group, "subscriber"))
		}
	}
	defaults, err := mos.DefaultModel()
	return study, defaults, err
}
