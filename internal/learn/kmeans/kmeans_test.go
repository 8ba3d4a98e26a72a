package kmeans

import (
	"slices"
	"testing"

	"github.com/qoescope/qoescope/internal/learn"
)

func TestCluster(t *testing.T) {
	for _, test := range []struct {
		values, centres []float32
		spread          float64
	}{
		{[]float32{0, 2, 1, 10, 12, 50}, []float32{1, 11, 50}, 4},
		{[]float32{3, 3, 7, 3}, []float32{3, 7}, 0},
	} {
		got := Cluster(learn.Matrix{Rows: len(test.values), Columns: 1, Values: test.values}, 3, 1)
		if !slices.Equal(slices.Sorted(slices.Values(got.Centres.Values)), test.centres) || got.Spread != test.spread {
			t.Errorf("%v: centres %v and spread %v", test.values, got.Centres.Values, got.Spread)
		}
	}
}
