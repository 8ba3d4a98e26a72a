package server

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"sync/atomic"
)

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
