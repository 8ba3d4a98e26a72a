package cli

import (
	"crypto/sha256"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/qoescope/qoescope/internal/network"
	"github.com/qoescope/qoescope/internal/server"
	"github.com/qoescope/qoescope/internal/server/api"
	"github.com/qoescope/qoescope/internal/server/train"
	"github.com/qoescope/qoescope/internal/table"
)

// jobCommand is the hidden one by which the server trains in a process of its own.
const jobCommand = "serve-job"

type serve struct {
	tables
	configPath string
	flagged    server.Config
	checks     bool
}

func newServe() *cobra.Command {
	s := &serve{flagged: server.DefaultConfig()}
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Watch a live network: keep history, train models, alert, and serve a console",
		Long: `Watch a live network: keep history, train models, alert, and serve a console.

It needs no config and no other service. The console is at the address that it listens on. It and
the API need the token that the first start writes to admin.token in the data folder. Collectors
of flows and RADIUS, TLS, retention and alerts are set in the config file, and a flag overrides
its key there.`,
		Example: `  qoescope serve --demo
  qoescope serve --interface eth1 --subscribers customers.csv
  curl -H "Authorization: Bearer $(cat qoescope-data/admin.token)" 127.0.0.1:8470/api/v1/subscribers
  qoescope serve --role probe --interface eth1 --store clickhouse://ch1,ch2/qoescope
  qoescope serve --config /etc/qoescope.yaml --check`,
		Args: cobra.NoArgs,
		RunE: s.run,
	}
	flags, c := cmd.Flags(), &s.flagged
	flags.StringVar(&s.configPath, "config", "", "read settings from a YAML `FILE`")
	flags.BoolVar(&s.checks, "check", false, "check the settings and the files that they name, and start nothing")
	flags.BoolVar(&c.Demo, "demo", false, "serve three weeks of a simulated ISP, from a temporary folder")
	addDataFlag(cmd, &c.Data)
	addStoreFlag(cmd, &c.Store, "keep history in ClickHouse")
	choiceFlag(cmd, &c.Role, "role", "its part, with --store", api.Roles()...)
	flags.StringVar(&c.Probe, "probe", "", "its `NAME` in rows and alerts (default: the host's)")
	flags.StringVar(&c.Listen, "listen", c.Listen, "answer HTTP at `ADDRESS`")
	flags.StringSliceVar(&c.Capture.Interfaces, "interface", nil, "capture on `NAME,...`, which needs CAP_NET_RAW")
	flags.StringSliceVar(&c.Local, "local", nil, localUsage)
	flags.StringVar(&c.Subscribers, "subscribers", "", subscribersUsage+", read again when it changes")
	return cmd
}

func addDataFlag(cmd *cobra.Command, data *string) {
	cmd.Flags().StringVar(data, "data", server.DefaultConfig().Data, "the `FOLDER` of the server's history")
}

func addStoreFlag(cmd *cobra.Command, address *string, purpose string) {
	cmd.Flags().StringVar(address, "store", "", purpose+", at a `URL` like clickhouse://host:9000/qoescope?cluster=NAME")
}

func (s *serve) config(cmd *cobra.Command) (server.Config, error) {
	c, f := server.DefaultConfig(), &s.flagged
	c.Demo = f.Demo
	for _, flag := range []string{"data", "config", "interface", "subscribers", "local", "store", "role"} {
		if c.Demo && cmd.Flags().Changed(flag) {
			return c, fmt.Errorf("--demo keeps its simulated ISP apart from real data, so it takes no --%s; leave out --%[1]s for the demo, or --demo for your network", flag)
		}
	}
	if s.configPath != "" {
		if err := s.read(s.configPath, func(src table.Source) error { return c.Read(src.Name, src.In) }); err != nil {
			return c, err
		}
	}
	for flag, override := range map[string]func(){
		"data": func() { c.Data = f.Data }, "listen": func() { c.Listen = f.Listen }, "interface": func() { c.Capture.Interfaces = f.Capture.Interfaces },
		"store": func() { c.Store = f.Store }, "role": func() { c.Role = f.Role }, "probe": func() { c.Probe = f.Probe },
		"local": func() { c.Local = f.Local }, "subscribers": func() { c.Subscribers = f.Subscribers },
	} {
		if cmd.Flags().Changed(flag) {
			override()
		}
	}
	err := c.Check()
	if err != nil && s.configPath != "" {
		err = fmt.Errorf("%s: %w", s.configPath, err)
	}
	return c, err
}

func partsOf(c *server.Config) (p server.Parts, err error) {
	in := traffic{encoding: c.Encoding, local: c.Local, catalogues: c.Catalogues, maxFlows: c.MaxFlows, serviceModel: c.ServiceModel, yardsticks: yardsticks{c.MOSModel, c.QoO}}
	if p.Pipeline, err = in.config(); err != nil {
		return p, err
	}
	if p.Networks, err = network.Open(c.ASN); err != nil {
		return p, err
	}
	directory := p.Pipeline.Directory
	p.ReadAccounts = func() error { return in.read(c.Subscribers, directory.ReadAccounts) }
	p.Version, p.Log = version(), slog.New(slog.NewTextHandler(os.Stderr, nil))
	own := sha256.New()
	for _, path := range append([]string{c.ServiceModel, c.MOSModel, c.QoO}, c.Catalogues...) {
		if file, err := os.ReadFile(path); err == nil {
			own.Write(file)
		} else { // it is built in
			own.Write([]byte(path))
		}
	}
	p.ModelVersion = fmt.Sprintf("%s/%.4x", p.Version, own.Sum(nil))
	self, err := os.Executable()
	p.TrainCommand = []string{self, jobCommand}
	return p, err
}

func (s *serve) run(cmd *cobra.Command, _ []string) error {
	config, err := s.config(cmd)
	if err != nil {
		return err
	}
	parts, err := partsOf(&config)
	if err == nil && s.checks && config.Subscribers != "" {
		err = parts.ReadAccounts()
	}
	if err != nil {
		return err
	} else if s.checks {
		note(cmd, "the settings are good")
		return nil
	}
	parts.Out, parts.Remake = cmd.OutOrStdout(), partsOf
	signal.Ignore(syscall.SIGHUP) // what can be reloaded is so when its file changes
	ctx, stop := untilInterrupted(cmd)
	defer stop()
	return server.Run(ctx, config, parts)
}

func newServeJob() *cobra.Command {
	return &cobra.Command{Use: jobCommand, Hidden: true, Args: cobra.NoArgs, RunE: func(*cobra.Command, []string) error { return train.Serve(os.Stdin, os.Stdout) }}
}
