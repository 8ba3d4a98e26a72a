package cli

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/spf13/cobra"

	"github.com/qoescope/qoescope/internal/figure"
	"github.com/qoescope/qoescope/internal/mos"
	"github.com/qoescope/qoescope/internal/report"
	"github.com/qoescope/qoescope/internal/service"
	"github.com/qoescope/qoescope/internal/table"
	"github.com/qoescope/qoescope/internal/view"
)

// grid holds the flags that give the points where slopes are taken.
type grid struct {
	services            []string
	rtts, losses, rates []float64
}

func (g *grid) points() (points []mos.Row, err error) {
	const mostPoints = 100_000
	outside := func(values []float64, greatest float64) bool {
		return slices.ContainsFunc(values, func(v float64) bool { return !(v >= 0 && v <= greatest) })
	}
	switch {
	case outside(g.rtts, 20_000):
		return nil, errors.New("--rtt-ms: give milliseconds from 0 to 20000")
	case outside(g.losses, 1):
		return nil, errors.New("--loss: it is a fraction from 0 to 1, so write 2 percent as 0.02")
	case outside(g.rates, 1e9):
		return nil, errors.New("--throughput-kbps: give kbit/s from 0 to 1000000000")
	case g.rates == nil:
		g.rates = []float64{math.NaN()}
	}
	services := service.Scored()
	if len(g.services) > 0 {
		services = make([]service.Service, len(g.services))
	}
	for i, name := range g.services {
		if services[i], err = service.ParseScored(name); err != nil {
			return nil, fmt.Errorf("--service: %w", err)
		}
	}
	if len(services)*len(g.rtts)*len(g.losses)*len(g.rates) > mostPoints {
		return nil, fmt.Errorf("the lists make over %d combinations; shorten them", mostPoints)
	}
	for _, s := range services {
		for _, rtt := range g.rtts {
			for _, loss := range g.losses {
				for _, rate := range g.rates {
					points = append(points, mos.Row{Service: s, Values: [...]float64{rtt, loss, rate}})
				}
			}
		}
	}
	return points, nil
}

func newMOSSensitivity() *cobra.Command {
	var in tables
	var at grid
	var out reporting
	var curves string
	var targets []float64
	cmd := &cobra.Command{
		Use:   "sensitivity",
		Short: "Say how much delay, loss or rate each service bears, and how fast its score falls",
		Long: `Say how much delay, loss or rate each service bears, and how fast its score falls.

max_rtt_ms, max_loss and min_throughput_kbps are the worst that one metric may be for a score
of --target, with the other two as given. One is empty if no value of it is enough. The mos_per
columns are the score's slopes at the given point. Every flag takes a list.`,
		Example: `  qoescope mos sensitivity --target 3.5,4
  qoescope mos sensitivity --service voice_call,online_game --rtt-ms 20,100,200 --loss 0.01`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			points, err := at.points()
			if err != nil {
				return err
			}
			if len(targets) == 0 || slices.ContainsFunc(targets, func(v float64) bool { return !(v > 1 && v <= 5) }) {
				return errors.New("--target: give a score above 1 and up to 5")
			}
			model, err := in.curves(curves)
			if err != nil {
				return err
			}
			return out.write(cmd, "What each service bears", []string{curves}, func(target table.Target) error {
				out.draw(func() []report.Card { return figure.Sensitivity(model, points, targets[0]) })
				return view.Sensitivity(target, model, points, targets)
			})
		},
	}
	flags := cmd.Flags()
	flags.Float64SliceVar(&targets, "target", []float64{4}, "the least `MOS` that is acceptable")
	flags.StringSliceVar(&at.services, "service", nil, "only `SERVICE,...` (default: all)")
	flags.Float64SliceVar(&at.rtts, "rtt-ms", []float64{20}, "the round trip, in `MS`")
	flags.Float64SliceVar(&at.losses, "loss", []float64{0}, "the loss, as a `FRACTION`")
	flags.Float64SliceVar(&at.rates, "throughput-kbps", nil, "the rate, in `KBPS` (default: what the service needs)")
	for name, plain := range map[string]string{"target": "4", "rtt-ms": "20", "loss": "0", "throughput-kbps": ""} {
		flags.Lookup(name).DefValue = plain
	}
	flags.StringVar(&curves, "model", "", curvesUsage)
	out.addFlags(cmd)
	return cmd
}
