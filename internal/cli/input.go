package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/qoescope/qoescope/internal/packet"
)

const standardStream = "-"

func inputName(path string) string {
	if path == standardStream {
		return "standard input"
	}
	return path
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

func openInput(path string) (*os.File, error) {
	if path == standardStream {
		return os.Stdin, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; check its name and who may read it", path, errors.Unwrap(err))
	}
	if info, err := file.Stat(); err == nil && info.IsDir() {
		_ = file.Close() // it was only opened
		return nil, fmt.Errorf("%s: it is a folder; name the files in it", path)
	}
	return file, nil
}

// readInput hands read the named file, or standard input.
func readInput(path string, read func(name string, in io.Reader) error) error {
	file, err := openInput(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // it was only read
	return read(inputName(path), file)
}

// captures opens capture files, and shows on a terminal how far they have been read.
type captures struct {
	inputs []packet.Input
	bar    *progressbar.ProgressBar
	began  time.Time
	total  int64 // bytes, or -1 where there is a pipe
	read   int64
	shown  bool
}

func newCaptures(paths []string, showProgress bool) (*captures, error) {
	c := &captures{began: time.Now(), shown: showProgress}
	usesStandardInput := false
	for _, path := range paths {
		info, err := os.Stat(path)
		isFile := path != standardStream && err == nil && info.Mode().IsRegular()
		if isFile && c.total >= 0 {
			c.total += info.Size()
		} else {
			c.total = -1
		}
		if path == standardStream && (usesStandardInput || isTerminal(os.Stdin)) {
			return nil, errors.New("standard input: it holds no capture; pipe one in and name - once, as in tcpdump -w - | qoescope analyze -")
		}
		usesStandardInput = usesStandardInput || path == standardStream
		var counted int64 // a file's start is read twice
		c.inputs = append(c.inputs, packet.Input{Name: inputName(path), Reopens: isFile, Open: func() (io.ReadCloser, error) {
			file, err := openInput(path)
			c.read, counted = c.read-counted, 0
			return &countedFile{file, func(n int) { counted += int64(n); c.advance(n) }}, err
		}})
	}
	return c, nil
}

type countedFile struct {
	io.ReadCloser
	count func(int)
}

func (f *countedFile) Read(b []byte) (int, error) {
	n, err := f.ReadCloser.Read(b)
	f.count(n)
	return n, err
}

// advance starts the bar only once there is a wait to see.
func (c *captures) advance(bytes int) {
	const noticeable = 200 * time.Millisecond
	if c.read += int64(bytes); !c.shown || time.Since(c.began) < noticeable {
		return
	}
	if c.bar == nil {
		c.bar = progressbar.NewOptions64(c.total, progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetDescription("reading"),
			progressbar.OptionShowBytes(true), progressbar.OptionShowCount(), progressbar.OptionSetWidth(24), progressbar.OptionThrottle(100*time.Millisecond),
			progressbar.OptionClearOnFinish(), progressbar.OptionSetSpinnerChangeInterval(0))
	}
	_ = c.bar.Set64(c.read) // it fails only if a file has grown
}

func (c *captures) clearProgress() {
	if c.bar != nil {
		_ = c.bar.Clear() // the terminal may be gone
	}
}
