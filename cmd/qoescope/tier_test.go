package main

import (
	"slices"
	"testing"

	"github.com/qoescope/qoescope/internal/learn/method"
	"github.com/qoescope/qoescope/internal/testenv"
)

// The references are scikit-learn's on other folds of the same users, and Weka's for RIPPER. Folds alone move a score by 0.02.
func TestLearnersOnRealUsers(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		table, methods, column string
		references             map[string]float64
	}{
		{"unicauca2019_users.csv", "knn,tree,svm,bayes,ripper,mlp,forest", "accuracy", map[string]float64{
			"knn": 0.951, "tree": 0.946, "svm": 0.982, "bayes": 0.661, "ripper": 0.939, "mlp": 0.974, "forest": 0.969,
		}},
		{"unicauca2019_real_rows.csv", "svm", "macro_f1", map[string]float64{"svm": 0.88}},
	} {
		scores := map[string]float64{}
		for _, r := range run(t, "tier", "evaluate", testenv.Data(t, "tables/tiers/"+test.table), "--label", "cluster", "--ignore", "src_ip_numeric", "--method", test.methods) {
			scores[r["method"]] = r.number(test.column)
		}
		for name, want := range test.references {
			if !(scores[name] >= want-0.02) {
				t.Errorf("%s: %s has the %s %v, and its reference %v", test.table, name, test.column, scores[name], want)
			}
		}
	}
}

// These files must never be written again: they stand for what users have stored.
func TestModelsOfFormat1StillPredict(t *testing.T) {
	for _, name := range method.All() {
		rows := run(t, "tier", "predict", "testdata/format1/users.csv", "--model", "testdata/format1/"+string(name)+".model")
		if right := slices.DeleteFunc(rows, func(r row) bool { return r["prediction"] != r["tier"] }); len(right) < 145 {
			t.Errorf("%s: %d of 150 rows are right", name, len(right))
		}
	}
}
