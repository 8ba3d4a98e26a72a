package server

import (
	"context"
	"slices"

	"github.com/qoescope/qoescope/internal/subscriber"
)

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
