package main

import (
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/service"
)

const (
	// window is about as much of a long flow as the pipeline sees before it decides.
	window      = 35 * time.Second
	mostWindows = 6
	// A series with only its first 100 payloads is used if it has them all, since shorter ones are mostly background.
	wholeExcerpt = 100
)

type session struct {
	service service.Service
	source  string
	toIP    int // what turns a length in the series into an IP length
	fewest  uint64
	now     packet.Time
	windows []flow.Features
}

// readSeries cuts each packet series into windows, and measures them as the meter does.
func readSeries(data string) (samples []sample, err error) {
	folder := filepath.Join(data, "captures", "flows", "packets")
	sessions, sets := map[int]*session{}, map[string]bool{}
	err = eachRow(filepath.Join(folder, "index.csv"), []string{"set", "session", "source_name", "application", "service_type", "flow"}, func(cells []string) error {
		id, idErr := strconv.Atoi(cells[1])
		label, err := service.Parse(cells[4])
		// Sessions of one application in one set are so alike that they count as one source.
		s := &session{service: label, source: cells[0] + "/" + cells[3], fewest: fewestPackets}
		switch {
		case strings.HasPrefix(cells[0], "iscx") && !strings.HasPrefix(cells[5], "udp"):
			return nil // it leaves out TCP's acknowledgements
		case strings.HasPrefix(cells[0], "iscx"):
			s.toIP, s.fewest = 28, wholeExcerpt
		case !strings.HasPrefix(cells[0], "vpn"):
			s.toIP = -14
		}
		sessions[id], sets[cells[0]] = s, true
		return errors.Join(idErr, err)
	})
	for set := range sets {
		err = errors.Join(err, eachRow(filepath.Join(folder, set+".csv.gz"), []string{"session", "dt_us", "dir", "len"}, func(cells []string) error {
			id, idErr := strconv.Atoi(cells[0])
			gap, gapErr := strconv.Atoi(cells[1])
			length, lengthErr := strconv.Atoi(cells[3])
			if s := sessions[id]; s != nil {
				s.add(time.Duration(gap)*time.Microsecond, cells[2] == "u", length)
			}
			return errors.Join(idErr, gapErr, lengthErr)
		}))
	}
	for _, id := range slices.Sorted(maps.Keys(sessions)) {
		s := sessions[id]
		for _, features := range s.windows {
			if features.Packets(flow.Up)+features.Packets(flow.Down) >= s.fewest {
				samples = append(samples, sample{Example: service.Example{Features: features, Service: s.service}, source: s.source})
			}
		}
	}
	return samples, err
}

func (s *session) add(gap time.Duration, isUp bool, length int) {
	s.now = s.now.Add(max(gap, 0))
	i, d := int(s.now.Sub(0)/window), flow.Down
	if i >= mostWindows {
		return
	}
	for len(s.windows) <= i {
		s.windows = append(s.windows, flow.Features{})
	}
	if isUp {
		d = flow.Up
	}
	s.windows[i].Add(d, s.now, uint32(max(length+s.toIP, 0)))
}
