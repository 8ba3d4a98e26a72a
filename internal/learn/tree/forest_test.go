package tree

import (
	"encoding/json"
	"math"
	"slices"
	"testing"

	"github.com/qoescope/qoescope/internal/learn"
	"github.com/qoescope/qoescope/internal/synth"
)

func TestEnsemblesLearnAChequerboard(t *testing.T) {
	data, unseen := synth.Dataset(2000, 4, 2, 1, synth.Chequerboard), synth.Dataset(1000, 4, 2, 2, synth.Chequerboard)
	for name, model := range map[string]learn.Classifier{"forest": TrainForest(data, Config{Trees: 21}), "boosting": TrainBoosted(data, Config{Trees: 30})} {
		if accuracy := synth.Accuracy(model, unseen); accuracy < 0.97 || model.Check(4, 2) != nil {
			t.Errorf("%s: accuracy %v, check %v", name, accuracy, model.Check(4, 2))
		}
	}
}

func TestVotes(t *testing.T) {
	// Two trees split on feature 0 at 1 and at 3; the other eight always say class 2.
	forest := Forest{Classes: 3, Trees: append(slices.Repeat([]Tree{{[]int32{-1}, []float32{0}, []int32{2}}}, 8),
		Tree{[]int32{0, -1, -1}, []float32{1, 0, 0}, []int32{2, 0, 1}}, Tree{[]int32{0, -1, -1}, []float32{3, 0, 0}, []int32{2, 0, 1}})}
	got := forest.Predict(learn.Matrix{Rows: 3, Columns: 1, Values: []float32{1, 2, 4}}).Values
	if want := []float32{0.2, 0, 0.8, 0.1, 0.1, 0.8, 0, 0.2, 0.8}; !slices.Equal(got, want) {
		t.Errorf("%v, want %v", got, want)
	}
}

func TestWeightsSettleAConflict(t *testing.T) {
	data := &learn.Dataset{Matrix: learn.NewMatrix(4, 1), Classes: 2, Labels: []int{0, 0, 0, 1}, Weights: []float64{1, 1, 1, 100}}
	if shares := TrainForest(data, Config{Trees: 20}).Predict(data.Matrix).Row(0); shares[1] < 0.8 {
		t.Errorf("shares %v", shares)
	}
}

// With two equal classes that one split parts, each gradient is a half and each curvature a half, so the first step is 0.1.
func TestBoostingTakesANewtonStep(t *testing.T) {
	data := &learn.Dataset{Rows: 100, Columns: 1, Values: slices.Repeat([]float32{0, 1}, 50), Classes: 2, Labels: slices.Repeat([]int{0, 1}, 50)}
	if got, want := TrainBoosted(data, Config{Trees: 1}).Predict(data.Matrix).Row(0)[0], 1/(1+math.Exp(-0.2)); math.Abs(float64(got)-want) > 1e-4 {
		t.Errorf("share %v, want %v", got, want)
	}
}

// FuzzTrees holds that whatever passes Check can be walked to an end.
func FuzzTrees(f *testing.F) {
	f.Add([]byte(`{"classes":2,"starts":[0,0],"trees":[{"features":[0,-1,-1],"thresholds":[1,0,0],"targets":[2,0,0]}]}`))
	f.Add([]byte(`{"classes":2,"trees":[{"features":[0],"thresholds":[1],"targets":[0]}]}`))
	f.Add([]byte(`{"features":[-1],"thresholds":[1],"targets":[0],"leaves":[[1,2]]}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		for _, model := range []learn.Classifier{new(Forest), new(Boosted), new(Decision)} {
			if json.Unmarshal(text, model) == nil && model.Check(2, 2) == nil {
				if shares := model.Predict(learn.Matrix{Rows: 1, Columns: 2, Values: []float32{0.5, 5}}).Values; math.Abs(float64(shares[0]+shares[1]-1)) > 1e-5 {
					t.Errorf("shares %v", shares)
				}
			}
		}
	})
}
