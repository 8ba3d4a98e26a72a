//go:build unix

package main

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"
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
	folder := t.TempDir()
	command := exec.CommandContext(t.Context(), "qoescope", "analyze", "-", "-o", filepath.Join(folder, "result.csv"))
	in, err := command.StdinPipe()
	if err == nil {
		err = command.Start()
	}
	if err == nil {
		_, err = in.Write(street().Pcap()) // more than a pipe holds, so the program is reading
	}
	if err != nil {
		t.Fatal(err)
	}
	_ = command.Process.Signal(os.Interrupt)
	_ = command.Wait()
	if left, _ := os.ReadDir(folder); len(left) > 0 || command.ProcessState.ExitCode() != 130 {
		t.Errorf("exit %d, leaving %v", command.ProcessState.ExitCode(), left)
	}
}
