package cli

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/spf13/cobra"

	"github.com/qoescope/qoescope/internal/figure"
	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/network"
	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/pipeline"
	"github.com/qoescope/qoescope/internal/report"
	"github.com/qoescope/qoescope/internal/service"
	"github.com/qoescope/qoescope/internal/table"
	"github.com/qoescope/qoescope/internal/view"
)

const (
	bySummary view.Grouping = "summary"
	byFlow    view.Grouping = "flow"
	byPage    view.Grouping = "page"
)

type analyze struct {
	reporting
	traffic
	by       view.Grouping
	interval time.Duration
	features string
	asn      string
}

func newAnalyze() *cobra.Command {
	a := &analyze{by: bySummary}
	cmd := &cobra.Command{
		Use:   "analyze CAPTURE...",
		Short: "Score the flows in captures: who suffers, why, and on which side of the tap",
		Long: `Score the flows in captures: who suffers, why, and on which side of the tap.

A capture is pcap or pcapng, plain, gzip or zstd; - is standard input. Several are
merged by time into one stream. Scores are estimated MOS, from 1 (bad) to 5 (excellent).
What could not be measured is left empty.`,
		Example: `  qoescope analyze mirror.pcap --report mirror.html
  qoescope analyze mirror-*.pcap.zst --by subscriber --subscribers customers.csv
  qoescope analyze mirror.pcap --by service --interval 1m -o services.csv
  qoescope analyze mirror.pcap --by network --asn GeoLite2-ASN.mmdb
  tcpdump -i eth1 -c 1000000 -w - | qoescope analyze - --local 203.0.113.0/24`,
		Args: needsInput("a capture"),
		RunE: a.run,
	}
	flags := cmd.Flags()
	choiceFlag(cmd, &a.by, "by", "what a row is", bySummary, byFlow, view.BySubscriber, view.ByService, view.ByApp, view.ByGroup, view.ByNetwork, byPage)
	durationFlag(cmd, &a.interval, "interval", 0, "give a row for each period of `DURATION`, a multiple of 10s")
	flags.StringVar(&a.asn, "asn", "", "name --by network's rows by the autonomous systems of an mmdb `FILE`")
	choiceFlag(cmd, &a.features, "features", "add the traffic paper's features to --by flow", "paper")
	a.traffic.addFlags(cmd)
	a.yardsticks.addFlags(cmd, "mos-model")
	a.reporting.addFlags(cmd)
	return cmd
}

func (a *analyze) check(cmd *cobra.Command) error {
	const longestInterval = 366 * 24 * time.Hour
	if a.interval != 0 && !cmd.Flags().Changed("by") {
		a.by = view.ByService
	}
	switch {
	case a.interval < 0 || a.interval%flow.SliceLength != 0 || a.interval > longestInterval:
		return fmt.Errorf("--interval %v: flows are measured in slices of %v; give a multiple of that up to a year, such as 10s, 1m or 1h", a.interval, flow.SliceLength)
	case a.interval != 0 && a.by == bySummary:
		return errors.New("--interval: the summary covers the whole capture; use --by flow, subscriber, service, app, group or network")
	case a.interval != 0 && a.by == byPage:
		return errors.New("--interval: a page has one time; leave it out")
	case a.features != "" && (a.by != byFlow || a.interval != 0):
		return errors.New("--features: they describe whole flows; use --by flow, without --interval")
	case a.asn != "" && a.by != view.ByNetwork:
		return errors.New("--asn: it names servers' networks; use --by network")
	}
	return nil
}

func (a *analyze) view(target table.Target, networks *network.Names) view.View {
	switch a.by {
	case bySummary:
		return view.Summary(target)
	case byPage:
		return view.Pages(target)
	case byFlow:
		return view.Flows(target, a.interval, a.features != "")
	case view.ByNetwork:
		return view.Networks(target, networks, a.interval)
	}
	return view.Groups(target, a.by, a.interval)
}

func (a *analyze) run(cmd *cobra.Command, paths []string) error {
	if err := a.check(cmd); err != nil {
		return err
	}
	// On a small capture, starting is most of the time.
	newPacer().follow(0)
	go service.DefaultModel()
	config, err := a.config()
	if err != nil {
		return err
	}
	networks, err := network.Open(a.asn)
	if err != nil {
		return err
	}
	if a.by == view.ByGroup && a.subscribers == "" {
		warn(cmd, "nobody has a group; give --subscribers FILE with a column group, site, tower or plan")
	}
	config.Interval, config.PaperFeatures = a.interval, config.PaperFeatures || a.features != ""
	config.TimesPages = a.by == byPage
	err = a.attempt(cmd, paths, config, networks, false)
	if errors.Is(err, packet.ErrUnordered) {
		return a.attempt(cmd, paths, config, networks, true)
	}
	return err
}

// attempt first trusts the files to be in order, where it can take that back, since looking costs a quarter of a run.
func (a *analyze) attempt(cmd *cobra.Command, paths []string, config pipeline.Config, networks *network.Names, isUnordered bool) error {
	return a.write(cmd, "Quality of experience", append(a.files(paths), a.asn), func(target table.Target) error {
		writesEarly := a.by == byFlow || a.by == byPage || a.interval != 0
		captures, err := a.captures(paths, !writesEarly || !target.Terminal)
		if err != nil {
			return err
		}
		if isUnordered {
			captures.surveyed = math.MaxInt64
		} else {
			captures.isStrict = captures.areFiles() && (!writesEarly || a.isFile())
		}
		if a.by == bySummary { // the report is a longer one
			target.Excerpt = nil
		}
		result := a.view(target, networks)
		watched, doubts := &figure.Capture{Sink: result}, &pipeline.Doubts{Sink: result}
		if a.wantsReport() {
			config.Scored, doubts.Sink = watched.Scored, watched
		}
		stats, warnings, err := captures.run(cmd, config, doubts)
		if err == nil {
			err = result.Close(stats)
		}
		if err != nil {
			return err
		}
		a.draw(func() []report.Card { return watched.Cards(stats) })
		warnAll(cmd, append(warnings, doubts.Warnings()...))
		return nil
	})
}
