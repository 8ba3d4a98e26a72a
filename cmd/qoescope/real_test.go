package main

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"math"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/testenv"
)

func readData(t *testing.T, path string) []byte {
	t.Helper()
	text, err := os.ReadFile(testenv.Data(t, path))
	if err == nil && strings.HasSuffix(path, ".gz") {
		var in io.Reader
		if in, err = gzip.NewReader(bytes.NewReader(text)); err == nil {
			text, err = io.ReadAll(in)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func readTable(t *testing.T, path string) []row { return parseCSV(t, readData(t, path)) }

// key is the same for both directions, however the addresses are spelt.
func key(protocol, ipA, portA, ipB, portB string) string {
	a, b := netip.MustParseAddr(ipA).String()+" "+portA, netip.MustParseAddr(ipB).String()+" "+portB
	return protocol + " " + min(a, b) + " " + max(a, b)
}

func (r row) key() string {
	return key(r["protocol"]+r["proto"], r["client_ip"], r["client_port"], r["server_ip"], r["server_port"])
}

func TestRealFormats(t *testing.T) {
	t.Parallel()
	for _, want := range readTable(t, "captures/formats/expected.csv") {
		wantKey := key(want["protocol"], want["ip_a"], want["port_a"], want["ip_b"], want["port_b"])
		if !slices.ContainsFunc(flowsOf(t, testenv.Data(t, "captures/formats/"+want["file"])), func(f row) bool {
			return f.key() == wantKey && (want["name"] == "" || f["name"] == want["name"])
		}) {
			t.Errorf("%s: no flow %s %s", want["file"], wantKey, want["name"])
		}
	}
}

func TestContainerChangesNoFlow(t *testing.T) {
	t.Parallel()
	counts := func(path string) (flows []string) {
		for _, f := range flowsOf(t, path) {
			flows = append(flows, fmt.Sprintln(f["start"], f.key(), f["bytes_up"], f["bytes_down"], f["rtt_ms"]))
		}
		return flows
	}
	want := counts(testenv.Data(t, "captures/formats/tcp/zeek_wikipedia.pcap"))
	derived, _ := filepath.Glob(filepath.Join(testenv.Data(t, "captures/formats"), "*", "derived_*"))
	if len(derived) == 0 || len(want) == 0 {
		t.Fatal("nothing to compare")
	}
	for _, path := range derived {
		if got := counts(path); !slices.Equal(got, want) {
			t.Errorf("%s has other flows", filepath.Base(path))
		}
	}
}

// realFlows returns the flows of an application's capture by their key.
func realFlows(t *testing.T, cache map[string]map[string][]row, file string) map[string][]row {
	if cache[file] == nil {
		cache[file] = map[string][]row{}
		for _, f := range flowsOf(t, testenv.Data(t, "captures/apps/"+file), "--features", "paper") {
			cache[file][f.key()] = append(cache[file][f.key()], f)
		}
	}
	return cache[file]
}

// tshark counts mirror duplicates, and the bursts of identical resets that look like them.
func TestBytesAndNamesAgreeWithTshark(t *testing.T) {
	t.Parallel()
	cache := map[string]map[string][]row{}
	var flows, sameBytes, named, sameName float64
	for _, want := range readTable(t, "captures/apps/tshark_flows.csv") {
		var bytes float64
		var names []string
		for _, f := range realFlows(t, cache, want["file"])[want.key()] {
			bytes, names = bytes+f.number("bytes_up")+f.number("bytes_down"), append(names, f["name"])
		}
		if flows++; bytes == want.number("up_ip_bytes")+want.number("down_ip_bytes") {
			sameBytes++
		} else if bytes > want.number("up_ip_bytes")+want.number("down_ip_bytes") {
			t.Errorf("%s: %s has bytes that tshark doesn't see", want["file"], want.key())
		}
		if name, _, _ := strings.Cut(strings.ToLower(want["sni_or_host"]), ":"); strings.Trim(name, "0123456789.") != "" {
			if named++; slices.Contains(names, name) {
				sameName++
			}
		}
	}
	t.Logf("the same bytes in %v of %v flows, and the same name in %v of %v", sameBytes, flows, sameName, named)
	if !(sameBytes/flows > 0.95 && sameName/named > 0.99) {
		t.Error("too few agree")
	}
}

// The reference counts an offloaded segment as one packet, so only flows with the same number are compared.
func TestFeaturesAgreeWithTheReference(t *testing.T) {
	t.Parallel()
	cache, compared := map[string]map[string][]row{}, 0
	for _, want := range readTable(t, "captures/flows/features18.csv.gz") {
		if !strings.HasPrefix(want["dataset"], "pcap:") || want["window"] != "whole" {
			continue
		}
		protocol, ends, _ := strings.Cut(want["flow"], " ")
		a, b, _ := strings.Cut(ends, ">")
		i, j := strings.LastIndex(a, ":"), strings.LastIndex(b, ":")
		flows := realFlows(t, cache, want["session"])[key(protocol, a[:i], a[i+1:], b[:j], b[j+1:])]
		if len(flows) != 1 || flows[0]["client_port"] != a[i+1:] || flows[0]["up_pkts"] != want["up_pkts"] || flows[0]["down_pkts"] != want["down_pkts"] {
			continue
		}
		compared++
		for _, name := range flow.FeatureNames() {
			if got, want := flows[0].number(name), want.number(name); math.Abs(got-want) > 1e-6+1e-3*want {
				t.Errorf("%s: %s is %v, want %v", ends, name, got, want)
			}
		}
	}
	if t.Logf("%d flows compared", compared); compared < 500 {
		t.Error("too few flows could be compared")
	}
}

// The default model has seen these captures, so this guards against regressions and is no accuracy.
func TestMainServiceOfRealCaptures(t *testing.T) {
	t.Parallel()
	var all, wrong int
	for _, label := range readTable(t, "captures/apps/labels.csv") {
		if label["holds_service"] == "no" {
			continue
		}
		volume, top := map[string]float64{}, ""
		for _, f := range flowsOf(t, testenv.Data(t, "captures/apps/"+label["file"])) {
			if s := f["service"]; s != "control" {
				if volume[s] += f.number("bytes_up") + f.number("bytes_down"); volume[s] > volume[top] {
					top = s
				}
			}
		}
		if all++; top != label["service_type"] {
			wrong++
			t.Logf("%s is taken for %s", label["file"], top)
		}
	}
	if all == 0 || wrong > all/10 {
		t.Errorf("%d of %d are wrong", wrong, all)
	}
}
