package tree

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"testing"

	"github.com/qoescope/qoescope/internal/learn"
)

// board is a chequerboard of two features, which no single split helps with, beside two of noise.
func board(rows int, seed uint64) *learn.Dataset {
	random := rand.New(rand.NewPCG(seed, 0))
	data := &learn.Dataset{Features: []string{"x", "y", "noise", "more noise"}, Classes: []string{"black", "white"}}
	for range rows {
		x, y := 2*random.Float32(), 2*random.Float32()
		data.Values, data.Labels = append(data.Values, x, y, random.Float32(), random.Float32()), append(data.Labels, (int(x)+int(y))%2)
	}
	return data
}

func TestForestLearnsAChequerboard(t *testing.T) {
	forest, unseen := TrainForest(board(2000, 1), ForestConfig{Trees: 21, Seed: 1}), board(1000, 2)
	if err := forest.Check(4, 2); err != nil {
		t.Fatal(err)
	}
	voter, right, shares := forest.Voter(), 0, make([]float32, 2)
	for i, label := range unseen.Labels {
		if voter.Probabilities(unseen.Row(i), shares); learn.Best(shares) == label {
			right++
		}
	}
	if right < 970 {
		t.Errorf("%d of 1000 unseen rows are right", right)
	}
}

func TestVotes(t *testing.T) {
	// Two trees split on feature 0 at 1 and at 3; the other eight always say class 2.
	forest := Forest{Trees: append(slices.Repeat([]Tree{{[]int32{-1}, []float32{0}, []int32{2}}}, 8),
		Tree{[]int32{0, -1, -1}, []float32{1, 0, 0}, []int32{2, 0, 1}}, Tree{[]int32{0, -1, -1}, []float32{3, 0, 0}, []int32{2, 0, 1}})}
	for _, test := range []struct {
		value float64
		want  []float32
	}{
		{1, []float32{0.2, 0, 0.8}}, {2, []float32{0.1, 0.1, 0.8}}, {math.Inf(1), []float32{0, 0.2, 0.8}}, {math.NaN(), []float32{0.2, 0, 0.8}},
	} {
		got := make([]float32, 3)
		if forest.Voter().Probabilities([]float32{float32(test.value)}, got); !slices.Equal(got, test.want) {
			t.Errorf("at %v the shares are %v, want %v", test.value, got, test.want)
		}
	}
}

func TestWeightsSettleAConflict(t *testing.T) {
	data := &learn.Dataset{Features: []string{"x"}, Classes: []string{"a", "b"}, Values: make([]float32, 4), Labels: []int{0, 0, 0, 1}, Weights: []float64{1, 1, 1, 100}}
	shares := make([]float32, 2)
	if TrainForest(data, ForestConfig{Trees: 20}).Voter().Probabilities([]float32{0}, shares); shares[1] < 0.8 {
		t.Errorf("shares %v", shares)
	}
}

func TestForestDependsOnTheSeedAlone(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	data := board(300, 1)
	one := TrainForest(data, ForestConfig{Trees: 8, Seed: 1})
	runtime.GOMAXPROCS(8)
	if !reflect.DeepEqual(one, TrainForest(data, ForestConfig{Trees: 8, Seed: 1})) || reflect.DeepEqual(one, TrainForest(data, ForestConfig{Trees: 8, Seed: 2})) {
		t.Error("the forest changed with the cores, or not with the seed")
	}
}

// FuzzForest holds that whatever passes Check can be walked to an end.
func FuzzForest(f *testing.F) {
	f.Add([]byte(`{"trees":[{"features":[0,-1,-1],"thresholds":[1,0,0],"targets":[2,0,1]}]}`))
	f.Add([]byte(`{"trees":[{"features":[0],"thresholds":[1],"targets":[0]}]}`))
	f.Add([]byte(`{"trees":[{"features":[-1],"thresholds":[1],"targets":[7]}]}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		var forest Forest
		if json.Unmarshal(text, &forest) != nil || forest.Check(2, 2) != nil {
			return
		}
		shares := make([]float32, 2)
		if forest.Voter().Probabilities([]float32{0.5, 5}, shares); math.Abs(float64(shares[0]+shares[1]-1)) > 1e-5 {
			t.Errorf("shares %v", shares)
		}
	})
}
