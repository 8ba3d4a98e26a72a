package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/table"
)

const standardStream = "-"

func inputName(path string) string {
	if path == standardStream {
		return "standard input"
	}
	return path
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// inputs opens files and standard input. What it has looked into stays open, since a pipe can be read only once.
type inputs struct {
	peeked map[string]io.ReadCloser
}

func (in *inputs) open(path string) (io.ReadCloser, error) {
	if file := in.peeked[path]; file != nil {
		delete(in.peeked, path)
		return file, nil
	}
	if path == standardStream {
		if isTerminal(os.Stdin) {
			return nil, errors.New("standard input: it is a terminal; pipe something in, or name a file")
		}
		return io.NopCloser(os.Stdin), nil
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

func (in *inputs) isCapture(path string) (bool, error) {
	file, err := in.open(path)
	if err != nil {
		return false, err
	}
	buffered := bufio.NewReader(file)
	start, _ := buffered.Peek(buffered.Size()) // a failure shows again on the first read
	in.peeked = map[string]io.ReadCloser{path: struct {
		io.Reader
		io.Closer
	}{buffered, file}}
	return packet.StartsCapture(start), nil
}

// tables holds the flag that every command which reads tables shares.
type tables struct {
	inputs
	encoding string
}

func (t *tables) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&t.encoding, "encoding", "", "the `NAME` of text tables' encoding, such as windows-1252 (default: UTF-8)")
}

// read hands use the named table, or standard input.
func (t *tables) read(path string, use func(table.Source) error) (err error) {
	src := table.Source{Name: inputName(path)}
	if t.encoding != "" {
		if src.Encoding, err = table.ParseEncoding(t.encoding); err != nil {
			return fmt.Errorf("--encoding %q: %w", t.encoding, err)
		}
	}
	file, err := t.open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // it was only read
	src.In = file
	return use(src)
}

// parse returns what read makes of the named file.
func parse[T any](t *tables, path string, read func(name string, in io.Reader) (T, error)) (parsed T, err error) {
	err = t.read(path, func(src table.Source) (err error) {
		parsed, err = read(src.Name, src.In)
		return err
	})
	return parsed, err
}

// loadTables joins tables that have the same columns.
func (t *tables) loadTables(paths []string, isText func(string) bool) (all *table.Table, err error) {
	for _, path := range paths {
		if err := t.read(path, func(src table.Source) error {
			one, err := table.Load(src, isText)
			if err != nil || all == nil {
				all = one
				return err
			}
			return all.Append(one)
		}); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func addRoleFlags(cmd *cobra.Command, ignore, nominal, numeric *[]string) {
	flags := cmd.Flags()
	flags.StringSliceVar(ignore, "ignore", nil, "don't learn from `COLUMN,...`")
	flags.StringSliceVar(nominal, "nominal", nil, "learn from `COLUMN,...` as categories, whatever they look like")
	flags.StringSliceVar(numeric, "numeric", nil, "learn from `COLUMN,...` as numbers, though they look like identifiers")
}
