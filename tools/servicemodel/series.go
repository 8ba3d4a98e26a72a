package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/qoescope/qoescope/internal/corpus"
	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/service"
)

// A series is the packets of one flow, as their directions, times and lengths.
type series struct {
	corpus.Flow
	set     string
	packets []step
}

type step struct {
	direction flow.Direction
	gap       time.Duration
	length    int
}

// describe reads a row of the index: set, source_name, application, service_type, flow and note.
func describe(cells []string) (s *series, err error) {
	s = &series{set: cells[0]}
	s.Flow = corpus.Flow{Evidence: &service.Evidence{Protocol: packet.UDP, Shape: new(flow.Shape), Features: new(flow.Features)}, Capture: cells[0] + "/" + cells[1], App: cells[2], Size: 1}
	if strings.HasPrefix(cells[4], "tcp") || cells[4] == "proto 6" {
		s.Protocol = packet.TCP
	}
	if _, server, hasEnds := strings.Cut(cells[4], ">"); hasEnds {
		s.Server, _ = netip.ParseAddrPort(server) // one without ports stays unknown
	}
	if _, counts, isExcerpt := strings.Cut(cells[5], "whole record has "); isExcerpt {
		var up, down uint64
		_, err = fmt.Sscanf(counts, "%d/%d", &up, &down)
		s.Size = up + down
	}
	label, labelErr := service.Parse(cells[3])
	s.Label = label
	return s, errors.Join(err, labelErr)
}

// measure goes over the packets as the meter would, up to the end of the opening.
func (s *series) measure() {
	const ethernet, udpHeaders, tcpHeaders, longestQUIC = 14, 28, 52, 1400
	if strings.HasPrefix(s.set, "video") { // the index says nothing of these flows, but their lengths do
		if s.Server = netip.AddrPortFrom(netip.IPv4Unspecified(), 443); slices.ContainsFunc(s.packets, func(p step) bool { return p.length > longestQUIC }) {
			s.Protocol = packet.TCP
		}
	}
	headers, toIP, now := udpHeaders, -ethernet, packet.Time(0)
	if s.Protocol == packet.TCP {
		headers = tcpHeaders
	}
	if strings.HasPrefix(s.set, "vpn") {
		toIP = 0
	} else if strings.HasPrefix(s.set, "iscx") {
		toIP = headers
	}
	for _, p := range s.packets {
		length := max(p.length+toIP, 0)
		if now = now.Add(max(p.gap, 0)); !s.Shape.Add(p.direction, now, uint32(max(length-headers, 0))) {
			return
		}
		s.Features.Add(p.direction, now, uint32(length))
		s.Packets[p.direction]++
		s.Bytes[p.direction] += uint64(length)
	}
}

// readSeries returns the main flows of each source file. An excerpt's size is the packets of its whole flow.
func readSeries(data string) (main []*corpus.Flow, err error) {
	folder := filepath.Join(data, "captures", "flows", "packets")
	all, sets := map[string]*series{}, map[string]bool{}
	var order []*series
	err = eachRow(filepath.Join(folder, "index.csv"), []string{"session", "set", "source_name", "application", "service_type", "flow", "note"}, func(cells []string) error {
		s, err := describe(cells[1:])
		all[cells[0]], sets[s.set], order = s, true, append(order, s)
		return err
	})
	for set := range sets {
		err = errors.Join(err, eachRow(filepath.Join(folder, set+".csv.gz"), []string{"session", "dt_us", "dir", "len"}, func(cells []string) error {
			gap, gapErr := strconv.Atoi(cells[1])
			length, lengthErr := strconv.Atoi(cells[3])
			if s := all[cells[0]]; s != nil {
				s.packets = append(s.packets, step{flow.Direction(cmp.Compare("u", cells[2])), time.Duration(gap) * time.Microsecond, length})
			}
			return errors.Join(gapErr, lengthErr)
		}))
	}
	files := map[string][]*corpus.Flow{}
	for _, s := range order {
		if s.measure(); s.IsTelling() {
			files[s.Capture] = append(files[s.Capture], &s.Flow)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		corpus.LabelMain(files[name], files[name][0].Label, corpus.DefaultShare)
		main = append(main, files[name]...)
	}
	return slices.DeleteFunc(main, isUnlabelled), err
}
