// Package server wires the sources, the store, the alerts, the models and the API into qoescope serve.
package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/net/netutil"
	"golang.org/x/sync/errgroup"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/network"
	"github.com/qoescope/qoescope/internal/pipeline"
	"github.com/qoescope/qoescope/internal/server/alert"
	"github.com/qoescope/qoescope/internal/server/api"
	"github.com/qoescope/qoescope/internal/server/console"
	"github.com/qoescope/qoescope/internal/server/ingest"
	"github.com/qoescope/qoescope/internal/server/models"
	"github.com/qoescope/qoescope/internal/server/token"
	"github.com/qoescope/qoescope/internal/store"
	"github.com/qoescope/qoescope/internal/whole"
)

// Parts are what a server is given.
type Parts struct {
	// Pipeline has a directory without accounts. ReadAccounts fills that from the config's file, and may be called again.
	Pipeline     pipeline.Config
	ReadAccounts func() error
	Networks     *network.Names
	// Version is the release, and ModelVersion names the curves and the service model.
	Version, ModelVersion string
	// TrainCommand runs train.Serve.
	TrainCommand []string
	Log          *slog.Logger
	// Remake gives the parts of another config.
	Remake func(*Config) (Parts, error)
	// Out gets the demo's link.
	Out io.Writer
}

// A Server is one run of serve.
type Server struct {
	Parts
	sources
	config   Config
	folder   *folder
	store    *store.Store
	labels   *ingest.Labels
	recorder *ingest.Recorder
	uploads  *ingest.Uploads
	alerts   *alert.Alerts
	models   *models.Models
	tokens   *token.Tokens
	console  *console.Console

	// end stops the server, which then returns the cause.
	end context.CancelCauseFunc
	// member is nil with the embedded store.
	member *member

	list       listFile
	problems   problems
	storeBytes atomic.Int64
}

// Run serves by a config that has been checked. Once the context is done, it stores what it holds and returns.
func Run(ctx context.Context, config Config, parts Parts) error {
	if config.Demo {
		return runDemo(ctx, config.Listen, parts)
	}
	for {
		err := runScoringAsMain(ctx, config, parts)
		if !errors.Is(err, errNewScoring) {
			return err
		}
		parts.Log.Info("starting again, with the main server's curves, service model and catalogues")
	}
}

func runIn(ctx context.Context, config Config, parts Parts) (err error) {
	s, outer := &Server{Parts: parts, config: config}, ctx
	ctx, s.end = context.WithCancelCause(ctx)
	defer func() {
		if err == nil && outer.Err() == nil {
			err = context.Cause(ctx)
		}
		s.end(nil)
	}()
	s.Pipeline.Interval, s.Pipeline.TimesPages = flow.SliceLength, true
	if s.folder, err = openFolder(config.Data); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.folder.close()) }()
	listener, err := net.Listen("tcp", config.Listen)
	if err != nil {
		return fmt.Errorf("%w; give another --listen", err)
	}
	defer func() { _ = listener.Close() }() // the HTTP server may have
	starting, settings := context.WithoutCancel(ctx), store.Config{Probe: config.Probe, Model: parts.ModelVersion, HasRoom: s.folder.hasRoom, Retention: config.retention()}
	if config.Store != "" {
		err = s.joinCluster(ctx, settings)
	} else if err = os.RemoveAll(s.folder.file(idFile)); err == nil { // which says that the history is a cluster's
		s.store, err = openStore(starting, s.folder.file(databaseFile), config.Memory, settings)
	}
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.store.Close()) }()
	handler, err := s.wire(starting)
	if err == nil && s.member != nil {
		err = s.catchUp(starting)
	} else if err == nil {
		err = s.restoreLeases(starting, s.labels.Directory.Restore)
	}
	if err == nil && ctx.Err() != nil {
		return nil
	} else if err == nil {
		err = s.openSources(starting)
	}
	if err == nil && config.Demo {
		if err = s.openSimulation(ctx); ctx.Err() != nil {
			return nil
		}
	}
	if err != nil {
		return err
	}
	return s.run(ctx, listener, handler)
}

