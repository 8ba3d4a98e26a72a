package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/qoescope/qoescope/internal/corpus"
	"github.com/qoescope/qoescope/internal/learn/tabular"
	"github.com/qoescope/qoescope/internal/pipeline"
	"github.com/qoescope/qoescope/internal/service"
	"github.com/qoescope/qoescope/internal/table"
)

// The ways to label captures.
const (
	byFolder = "folder"
	byName   = "name"
)

// mostLearnt bounds the flows that are learnt from, and with that the model's size and its cost in analyze.
const mostLearnt = 200_000

// flows holds the flags with which service's commands read flows: from captures, a list of them, or a table of features.
type flows struct {
	traffic
	roles   tabular.Roles
	labelBy string
	share   float64
	sets    []service.FeatureSet
	// One of these is set once the inputs are found.
	sources []corpus.Source
	table   *table.Table
	list    *table.Table // of the sources, if they come from one
}

func (f *flows) addFlags(cmd *cobra.Command) {
	choiceFlag(cmd, &f.labelBy, "label-by", "what labels a capture's flows (default: its folder, if that is named for a service)", byFolder, byName)
	cmd.Flags().StringVar(&f.roles.Label, "label", "service", "a table's `COLUMN` of services")
	cmd.Flags().Float64Var(&f.share, "min-share", corpus.DefaultShare, "the `SHARE` of a capture's bytes that a flow needs to take its label")
	f.addMeterFlags(cmd)
}

func (f *flows) addSetFlag(cmd *cobra.Command) {
	choicesFlag(cmd, &f.sets, "features", "how flows are described (default shape)", service.FeatureSets()...)
}

func (f *flows) addTaskFlags(cmd *cobra.Command) {
	f.addFlags(cmd)
	f.addSetFlag(cmd)
	cmd.Flags().StringVar(&f.roles.Group, "group", "", "keep rows that agree in `COLUMN` in one fold, or none (default: capture, or subscriber if there is one capture)")
	cmd.Flags().StringSliceVar(&f.roles.Ignore, "ignore", nil, "don't learn from `COLUMN,...`")
}

// find sees what the inputs are, and returns every file that will be read.
func (f *flows) find(paths []string) (files []string, err error) {
	if !(f.share >= 0 && f.share <= 1) {
		return nil, fmt.Errorf("--min-share %v: give a share from 0 to 1, such as 0.05", f.share)
	}
	info, err := os.Stat(paths[0])
	areCaptures := err == nil && info.IsDir()
	if !areCaptures {
		if areCaptures, err = f.isCapture(paths[0]); err != nil {
			return nil, err
		}
	}
	switch {
	case !areCaptures:
		err = f.findInTables(paths)
	case f.roles.Label != "service":
		err = errors.New("--label: it names a table's column; captures are labelled as --label-by says")
	default:
		f.sources, err = corpus.Find(paths)
	}
	if err != nil {
		return nil, err
	}
	isLabelled := slices.ContainsFunc(f.sources, func(s corpus.Source) bool { return s.Label != service.Unknown })
	if f.labelBy == "" && (isLabelled || f.list != nil) {
		f.labelBy = byFolder
	}
	for i := range f.sources {
		files, f.sources[i].ByName = append(files, f.sources[i].Path), f.labelBy != byFolder
	}
	if f.sets == nil && f.table != nil {
		f.sets = []service.FeatureSet{service.SetOf(f.table)}
	} else if f.sets == nil {
		f.sets = []service.FeatureSet{service.Shape}
	}
	return f.files(append(files, paths...)), nil
}

func (f *flows) findInTables(paths []string) (err error) {
	if f.table, err = f.loadTables(paths, service.IsText()); err != nil || !corpus.IsList(f.table) {
		return err
	}
	if len(paths) > 1 {
		return errors.New("give one list of captures at a time, since its paths start from its folder")
	}
	f.table, f.list = nil, f.table
	f.sources, err = corpus.Listed(f.list, filepath.Dir(paths[0]), f.roles.Label)
	return err
}

func (f *flows) checkLabels() error {
	if f.labelBy == byFolder && f.list == nil {
		return corpus.CheckFolders(f.sources)
	}
	return nil
}

