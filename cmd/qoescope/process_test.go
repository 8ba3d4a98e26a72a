//go:build unix

package main

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/qoescope/qoescope/internal/testenv"
)

// slowPipe gives half a capture, and the rest once a progress bar is due.
func slowPipe(file []byte) io.Reader {
	in, out := io.Pipe()
	go func() {
		_, _ = out.Write(file[:len(file)/2])
		time.Sleep(300 * ms)
		_, _ = out.Write(file[len(file)/2:])
		_ = out.Close()
	}()
	return in
}

func TestOnATerminal(t *testing.T) {
	const red = "\x1b[31m"
	for noColor, wantColour := range map[string]bool{"": true, "1": false} {
		screen, terminal, err := pty.Open()
		if err != nil {
			t.Fatal(err)
		}
		command := exec.CommandContext(t.Context(), "qoescope", "analyze", "-")
		command.Env = append(os.Environ(), "TERM=xterm", "NO_COLOR="+noColor)
		command.Stdin, command.Stdout, command.Stderr = slowPipe(street().Pcap()), terminal, terminal
		if err := command.Start(); err != nil {
			t.Fatal(err)
		}
		_ = terminal.Close()
		shown, _ := io.ReadAll(screen) // it ends with an error when the program does
		_ = screen.Close()
		if err := command.Wait(); err != nil || bytes.Contains(shown, []byte(red)) != wantColour || !bytes.Contains(shown, []byte("reading")) {
			t.Errorf("with NO_COLOR=%q: error %v, and on the screen %q", noColor, err, shown)
		}
	}
}

func TestClosedPipeEndsQuietly(t *testing.T) {
	in, out, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	_ = in.Close()
	defer func() { _ = out.Close() }()
	var stderr strings.Builder
	command := exec.CommandContext(t.Context(), "qoescope", "analyze", "-", "--by", "flow")
	command.Stdin, command.Stdout, command.Stderr = bytes.NewReader(street().Pcap()), out, &stderr
	if err := command.Run(); err != nil || stderr.Len() > 0 {
		t.Errorf("error %v, and %q", err, &stderr)
	}
}

func TestInterruptLeavesNoFile(t *testing.T) {
	t.Parallel()
	capture := street().Pcap()
	for _, interrupt := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		if interrupt == syscall.SIGHUP && signal.Ignored(interrupt) { // under nohup
			continue
		}
		folder := t.TempDir()
		old := filepath.Join(folder, "result.csv")
		writeFile(t, old, []byte("old"))
		command := exec.CommandContext(t.Context(), "qoescope", "analyze", "-", "-o", old, "--report", filepath.Join(folder, "new.html"))
		in, err := command.StdinPipe()
		if err == nil {
			err = command.Start()
		}
		if err == nil {
			_, err = in.Write(capture) // more than a pipe holds, so the program is reading
		}
		if err != nil {
			t.Fatal(err)
		}
		_ = command.Process.Signal(interrupt)
		_ = command.Wait()
		kept, _ := os.ReadFile(old)
		if left, _ := os.ReadDir(folder); len(left) != 1 || string(kept) != "old" || command.ProcessState.ExitCode() != 128+int(interrupt) {
			t.Errorf("%v: exit %d, leaving %v and %q", interrupt, command.ProcessState.ExitCode(), left, kept)
		}
	}
}

func TestAFullDiskSpoilsNoResult(t *testing.T) {
	t.Parallel()
	folder, capture := t.TempDir(), testenv.Repository("examples/isp.pcap.zst")
	mountDisk(t, folder, "16k") // a page for each old file
	for _, name := range []string{"old.csv", "old.parquet", "old.html", "old.model"} {
		writeFile(t, filepath.Join(folder, name), []byte("old"))
	}
	for _, args := range [][]string{
		{"analyze", capture, "--by", "flow", "-o", "old.csv"},
		{"analyze", capture, "--by", "flow", "-o", "old.parquet"},
		{"analyze", capture, "--report", "old.html"},
		{"mos", "train", testenv.Repository("examples/simulated-ratings.csv"), "-o", "old.model"},
	} {
		command, name := exec.CommandContext(t.Context(), "qoescope", args...), args[len(args)-1]
		command.Dir = folder
		out, _ := command.CombinedOutput()
		kept, _ := os.ReadFile(filepath.Join(folder, name))
		if left, _ := os.ReadDir(folder); len(left) != 4 || string(kept) != "old" || command.ProcessState.ExitCode() != 1 || !bytes.Contains(out, []byte(name+": can't write it: no space left")) {
			t.Errorf("%s: exit %d, leaving %v and %.20q, and it says %s", name, command.ProcessState.ExitCode(), left, kept, out)
		}
	}
}

func mountDisk(t *testing.T, folder, size string) {
	t.Helper()
	if out, err := exec.Command("mount", "-t", "tmpfs", "-o", "size="+size, "tmpfs", folder).CombinedOutput(); err != nil {
		testenv.Lacks(t, fmt.Sprintf("root, to mount a small disk: %s", out))
	}
	t.Cleanup(func() {
		if err := exec.Command("umount", "--lazy", folder).Run(); err != nil {
			t.Error(err)
		}
	})
}
