package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	mathrand "math/rand/v2"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/qoescope/qoescope/internal/server/api"
	"github.com/qoescope/qoescope/internal/server/ingest"
	"github.com/qoescope/qoescope/internal/store"
	"github.com/qoescope/qoescope/internal/subscriber"
	"github.com/qoescope/qoescope/internal/whole"
)

const (
	following = "following the cluster"
	// A main server that has not reported for mainsTerm may be replaced.
	mainsTerm = time.Minute
)

// A member is what a server keeps as one of a cluster's.
type member struct {
	id      string
	started time.Time
	spool   *store.Spool
	// isAdmitted says that the cluster's format and pseudonyms are known to be ours. Nothing is sent before.
	isAdmitted atomic.Bool
	// The rest is follow's. leasesFrom is zero until the leases have been read.
	leasesFrom time.Time
	list       string
}

// canWait reports whether a start goes on after an error: a probe has its spool.
func (s *Server) canWait(err error) bool {
	return s.config.Role == api.Probe && errors.Is(err, store.ErrAway)
}

func (s *Server) joinCluster(ctx context.Context, settings store.Config) error {
	address, err := store.ParseAddress(s.config.Store)
	if err != nil {
		return err
	}
	id, err := os.ReadFile(s.folder.file(idFile))
	if errors.Is(err, fs.ErrNotExist) {
		id = []byte(strings.ToLower(rand.Text()[:12]) + "\n")
		err = whole.WritePrivate(s.folder.file(idFile), id)
	}
	if err != nil {
		return err
	}
	s.store, s.member = store.Join(store.OpenCluster(address, s.config.Role == api.Main), settings), &member{id: strings.TrimSpace(string(id)), started: time.Now()}
	if s.member.spool, err = s.store.OpenSpool(s.folder.file(spoolName), s.config.Spool); err == nil {
		err = s.store.Load(ctx)
	}
	if err != nil && !s.canWait(err) {
		return errors.Join(err, s.store.Close())
	}
	return nil
}

// openPseudonyms lets only a main server make a key. The others need a copy, which admit checks.
func (s *Server) openPseudonyms(ctx context.Context) (*ingest.Pseudonyms, error) {
	if s.config.Role == api.Main {
		return ingest.OpenPseudonyms(ctx, s.store, s.folder.file(keyFile))
	}
	return ingest.ReadPseudonyms(s.folder.file(keyFile))
}

func (s *Server) admit(ctx context.Context) error {
	known, isKnown, err := store.KeyFingerprints.Get(ctx, s.store, "")
	switch {
	case err != nil:
		return err
	case isKnown && !s.config.Pseudonyms:
		return fmt.Errorf("the cluster keeps pseudonyms, and this would add names; set pseudonyms: true, and copy the main server's %s to %s", keyFile, s.folder.path)
	case s.config.Pseudonyms && known != s.labels.Pseudonyms.Fingerprint():
		return fmt.Errorf("%s: the cluster's pseudonyms are not made with it; start the main server with pseudonyms, and copy its key here", s.folder.file(keyFile))
	}
	return nil
}

// catchUp takes from the cluster what a start needs. While that is away, a probe goes by its last copy of the subscribers.
func (s *Server) catchUp(ctx context.Context) error {
	err := s.readListCopy()
	if err == nil && s.config.Role == api.Main {
		if err = s.report(ctx, true); err == nil {
			err = cmp.Or(s.alerts.Publish(ctx), s.publishScoring(ctx))
		}
	}
	if err == nil {
		err = s.follow(ctx, s.labels.Directory.Restore)
	}
	if s.canWait(err) {
		s.Log.Warn("starting without the cluster", "cause", err)
		return nil
	}
	return err
}

// follow takes up what other processes have stored. takeFirst gets the leases that there are at first.
func (s *Server) follow(ctx context.Context, takeFirst func([]subscriber.Lease)) error {
	m := s.member
	if s.config.Role != api.Main { // which alone changes the state
		if err := s.store.Load(ctx); err != nil {
			return err
		}
	}
	err := s.admit(ctx)
	if !errors.Is(err, store.ErrAway) {
		m.isAdmitted.Store(err == nil)
	}
	if err != nil {
		return err
	}
	settled, err := s.store.Settled(ctx)
	if err == nil && m.leasesFrom.IsZero() {
		err = s.restoreLeases(ctx, takeFirst)
	} else if err == nil {
		var leases []subscriber.Lease
		if leases, err = s.store.NewLeases(ctx, m.leasesFrom); err == nil {
			s.labels.Directory.Learn(leases)
		}
	}
	if err != nil {
		return err
	}
	m.leasesFrom = settled
	return cmp.Or(s.tokens.Reload(ctx), s.shareList(ctx), s.fetchScoring(ctx))
}

