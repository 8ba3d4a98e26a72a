package method

import (
	"bytes"
	"math"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/qoescope/qoescope/internal/learn"
	"github.com/qoescope/qoescope/internal/synth"
)

func bands(row []float32) int { return min(int(1.5*(row[0]+row[1])), 2) }

func quick(name Name, rows int) Settings {
	return Settings{Method: name, Trees: 15, Epochs: 15, Seed: 1}.Completed(rows)
}

func TestEveryMethod(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	data, unseen := synth.Dataset(2500, 4, 3, 1, bands), synth.Dataset(500, 4, 3, 2, bands)
	for _, name := range All() {
		t.Run(string(name), func(t *testing.T) {
			var mutex sync.Mutex
			var done float64
			runtime.GOMAXPROCS(1)
			model := Train(data, quick(name, data.Rows), func(share float64) { mutex.Lock(); done += share; mutex.Unlock() })
			want := model.Predict(unseen.Matrix).Values
			if accuracy := synth.Accuracy(model, unseen); accuracy < 0.85 || math.Abs(done-1) > 1e-6 {
				t.Errorf("accuracy %v, with progress up to %v", accuracy, done)
			}
			runtime.GOMAXPROCS(7)
			var file bytes.Buffer
			if err := learn.WriteModel(&file, learn.Description{Kind: "toy"}, Train(data, quick(name, data.Rows), nil)); err != nil {
				t.Fatal(err)
			}
			_, read, err := learn.ReadModel[Model]("file", &file, "toy")
			if err != nil || read.Check(4, 3) != nil || !slices.Equal(read.Predict(unseen.Matrix).Values, want) {
				t.Fatalf("on other cores and through a file it predicts otherwise, or error %v", err)
			}
			if read.Check(4, 4) == nil || read.Predict(learn.NewMatrix(0, 4)).Rows != 0 {
				t.Error("it fits another number of classes, or makes up rows")
			}
		})
	}
}

func TestDegenerateData(t *testing.T) {
	for what, data := range map[string]*learn.Dataset{
		"one row":         {Matrix: learn.NewMatrix(1, 1), Labels: []int{2}, Classes: 3},
		"equal rows":      {Matrix: learn.NewMatrix(600, 2), Labels: slices.Repeat([]int{0, 1, 1}, 200), Classes: 2},
		"enormous values": {Matrix: learn.Matrix{Rows: 4, Columns: 1, Values: []float32{-1e18, 1e18, 1e-40, 0}}, Labels: []int{0, 1, 0, 1}, Classes: 2},
	} {
		for _, name := range append(All(), Baseline) {
			s := quick(name, data.Rows)
			s.Balance = what == "one row"
			for _, share := range Train(data, s, nil).Predict(data.Matrix).Values {
				if !(share >= 0 && share <= 1) {
					t.Fatalf("%s on %s gives a share of %v", name, what, share)
				}
			}
		}
	}
}

func TestDearerErrorsFilterFewerRowsMoreSurely(t *testing.T) {
	data, unseen := synth.Dataset(1500, 4, 3, 1, bands), synth.Dataset(1000, 4, 3, 2, bands)
	for _, filter := range []Name{KNN, Tree} {
		var taken, wrong [2]int
		for i, cost := range []float64{1, 30} {
			shares, filtered := Train(data, Settings{Method: Cascade, Filter: filter, Cost: cost, Epochs: 1}.Completed(data.Rows), nil).PredictByStage(unseen.Matrix)
			for _, row := range filtered {
				if taken[i]++; learn.Best(shares.Row(row)) != unseen.Labels[row] {
					wrong[i]++
				}
			}
		}
		if taken[1] == 0 || taken[1] >= taken[0] || wrong[1] >= wrong[0] {
			t.Errorf("%s: %v rows filtered, %v wrongly", filter, taken, wrong)
		}
	}
}

func TestAutoScalingFindsTheCurve(t *testing.T) {
	data := synth.Dataset(600, 2, 3, 1, bands)
	for i, v := range data.Values {
		data.Values[i] = float32(math.Expm1(20 * float64(v)))
	}
	if got := Train(data, quick(SVM, data.Rows), nil).Scaling.Curve; got != learn.Log {
		t.Errorf("the curve is %s", got)
	}
}
