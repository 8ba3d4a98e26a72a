package main

import (
	"encoding/json"
	"math"
	"os"
	"slices"
	"testing"

	"github.com/qoescope/qoescope/internal/testenv"
)

// A line is what the emulated network really did to one subscriber.
type line struct {
	Name, Workload, Subscriber, Server string
	AccessRTT                          float64 `json:"access_rtt_ms"`
	InternetRTT                        float64 `json:"internet_rtt_ms"`
	MedianRTT                          float64 `json:"median_rtt_ms"`
	Jitter                             float64 `json:"jitter_ms"`
	BottleneckKbps                     float64 `json:"bottleneck_kbps"`
	Sent                               float64 `json:"data_packets_sent"`
	DroppedBefore                      float64 `json:"dropped_before_tap"`
	DroppedAfter                       float64 `json:"dropped_after_tap"`
	Loss                               float64
}

// A truth is a column's true value, and by how much it may be missed.
type truth struct {
	column       string
	value, slack float64
}

func (l *line) truths() (all []truth) {
	delay := func(column string, ms float64) truth {
		if l.BottleneckKbps < 1000 { // one packet takes 30 ms there
			return truth{column, ms, max(10, 0.3*ms)}
		}
		return truth{column, ms, max(4, 0.12*ms)}
	}
	loss := func(column string, share float64) truth { return truth{column, share, max(0.004, 0.1*share)} }
	switch l.Workload {
	case "voice": // the mean difference of two uniform delays is a third of their range
		return []truth{loss("loss", l.Loss), {"jitter_ms", l.Jitter / 3, 3}}
	case "upload":
		all = []truth{loss("loss", l.Loss), loss("loss_access", l.DroppedBefore/l.Sent), loss("loss_internet", l.DroppedAfter/l.Sent)}
	case "download":
		all = []truth{loss("loss", l.Loss), loss("loss_internet", l.DroppedBefore/l.Sent), loss("loss_access", l.DroppedAfter/l.Sent)}
		if l.Loss == 0 {
			all = append(all, truth{"throughput_kbps", l.BottleneckKbps, 0.15 * l.BottleneckKbps})
		}
		fallthrough
	case "chat":
		all = append(all, delay("rtt_ms", l.MedianRTT), delay("rtt_access_ms", l.MedianRTT-l.InternetRTT))
	default:
		return nil
	}
	return append(all, delay("rtt_min_ms", l.AccessRTT+l.InternetRTT), delay("rtt_internet_ms", l.InternetRTT))
}

// checkLab logs every error, so that go test -v shows them.
func checkLab(t *testing.T, capture, truthFile string) {
	var lines []line
	text, err := os.ReadFile(truthFile)
	if err == nil {
		err = json.Unmarshal(text, &lines)
	}
	if err != nil {
		t.Fatal(err)
	}
	flows := flowsOf(t, capture)
	for _, l := range lines {
		i := slices.IndexFunc(flows, func(f row) bool { return f["client_ip"] == l.Subscriber && f["server_ip"] == l.Server })
		for _, want := range l.truths() {
			report, got := t.Logf, flows[i].number(want.column)
			if !(math.Abs(got-want.value) <= want.slack) {
				report = t.Errorf
			}
			report("%s %s: %.4g, truth %.4g", l.Name, want.column, got, want.value)
		}
	}
}

func TestLab(t *testing.T) {
	checkLab(t, testenv.Repository("examples/isp.pcap.zst"), testenv.Repository("examples/isp.truth.json"))
}

func TestLabWithoutTimestamps(t *testing.T) {
	checkLab(t, testenv.Data(t, "lab/isp-no-timestamps.pcap.zst"), testenv.Data(t, "lab/isp-no-timestamps.truth.json"))
}
