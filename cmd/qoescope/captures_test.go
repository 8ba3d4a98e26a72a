package main

import (
	"bytes"
	"cmp"
	"math/rand/v2"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/qoescope/qoescope/internal/synth"
)

const pcapHeader = 24

// inThisOrder writes a file, whatever its frames' times.
func inThisOrder(frames ...[]synth.Frame) []byte {
	file := (&synth.Capture{}).Pcap()
	for _, f := range slices.Concat(frames...) {
		file = append(file, (&synth.Capture{Frames: []synth.Frame{f}}).Pcap()[pcapHeader:]...)
	}
	return file
}

func isUp(f synth.Frame) bool { return bytes.HasPrefix(f.Data[26:], []byte{100, 64}) }

func TestCapturesAsUsersBringThem(t *testing.T) {
	t.Parallel()
	frames := street().Sorted()
	// Sorting can't restore the order of frames that share a time.
	for i := 1; i < len(frames); i++ {
		frames[i].At = max(frames[i].At, frames[i-1].At+time.Microsecond)
	}
	down, up := slices.DeleteFunc(slices.Clone(frames), isUp), slices.DeleteFunc(slices.Clone(frames), func(f synth.Frame) bool { return !isUp(f) })
	early, late := frames[:len(frames)/2], frames[len(frames)/2:]
	shuffled := slices.Clone(frames)
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(shuffled), reflect.Swapper(shuffled))
	queued := slices.SortedStableFunc(slices.Values(slices.Concat(down, up)), func(a, b synth.Frame) int { return cmp.Compare(a.At/(200*ms), b.At/(200*ms)) })

	folder := t.TempDir()
	results := func(files ...[]byte) [][]row {
		var paths []string
		for i, file := range files {
			paths = append(paths, filepath.Join(folder, string(rune('a'+i))+".pcap"))
			writeFile(t, paths[i], file)
		}
		flows := run(t, append([]string{"analyze", "--by", "flow"}, paths...)...)
		slices.SortFunc(flows, func(a, b row) int { return cmp.Compare(a["start"], b["start"]) })
		return [][]row{flows, run(t, append([]string{"analyze", "--by", "subscriber"}, paths...)...), run(t, append([]string{"tier", "features"}, paths...)...)}
	}
	want := results(inThisOrder(frames))
	for name, files := range map[string][][]byte{
		"a file for each direction":       {inThisOrder(up), inThisOrder(down)},
		"one direction after the other":   {inThisOrder(up, down)},
		"a queue for each direction":      {inThisOrder(queued)},
		"halves in the wrong order":       {inThisOrder(late, early)},
		"joined by cat":                   {slices.Concat(inThisOrder(early), inThisOrder(late))},
		"appended to itself":              {inThisOrder(frames, frames)},
		"files that overlap":              {inThisOrder(frames), inThisOrder(late)},
		"in no order":                     {inThisOrder(shuffled)},
		"two files, one of them in order": {inThisOrder(up), inThisOrder(down[100:], down[:100])},
	} {
		for i, got := range results(files...) {
			if !reflect.DeepEqual(got, want[i]) {
				t.Errorf("%s: result %d differs from the clean file's", name, i)
			}
		}
	}
}

func TestWhatACaptureHidesIsEmpty(t *testing.T) {
	t.Parallel()
	c := &synth.Capture{}
	client, _ := c.Link("[fd00::1]:40000", "[2001:db8::1]:443")
	client.Download(0, synth.Download{Access: 10 * ms, Internet: 20 * ms, Segments: 600, Gap: 10 * ms})
	frames, path := c.Sorted(), filepath.Join(t.TempDir(), "a.pcap")
	writeFile(t, path, c.Pcap())
	whole := flowsOf(t, path)[0]

	var cut, sampled []synth.Frame
	for i, f := range frames {
		cut = append(cut, synth.Frame{At: f.At, Data: f.Data[:64]})
		if i%3 == 0 {
			sampled = append(sampled, f)
		}
	}
	for _, test := range []struct {
		name        string
		frames      []synth.Frame
		same, empty []string
	}{
		{"64 bytes of IPv6", cut, []string{"packets_up", "packets_down", "bytes_up", "bytes_down"}, []string{"rtt_ms", "loss", "throughput_kbps", "mos"}},
		{"one packet in three", sampled, []string{"client_port"}, []string{"loss"}},
	} {
		writeFile(t, path, inThisOrder(test.frames))
		got := flowsOf(t, path)[0]
		for _, column := range test.same {
			if got[column] != whole[column] {
				t.Errorf("%s: %s is %q, want %q", test.name, column, got[column], whole[column])
			}
		}
		for _, column := range test.empty {
			if got[column] != "" || whole[column] == "" {
				t.Errorf("%s: %s is %q, and %q in the whole capture; want it only there", test.name, column, got[column], whole[column])
			}
		}
	}
}

func TestASparseFlowStaysWhole(t *testing.T) {
	t.Parallel()
	c, path := &synth.Capture{}, filepath.Join(t.TempDir(), "a.pcap")
	client, _ := c.Link("100.64.0.1:40000", "192.0.2.1:5222")
	client.Download(0, synth.Download{Access: 10 * ms, Internet: 20 * ms, Segments: 10, Gap: 30 * time.Second})
	writeFile(t, path, c.Pcap())
	if flows := flowsOf(t, path); len(flows) != 1 {
		t.Errorf("%d flows", len(flows))
	}
}
