package learn

import "slices"

// Folds deals groups into folds, so that no group's rows are on both sides of a split. Groups are dealt class
// by class, by their first row, so that folds are alike. With no groups each row is one. It returns each row's fold.
func Folds(labels []int, groups []string, folds int, seed uint64) []int {
	return deal(labels, groups, seed, func(i int) int { return i % folds })
}

// HoldOut is Folds with a share of the groups in fold 0, and the rest in none, which is -1.
func HoldOut(labels []int, groups []string, share float64, seed uint64) []int {
	return deal(labels, groups, seed, func(i int) int { return int(float64(i+1)*share+0.5) - int(float64(i)*share+0.5) - 1 })
}

func deal(labels []int, groups []string, seed uint64, foldOf func(turn int) int) []int {
	firstOf, leaders := map[string]int{}, make([]int, 0, len(labels))
	for row := range labels {
		if groups != nil {
			if _, seen := firstOf[groups[row]]; seen {
				continue
			}
			firstOf[groups[row]] = row
		}
		leaders = append(leaders, row)
	}
	Random(seed, 0).Shuffle(len(leaders), func(i, j int) { leaders[i], leaders[j] = leaders[j], leaders[i] })
	slices.SortStableFunc(leaders, func(a, b int) int { return labels[a] - labels[b] })
	folds := make([]int, len(labels))
	for turn, row := range leaders {
		folds[row] = foldOf(turn)
	}
	for row, group := range groups {
		folds[row] = folds[firstOf[group]]
	}
	return folds
}

// Split returns the rows outside a fold, and those in it.
func Split(folds []int, fold int) (training, test []int) {
	for row, f := range folds {
		if f == fold {
			test = append(test, row)
		} else {
			training = append(training, row)
		}
	}
	return training, test
}
