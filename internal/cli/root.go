// Package cli is the command line: flags in, table out.
package cli

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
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
	const spelledOut = "[=true|false]" // which pflag writes after every switch
	cobra.AddTemplateFunc("plain", strings.NewReplacer(spelledOut, strings.Repeat(" ", len(spelledOut))).Replace)
	root.SetUsageTemplate(strings.ReplaceAll(root.UsageTemplate(), ".FlagUsages |", ".FlagUsages | plain |"))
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

func needsOne(what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 {
			return fmt.Errorf("name one %s; see %s --help", what, cmd.CommandPath())
		}
		return nil
	}
}
