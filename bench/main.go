// Command bench times qoescope beside its peers, in one run on one machine, and prints Markdown tables.
//
// Usage, from the repository's root: go run ./bench [-only PART] [-runs N] CAPTURE...
//
// It mixes the captures into large ones, in TMPDIR. It needs Debian's time, nfdump,
// argus-server, libndpi-bin, wireshark-common and zstd.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
)

type bench struct {
	folder, binary string
	runs           int
	mixer          *mixer
}

func main() {
	only := flag.String("only", "", "run one part: peers, memory or interfaces")
	runs := flag.Int("runs", 5, "how often to run each command; the fastest run counts")
	profile := flag.String("profile", "", "write a CPU profile for the compiler to this file, and time nothing")
	flag.Parse()
	if flag.NArg() == 0 {
		log.Fatal("usage: go run ./bench [-only PART] [-runs N] [-profile FILE] CAPTURE...")
	}
	if err := run(flag.Args(), *only, *profile, max(*runs, 1)); err != nil {
		log.Fatal(err)
	}
}

func run(captures []string, only, profile string, runs int) (err error) {
	b := &bench{runs: runs}
	if b.mixer, err = newMixer(captures); err != nil {
		return err
	}
	if b.folder, err = os.MkdirTemp("", "qoescope-bench-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(b.folder)) }()
	if profile != "" {
		return b.profile(profile)
	}
	b.binary = b.path("qoescope")
	if out, err := exec.Command("go", "build", "-o", b.binary, "./cmd/qoescope").CombinedOutput(); err != nil {
		return fmt.Errorf("go build: %w: %s", err, out)
	}
	fmt.Printf("%s, %d cores, the fastest of %d runs\n", runtime.Version(), runtime.NumCPU(), runs)
	for _, part := range []struct {
		name string
		run  func() error
	}{{"peers", b.peers}, {"memory", b.memory}, {"interfaces", b.interfaces}} {
		if only == "" || only == part.name {
			if err := part.run(); err != nil {
				return fmt.Errorf("%s: %w", part.name, err)
			}
		}
	}
	return nil
}

func (b *bench) path(name string) string { return filepath.Join(b.folder, name) }
