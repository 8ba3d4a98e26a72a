package main

import (
	"encoding/json"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/testenv"
)

// A moment is a real player's own account: where it is in the film, and how many seconds it holds.
type moment struct{ clock, progress, length, buffer float64 }

func playerStates(t *testing.T, session string) map[time.Time]string {
	moments := map[time.Time][]moment{}
	for line := range strings.Lines(string(readData(t, "captures/apps/playback_truth/"+session+"_merged.txt.gz"))) {
		var fields []json.RawMessage
		if at := strings.LastIndex(line, ", [["); at < 0 || json.Unmarshal([]byte(strings.TrimSuffix(strings.TrimSpace(line[at+2:]), "]")), &fields) != nil {
			continue
		}
		number := func(i int) float64 { return row{"": strings.TrimSpace(string(fields[i]))}.number("") }
		if m := (moment{number(1) / 1000, number(3), number(4), number(6)}); m.clock > 0 {
			slice := time.Unix(int64(m.clock), 0).UTC().Truncate(flow.SliceLength)
			moments[slice] = append(moments[slice], m)
		}
	}
	states := map[time.Time]string{}
	for slice, all := range moments {
		const fullBuffer = 100 // of the 120 s that this player aims at
		switch first, last := all[0], all[len(all)-1]; {
		case last.progress-first.progress < last.clock-first.clock-1:
			states[slice] = "stalled"
		case last.buffer >= fullBuffer || last.progress+last.buffer >= math.Floor(last.length):
			states[slice] = "full"
		case last.buffer < first.buffer:
			states[slice] = "draining"
		default:
			states[slice] = "filling"
		}
	}
	return states
}

func TestPlaybackAgainstRealPlayers(t *testing.T) {
	t.Parallel()
	counts := map[string]map[string]int{"stalled": {}, "draining": {}, "filling": {}, "full": {}}
	for _, session := range []string{"requet_baseline_Mar22_exp_41", "requet_baseline_Mar22_exp_46", "requet_movement_Apr20_exp_135"} {
		estimates := map[time.Time]string{}
		for _, r := range run(t, "analyze", testenv.Data(t, "captures/apps/on_demand_video/"+session+".pcap"), "--by", "service", "--interval", "10s") {
			if slice, err := time.Parse(time.RFC3339, r["start"]); err == nil && r["keeps_up"] != "" {
				estimates[slice] = map[bool]string{true: "keeps up", false: "behind"}[r.number("keeps_up") > 0.5]
			}
		}
		for slice, state := range playerStates(t, session) {
			counts[state][estimates[slice]]++
		}
	}
	for state, n := range counts {
		t.Logf("%-8s keeps up %2d, behind %2d, no estimate %2d", state, n["keeps up"], n["behind"], n[""])
	}
	if full, stalled := counts["full"], counts["stalled"]; full["keeps up"] < 10*max(full["behind"], 1) || stalled["behind"] <= stalled["keeps up"] {
		t.Error("the estimates no longer follow the players")
	}
}
