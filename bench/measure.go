package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"
)

// A command's files go in the folder "out", which is emptied before each run.
type command struct {
	name    string
	args    []string
	answers bool // its output is wanted
}

type cost struct {
	took   time.Duration
	peakMB int
	output string
}

// measure runs commands in turn, so that a slow spell of the machine falls on all of them.
func (b *bench) measure(commands ...command) ([]cost, error) {
	costs := make([]cost, len(commands))
	for i := range costs {
		costs[i].took = math.MaxInt64
	}
	for range b.runs {
		for i, c := range commands {
			got, err := b.measureOnce(c)
			if err != nil {
				return nil, err
			}
			costs[i] = cost{min(costs[i].took, got.took), max(costs[i].peakMB, got.peakMB), got.output}
		}
	}
	return costs, nil
}

// measureOnce asks GNU time for the memory, since a child of ours would inherit our own peak.
func (b *bench) measureOnce(c command) (cost, error) {
	if err := errors.Join(os.RemoveAll(b.path("out")), os.Mkdir(b.path("out"), 0o700)); err != nil {
		return cost{}, err
	}
	process := exec.Command("time", append([]string{"-f", "%M", "-o", "peak"}, c.args...)...)
	var output, complaints strings.Builder
	process.Dir, process.Stderr = b.folder, &complaints
	if c.answers {
		process.Stdout = &output
	}
	began := time.Now()
	if err := process.Run(); err != nil {
		return cost{}, fmt.Errorf("%s: %w: %s", c.name, err, &complaints)
	}
	took := time.Since(began)
	peak, err := os.ReadFile(b.path("peak"))
	kibibytes, parseErr := strconv.Atoi(strings.TrimSpace(string(peak)))
	return cost{took, kibibytes * 1024 / 1e6, output.String()}, errors.Join(err, parseErr)
}

// create writes an input and returns its size. It syncs, so that the disk is quiet while commands are timed.
func (b *bench) create(name string, write func(io.Writer) error) (megabytes float64, err error) {
	file, err := os.Create(b.path(name))
	if err != nil {
		return 0, err
	}
	out := bufio.NewWriterSize(file, 1<<20)
	err = errors.Join(write(out), out.Flush(), file.Sync())
	size, seekErr := file.Seek(0, io.SeekCurrent)
	return float64(size) / 1e6, errors.Join(err, seekErr, file.Close())
}
