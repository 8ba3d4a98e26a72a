package service

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/learn/method"
	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/sniff"
	"github.com/qoescope/qoescope/internal/table"
)

func newClassifier(t *testing.T, extension string) *Classifier {
	catalogue, err := NewCatalogue()
	if err == nil {
		err = catalogue.Extend(table.Source{Name: "mine.csv", In: strings.NewReader("app,services,match\n" + extension)})
	}
	if err != nil {
		t.Fatal(err)
	}
	return &Classifier{Catalogue: catalogue, Model: trained(t, toyFlows(), Shape, method.Forest)}
}

func TestClassify(t *testing.T) {
	classifier := newClassifier(t, `Talk,instant_message file_sharing voice_call meeting_video,talk.example
Tube,on_demand_video,Tube.Example 198.51.100.0/24
Tube,live_video,cam-*.tube.example
Quest,online_game,udp/41000-41010
Ours,location,netflix.com
`)
	const tcp, udp, anywhere = packet.TCP, packet.UDP, "192.0.2.1:443"
	tls := func(name string) flow.Clues { return flow.Clues{Name: name, Greeted: true, Application: sniff.TLS} }
	light, heavy := traffic(20, 200), traffic(4000, 1500)
	for _, test := range []struct {
		name     string
		clues    flow.Clues
		protocol packet.Protocol
		server   string
		traffic  Evidence
		want     Verdict
	}{
		{"a built-in name", tls("rr1---sn-abc.googlevideo.com"), tcp, anywhere, heavy, Verdict{"YouTube", OnDemandVideo, ByName}},
		{"a user's row before ours", tls("www.netflix.com"), tcp, anywhere, light, Verdict{"Ours", Location, ByName}},
		{"a subdomain", tls("a.b.tube.example"), tcp, anywhere, light, Verdict{"Tube", OnDemandVideo, ByName}},
		{"a pattern", tls("cam-7.tube.example"), tcp, anywhere, light, Verdict{"Tube", LiveVideo, ByName}},
		{"a name that only ends alike", tls("nottube.example"), tcp, anywhere, light, Verdict{"", WebBrowsing, ByProtocol}},
		{"an address", flow.Clues{}, tcp, "198.51.100.9:443", light, Verdict{"Tube", OnDemandVideo, ByName}},
		{"a neighbour's name", flow.Clues{NeighbourName: "tube.example"}, tcp, anywhere, light, Verdict{"Tube", OnDemandVideo, ByName}},
		{"one name: chat", tls("talk.example"), tcp, anywhere, light, Verdict{"Talk", InstantMessage, ByName}},
		{"one name: a file", tls("talk.example"), tcp, anywhere, heavy, Verdict{"Talk", FileSharing, ByName}},
		{"one name: a call", flow.Clues{Name: "talk.example"}, udp, "192.0.2.1:40500", light, Verdict{"Talk", VoiceCall, ByName}},
		{"one name: a video call", flow.Clues{Name: "talk.example"}, udp, "192.0.2.1:40500", heavy, Verdict{"Talk", MeetingVideo, ByName}},
		{"a port", flow.Clues{}, udp, "192.0.2.1:41005", light, Verdict{"Quest", OnlineGame, ByProtocol}},
		{"RTP on a game's port", flow.Clues{Media: flow.AudioMedia}, udp, "192.0.2.1:41005", light, Verdict{"", VoiceCall, ByProtocol}},
		{"multicast television", flow.Clues{Media: flow.BroadcastMedia}, udp, "239.1.1.1:5000", heavy, Verdict{"IPTV", LiveVideo, ByProtocol}},
		{"HTTP's content type", flow.Clues{Application: sniff.HTTP, Content: sniff.Audio}, tcp, "192.0.2.1:80", light, Verdict{"", OnDemandAudio, ByProtocol}},
		{"a word in the name", tls("vod-eu.broadcaster.example"), tcp, anywhere, heavy, Verdict{"", OnDemandVideo, ByName}},
		{"DNS", flow.Clues{Application: sniff.DNS}, udp, "192.0.2.1:53", light, Verdict{"DNS", Control, ByProtocol}},
		{"ping", flow.Clues{}, packet.ICMP, "192.0.2.1:0", light, Verdict{"ICMP", Control, ByProtocol}},
		{"the forest, sure", flow.Clues{}, udp, "192.0.2.1:40500", traffic(1000, 90), Verdict{"", OnlineGame, ByModel}},
		{"the forest, unsure", flow.Clues{}, udp, "192.0.2.1:40500", traffic(1000, 700), Verdict{}},
		{"too short to tell", flow.Clues{}, udp, "192.0.2.1:40500", traffic(2, 90), Verdict{}},
	} {
		e := test.traffic
		e.Clues, e.Protocol, e.Server = test.clues, test.protocol, netip.MustParseAddrPort(test.server)
		if got := classifier.Classify(&e); got != test.want {
			t.Errorf("%s: %+v, want %+v", test.name, got, test.want)
		}
	}
}

func TestWhichModelDecides(t *testing.T) {
	c := newClassifier(t, "")
	named, hidden := overTLS(traffic(100, 900)), overTLS(traffic(100, 900))
	named.Clues, hidden.Clues = flow.Clues{Name: "town.example", Greeted: true, Application: sniff.TLS}, flow.Clues{Name: flow.SharedFront, Greeted: true, Application: sniff.TLS}
	taught := func(other string) *Model {
		return trained(t, slices.Repeat([]example{{overTLS(traffic(100, 900)), "a", "", "live_audio"}, {overTLS(traffic(9, 1500)), "b", "", other}}, 9), Shape, method.Forest)
	}
	for _, test := range []struct {
		name  string
		model *Model
		flow  Evidence
		want  Verdict
	}{
		{"an encrypted hello is no name", taught("location"), hidden, Verdict{"", LiveAudio, ByModel}},
		{"a model that knows browsing judges unlisted names", taught("web_browsing"), named, Verdict{"", LiveAudio, ByModel}},
		{"one that doesn't leaves them for browsing", taught("location"), named, Verdict{"", WebBrowsing, ByProtocol}},
	} {
		if c.Model = test.model; c.Classify(&test.flow) != test.want {
			t.Errorf("%s: %+v", test.name, c.Classify(&test.flow))
		}
	}
	if got := c.Classify(new(traffic(100, 900))); got.Service == LiveAudio {
		t.Error("a model of TLS flows judged one over UDP")
	}
}

func TestByProtocolUsesNoNameOrAddress(t *testing.T) {
	c := newClassifier(t, "Tube,on_demand_video,tube.example 192.0.2.0/24\nQuest,online_game,udp/40500\n")
	named := overTLS(traffic(100, 900))
	named.Name, named.NeighbourName = "tube.example", "tube.example"
	if web, game := c.ByProtocol(&named), c.ByProtocol(new(traffic(100, 90))); web != Unknown || game != OnlineGame {
		t.Errorf("%s and %s", web, game)
	}
}
