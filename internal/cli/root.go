// Package cli is the command line: flags in, table out.
package cli

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/qoescope/qoescope/internal/table"
)

// release is the version of a build that Go has not stamped with its own.
const release = "0.1.0"

// Main runs the process's command line and returns its exit code.
func Main() int {
	signal.Ignore(syscall.SIGPIPE) // so that a closed pipe is an error that we can end on quietly
	err := newRoot().Execute()
	if err == nil || errors.Is(err, syscall.EPIPE) {
		return 0
	}
	for line := range strings.Lines(strings.TrimSpace(err.Error())) {
		if line = strings.TrimSpace(line); line != "" {
			fmt.Fprintln(os.Stderr, "qoescope:", table.Printable(line))
		}
	}
	return 1
}

// Commands returns them all, for the manual pages and completions that are made of them.
func Commands() *cobra.Command { return newRoot() }

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:           "qoescope",
		Short:         "See how good each service feels to each subscriber, and why",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	root.AddCommand(newAnalyze(), newService(), newMOS(), newKQI(), newRadio(), newTier(), newModel(), newServe(), newServeJob(), newBackup(), newRestore(), newCopy())
	return root
}

func version() string {
	if build, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(build.Main.Version, "v") && !strings.HasPrefix(build.Main.Version, "v0.0.0-") {
		return build.Main.Version[1:]
	}
	return release
}

// newGroup returns a command that only holds others.
func newGroup(name, purpose string) *cobra.Command {
	return &cobra.Command{Use: name, Short: purpose, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
}

func note(cmd *cobra.Command, format string, args ...any) {
	cmd.PrintErrln("qoescope:", table.Printable(fmt.Sprintf(format, args...)))
}

func warn(cmd *cobra.Command, format string, args ...any) { note(cmd, "warning: "+format, args...) }

func warnAll(cmd *cobra.Command, warnings []string) {
	for _, warning := range warnings {
		warn(cmd, "%s", warning)
	}
}

// needsInput is the argument check of a command that reads files.
func needsInput(what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return fmt.Errorf("name %s, or - for standard input; see %s --help", what, cmd.CommandPath())
		}
		return nil
	}
}

// choiceFlag adds a flag that takes one of a few words, and completes them.
func choiceFlag[T ~string](cmd *cobra.Command, value *T, name, usage string, choices ...T) {
	c := &choice[T]{value, wordsOf(choices)}
	cmd.Flags().Var(c, name, usage+": "+strings.Join(c.words, ", "))
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(c.words, cobra.ShellCompDirectiveNoFileComp)))
}

type choice[T ~string] struct {
	value *T
	words []string
}

func wordsOf[T ~string](choices []T) (words []string) {
	for _, word := range choices {
		words = append(words, string(word))
	}
	return words
}

func (c *choice[T]) String() string { return string(*c.value) }
func (c *choice[T]) Type() string   { return "WORD" }

func (c *choice[T]) Set(word string) error {
	for _, known := range c.words {
		if strings.EqualFold(word, known) {
			*c.value = T(known)
			return nil
		}
	}
	return fmt.Errorf("use one of %s", strings.Join(c.words, ", "))
}

// choicesFlag is choiceFlag, for a list.
func choicesFlag[T ~string](cmd *cobra.Command, values *[]T, name, usage string, choices ...T) {
	words := wordsOf(choices)
	cmd.Flags().Func(name, usage+", as `WORD,...`: "+strings.Join(words, ", "), func(list string) error {
		for word := range strings.SplitSeq(list, ",") {
			var value T
			if err := (&choice[T]{&value, words}).Set(strings.TrimSpace(word)); err != nil {
				return err
			} else if !slices.Contains(*values, value) {
				*values = append(*values, value)
			}
		}
		return nil
	})
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)))
}
