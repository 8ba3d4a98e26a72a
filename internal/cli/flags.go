package cli

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/qoescope/qoescope/internal/quantity"
)

// durationFlag adds a flag that is written as in the config file.
func durationFlag(cmd *cobra.Command, value *time.Duration, name string, initial time.Duration, usage string) {
	if *value = initial; initial != 0 {
		usage += fmt.Sprintf(" (default %v)", quantity.Duration{Duration: initial})
	}
	cmd.Flags().Func(name, usage, func(text string) error {
		var given quantity.Duration
		err := given.UnmarshalText([]byte(text))
		*value = given.Duration
		return err
	})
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
func (c *choice[T]) Type() string   { return "NAME" }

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
	cmd.Flags().Func(name, usage+", as `NAME,...`: "+strings.Join(words, ", "), func(list string) error {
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
