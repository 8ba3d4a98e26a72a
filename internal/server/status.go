package server

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/qoescope/qoescope/internal/server/api"
	"github.com/qoescope/qoescope/internal/store"
)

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
	for what, err := range s.problems.current() {
		if status.State == api.Healthy || !errors.Is(err, store.ErrAway) { // that is said once
			status.Problems = append(status.Problems, fmt.Sprint(what, " failed: ", err))
		}
	}
	slices.Sort(status.Problems)
	return status
}