// report says that we are there, and how we fare. A second main server is refused.
func (s *Server) report(ctx context.Context, isMain bool) error {
	status, now := s.status(), time.Now().UTC().Truncate(time.Second)
	own := store.Probe{
		ID: s.member.id, Name: s.config.Probe, IsMain: isMain, Version: s.Version, Started: s.member.started.UTC().Truncate(time.Second), Seen: now, Sources: len(status.Sources),
		Dropped: status.Dropped, Stored: status.Stored, Waiting: status.Waiting, SpoolBytes: status.SpoolBytes, Problems: status.Problems,
	}
	for _, source := range status.Sources {
		if own.Dropped += source.Dropped; source.Kind != "collector" { // its exporters count the same
			own.Received += source.Received
		}
		if source.Last.After(own.LastData) && status.State == api.Healthy { // else it doesn't arrive
			own.LastData = source.Last.UTC().Truncate(time.Second)
		}
	}
	return s.store.Edit(ctx, func(w *store.Writer) error {
		all, err := store.Probes.All(ctx, w)
		for _, other := range all {
			if other.ID == own.ID && own.LastData.IsZero() { // a restart is no news of data
				own.LastData = other.LastData
			} else if other.ID != own.ID && isMain && other.IsMain && now.Sub(other.Seen) < mainsTerm {
				err = fmt.Errorf("%s is this cluster's main server, and one trains and alerts for all; give --role probe or console, or stop that one and wait up to %v", other.Name, mainsTerm)
				s.end(err)
			}
		}
		return cmp.Or(err, store.Probes.Put(w, own.ID, own))
	})
}

// forward sends what the spool gets until the context is done, and tries again after longer and longer.
func (s *Server) forward(ctx context.Context) {
	const firstPause, longestPause = 250 * time.Millisecond, 10 * time.Second
	for pause, wasFailing := firstPause, false; ctx.Err() == nil; {
		filled, again := s.member.spool.Filled, (<-chan time.Time)(nil)
		if !s.member.isAdmitted.Load() {
			again = time.After(firstPause)
		} else if err := s.member.spool.Send(ctx); err != nil {
			if !wasFailing && ctx.Err() == nil {
				s.Log.Error("records can't be sent, and wait in the spool", "cause", err)
			}
			filled, again, pause, wasFailing = nil, time.After(pause/2+mathrand.N(pause/2)), min(2*pause, longestPause), true
		} else if pause = firstPause; wasFailing {
			wasFailing = false
			s.Log.Info("the spool has been sent")
		}
		select {
		case <-filled:
		case <-again:
		case <-ctx.Done():
		}
	}
}

// leaveCluster leaves on disk what can't be sent soon, for the next start.
func (s *Server) leaveCluster(ctx context.Context) {
	if s.config.Role == api.Console || !s.member.isAdmitted.Load() {
		return
	}
	ctx, stop := context.WithTimeout(ctx, lastRequests)
	defer stop()
	if err := s.member.spool.Send(ctx); err != nil {
		s.Log.Warn("the spool waits for the next start", "records", s.member.spool.Status().Waiting, "cause", err)
	} else if err := s.report(ctx, false); err != nil {
		s.Log.Warn("the cluster was not told of the stop", "cause", err)
	}
}

// addSpool returns why the cluster can't be used, if it can't.
func (s *Server) addSpool(status *api.Status) error {
	spool := s.member.spool.Status()
	if status.Stored, status.Waiting, status.SpoolBytes = spool.Sent, status.Waiting+spool.Waiting, spool.Bytes; spool.Damaged > 0 {
		status.Problems = append(status.Problems, fmt.Sprintf("%d files of %s are damaged, and their records are lost; check its disk, and remove them", spool.Damaged, s.folder.file(spoolName)))
	}
	if err := s.problems.current()[following]; spool.Err == nil && (errors.Is(err, store.ErrAway) || !s.member.isAdmitted.Load()) {
		return err
	}
	return spool.Err
}
