package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/qoescope/qoescope/internal/table"
	"github.com/qoescope/qoescope/internal/whole"
)

// output holds the flags that every command with a result shares.
type output struct {
	path   string
	format table.Format
	// outlivesSignals leaves interrupts to the command, which then ends its result.
	outlivesSignals bool
	isPrivate       bool
	// flag names the path in messages, unless that is -o.
	flag string
}

func (o *output) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&o.path, "output", "o", "", "write to `FILE`, in the format of its extension unless --format says")
	choiceFlag(cmd, &o.format, "format", "the result's format", table.Formats()...)
}

// write calls produce with where the result goes. A file gets its name only if produce succeeds.
func (o *output) write(inputs []string, produce func(table.Target) error) error {
	format, extension := o.format, strings.ToLower(filepath.Ext(o.path))
	switch {
	case slices.Contains([]string{".gz", ".zst", ".xz", ".bz2", ".zip"}, extension):
		return fmt.Errorf("%s: results can't be written as %s; pipe them through the compressor, or name it .parquet", o.path, extension)
	case format == "" && slices.Contains([]string{".xlsx", ".xls", ".tsv", ".arff"}, extension):
		return fmt.Errorf("%s: results can't be written as %s; name it .csv, .json, .jsonl or .parquet, or give --format", o.path, extension)
	case format == "":
		format = table.FormatOf(o.path)
	}
	return o.open(inputs, table.Target{Format: format}, produce)
}

func (o *output) open(inputs []string, target table.Target, produce func(table.Target) error) error {
	if o.path == "" || o.path == standardStream {
		target.Out, target.Terminal = os.Stdout, isTerminal(os.Stdout)
		target.Colour = target.Terminal && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
		if target.Terminal && target.Format == table.Parquet {
			return errors.New("a terminal can't show Parquet; add -o FILE")
		}
		return produce(target)
	}
	if err := o.spare(inputs); err != nil {
		return err
	}
	file, done, err := o.create()
	defer done()
	if err != nil {
		return err
	}
	defer file.Discard()
	target.Out = file
	if err := produce(target); err != nil {
		return err
	}
	return file.Commit()
}

func (o *output) create() (file *whole.File, done func(), err error) {
	if !o.outlivesSignals {
		return createRemovable(o.path, o.isPrivate)
	}
	file, err = whole.Create(o.path, o.isPrivate)
	return file, func() {}, err
}

// spare refuses to put the result in an input's place.
func (o *output) spare(inputs []string) error {
	old, err := os.Stat(o.path)
	if err != nil || !old.Mode().IsRegular() {
		return nil //nolint:nilerr // there is nothing to lose
	}
	for _, input := range inputs {
		info, err := os.Stat(input)
		if input == standardStream {
			info, err = os.Stdin.Stat()
		}
		if err == nil && os.SameFile(info, old) {
			return fmt.Errorf("%s: it is also an input, and would be lost; choose another name for %s", o.path, cmp.Or(o.flag, "-o"))
		}
	}
	return nil
}

// modelOutput holds train's flags: the model goes to a file, and a report on it to standard output.
type modelOutput struct{ file, report output }

func (o *modelOutput) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&o.file.path, "output", "o", "", "write the model to `FILE`")
	choiceFlag(cmd, &o.report.format, "format", "the report's format", table.Formats()...)
}

type storable interface{ Write(io.Writer) error }

type trained struct {
	model  storable
	report func(table.Target) error
}

func (o *modelOutput) write(inputs []string, train func() (*trained, error)) error {
	if o.file.path == "" {
		return errors.New("name the model's file with -o FILE")
	}
	var result *trained
	err := o.file.open(inputs, table.Target{}, func(target table.Target) (err error) {
		if target.Terminal {
			return errors.New("a terminal can't show a model; name a file with -o")
		}
		if result, err = train(); err != nil {
			return err
		}
		return result.model.Write(target.Out)
	})
	switch {
	case err != nil:
		return err
	case o.file.isStandardOutput():
		return result.report(table.Target{Out: os.Stderr, Format: table.Aligned, Terminal: true})
	}
	return o.report.write(nil, result.report)
}

func (o *output) isStandardOutput() bool {
	file, fileErr := os.Stat(o.path)
	standard, standardErr := os.Stdout.Stat()
	return o.path == standardStream || fileErr == nil && standardErr == nil && os.SameFile(file, standard)
}

// isFile reports whether the result stays out of sight until it is whole.
func (o *output) isFile() bool {
	old, err := os.Stat(o.path)
	return o.path != "" && o.path != standardStream && (err != nil || old.Mode().IsRegular())
}
