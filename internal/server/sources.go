package server

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/qoescope/qoescope/internal/collect"
	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/pipeline"
	"github.com/qoescope/qoescope/internal/quantity"
	"github.com/qoescope/qoescope/internal/server/api"
	"github.com/qoescope/qoescope/internal/server/ingest"
	"github.com/qoescope/qoescope/internal/store"
	"github.com/qoescope/qoescope/internal/subscriber"
	"github.com/qoescope/qoescope/internal/subscriber/radius"
	"github.com/qoescope/qoescope/internal/whole"
)

// leaseMemory is how long an ended lease stays in memory, for the records that come late.
const leaseMemory = 2 * time.Hour

// templates are the exporters', which they may not send again for half an hour after a restart.
var templates = store.Collection[[]byte]{Kind: "flow_templates"}

// sources are those that the config asks for. The others are nil.
type sources struct {
	live       *packet.Live
	collector  *collect.Collector
	radius     *radius.Server
	simulation *simulation
	// savedTemplates is the version that the store has.
	savedTemplates uint64
	openFlows      atomic.Int64
}

func (s *Server) restoreLeases(ctx context.Context, take func([]subscriber.Lease)) error {
	now := time.Now()
	leases, err := s.store.Leases(ctx, store.Range{From: now.Add(-leaseMemory), To: now.Add(quantity.Day)})
	if err == nil {
		take(leases)
	}
	return err
}

// A sink takes what the sources give.
type sink interface {
	ingest.Saver
	Write(context.Context, func(*store.Writer) error) error
}

func (s *Server) sink() sink {
	if s.member != nil {
		return s.member.spool
	}
	return s.store
}

func (s *Server) readTemplates(ctx context.Context) (saved []byte, err error) {
	if s.member == nil {
		saved, _, err = templates.Get(ctx, s.store, "")
	} else if saved, err = os.ReadFile(s.folder.file(templatesFile)); errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return saved, err
}

func (s *Server) writeTemplates(ctx context.Context, saved []byte) error {
	if s.member == nil {
		return templates.Save(ctx, s.store, "", saved)
	}
	return whole.WritePrivate(s.folder.file(templatesFile), saved)
}

func (s *Server) openSources(ctx context.Context) (err error) {
	c := &s.config
	if c.RADIUS.Listen.IsValid() {
		secret, _ := c.radiusSecret() // it was checked
		s.radius, err = radius.Listen(radius.Config{Listen: c.RADIUS.Listen.AddrPort, Clients: c.RADIUS.Clients.prefixes(), Secret: secret}, s.labels.Directory, func(leases []subscriber.Lease) error {
			return s.sink().Write(context.WithoutCancel(ctx), func(w *store.Writer) error { return w.AddLeases(leases) })
		})
	}
	if c.Flows.Listen.IsValid() && err == nil {
		var saved []byte
		if saved, err = s.readTemplates(ctx); err == nil {
			s.collector, err = collect.Listen(collect.Config{Listen: c.Flows.Listen.AddrPort, Exporters: c.Flows.Exporters.prefixes(), SamplingRate: c.Flows.SamplingRate}, saved)
		}
	}
	if len(c.Capture.Interfaces) > 0 && err == nil {
		s.live, err = packet.OpenLive(c.liveConfig())
	}
	return err
}

// runSources starts them in a group. Once the context is done, each hands on what it holds and ends.
func (s *Server) runSources(ctx context.Context, group *errgroup.Group) {
	if s.radius != nil {
		s.Log.Info("taking RADIUS accounting", "address", s.radius.Addr())
		group.Go(func() error { return s.radius.Run(ctx) })
	}
	if s.collector != nil {
		s.Log.Info("collecting NetFlow, IPFIX and sFlow", "address", s.collector.Addr())
		exports := pipeline.NewExports(&s.Pipeline)
		group.Go(func() error {
			return s.collector.Run(ctx, func(flows []collect.Flow) {
				for i := range flows {
					_ = exports.Add(&flows[i], s.recorder) // the recorder counts what it drops
				}
			})
		})
	}
	if s.simulation != nil {
		group.Go(func() error { return s.simulation.run(ctx, s.recorder) })
	}
	if s.live != nil {
		s.Log.Info("capturing", "interfaces", strings.Join(s.config.Capture.Interfaces, ","))
		config, stream := s.Pipeline, s.live.Stream(ctx)
		config.OpenFlows = func(n int) { s.openFlows.Store(int64(n)) }
		group.Go(func() error {
			defer stream.Close()
			_, err := pipeline.Run(context.WithoutCancel(ctx), config, stream, s.recorder)
			return err
		})
	}
}

func (s *Server) saveTemplates(ctx context.Context) error {
	if s.collector == nil {
		return nil
	}
	saved, version := s.collector.Templates(s.savedTemplates)
	if saved == nil {
		return nil
	}
	err := s.writeTemplates(ctx, saved)
	if err == nil {
		s.savedTemplates = version
	}
	return err
}

func (s *sources) describe() []api.Source {
	all := []api.Source{}
	if s.simulation != nil {
		all = append(all, s.simulation.describe())
	}
	if s.live != nil {
		for _, i := range s.live.Stats() {
			source := api.Source{Kind: "interface", Name: i.Name, Received: i.Packets, Dropped: i.Drops, Last: i.Last}
			if !i.IsUp {
				source.Detail = "it is down"
			}
			all = append(all, source)
		}
	}
	if s.collector != nil {
		stats := s.collector.Stats()
		own := api.Source{Kind: "collector", Name: s.collector.Addr().String(), Dropped: stats.Refused + stats.KernelDrops, Detail: counted("from unlisted senders", stats.Refused)}
		for _, e := range stats.Exporters {
			own.Received += e.Datagrams
			all = append(all, api.Source{Kind: "exporter", Name: e.Address.String(), Received: e.Flows, Dropped: e.Dropped(), Last: e.Last,
				Detail: listed(counted("malformed", e.Malformed), counted("without a template", e.WithoutTemplate), counted("missed on the way", e.Missed),
					counted("without their sampler's rate (set sampling_rate if it never comes)", e.WithoutRate), counted("without their flow's earlier total", e.WithoutBaseline),
					counted("left out as the egress of what was counted at its ingress", e.Duplicates), counted("left out as no delivered IP traffic", e.Ignored))})
		}
		all = append(all, own)
	}
	if s.radius != nil {
		r := s.radius.Stats()
		all = append(all, api.Source{Kind: "radius", Name: s.radius.Addr().String(), Received: r.Requests, Dropped: r.Refused + r.Malformed + r.Unsaved, Last: r.Last,
			Detail: listed(counted("from unlisted clients or with another secret", r.Refused), counted("malformed", r.Malformed), counted("not stored", r.Unsaved))})
	}
	return all
}

func counted(what string, n uint64) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprint(n, " ", what)
}

func listed(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ", ")
}
