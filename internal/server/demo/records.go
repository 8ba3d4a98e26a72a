package demo

import (
	"net/netip"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/mos"
	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/pipeline"
	"github.com/qoescope/qoescope/internal/service"
	"github.com/qoescope/qoescope/internal/sniff"
	"github.com/qoescope/qoescope/internal/subscriber"
)

// Simulate gives the sink a period's records, classified and scored. They all count in its first slice.
func (isp *ISP) Simulate(p Period, sink pipeline.Sink) error {
	for i := range isp.homes {
		s, isOnline := isp.homes[i].sessionIn(p)
		if !isOnline {
			continue
		}
		luck := chanceOf(ofPeriod, i, p.Start.Unix())
		for _, r := range isp.recordsOf(&tap{s, isp.pathAt(p.Start, s.home, s.site.network, luck), luck}) {
			if err := sink.Add(r); err != nil {
				return err
			}
		}
	}
	return nil
}

func (isp *ISP) recordsOf(t *tap) []*pipeline.Record {
	traffic := t.traffic()
	e := service.Evidence{Name: t.site.name, Greeted: true, Application: sniff.TLS, Protocol: packet.TCP, Client: t.client, Server: t.server}
	if !traffic.IsTCP {
		e.Clues, e.Protocol = flow.Clues{Name: t.site.name}, packet.UDP
	}
	r := isp.newRecord(t, &e, traffic.Slice)
	conditions, account := traffic.Conditions(), r.Subscriber.Account
	if score, ok := isp.pipeline.Curves.Score(r.Service, &conditions, [2]float64{flow.Up: account.UpKbps, flow.Down: account.DownKbps}); ok {
		r.Tally = new(mos.Tally)
		r.Tally.Add(&score, &conditions)
	}
	all := []*pipeline.Record{r}
	// The shares of a session's further slices that load a page, and of sessions that have a DNS flow.
	const laterPages, uncachedNames = 0.2, 0.3
	if t.site.manner == browsing && (r.IsFirst || t.luck.Float64() < laterPages) {
		page := *r
		page.Slice, page.Tally, page.IsFirst, page.Page = new(flow.Slice), nil, false, t.page()
		all = append(all, &page)
	}
	if t.site.manner == browsing && r.IsFirst && t.luck.Float64() < uncachedNames {
		const dnsPort = 53
		e = service.Evidence{Application: sniff.DNS, Protocol: packet.UDP, Client: netip.AddrPortFrom(t.v4, t.client.Port()), Server: netip.AddrPortFrom(t.resolver, dnsPort)}
		all = append(all, isp.newRecord(t, &e, t.lookups()))
	}
	return all
}

func (isp *ISP) newRecord(t *tap, e *service.Evidence, s *flow.Slice) *pipeline.Record {
	e.Totals = flow.Totals{Packets: s.Packets, Bytes: s.Bytes}
	_, account := isp.pipeline.Directory.Standing(e.Client.Addr(), s.First)
	return &pipeline.Record{
		Period: s.First, Subscriber: subscriber.Of(e.Client.Addr(), account), Client: e.Client, Server: e.Server, Protocol: e.Protocol, Name: e.Name,
		Verdict: isp.pipeline.Classifier.Classify(e), Slice: s, Began: packet.TimeOf(t.began), IsFirst: t.start.Equal(t.began),
	}
}
