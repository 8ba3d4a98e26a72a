package service

import (
	"net/netip"
	"slices"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/sniff"
)

const (
	// videoPacket is a mean IP length that no voice codec reaches.
	videoPacket = 400
	// heavyBytes is more than a message with its pictures, and heavyPageBytes more than a page with its own.
	heavyBytes     = 1 << 20
	heavyPageBytes = 4 << 20
	// telling is the packets below which a flow's behaviour says nothing.
	telling = 8
)

// Evidence is what is known of a flow when its service is decided.
type Evidence struct {
	flow.Clues
	Protocol       packet.Protocol
	Client, Server netip.AddrPort
	flow.Totals
	Shape *flow.Shape
	// Features are nil unless the paper's are gathered.
	Features *flow.Features
}

// Clone returns evidence that no longer follows its flow.
func (e *Evidence) Clone() *Evidence {
	clone := *e
	if clone.Shape = new(*e.Shape); e.Features != nil {
		clone.Features = new(*e.Features)
	}
	return &clone
}

func (e *Evidence) packets() uint64 { return e.Packets[flow.Up] + e.Packets[flow.Down] }
func (e *Evidence) bytes() uint64   { return e.Bytes[flow.Up] + e.Bytes[flow.Down] }

// IsTelling reports whether a model can go by the flow's behaviour.
func (e *Evidence) IsTelling() bool {
	return e.packets() >= telling && e.Shape != nil && e.Shape.Payloads() > 1
}

// IsWeb reports whether the flow speaks what browsers do, going by its port where its start was not seen.
func (e *Evidence) IsWeb() bool {
	if e.Application == sniff.Unknown && e.Media == flow.NoMedia {
		return e.Server.Port() == 443 || e.Server.Port() == 80
	}
	return e.Application == sniff.TLS || e.Application == sniff.QUIC || e.Application == sniff.HTTP
}

func (e *Evidence) isCall() bool {
	return e.Media != flow.NoMedia || e.Application == sniff.STUN && e.packets() >= telling
}

// isRealTime reports whether the flow does without retransmission, as calls and games do.
func (e *Evidence) isRealTime() bool { return e.isCall() || e.Protocol == packet.UDP && !e.IsWeb() }

func (e *Evidence) kindOfCall() Service {
	for _, d := range [...]flow.Direction{flow.Up, flow.Down} {
		if packets := e.Packets[d]; packets >= telling && e.Bytes[d] > videoPacket*packets {
			return MeetingVideo
		}
	}
	if e.Media == flow.VideoMedia {
		return MeetingVideo
	}
	return VoiceCall
}

// A Classifier decides services. It is safe for concurrent use.
type Classifier struct {
	Catalogue *Catalogue
	// Model is nil for the built-in one, which is read only when a flow needs it.
	Model *Model
	// NeverGuesses leaves every model out, as when gathering flows to train one.
	NeverGuesses bool
}

// guess leaves to the built-in model the flows that are carried as none was that the operator's model learnt from.
func (c *Classifier) guess(e *Evidence) Service {
	model := c.Model
	if model == nil || !model.knows(e) {
		model = DefaultModel()
	}
	return model.Guess(e)
}

// Classify goes by the surest sign that a flow gives.
func (c *Classifier) Classify(e *Evidence) Verdict {
	if isControl(e) {
		return Verdict{App: controlApp(e), Service: Control, Source: ByProtocol}
	}
	if e.Protocol != packet.TCP && e.Protocol != packet.UDP {
		return Verdict{}
	}
	var v Verdict
	if found, source := c.lookUp(e); found != nil {
		v = Verdict{App: found.app, Service: found.choose(e), Source: source}
		if v.Service != WebBrowsing || e.Content == sniff.OtherContent {
			return v
		}
	}
	switch word := c.Catalogue.byWord(e.Name); {
	case e.Content != sniff.OtherContent:
		v.Service, v.Source = contentService(e.Content, word), ByProtocol
	case word != nil && e.IsWeb():
		v.Service, v.Source = word.choose(e), ByName
	case (e.Name != "" && e.Name != flow.SharedFront || e.Application == sniff.HTTP) && e.IsWeb() && e.bytes() < heavyPageBytes:
		v.Service, v.Source = WebBrowsing, ByProtocol
		if m := c.Model; m != nil && e.IsTelling() && m.knows(e) && slices.Contains(m.classes, WebBrowsing) { // it can do better than this assumption
			if guess := m.Guess(e); guess != Unknown {
				v.Service, v.Source = guess, ByModel
			}
		}
	case e.IsTelling() && !c.NeverGuesses:
		if v.Service = c.guess(e); v.Service != Unknown {
			v.Source = ByModel
		}
	}
	return v
}

