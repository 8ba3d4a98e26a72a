package main

import (
	"os/exec"
	"testing"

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
		out, err := exec.CommandContext(t.Context(), "qoescope", "tier", "evaluate", testenv.Data(t, "tables/tiers/"+test.table),
			"--label", "cluster", "--ignore", "src_ip_numeric", "--method", test.methods, "--format", "csv").Output()
		if err != nil {
			t.Fatal(err)
		}
		scores := map[string]float64{}
		for _, r := range parseCSV(t, out) {
			scores[r["method"]] = r.number(test.column)
		}
		for method, want := range test.references {
			if !(scores[method] >= want-0.02) {
				t.Errorf("%s: %s has the %s %v, and its reference %v", test.table, method, test.column, scores[method], want)
			}
		}
	}
}
