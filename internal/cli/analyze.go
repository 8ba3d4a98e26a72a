package cli

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/mos"
	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/pipeline"
	"github.com/qoescope/qoescope/internal/service"
	"github.com/qoescope/qoescope/internal/subscriber"
	"github.com/qoescope/qoescope/internal/table"
	"github.com/qoescope/qoescope/internal/view"
)

const (
	bySummary view.Grouping = "summary"
	byFlow    view.Grouping = "flow"
)

type analyze struct {
	output
	by          view.Grouping
	interval    time.Duration
	local       []string
	subscribers string
	catalogues  []string
	features    string
	maxFlows    int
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
		Example: `  qoescope analyze mirror.pcap
  qoescope analyze mirror-*.pcap.zst --by subscriber --subscribers customers.csv
  qoescope analyze mirror.pcap --by service --interval 1m -o services.csv
  tcpdump -i eth1 -c 1000000 -w - | qoescope analyze - --local 203.0.113.0/24`,
		Args: needsInput("a capture"),
		RunE: a.run,
	}
	flags := cmd.Flags()
	choiceFlag(cmd, &a.by, "by", "what a row is", bySummary, byFlow, view.BySubscriber, view.ByService, view.ByApp)
	flags.DurationVar(&a.interval, "interval", 0, "give a row for each period of `DURATION`, a multiple of 10s")
	flags.StringSliceVar(&a.local, "local", nil, "the subscribers' networks, as `CIDR,...` (default: private, CGNAT and ULA)")
	flags.StringVar(&a.subscribers, "subscribers", "", "a CSV `FILE` of address,name,group and optionally down_kbps,up_kbps")
	flags.StringArrayVar(&a.catalogues, "catalogue", nil, "a CSV `FILE` of app,services,match that extends the known applications")
	choiceFlag(cmd, &a.features, "features", "add the classifier's features to --by flow", "paper")
	flags.IntVar(&a.maxFlows, "max-flows", pipeline.DefaultMaxFlows, "keep about `N` flows open at most")
	a.addFlags(cmd)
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
		return errors.New("--interval: the summary covers the whole capture; use --by flow, subscriber, service or app")
	case a.features != "" && (a.by != byFlow || a.interval != 0):
		return errors.New("--features: they describe whole flows; use --by flow, without --interval")
	case a.maxFlows < 1:
		return fmt.Errorf("--max-flows %d: give 1 or more", a.maxFlows)
	}
	return nil
}

func (a *analyze) config() (config pipeline.Config, err error) {
	var local []netip.Prefix
	for _, text := range a.local {
		network, err := subscriber.ParseNetwork(strings.TrimSpace(text))
		if err != nil {
			return config, fmt.Errorf("--local %q: %w", text, err)
		}
		local = append(local, network)
	}
	classifier := &service.Classifier{Model: service.DefaultModel}
	config = pipeline.Config{Directory: subscriber.NewDirectory(local), Classifier: classifier, Interval: a.interval, MaxFlows: a.maxFlows, OpenFlows: newPacer().follow}
	if a.subscribers != "" {
		if err := readInput(a.subscribers, config.Directory.ReadAccounts); err != nil {
			return config, err
		}
	}
	if classifier.Catalogue, err = service.NewCatalogue(); err != nil {
		return config, err
	}
	for _, path := range a.catalogues {
		if err := readInput(path, classifier.Catalogue.Extend); err != nil {
			return config, err
		}
	}
	config.Curves, err = mos.DefaultModel()
	return config, err
}

func (a *analyze) view(target table.Target) view.View {
	switch a.by {
	case bySummary:
		return view.Summary(target)
	case byFlow:
		return view.Flows(target, a.interval, a.features != "")
	}
	return view.Groups(target, a.by, a.interval)
}

func (a *analyze) run(cmd *cobra.Command, paths []string) error {
	if err := a.check(cmd); err != nil {
		return err
	}
	config, err := a.config()
	if err != nil {
		return err
	}
	return a.write(slices.Concat(paths, a.catalogues, []string{a.subscribers}), func(target table.Target) error {
		rowsWouldCrossIt := target.Terminal && (a.by == byFlow || a.interval != 0)
		captures, err := newCaptures(paths, isTerminal(os.Stderr) && !rowsWouldCrossIt)
		if err != nil {
			return err
		}
		stream, err := packet.OpenStream(captures.inputs)
		if err != nil {
			captures.clearProgress()
			return err
		}
		defer stream.Close()
		result := &view.Doubts{View: a.view(target)}
		stats, err := pipeline.Run(cmd.Context(), config, stream, result)
		captures.clearProgress()
		if err != nil {
			return err
		}
		if err := result.Close(stats); err != nil {
			return err
		}
		a.warn(cmd, slices.Concat(stream.Warnings, result.Warnings()), stats)
		return nil
	})
}

func (a *analyze) warn(cmd *cobra.Command, warnings []string, stats pipeline.Stats) {
	for _, warning := range warnings {
		warn(cmd, "%s", warning)
	}
	if stats.Undecodable > 0 && a.by != bySummary {
		warn(cmd, "%d of %d packets could not be decoded, and were skipped", stats.Undecodable, stats.Frames)
	}
	if stats.Evicted > 0 {
		warn(cmd, "the table was full, so %d flows were ended early and may have two rows; raise --max-flows to keep them whole", stats.Evicted)
	}
}
