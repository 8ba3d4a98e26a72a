package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"sync/atomic"
	"time"

	"github.com/qoescope/qoescope/internal/server/api"
	"github.com/qoescope/qoescope/internal/store"
	"github.com/qoescope/qoescope/internal/subscriber"
)

// A chore is done again and again. Its failure is a problem until it next succeeds.
type chore struct {
	what  string
	every time.Duration
	do    func(context.Context) error
}

func (s *Server) chores() []chore {
	all := []chore{
		{"reading the subscribers", 2 * time.Second, s.reloadSubscribers},
		{"saving the exporters' templates", s.config.Flush.Duration, s.saveTemplates},
		{"forgetting old leases", time.Minute, func(context.Context) error {
			s.labels.Directory.Expire(time.Now().Add(-leaseMemory))
			return nil
		}},
	}
	if s.config.Role == api.Main {
		all = append(all, chore{"rolling totals up", 10 * time.Second, s.store.RollUp}, chore{"removing old rows", time.Minute, s.expire})
	}
	if s.member != nil {
		every := min(max(s.config.Flush.Duration, time.Second), 5*time.Second)
		if all = append(all, chore{following, every, func(ctx context.Context) error { return s.follow(ctx, s.labels.Directory.Learn) }}); s.config.Role != api.Console {
			all = append(all, chore{"reporting to the cluster", 3 * every, func(ctx context.Context) error { return s.report(ctx, s.config.Role == api.Main) }})
		}
	}
	return all
}

func (s *Server) repeat(ctx context.Context, c chore) {
	for ticks := time.Tick(c.every); ctx.Err() == nil; {
		if err := c.do(ctx); err == nil {
			s.problems.Delete(c.what)
		} else if _, wasKnown := s.problems.Swap(c.what, err); !wasKnown && ctx.Err() == nil {
			s.Log.Error(c.what+" failed", "cause", err)
		}
		select {
		case <-ticks:
		case <-ctx.Done():
		}
	}
}

func (s *Server) expire(ctx context.Context) error {
	size, err := s.store.Expire(ctx)
	if err == nil {
		s.storeBytes.Store(size)
	}
	return err
}

// A listFile is what was last seen of the subscribers' file, and what came of reading it.
type listFile struct {
	seen, read string
	err        error
	// good is the state in which it was last read well.
	good atomic.Pointer[string]
}

func stateOf(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return ""
	}
	return fmt.Sprint(info.ModTime(), info.Size())
}

// quotedCell is how a table's errors cite one.
var quotedCell = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// withoutCells leaves an error's place and cause, since erasure reaches neither the log nor the status.
func withoutCells(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(quotedCell.ReplaceAllLiteralString(err.Error(), `"…"`))
}

// reloadSubscribers waits until a changed file has held still, since half of one would make strangers of the rest.
func (s *Server) reloadSubscribers(context.Context) error {
	now := stateOf(s.config.Subscribers)
	if s.config.Subscribers != "" && now == s.list.seen && now != s.list.read {
		if s.list.read, s.list.err = now, withoutCells(s.ReadAccounts()); s.list.err == nil {
			s.list.good.Store(&now)
			s.Log.Info("read the subscribers again", "file", s.config.Subscribers)
		}
	}
	s.list.seen = now
	return s.list.err
}

func (s *Server) status() api.Status {
	records := s.recorder.Status()
	status := api.Status{
		State: api.Healthy, Sources: s.describe(), Stored: records.Stored, Waiting: records.Waiting, Dropped: records.Dropped,
		StoreBytes: s.storeBytes.Load(), OpenFlows: s.openFlows.Load(), Leases: s.labels.Directory.Leases(),
	}
	if s.member != nil {
		records.Err = cmp.Or(records.Err, s.addSpool(&status))
	}
	if !s.folder.hasRoom() || errors.Is(records.Err, store.ErrFull) {
		status.State, status.Problems = api.DiskFull, append(status.Problems, store.ErrFull.Error())
	} else if records.Err != nil {
		status.State, status.Problems = api.Failing, append(status.Problems, records.Err.Error())
	}
	for what, err := range s.problems.Range {
		if err, _ := err.(error); status.State == api.Healthy || !errors.Is(err, store.ErrAway) { // that is said once
			status.Problems = append(status.Problems, fmt.Sprint(what, " failed: ", err))
		}
	}
	slices.Sort(status.Problems)
	return status
}

// namesOf returns what a subscriber's rows may be stored under. They may be from before pseudonyms, or after.
func (s *Server) namesOf(name string) []string {
	names := []string{name, s.labels.Pseudonyms.Of(name)}
	// An IPv6 address stands for its /64, unless the list makes it a subscriber apart from the rest.
	if network, err := subscriber.ParseNetwork(name); err == nil && (network.Addr().Is4() || s.labels.Directory.Named(name) == nil) {
		names = append(names, subscriber.Canonical(name))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// erase first stores what waits in memory, and keeps jobs and alerts from writing the name again.
func (s *Server) erase(ctx context.Context, name string) (wasFound bool, err error) {
	names := s.namesOf(name)
	err = s.models.Interrupt(ctx, func() (err error) {
		wasFound, err = s.store.Erase(ctx, func(erase func() error) error {
			return s.alerts.Paused(func() error {
				for _, name := range names {
					s.labels.Directory.Forget(name)
				}
				if err := s.recorder.Flush(); err != nil {
					return err
				} else if s.member != nil {
					if err := s.member.spool.Send(ctx); err != nil {
						return err
					}
				}
				return erase()
			})
		}, names...)
		return err
	})
	return wasFound, err
}
