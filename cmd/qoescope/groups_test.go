package main

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/qoescope/qoescope/internal/synth"
)

// Thirteen homes each fetch from six prefixes and, in a second capture, from a seventh that loses packets before the tap.
// One tower loses packets after it. The last home is worse than all, and alone on its tower and on one more prefix.
func TestASharedFaultComesBeforeOneBadHome(t *testing.T) {
	folder, accounts := t.TempDir(), "address,name,tower\n"
	access, transit := &synth.Capture{}, &synth.Capture{}
	fetch := func(c *synth.Capture, home, prefix, loseBefore, loseAfter int) {
		client, _ := c.Link(fmt.Sprintf("100.64.0.%d:40000", home), fmt.Sprintf("198.18.%d.%d:443", prefix, home))
		client.Download(0, synth.Download{Access: 10 * ms, Internet: 40 * ms, Segments: 200, Gap: 40 * ms, LoseBefore: loseBefore, LoseAfter: loseAfter})
	}
	for home := range 13 {
		accounts += fmt.Sprintf("100.64.0.%d,home%d,t%d\n", home, home, home/4)
		for prefix := range 6 {
			fetch(access, home, prefix, 0, []int{0, 10, 0, 5}[home/4])
			fetch(transit, home, prefix, 0, []int{0, 0, 0, 5}[home/4])
		}
		fetch(transit, home, 6, 10, 0)
	}
	fetch(transit, 12, 7, 0, 5)
	for name, file := range map[string][]byte{"homes.csv": []byte(accounts), "group": access.Pcap(), "network": transit.Pcap()} {
		writeFile(t, filepath.Join(folder, name), file)
	}
	for by, want := range map[string][]string{
		"group":   {"tower:t1 4 4 loss access", "tower:t3 1 1 loss access", "tower:t0 4 0  "},
		"network": {"198.18.6.0/24 13 13 loss internet", "198.18.7.0/24 1 1 loss access", "198.18.0.0/24 13 1  "},
	} {
		rows := run(t, "analyze", filepath.Join(folder, by), "--by", by, "--subscribers", filepath.Join(folder, "homes.csv"))
		for i, r := range rows[:len(want)] {
			if got := fmt.Sprint(r[by], " ", r["subscribers"], " ", r["suffering"], " ", r["cause"], " ", r["side"]); got != want[i] {
				t.Errorf("row %d is %q at MOS %s, want %q", i, got, r["mos"], want[i])
			}
		}
	}
}
