package store

import (
	"context"
	"slices"

	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/service"
)

// A Flow is the sum of one flow's slices.
type Flow struct {
	Subscriber, Client, Server string
	ClientPort, ServerPort     uint16
	Protocol                   packet.Protocol
	Domain, Probe, Model       string
	service.Verdict
	Total
}

// slicesIn is rowsOf for slices.
func (s *Store) slicesIn(r Range, where ...SQL) SQL {
	return s.engine.slices(r.span(bySlice.seconds()), where)
}

// Flows returns those of a subscriber, or to a server network, or all. The filter has no group.
func (s *Store) Flows(ctx context.Context, r Range, f Filter, network string, l Listing) ([]Flow, error) {
	where := f.conditions()
	if network != "" {
		where = append(where, sqlf("network = %d", idOf(network)))
	}
	rowsWith := func(more ...SQL) SQL { return s.slicesIn(r, slices.Concat(where, more)...) }
	keys, err := s.rank(ctx, "flow", rowsWith(), l)
	if keys == nil {
		return nil, err
	}
	byKey := map[int64]Flow{}
	var key int64
	var one Flow
	var m measures
	query := s.engine.Search("flow", keys, rowsWith).around(
		"SELECT flow, max(name), max(client), min(server), min(client_port), min(server_port), min(protocol), max(domain), min(probe), max(model), max(app), min(service), min(source), "+merged+" FROM ", " GROUP BY flow")
	into := m.after(&key, &one.Subscriber, &one.Client, &one.Server, &one.ClientPort, &one.ServerPort, &one.Protocol, &one.Domain, &one.Probe, &one.Model, &one.App, &one.Service, &one.Source)
	err = s.engine.Query(ctx, query, into, func() error {
		one.Total = m.total()
		byKey[key] = one
		return nil
	})
	var flows []Flow
	for _, key := range keys {
		if found, ok := byKey[key]; ok {
			flows = append(flows, found)
		}
	}
	return flows, err
}
