package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/qoescope/qoescope/internal/mos"
)

// fitting holds the flags that set the fitters.
type fitting struct {
	methods       []string
	epochs        []int
	fewest, folds int
	seed          uint64
}

func (f *fitting) addFlags(cmd *cobra.Command, defaultMethod string) {
	flags := cmd.Flags()
	flags.StringSliceVar(&f.methods, "method", []string{defaultMethod}, "the fitter's `NAME`: least-squares, cross-entropy")
	flags.Lookup("method").DefValue = defaultMethod // without a list's brackets
	flags.IntSliceVar(&f.epochs, "epochs", nil, "cross-entropy's `N` passes over the ratings (default 100; more under 1,000 ratings, fewer over 10,000)")
	flags.IntVar(&f.fewest, "min-ratings", mos.DefaultFewest, "a service with fewer than `N` ratings keeps its default curve")
	flags.IntVar(&f.folds, "folds", 10, "score by `N` folds")
	addSeedFlag(cmd, &f.seed)
}

func (f *fitting) settings() (all []mos.Settings, err error) {
	const fewestRatings, mostEpochs = 8, 100_000
	if f.fewest < fewestRatings {
		return nil, fmt.Errorf("--min-ratings %d: a curve has %d parameters; give that many or more", f.fewest, fewestRatings)
	}
	if slices.ContainsFunc(f.epochs, func(n int) bool { return n < 1 || n > mostEpochs }) {
		return nil, fmt.Errorf("--epochs: give whole numbers from 1 to %d", mostEpochs)
	}
	names := f.methods
	if len(names) == 0 || slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, allMethods) }) {
		names = wordsOf(mos.Methods())
	}
	usesEpochs := false
	for _, name := range names {
		s := mos.Settings{Fewest: f.fewest, Seed: f.seed}
		if err := (&choice[mos.Method]{&s.Method, wordsOf(mos.Methods())}).Set(strings.TrimSpace(name)); err != nil {
			return nil, fmt.Errorf("--method %q: %w", name, err)
		}
		if s.Method != mos.CrossEntropy || f.epochs == nil {
			all = append(all, s)
			continue
		}
		for _, s.Epochs = range f.epochs {
			all, usesEpochs = append(all, s), true
		}
	}
	if f.epochs != nil && !usesEpochs {
		return nil, fmt.Errorf("--epochs: %s has no such setting; leave it out, or choose another --method", mos.LeastSquares)
	}
	return all, nil
}
