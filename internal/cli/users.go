package cli

import (
	"github.com/spf13/cobra"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/learn/method"
	"github.com/qoescope/qoescope/internal/learn/tabular"
	"github.com/qoescope/qoescope/internal/pipeline"
	"github.com/qoescope/qoescope/internal/table"
	"github.com/qoescope/qoescope/internal/tier"
)

// users holds the flags with which tier's commands read subscribers.
type users struct {
	traffic
	roles      tabular.Roles
	order      []string
	wasTraffic bool // the input was captures or flows
}

func (u *users) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&u.roles.Label, "label", "tier", "the `COLUMN` of tiers")
	addRoleFlags(cmd, &u.roles.Ignore, &u.roles.Nominal, &u.roles.Numeric)
	u.traffic.addFlags(cmd)
}

func (u *users) addTaskFlags(cmd *cobra.Command) {
	u.addFlags(cmd)
	cmd.Flags().StringSliceVar(&u.order, "order", nil, "the classes from low to high, as `CLASS,...`, where their names don't say")
	cmd.Flags().StringVar(&u.roles.Group, "group", "", "keep rows that agree in `COLUMN` in one fold, or none (default: an identifier that repeats)")
}

func (u *users) loadCaptures(cmd *cobra.Command, paths []string, usage *tier.Usage) error {
	config, err := u.config()
	if err != nil {
		return err
	}
	return u.play(cmd, paths, config, pipeline.Each(func(r *pipeline.Record) error {
		usage.Add(tier.Flow{
			Subscriber: r.Subscriber.String(), App: r.App, Service: r.Service, Duration: r.Last.Sub(r.First),
			Packets: r.Packets[flow.Up] + r.Packets[flow.Down], Bytes: r.TotalBytes(),
		})
		return nil
	}))
}

// load returns a row for each subscriber, whatever the inputs are.
func (u *users) load(cmd *cobra.Command, paths []string, isText func(string) bool) (*table.Table, error) {
	isCapture, err := u.isCapture(paths[0])
	if err != nil {
		return nil, err
	}
	usage := tier.NewUsage()
	if isCapture {
		err = u.loadCaptures(cmd, paths, usage)
	} else if t, loadErr := u.loadTables(paths, isText); loadErr != nil || !tier.HoldsFlows(t) {
		return t, loadErr
	} else {
		err = usage.AddFlows(t)
	}
	u.wasTraffic = true
	return usage.Table(inputName(paths[0])), err
}

// label adds a column of tiers.
func (u *users) label(cmd *cobra.Command, t *table.Table, seed uint64, sayHowRead bool) error {
	columns, err := u.roles.Sort(t)
	if err != nil {
		return err
	}
	labelling, err := tier.Label(t, columns, seed)
	if err != nil {
		return err
	}
	if sayHowRead {
		note(cmd, "%s", columns.Describe(t))
	}
	for _, line := range labelling.Notes {
		note(cmd, "%s", line)
	}
	labelling.AddTo(t, u.roles.Label)
	return nil
}

// task labels traffic by clustering, since it can't have labels of its own.
func (u *users) task(cmd *cobra.Command, paths []string, seed uint64) (*tabular.Task, error) {
	t, err := u.load(cmd, paths, u.roles.IsText)
	if err == nil && u.wasTraffic {
		err = u.label(cmd, t, seed, false)
	}
	if err != nil {
		return nil, err
	}
	task, err := tabular.NewTask(t, &u.roles, u.order)
	if err != nil {
		return nil, err
	}
	note(cmd, "%s", task.Describe(t))
	if unlabelled := t.Rows() - len(task.Rows); unlabelled > 0 {
		warn(cmd, "%d rows have no %s, and are left out", unlabelled, u.roles.Label)
	}
	return task, nil
}

func (u *users) taskFor(cmd *cobra.Command, paths []string, l *learning, combinations []method.Settings) (*tabular.Task, []method.Settings, error) {
	task, err := u.task(cmd, paths, l.base.Seed)
	if err != nil {
		return nil, nil, err
	}
	if task.GroupedBy != "" {
		note(cmd, "rows with the same %s stay in one fold", task.GroupedBy)
	}
	settings, err := l.completed(combinations, task)
	return task, settings, err
}