func (s *Server) wire(ctx context.Context) (handler http.Handler, err error) {
	c, scratch := &s.config, s.folder.file(scratchName)
	zone, _ := time.LoadLocation(c.Timezone) // it was checked
	if s.labels = (&ingest.Labels{Directory: s.Pipeline.Directory, Networks: s.Networks}); c.Pseudonyms {
		if s.labels.Pseudonyms, err = s.openPseudonyms(ctx); err != nil {
			return nil, err
		}
		s.labels.Directory.Rename = s.labels.Pseudonyms.Of
	}
	if s.list.read = stateOf(c.Subscribers); c.Subscribers != "" {
		if err := s.ReadAccounts(); err != nil {
			return nil, err
		}
		s.list.good.Store(new(s.list.read))
	}
	if s.tokens, err = token.Open(ctx, s.store, s.folder.file(tokenFile)); err != nil && !s.canWait(err) {
		return nil, err
	}
	s.recorder, s.alerts = ingest.NewRecorder(s.sink(), s.labels, s.Log), alert.New(c.Alerts, s.store, s.Log)
	s.alerts.FollowsMain = c.Role != api.Main
	s.alerts.Lag, s.alerts.Rename = flow.Patience+c.Flush.Duration+time.Second, s.labels.Pseudonyms.Of
	s.models = models.New(models.Config{Command: s.TrainCommand, Folder: scratch, Zone: zone}, s.store, s.Log)
	s.uploads = &ingest.Uploads{Store: s.store, Labels: s.labels, Pipeline: s.Pipeline, Limits: c.Limits, Folder: scratch, HasRoom: s.folder.hasRoom, RadioModel: s.models.Radio}
	a := &api.API{
		Version: s.Version, Store: s.store, Labels: s.labels, Uploads: s.uploads, Alerts: s.alerts, Models: s.models, Tokens: s.tokens, Role: c.Role, Log: s.Log, Zone: zone, Status: s.status, Erase: s.erase, IsSimulated: c.Demo,
	}
	s.console = &console.Console{API: a}
	if c.Role == api.Probe {
		return a.Handler(), nil
	}
	return s.console.Handler(a.Handler()), nil
}

const (
	// tlsPrefix starts the address file of a server that has TLS.
	tlsPrefix = "https://"
	// lastRequests is how long those under way may go on once the server is told to stop.
	lastRequests = 30 * time.Second
)

func (s *Server) run(ctx context.Context, listener net.Listener, handler http.Handler) error {
	const mostConnections = 1000
	address, scheme := listener.Addr().String(), "http://"
	listener = netutil.LimitListener(listener, mostConnections)
	if secure, _ := s.config.tlsConfig(); secure != nil { // it was checked
		listener, address, scheme = tls.NewListener(listener, secure), tlsPrefix+address, ""
	}
	if err := whole.WritePrivate(s.folder.file(addressFile), []byte(address+"\n")); err != nil {
		s.Log.Warn("backup won't find this server", "cause", err)
	}
	group, ctx := errgroup.WithContext(ctx)
	s.runSources(ctx, group)
	group.Go(func() error {
		return s.serve(ctx, listener, api.Throttled(handler, api.RequestsPerSecond, api.RequestBurst))
	})
	var background sync.WaitGroup
	background.Go(func() { s.recorder.Run(ctx, s.config.Flush.Duration) })
	if s.config.Role == api.Main {
		background.Go(func() { s.alerts.Run(ctx) })
		background.Go(func() { s.models.Run(ctx) })
	}
	if s.member != nil {
		background.Go(func() { s.forward(ctx) })
	}
	for _, c := range s.chores() {
		background.Go(func() { s.repeat(ctx, c) })
	}
	s.Log.Info("serving", "address", scheme+address, "token", s.folder.file(tokenFile))
	if s.config.Demo {
		s.invite(scheme + address)
	}
	<-ctx.Done()
	s.recorder.Drain()
	err := group.Wait()
	background.Wait()
	if flushErr := s.recorder.Flush(); flushErr != nil {
		err = errors.Join(err, fmt.Errorf("%d records are lost: %w", s.recorder.Status().Waiting, flushErr))
	}
	if s.member != nil {
		s.leaveCluster(context.WithoutCancel(ctx))
	}
	s.Log.Info("stopped")
	return errors.Join(err, s.saveTemplates(context.WithoutCancel(ctx)))
}

// serve returns once no request is left, since the store is closed after it.
func (s *Server) serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	var handling sync.RWMutex
	web := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			handling.RLock()
			defer handling.RUnlock()
			handler.ServeHTTP(w, r)
		}),
		// An upload moves its own deadline as it goes.
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 30 * time.Second, IdleTimeout: time.Minute, MaxHeaderBytes: 64 << 10, ErrorLog: slog.NewLogLogger(s.Log.Handler(), slog.LevelDebug),
	}
	failed := make(chan error, 1)
	go func() { failed <- web.Serve(listener) }()
	var err error
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	patient, stop := context.WithTimeout(context.WithoutCancel(ctx), lastRequests)
	defer stop()
	if web.Shutdown(patient) != nil {
		_ = web.Close() // which cancels the requests
	}
	handling.Lock()
	defer handling.Unlock()
	return err
}
