package service

import (
	"bytes"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/learn/tree"
	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/sniff"
	"github.com/qoescope/qoescope/internal/table"
)

// traffic is so many packets down of one length, 20 ms apart, each answered by a small one.
func traffic(packets int, length uint32) (f flow.Features) {
	for i := range packet.Time(packets) {
		f.Add(flow.Down, i*packet.Time(20*time.Millisecond), length)
		f.Add(flow.Up, i*packet.Time(20*time.Millisecond), 60)
	}
	return f
}

// toyModel takes small packets for games and full ones for file sharing, and is torn over those between.
func toyModel() *Model {
	var examples []Example
	for n := 10; n < 5000; n += 100 {
		examples = append(examples, Example{traffic(n, 90), OnlineGame, 1}, Example{traffic(n, 1500), FileSharing, 1})
		for _, s := range []Service{OnDemandVideo, LiveVideo, MeetingVideo, VoiceCall} {
			examples = append(examples, Example{traffic(1000, 700), s, 1})
		}
	}
	return Train(examples, tree.Config{Trees: 40, Seed: 1})
}

func newClassifier(t *testing.T, extension string) *Classifier {
	catalogue, err := NewCatalogue()
	if err == nil {
		err = catalogue.Extend(table.Source{Name: "mine.csv", In: strings.NewReader("app,services,match\n" + extension)})
	}
	if err != nil {
		t.Fatal(err)
	}
	model := toyModel()
	return &Classifier{catalogue, func() *Model { return model }}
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
		features flow.Features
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
		{"the forest, sure of what HTTPS doesn't carry", flow.Clues{}, tcp, anywhere, traffic(1000, 90), Verdict{}},
		{"too short to tell", flow.Clues{}, udp, "192.0.2.1:40500", traffic(2, 90), Verdict{}},
	} {
		e := Evidence{test.clues, test.protocol, netip.MustParseAddrPort("10.0.0.1:60000"), netip.MustParseAddrPort(test.server), test.features}
		if got := classifier.Classify(&e); got != test.want {
			t.Errorf("%s: %+v, want %+v", test.name, got, test.want)
		}
	}
}

func TestModelFile(t *testing.T) {
	var file bytes.Buffer
	if err := toyModel().Write(&file); err != nil {
		t.Fatal(err)
	}
	model, err := ReadModel("toy", &file)
	if err != nil {
		t.Fatal(err)
	}
	if features := traffic(500, 1500); model.Guess(&features, overTCP) != FileSharing {
		t.Error("the model forgot what it had learnt")
	}
}

func TestDefaultModelIsSmallAndKnowsEveryService(t *testing.T) {
	if classes := DefaultModel().Description.Classes; len(classes) != 11 || len(defaultModel) > 200<<10 {
		t.Errorf("%d bytes, for %v", len(defaultModel), classes)
	}
}
