package bayes

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/qoescope/qoescope/internal/learn"
)

func TestPosteriorAgreesWithGonumsDensities(t *testing.T) {
	data := &learn.Dataset{Rows: 6, Columns: 1, Values: []float32{-1, 1, 0, 4, 0, 4}, Labels: []int{0, 0, 1, 1, 1, 1}, Classes: 3}
	first := 2 * distuv.Normal{Mu: 0, Sigma: math.Sqrt(1 + addedVariance)}.Prob(0.5)
	second := 4 * distuv.Normal{Mu: 2, Sigma: math.Sqrt(4 + addedVariance)}.Prob(0.5)
	got := Train(data).Predict(learn.Matrix{Rows: 1, Columns: 1, Values: []float32{0.5}}).Values
	if want := first / (first + second); math.Abs(float64(got[0])-want) > 1e-6 || got[2] > 1e-9 {
		t.Errorf("shares %v, want %v for the first and none for the class without rows", got, want)
	}
}
