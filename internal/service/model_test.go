package service

import (
	"bytes"
	"math"
	"net/netip"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/learn/method"
	"github.com/qoescope/qoescope/internal/learn/tabular"
	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/table"
)

// traffic is so many UDP packets down of one length, 20 ms apart, each answered by a small one.
func traffic(packets int, length uint32) Evidence {
	e := Evidence{Protocol: packet.UDP, Client: netip.MustParseAddrPort("10.0.0.1:60000"), Server: netip.MustParseAddrPort("192.0.2.1:40500"), Shape: new(flow.Shape), Features: new(flow.Features)}
	for i := range packet.Time(packets) {
		for d, length := range [...]uint32{flow.Up: 60, flow.Down: length} {
			e.Features.Add(flow.Direction(d), i*packet.Time(20*time.Millisecond), length)
			e.Shape.Add(flow.Direction(d), i*packet.Time(20*time.Millisecond), length-28)
			e.Packets[d], e.Bytes[d] = e.Packets[d]+1, e.Bytes[d]+uint64(length)
		}
	}
	return e
}

func overTLS(e Evidence) Evidence {
	e.Protocol, e.Server = packet.TCP, netip.MustParseAddrPort("192.0.2.1:443")
	return e
}

type example struct {
	Evidence
	capture, byProtocol, label string
}

func tableOf(examples []example) *table.Table {
	columns := []table.Column{{Name: "capture"}, {Name: ByProtocolColumn}, {Name: "service"}}
	for _, name := range FeatureColumns(Shape, Paper) {
		columns = append(columns, table.Column{Name: name, Kind: table.NumberKind})
	}
	t := table.New("flows.csv", columns)
	for _, e := range examples {
		cells := []table.Cell{table.Text(e.capture), table.Text(e.byProtocol), table.Text(e.label)}
		for _, v := range e.AppendFeatures(nil, Shape, Paper) {
			cells = append(cells, table.Number(v))
		}
		t.Add(cells)
	}
	return t
}

func taskOf(t *testing.T, examples []example, set FeatureSet) *Task {
	task, err := NewTask(tableOf(examples), set, tabular.Roles{Label: "service"})
	if err != nil {
		t.Fatal(err)
	}
	return task
}

// toyFlows have small packets for games and full ones for file sharing, and any label for those between.
func toyFlows() (examples []example) {
	for n := 10; n < 1500; n += 50 {
		capture := strconv.Itoa(n)
		examples = append(examples, example{traffic(n, 90), capture, "", "Online game"}, example{traffic(n, 1500), capture, "", "file_sharing"}, example{traffic(n, 1500), capture, "", "unknown"})
		for _, s := range []Service{OnDemandVideo, LiveVideo, MeetingVideo, VoiceCall} {
			examples = append(examples, example{traffic(1000, 700), capture, s.String(), s.String()})
		}
	}
	return examples
}

func trained(t *testing.T, examples []example, set FeatureSet, name method.Name) *Model {
	model, err := taskOf(t, examples, set).Train(method.Settings{Method: name, K: 5, Seed: 1}.Completed(len(examples)), 0, nil)
	if err != nil {
		t.Fatal(err)
	}
	return model
}

func TestEveryKindOfModelGuessesAfterItIsStored(t *testing.T) {
	for _, set := range FeatureSets() {
		for _, name := range []method.Name{method.Forest, method.SVM, method.MLP, method.KNN} {
			var file bytes.Buffer
			if err := trained(t, toyFlows(), set, name).Write(&file); err != nil {
				t.Fatal(err)
			}
			model, err := ReadModel("toy", &file)
			if err != nil {
				t.Fatal(err)
			}
			if game, download := model.Guess(new(traffic(333, 90))), model.Guess(new(traffic(333, 1500))); game != OnlineGame || download != FileSharing {
				t.Errorf("%s on %s takes a game for %s, and a download for %s", name, set, game, download)
			}
		}
	}
}

func TestAModelOfOtherColumnsIsRefused(t *testing.T) {
	model := trained(t, toyFlows(), Paper, method.Bayes)
	model.Encoder[0].Name = "age"
	var file bytes.Buffer
	if err := model.Write(&file); err != nil {
		t.Fatal(err)
	}
	if _, err := ReadModel("toy", &file); err == nil || !strings.Contains(err.Error(), "its features are not a flow's") {
		t.Errorf("error %v", err)
	}
}

func TestEvaluateSaysWhatAnalyzeWouldMakeOfAModel(t *testing.T) {
	tasks := []*Task{taskOf(t, toyFlows(), Shape), taskOf(t, toyFlows(), Paper)}
	results, err := Evaluate(tasks, []method.Settings{{Method: method.Baseline}, {Method: method.Forest, Trees: 200}}, tabular.Protocol{Folds: 3}, nil)
	if err != nil || len(results) != 3 || tasks[0].GroupedBy != "capture" {
		t.Fatalf("%d results, grouped by %q, error %v", len(results), tasks[0].GroupedBy, err)
	}
	for _, r := range results[1:] { // it knows two services of six, and picks one of the four that only their protocols tell apart
		if math.Abs(r.Total().Accuracy()-0.5)+math.Abs(r.Figures[0].Value-1.0/3)+math.Abs(r.Figures[1].Value-1)+math.Abs(r.Figures[2].Value-1) > 1e-9 {
			t.Errorf("%s: accuracy %v, %v", r.Features, r.Total().Accuracy(), r.Figures)
		}
	}
}

func TestBadLabels(t *testing.T) {
	for labels, want := range map[[2]string]string{
		{"location", "voip"}:    `flows.csv: row 2, column service: "voip" is not a service`,
		{"location", "control"}: "every flow with a label is location, and a model needs two services",
		{"", "n/a"}:             "no flow has a label",
	} {
		_, err := NewTask(tableOf([]example{{traffic(9, 90), "a", "", labels[0]}, {traffic(9, 90), "b", "", labels[1]}}), Shape, tabular.Roles{Label: "service"})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: error %v", labels, err)
		}
	}
}

func TestDefaultModelIsSmallAndKnowsEveryCarrier(t *testing.T) {
	if m := DefaultModel(); m.Carriers != (carriers{{true, true}, {true, true}}) || len(defaultModel) > 200<<10 {
		t.Errorf("%d bytes, for %v", len(defaultModel), m.Carriers)
	}
}