// Knows reports whether the catalogue explains a flow, so that no model will be asked.
func (c *Classifier) Knows(e *Evidence) bool {
	found, _ := c.lookUp(e)
	return found != nil
}

// ByProtocol returns the service that a flow's protocol or port gives, as if it hid its name and its server were unknown.
func (c *Classifier) ByProtocol(e *Evidence) Service {
	hidden := *e
	hidden.Name, hidden.NeighbourName, hidden.Greeted = "", "", false
	if !e.Server.Addr().IsMulticast() {
		hidden.Server = netip.AddrPortFrom(netip.IPv4Unspecified(), e.Server.Port())
	}
	return (&Classifier{Catalogue: c.Catalogue, NeverGuesses: true}).Classify(&hidden).Service
}

func isControl(e *Evidence) bool {
	switch e.Protocol {
	case packet.ICMP, packet.ICMPv6, packet.IGMP, packet.EIGRP, packet.OSPF, packet.PIM, packet.VRRP:
		return true
	}
	switch e.Application {
	case sniff.DNS, sniff.RTCP:
		return true
	case sniff.STUN:
		return !e.isCall()
	}
	return false
}

func controlApp(e *Evidence) string {
	switch {
	case e.Application == sniff.DNS:
		return "DNS"
	case e.Application == sniff.RTCP:
		return "RTCP"
	case e.Application == sniff.STUN:
		return "STUN"
	case e.Protocol == packet.ICMP || e.Protocol == packet.ICMPv6:
		return "ICMP"
	}
	return "Routing"
}

var (
	call      = &entry{services: []Service{VoiceCall, MeetingVideo}}
	broadcast = &entry{app: "IPTV", services: []Service{LiveVideo}}
	discovery = &entry{app: "Discovery", services: []Service{Control}}
)

func (c *Classifier) lookUp(e *Evidence) (*entry, Source) {
	catalogue := c.Catalogue
	named, spoken := catalogue.byName(e.Name), catalogue.protocols[e.Application]
	if named == nil && e.Name == "" {
		named = catalogue.byName(e.NeighbourName)
	}
	switch {
	case named != nil && (e.Greeted || spoken == nil):
		return named, ByName
	case spoken != nil:
		return spoken, ByProtocol
	}
	if owner, ok := catalogue.networks.Lookup(e.Server.Addr()); ok {
		return owner, ByName
	}
	ported := catalogue.byPort(e.Protocol, e.Client.Port(), e.Server.Port())
	switch {
	case e.Media == flow.BroadcastMedia, e.Client.Addr().IsMulticast() && e.packets() >= telling && e.kindOfCall() == MeetingVideo:
		return broadcast, ByProtocol
	case e.isCall() && (ported == nil || !ported.has(VoiceCall) && !ported.has(MeetingVideo)):
		return call, ByProtocol
	case ported == nil && (e.Server.Addr().IsMulticast() || e.Client.Addr().IsMulticast()):
		return discovery, ByProtocol
	}
	return ported, ByProtocol
}

// choose tells apart the services of one application by how the flow behaves.
func (en *entry) choose(e *Evidence) Service {
	if e.isRealTime() {
		voice, video := en.has(VoiceCall), en.has(MeetingVideo)
		switch {
		case voice && video:
			return e.kindOfCall()
		case voice:
			return VoiceCall
		case video:
			return MeetingVideo
		case en.has(OnlineGame):
			return OnlineGame
		case en.has(LiveVideo):
			return LiveVideo
		case e.Media != flow.NoMedia:
			return e.kindOfCall()
		}
	}
	if e.bytes() >= heavyBytes {
		if i := slices.IndexFunc(en.services, isHeavy); i >= 0 {
			return en.services[i]
		}
	}
	return en.services[0]
}

func isHeavy(s Service) bool {
	return s == OnDemandVideo || s == OnDemandAudio || s == LiveVideo || s == LiveAudio || s == FileSharing
}

// contentService lets a word in the name say that a stream is live.
func contentService(content sniff.Content, word *entry) Service {
	isLive := word != nil && (word.has(LiveVideo) || word.has(LiveAudio))
	switch {
	case content == sniff.Video && isLive:
		return LiveVideo
	case content == sniff.Video:
		return OnDemandVideo
	case content == sniff.Audio && isLive:
		return LiveAudio
	case content == sniff.Audio:
		return OnDemandAudio
	}
	return FileSharing
}