// each plays every capture by itself, since each is a recording of its own.
func (f *flows) each(cmd *cobra.Command, take func(*corpus.Flow) error) error {
	config, err := f.config()
	if err != nil {
		return err
	}
	config.Classifier.NeverGuesses, config.KeepsOpenings, config.PaperFeatures = true, true, slices.Contains(f.sets, service.Paper)
	bar := newBar("reading", int64(len(f.sources)))
	defer bar.clear()
	for i, source := range f.sources {
		if err := source.Read(config.Classifier, f.share, func(sink pipeline.Sink) error {
			captures, err := f.captures([]string{source.Path}, len(f.sources) == 1)
			if err != nil {
				return err
			}
			_, warnings, err := captures.run(cmd, config, sink)
			warnAll(cmd, warnings)
			return err
		}, take); err != nil {
			return err
		}
		bar.set(int64(i))
	}
	return nil
}

// inBatches hands on tables of flows, so that memory doesn't grow with the captures. The last may be empty.
func (f *flows) inBatches(cmd *cobra.Command, take func(*table.Table) error) error {
	const size = 8192
	var batch []*corpus.Flow
	flush := func() error {
		t := corpus.Table("the captures", batch, f.sets...)
		batch = batch[:0]
		return take(t)
	}
	if err := f.each(cmd, func(one *corpus.Flow) error {
		if batch = append(batch, one); len(batch) < size {
			return nil
		}
		return flush()
	}); err != nil {
		return err
	}
	return flush()
}

func nameOf(paths []string) string {
	if len(paths) > 1 {
		return fmt.Sprintf("%s and %d more", inputName(paths[0]), len(paths)-1)
	}
	return inputName(paths[0])
}

func (f *flows) readLabelled(cmd *cobra.Command, paths []string) error {
	sample := corpus.Sample{Limit: mostLearnt}
	if err := f.checkLabels(); err != nil {
		return err
	} else if f.list != nil && f.labelBy == byFolder && f.list.Column(f.roles.Label) < 0 {
		return fmt.Errorf("%s: no column %s; name the column of services with --label", f.list.Name, f.roles.Label)
	}
	if err := f.each(cmd, sample.Add); err != nil {
		return err
	}
	how := "by their servers' names"
	if f.labelBy == byFolder {
		how = "as their captures' main flows"
	}
	note(cmd, "captures: %d; flows labelled %s: %d of %d", len(f.sources), how, sample.Labelled, sample.Labelled+sample.Unlabelled)
	if len(sample.Flows) < sample.Labelled {
		note(cmd, "learning from an even sample of %d", len(sample.Flows))
	}
	f.table, f.roles.Label = corpus.Table(nameOf(paths), sample.Flows, f.sets...), "service"
	if f.list != nil && f.roles.Group != "" && f.list.Column(f.roles.Group) >= 0 {
		f.copyFromList(f.roles.Group, sample.Flows)
	}
	return nil
}

func (f *flows) copyFromList(column string, rows []*corpus.Flow) {
	byCapture, cells := map[string]string{}, make([]string, len(rows))
	for row, source := range f.sources {
		byCapture[source.Path] = f.list.Text(row, f.list.Column(column))
	}
	for i, flow := range rows {
		cells[i] = byCapture[flow.Capture]
	}
	f.table.SetTexts(column, cells)
}

// tasks returns one for each set of features.
func (f *flows) tasks(cmd *cobra.Command, paths []string) (tasks []*service.Task, err error) {
	wasTable := f.table != nil
	if !wasTable {
		if err := f.readLabelled(cmd, paths); err != nil {
			return nil, err
		}
	}
	for _, set := range f.sets {
		task, err := service.NewTask(f.table, set, f.roles)
		if err != nil {
			return nil, err
		}
		tasks = append(tasks, task)
	}
	if wasTable {
		note(cmd, "%s: flows with a label: %d of %d", f.table.Name, len(tasks[0].Rows), f.table.Rows())
	}
	if joined := tasks[0].Joined; joined > 0 {
		note(cmd, "captures that copy or continue another, and count as one with it: %d", joined)
	}
	if by := tasks[0].GroupedBy; by == "" {
		warn(cmd, "flows are split at random, so one recording's are both learnt from and tested on; that flatters every method")
	} else if note(cmd, "flows with the same %s stay in one fold", by); tasks[0].Lonely() != nil {
		warn(cmd, "%s: only one %s has it, so no test can get it right; add another", strings.Join(tasks[0].Lonely(), ", "), by)
	}
	return tasks, nil
}
