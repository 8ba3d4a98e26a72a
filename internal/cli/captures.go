package cli

import (
	"errors"
	"io"
	"os"
	"slices"
	"sync"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/pipeline"
)

// captures opens capture files, and shows on a terminal how far they have been read.
type captures struct {
	inputs []packet.Input
	bar    *lateBar
	read   int64
	mutex  sync.Mutex // for both, since a decompressor reads ahead by itself
	// isStrict ends a run with packet.ErrUnordered, where nothing is lost by beginning again.
	isStrict bool
	// surveyed is how many bytes of the files are otherwise looked through for disorder first.
	surveyed int64
}

func (in *inputs) captures(paths []string, showProgress bool) (*captures, error) {
	c, total := &captures{surveyed: 64 << 20}, int64(0) // bytes, or -1 where there is a pipe
	usesStandardInput := false
	for _, path := range paths {
		info, err := os.Stat(path)
		isFile := path != standardStream && err == nil && info.Mode().IsRegular()
		if isFile && total >= 0 {
			total += info.Size()
		} else {
			total = -1
		}
		if path == standardStream && usesStandardInput {
			return nil, errors.New("standard input: it can't be read twice; name - once")
		}
		usesStandardInput = usesStandardInput || path == standardStream
		var counted int64 // a file's start is read twice
		c.inputs = append(c.inputs, packet.Input{Name: inputName(path), Reopens: isFile, Open: func() (io.ReadCloser, error) {
			file, err := in.open(path)
			c.count(&counted, -1)
			return &countedFile{file, func(n int64) { c.count(&counted, n) }}, err
		}})
	}
	if showProgress {
		c.bar = newBar("reading", total, progressbar.OptionShowBytes(true), progressbar.OptionShowCount())
	}
	return c, nil
}

// count adds to what has been read of a file, or for -1 starts it again.
func (c *captures) count(ofFile *int64, n int64) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if n < 0 {
		n = -*ofFile
	}
	*ofFile, c.read = *ofFile+n, c.read+n
	c.bar.set(c.read)
}

type countedFile struct {
	io.ReadCloser
	count func(int64)
}

func (f *countedFile) Read(b []byte) (int, error) {
	n, err := f.ReadCloser.Read(b)
	f.count(int64(n))
	return n, err
}

// run plays captures into a sink, and returns what to warn of.
func (c *captures) run(cmd *cobra.Command, config pipeline.Config, sink pipeline.Sink) (stats pipeline.Stats, warnings []string, err error) {
	defer c.bar.clear()
	if !c.isStrict {
		for i := range c.inputs {
			c.inputs[i].MeasureLateness(max(c.surveyed/int64(len(c.inputs)), 1<<20))
		}
	}
	stream, err := packet.OpenStream(c.inputs)
	if err != nil {
		return stats, nil, err
	}
	defer stream.Close()
	stream.IsStrict = c.isStrict
	pacer := newPacer()
	defer pacer.rest()
	config.OpenFlows = pacer.follow
	stats, err = pipeline.Run(cmd.Context(), config, stream, sink)
	return stats, append(stats.Warnings(), stream.Warnings...), err
}

// play is run, for a command that has nothing to show meanwhile.
func (t *traffic) play(cmd *cobra.Command, paths []string, config pipeline.Config, sink pipeline.Sink) error {
	captures, err := t.captures(paths, true)
	if err != nil {
		return err
	}
	_, warnings, err := captures.run(cmd, config, sink)
	if err == nil {
		warnAll(cmd, warnings)
	}
	return err
}

func (c *captures) areFiles() bool {
	return !slices.ContainsFunc(c.inputs, func(in packet.Input) bool { return !in.Reopens })
}
