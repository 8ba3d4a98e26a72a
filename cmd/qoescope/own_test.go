package main

import (
	"bytes"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/qoescope/qoescope/internal/synth"
	"github.com/qoescope/qoescope/internal/testenv"
)

// town has four subscribers who each play music, chat and open pages, from servers with the given names.
func town(day int, music, chat, page string) []byte {
	c := &synth.Capture{}
	for i := range 12 {
		from, path := fmt.Sprintf("100.64.0.%d:%d", 1+i%4, 40000+i), synth.Path{Access: time.Duration(5+i+day) * ms, Internet: 20 * ms}
		for server, d := range []synth.Download{
			{Path: path, Request: synth.ClientHello(music)[:1400], Segments: 200 + i + day, Gap: 40 * ms},
			{Path: path, Request: synth.ClientHello(chat)[:1400], Segments: 6 + i%3, Gap: 3 * time.Second},
			{Path: path, Request: synth.ClientHello(page)[:1400], Segments: 30 + i + day, Gap: ms},
		} {
			client, _ := c.Link(from, fmt.Sprintf("192.0.2.%d:443", server+1))
			client.Download(0, d)
		}
	}
	return c.Pcap()
}

// recording is one application over UDP, beside a flow of the device's own.
func recording(size int, gap time.Duration) []byte {
	c := &synth.Capture{}
	client, server := c.Link("10.0.0.1:50000", "192.0.2.1:45000")
	background, _ := c.Link("10.0.0.1:50001", "192.0.2.2:45000")
	for i := range 300 {
		at := time.Duration(i) * gap
		client.Datagram(at, make([]byte, 50))
		if server.Datagram(at+ms, make([]byte, size)); i < 10 {
			background.Datagram(at, make([]byte, 20))
		}
	}
	return c.Pcap()
}

// ownFiles are for the scripts that train models.
func ownFiles() map[string][]byte {
	const hidden = "cloudflare-ech.com"
	files := map[string][]byte{"town.pcap": town(0, "audio-fa.scdn.co", "chat.signal.org", "en.wikipedia.org"), "hidden.pcap": town(3, hidden, hidden, hidden)}
	for i := range 3 {
		files[fmt.Sprintf("recordings/location/%d.pcap", i)] = recording(100+i, 50*ms)
		files[fmt.Sprintf("recordings/Live audio/%d.pcap", i)] = recording(900+i, 10*ms)
	}
	ratings := "service,rtt_ms,loss,throughput_kbps,rating\nvoice_call,20,0,,4\nvoice_call,20,0,,\n"
	for rtt := 10; rtt <= 1000; rtt += 10 {
		ratings += fmt.Sprintf("web_browsing,%d,0,,%.2f\n", rtt, 5-float64(rtt)/1000)
	}
	var city bytes.Buffer
	_ = synth.City{Rows: 1500, Days: 5, Areas: 10, Phones: 40}.Write(&city) // a buffer takes everything
	files["ratings.csv"], files["city.csv"] = []byte(ratings), city.Bytes()
	return files
}

// The references are scikit-learn's and SciPy's, on other folds.
func TestFittersOnRealRatings(t *testing.T) {
	t.Parallel()
	rmse := map[string]float64{}
	for _, r := range run(t, "mos", "evaluate", testenv.Data(t, "tables/mos/cloud-gaming.csv")) {
		rmse[r["method"]] = r.number("rmse")
	}
	if !(math.Abs(rmse["baseline"]-1.277) < 0.002 && rmse["least-squares"] <= 1.177 && rmse["cross-entropy"] < rmse["linear"]) {
		t.Error(rmse)
	}
}

func TestServiceAndMOSModelsOfFormat1StillPredict(t *testing.T) {
	if got := run(t, "mos", "predict", "testdata/format1/conditions.csv", "--model", "testdata/format1/mos.model"); math.Abs(got[0].number("mos")-4.4) > 0.05 || got[1].number("mos") > 1.5 {
		t.Errorf("within the study and far beyond it: %v", got)
	}
	capture := t.TempDir() + "/hidden.pcap"
	writeFile(t, capture, ownFiles()["hidden.pcap"])
	for _, model := range []string{"service-shape", "service-paper"} {
		for _, f := range flowsOf(t, capture, "--service-model", "testdata/format1/"+model+".model") {
			if want := map[string]string{"192.0.2.1": "on_demand_audio", "192.0.2.2": "instant_message", "192.0.2.3": "web_browsing"}[f["server_ip"]]; f["service"] != want {
				t.Errorf("%s takes %s for %s", model, want, f["service"])
			}
		}
	}
}
