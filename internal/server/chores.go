package server

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/qoescope/qoescope/internal/server/api"
)

// A chore is done again and again. Its failure is a problem until it next succeeds.
type chore struct {
	what  string
	every time.Duration
	do    func(context.Context) error
}

// problems are the errors of the chores that last failed.
type problems struct {
	mutex   sync.Mutex
	byChore map[string]error
}

// note reports whether a chore has just begun to fail.
func (p *problems) note(what string, err error) (isNew bool) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if err == nil {
		delete(p.byChore, what)
		return false
	}
	if p.byChore == nil {
		p.byChore = map[string]error{}
	}
	_, wasKnown := p.byChore[what]
	p.byChore[what] = err
	return !wasKnown
}

func (p *problems) current() map[string]error {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return maps.Clone(p.byChore)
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
		if err := c.do(ctx); s.problems.note(c.what, err) && ctx.Err() == nil {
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
