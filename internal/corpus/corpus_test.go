package corpus

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/qoescope/qoescope/internal/service"
	"github.com/qoescope/qoescope/internal/synth"
	"github.com/qoescope/qoescope/internal/table"
)

func inFolders(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"all/Voice call/a.pcap", "all/Voice call/app/b", "all/Voice call/._a.pcap", "all/online-game/c.PCAP", "all/online-game/notes.txt", "all/empty/notes.txt", "other/d.pcap"} {
		content := (&synth.Capture{}).Pcap()
		if strings.HasSuffix(name, ".txt") || strings.HasSuffix(name, ".PCAP") {
			content = []byte("no capture")
		}
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Symlink("..", "all/online-game/loop"); err != nil {
		t.Fatal(err)
	}
}

func TestFind(t *testing.T) {
	inFolders(t)
	for paths, want := range map[string]string{
		"all":                         "[{all/Voice call/a.pcap voice_call false} {all/Voice call/app/b voice_call false} {all/online-game/c.PCAP online_game false}] <nil>",
		"all/Voice call/app":          "[{all/Voice call/app/b voice_call false}] <nil>",
		"all/online-game/c.PCAP":      "[{all/online-game/c.PCAP online_game false}] <nil>",
		"other,./other/d.pcap,-":      "[{other/d.pcap unknown false} {- unknown false}] <nil>",
		"all/Voice call/a.pcap,other": "[{all/Voice call/a.pcap voice_call false} {other/d.pcap unknown false}] <nil>",
		"all/Voice call/app/b":        "[{all/Voice call/app/b voice_call false}] <nil>",
		"all/empty":                   "[] all/empty: the folder holds no capture",
	} {
		if got := fmt.Sprintln(Find(strings.Split(paths, ","))); !strings.HasPrefix(got, want) {
			t.Errorf("%s: %s", paths, got)
		}
	}
}

func TestListed(t *testing.T) {
	inFolders(t)
	for rows, want := range map[string]string{
		"Voice call\\a.pcap,Live audio\n../other/d.pcap,\n":        "[{all/Voice call/a.pcap live_audio false} {other/d.pcap unknown false}] <nil>",
		"Voice call/a.pcap,voip\n":                                 `[] list.csv: line 2, column service: "voip" is not a service`,
		"a.pcap,location\n":                                        "[] list.csv: line 2, column file: no capture all/a.pcap",
		"../other/d.pcap,location\n../other/./d.pcap,voice_call\n": "[] list.csv: line 3, column file: other/d.pcap is listed twice",
	} {
		list, err := table.Load(table.Source{Name: "list.csv", In: strings.NewReader("file,service\n" + rows)}, service.IsText())
		if err != nil || !IsList(list) {
			t.Fatal("it is no list, or", err)
		}
		if got := fmt.Sprintln(Listed(list, "all", "service")); !strings.HasPrefix(got, want) {
			t.Errorf("%q: %s", rows, got)
		}
	}
}

func TestOnlyMainFlowsTakeALabel(t *testing.T) {
	for _, test := range []struct {
		sizes    []uint64
		labelled int
	}{{[]uint64{910, 50, 40}, 2}, {append(slices.Repeat([]uint64{1}, 100), 2), 1}} {
		var flows []*Flow
		for _, size := range test.sizes {
			flows = append(flows, &Flow{Size: size})
		}
		LabelMain(flows, service.Location, DefaultShare)
		if got := slices.DeleteFunc(flows, func(f *Flow) bool { return f.Label != service.Location }); len(got) != test.labelled || got[0].Size != slices.Max(test.sizes) {
			t.Errorf("%v: %d are labelled", test.sizes, len(got))
		}
	}
}

func TestASampleIsEven(t *testing.T) {
	sample := Sample{Limit: 10}
	for i := range uint64(100) {
		for _, label := range []service.Service{service.Location, service.Unknown} {
			if err := sample.Add(&Flow{Size: i, Label: label}); err != nil {
				t.Fatal(err)
			}
		}
	}
	var got []uint64
	for _, f := range sample.Flows {
		got = append(got, f.Size)
	}
	if !slices.Equal(got, []uint64{0, 16, 32, 48, 64, 80, 96}) || sample.Labelled != 100 || sample.Unlabelled != 100 {
		t.Errorf("%v of %d, and %d without a label", got, sample.Labelled, sample.Unlabelled)
	}
}
