package main

import (
	"bytes"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/service"
	"github.com/qoescope/qoescope/internal/testenv"
)

func TestEachSetsLengthsBecomePayloads(t *testing.T) {
	for _, test := range []struct {
		set, flow string
		length    int
	}{{"vpn_radio_live", "proto 17", 128}, {"vpn_twitch_vod", "proto 6", 152}, {"fortnite", "udp", 142}, {"iscx_vpn2016_first100", "tcp 192.0.2.1:1>192.0.2.2:443", 100}} {
		s, err := describe([]string{test.set, "file", "app", "location", test.flow, ""})
		s.packets = slices.Repeat([]step{{flow.Down, time.Second, test.length}}, 100)
		s.measure()
		if bytes := s.Shape.Append(nil)[slices.Index(flow.ShapeNames(), "down_payload_bytes")]; err != nil || bytes != 6000 {
			t.Errorf("%s: %v bytes in its first minute, error %v", test.set, bytes, err)
		}
	}
}

func TestOnRealFlows(t *testing.T) {
	all, err := read(testenv.Data(t, ""))
	if err != nil {
		t.Fatal(err)
	}
	built, buildErr := all.build()
	embedded, readErr := os.ReadFile(testenv.Repository(output))
	if buildErr != nil || readErr != nil || !bytes.Equal(built, embedded) {
		t.Errorf("the embedded model is stale; rebuild it (errors %v, %v)", buildErr, readErr)
	}
	shape, shapeErr := score(all.apps, all.apps, service.Shape, "capture")
	paper, paperErr := score(all.apps, all.apps, service.Paper, "capture")
	if shapeErr != nil || paperErr != nil || shape.accuracy < paper.accuracy+0.05 || shape.withProtocols < 0.65 {
		t.Errorf("the default features score %+v, and the paper's %+v (errors %v, %v)", shape, paper, shapeErr, paperErr)
	}
}
