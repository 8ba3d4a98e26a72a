package subscriber

import (
	"time"

	"github.com/qoescope/qoescope/internal/packet"
)

// MaxSilence ends a session that used to send updates. One that never did has no limit.
const MaxSilence = 72 * time.Hour

// A restoredServer is an access server with sessions from before a restart.
// The store doesn't say which of them sent updates, or when, so they go by their server.
type restoredServer struct {
	sendsUpdates bool
	deadline     packet.Time // of the sessions that are not heard of again
}

func (b *book) markRestored(s *session) {
	if s.isRestored = true; b.restored[s.server()] == nil {
		b.restored[s.server()] = &restoredServer{deadline: never}
	}
}

func (b *book) deadline(s *session) packet.Time {
	switch {
	case s.updates:
		return s.heard.Add(MaxSilence)
	case s.isRestored:
		return b.restored[s.server()].deadline
	}
	return never
}

// EndSilent ends the leases of sessions whose updates ceased over MaxSilence ago, and returns them.
// A restored session's silence counts from the first call after its server has sent any update.
func (d *Directory) EndSilent(now time.Time) []Lease {
	b := &d.book
	b.writing.Lock()
	defer b.writing.Unlock()
	for _, server := range b.restored {
		if server.sendsUpdates {
			server.deadline = min(server.deadline, timeOf(now).Add(MaxSilence))
		}
	}
	for _, s := range b.sessions {
		if end := b.deadline(s); end < timeOf(now) {
			b.endInSweep(s, end)
		}
	}
	return b.takeChanged()
}
