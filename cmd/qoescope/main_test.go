package main

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/qoescope/qoescope/internal/synth"
	"github.com/qoescope/qoescope/internal/testenv"
)

const ms = time.Millisecond

// TestMain puts this program on the PATH as qoescope.
func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"qoescope": main}) }

// street has a good film, a lossy call beside a thousand idle flows, and a far chat. It lasts 30 s.
func street() *synth.Capture {
	c := &synth.Capture{}
	near := synth.Path{Access: 10 * ms, Internet: 20 * ms}
	viewer, _ := c.Link("100.64.0.1:40000", "192.0.2.1:443")
	viewer.Download(0, synth.Download{Path: near, Request: synth.ClientHello("a.googlevideo.com")[:1400], Segments: 600, Gap: 49 * ms})
	_, caller := c.Link("100.64.0.2:5004", "192.0.2.2:5004")
	caller.Talk(0, synth.Talk{Length: 30 * time.Second, Fate: synth.LoseEvery(5)})
	for i := range 1000 {
		idler, _ := c.Link(fmt.Sprintf("100.64.0.2:%d", 20000+i), "192.0.2.3:5222")
		idler.Download(time.Duration(i)*ms, synth.Download{Path: near, Segments: 6, Gap: time.Second})
	}
	chatter, _ := c.Link("100.64.0.3:40000", "192.0.2.4:443")
	chatter.Download(0, synth.Download{Access: 600 * ms, Internet: 20 * ms, Request: []byte("GET / HTTP/1.1\r\nHost: chat.example\r\n\r\n"), Segments: 28, Gap: time.Second})
	return c
}

func TestScripts(t *testing.T) {
	c := street()
	whole, frames := c.Pcap(), c.Sorted()
	wifi := bytes.Clone(whole[:1000])
	wifi[20] = 127
	files := map[string][]byte{
		"street.pcap": whole, "cut.pcap": whole[:len(whole)-10], "wifi.pcap": wifi, "idle.pcap": whole[:24],
		"last.pcap":  (&synth.Capture{Frames: frames[len(frames)-500:]}).Pcap(),
		"first.pcap": (&synth.Capture{Frames: frames[:9000]}).Pcap(), "second.pcap": (&synth.Capture{Frames: frames[9000:]}).Pcap(),
	}
	maps.Copy(files, ownFiles())
	testscript.Run(t, testscript.Params{Dir: "testdata", RequireExplicitExec: true, Setup: func(env *testscript.Env) error {
		env.Setenv("EXAMPLES", testenv.Repository("examples"))
		for name, file := range files {
			writeFile(t, filepath.Join(env.WorkDir, name), file)
		}
		return nil
	}})
}

type row map[string]string

// number is NaN for an empty cell.
func (r row) number(column string) float64 {
	value, err := strconv.ParseFloat(r[column], 64)
	if err != nil {
		return math.NaN()
	}
	return value
}

func parseCSV(t *testing.T, text []byte) (rows []row) {
	t.Helper()
	lines, err := csv.NewReader(bytes.NewReader(text)).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	for _, line := range lines[1:] {
		r := row{}
		for i, column := range lines[0] {
			r[column] = line[i]
		}
		rows = append(rows, r)
	}
	return rows
}

// run returns what a command prints as CSV.
func run(t *testing.T, args ...string) []row {
	t.Helper()
	var stderr bytes.Buffer
	command := exec.CommandContext(t.Context(), "qoescope", append(args, "--format", "csv")...)
	command.Stderr = &stderr
	out, err := command.Output()
	if err != nil {
		t.Fatalf("%v: %v: %s", args, err, &stderr)
	}
	return parseCSV(t, out)
}

func flowsOf(t *testing.T, capture string, flags ...string) []row {
	t.Helper()
	return run(t, append([]string{"analyze", capture, "--by", "flow"}, flags...)...)
}

func writeFile(t *testing.T, path string, content []byte) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, content, 0o600)); err != nil {
		t.Fatal(err)
	}
}
