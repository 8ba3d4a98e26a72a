package server

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/pipeline"
	"github.com/qoescope/qoescope/internal/quantity"
	"github.com/qoescope/qoescope/internal/server/alert"
	"github.com/qoescope/qoescope/internal/server/api"
	"github.com/qoescope/qoescope/internal/server/demo"
	"github.com/qoescope/qoescope/internal/server/ingest"
	"github.com/qoescope/qoescope/internal/server/train"
	"github.com/qoescope/qoescope/internal/synth"
)

// runDemo serves from a folder that it makes and removes. Of the config it takes only where to listen, so nothing real comes in and no alert goes out.
func runDemo(ctx context.Context, listen string, parts Parts) (err error) {
	config := DefaultConfig()
	config.Demo, config.Listen, config.Probe = true, listen, "demo"
	if config.Data, err = os.MkdirTemp("", "qoescope-demo-"); err != nil {
		return fmt.Errorf("the demo needs a temporary folder: %w; set TMPDIR to one that is yours", err)
	}
	defer func() { err = errors.Join(err, os.RemoveAll(config.Data)) }()
	return runIn(ctx, config, parts)
}

// A simulation is the demo's source.
type simulation struct {
	*demo.ISP
	records atomic.Uint64
	last    atomic.Int64
}

func (m *simulation) run(ctx context.Context, sink pipeline.Sink) error {
	return m.Run(ctx, pipeline.Each(func(r *pipeline.Record) error {
		m.records.Add(1)
		m.last.Store(time.Now().UnixNano())
		return sink.Add(r)
	}))
}

func (m *simulation) describe() api.Source {
	return api.Source{Kind: "simulation", Name: "demo", Received: m.records.Load(), Last: packet.Time(m.last.Load()).UTC(), Detail: "no real traffic is measured"}
}

// openSimulation leaves the store as if the server had watched the simulated ISP until now.
func (s *Server) openSimulation(ctx context.Context) error {
	s.Log.Info("simulating three weeks of an ISP")
	now := time.Now()
	isp, err := demo.New(&s.Pipeline, now)
	if err != nil {
		return err
	}
	s.simulation, s.console.StepAt = &simulation{ISP: isp}, isp.StepAt
	s.simulation.last.Store(now.UnixNano())
	work, ctx := errgroup.WithContext(ctx)
	work.Go(func() error { return s.scoreSimulatedRadio(ctx, now) })
	work.Go(func() error {
		if err := s.storeSimulatedPast(ctx); err != nil {
			return err
		}
		work.Go(func() error { return s.judgeSimulatedPast(ctx) })
		// Today's job scores yesterday's forecast.
		return cmp.Or(s.trainAsOf(ctx, train.KQI, now.Add(-quantity.Day)), s.trainAsOf(ctx, train.KQI, now), s.trainAsOf(ctx, train.Tier, now))
	})
	return work.Wait()
}

func (s *Server) storeSimulatedPast(ctx context.Context) error {
	const periodsAtOnce, writers = 150, 2
	work, ctx := errgroup.WithContext(ctx)
	work.SetLimit(writers)
	for periods := range slices.Chunk(s.simulation.Past(), periodsAtOnce) {
		work.Go(func() error {
			recorder := ingest.NewRecorder(s.store, s.labels, s.Log)
			for _, p := range periods {
				if err := cmp.Or(ctx.Err(), s.simulation.Simulate(p, recorder)); err != nil {
					return err
				}
			}
			return recorder.Flush()
		})
	}
	return work.Wait()
}

// judgeSimulatedPast logs nothing, since those alerts are not news.
func (s *Server) judgeSimulatedPast(ctx context.Context) error {
	alerts := alert.New(s.config.Alerts, s.store, slog.New(slog.DiscardHandler))
	for _, at := range s.simulation.Rounds() {
		if err := alerts.Judge(ctx, at); err != nil {
			return err
		}
	}
	return nil
}

func (s *Server) trainAsOf(ctx context.Context, kind train.Kind, now time.Time) error {
	run, err := s.models.TrainAsOf(ctx, kind, now)
	if why := cmp.Or(run.Failed, run.Skipped); err == nil && why != "" {
		return fmt.Errorf("the demo's %s model: %s", kind, why)
	}
	return err
}

func (s *Server) scoreSimulatedRadio(ctx context.Context, now time.Time) error {
	var rated, ratings, recent bytes.Buffer
	if err := cmp.Or(synth.WriteSessions(s.simulation.RatedSessions(), &rated, &ratings), synth.WriteSessions(s.simulation.RecentSessions(), &recent, io.Discard)); err != nil {
		return err
	}
	upload := func(rows io.Reader) ingest.Table {
		return ingest.Table{Name: "the demo's radio sessions", In: rows, Zone: time.UTC}
	}
	_, countersErr := s.uploads.Counters(ctx, upload(&rated), time.Time{})
	_, ratingsErr := s.uploads.Ratings(ctx, upload(&ratings))
	if err := cmp.Or(countersErr, ratingsErr, s.trainAsOf(ctx, train.Radio, now)); err != nil {
		return err
	}
	_, err := s.uploads.Counters(ctx, upload(&recent), time.Time{})
	return err
}

// invite prints a link that signs in once, as the administrator.
func (s *Server) invite(base string) {
	secret, err := os.ReadFile(s.folder.file(tokenFile))
	if err != nil {
		s.Log.Error("there is no link to sign in with", "cause", err)
		return
	}
	fmt.Fprintf(s.Out, "Open the demo at %s%s\n", base, s.console.Invite(string(bytes.TrimSpace(secret))))
}
