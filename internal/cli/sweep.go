package cli

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/qoescope/qoescope/internal/learn/method"
)

const (
	allMethods = "all"
	mostTrials = 1000
)

// A setting is a flag that takes a list, of which evaluate tries every value.
type setting[S any] struct {
	name, usage string
	set         func(s *S, value string) error
	values      []string
	all         []string // what the word "all" stands for
}

func count[S any](least, most int, field func(*S) *int) func(*S, string) error {
	return func(s *S, value string) (err error) {
		if *field(s), err = strconv.Atoi(value); err != nil || *field(s) < least || *field(s) > most {
			return fmt.Errorf("give a whole number from %d to %d", least, most)
		}
		return nil
	}
}

func word[S any, T ~string](field func(*S) *T, choices ...T) func(*S, string) error {
	return func(s *S, value string) error { return (&choice[T]{field(s), wordsOf(choices)}).Set(value) }
}

func isAll(value string) bool { return strings.EqualFold(value, allMethods) }

func (s *setting[S]) wantsAll() bool { return s.all != nil && slices.ContainsFunc(s.values, isAll) }

// A sweep is the settings of one kind of learner.
type sweep[S interface{ List() []method.Setting }] struct {
	settings []*setting[S]
	isGiven  func(flag string) bool
}

func (w *sweep[S]) addFlags(cmd *cobra.Command) {
	w.isGiven = cmd.Flags().Changed
	for _, s := range w.settings {
		if s.name == "hidden" { // its values have commas
			cmd.Flags().StringArrayVar(&s.values, s.name, nil, s.usage)
		} else {
			cmd.Flags().StringSliceVar(&s.values, s.name, s.values, s.usage)
		}
		if len(s.values) > 0 {
			cmd.Flags().Lookup(s.name).DefValue = strings.Join(s.values, ",") // without a list's brackets
		}
		if s.all != nil {
			cobra.CheckErr(cmd.RegisterFlagCompletionFunc(s.name, cobra.FixedCompletions(s.all, cobra.ShellCompDirectiveNoFileComp)))
		}
	}
}

// combinations returns the settings for every choice of the lists' values.
func (w *sweep[S]) combinations(base S) ([]S, error) {
	all := []S{base}
	for _, flag := range w.settings {
		values := flag.values
		if flag.wantsAll() || flag.name == "method" && len(values) == 0 {
			values = slices.Concat(flag.all, slices.DeleteFunc(slices.Clone(values), isAll))
		} else if len(values) == 0 {
			continue
		}
		if len(all)*len(values) > mostTrials {
			return nil, fmt.Errorf("--%s: the lists make over %d combinations; shorten them", flag.name, mostTrials)
		}
		var longer []S
		for _, s := range all {
			for _, value := range values {
				if err := flag.set(&s, strings.TrimSpace(value)); err != nil {
					return nil, fmt.Errorf("--%s %q: %w", flag.name, value, err)
				}
				longer = append(longer, s)
			}
		}
		all = longer
	}
	return all, nil
}

// checkUsed refuses a flag that none of the completed settings has.
func (w *sweep[S]) checkUsed(completed []S, methodName string) error {
	used := map[string]bool{"method": true, "favour": true} // every method has that, though 0 is not shown
	for _, s := range completed {
		for _, setting := range s.List() {
			used[setting.Name] = used[setting.Name] || setting.Value != ""
		}
	}
	for _, flag := range w.settings {
		if w.isGiven(flag.name) && !used[flag.name] {
			return fmt.Errorf("--%s: %s has no such setting, or no use for it beside the others; leave it out, or choose another --method", flag.name, methodName)
		}
	}
	return nil
}
