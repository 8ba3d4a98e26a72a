package neural

import (
	"math"
	"testing"

	"github.com/qoescope/qoescope/internal/learn"
	"github.com/qoescope/qoescope/internal/synth"
)

var shapes = map[string]Shape{"MLP": {9, 3, []int{20, 5}, false}, "CNN": {9, 3, []int{6}, true}}

func TestGradientsNumerically(t *testing.T) {
	data := synth.Dataset(7, 9, 3, 1, func(row []float32) int { return int(3 * row[0]) })
	for name, shape := range shapes {
		n := newNetwork(shape, learn.Random(1, 0))
		loss := func() (sum float64) {
			shares := n.Predict(data.Matrix)
			for i, label := range data.Labels {
				sum -= math.Log(float64(shares.Row(i)[label])) / float64(data.Rows)
			}
			return sum
		}
		trainer := n.newTrainer(data.Rows)
		trainer.findGradients(data.Matrix, data.Labels)
		var checked, wrong int
		for i, weight := range n.Weights.Values {
			const step = 1e-3
			if weight == 0 && trainer.gradients[i] == 0 { // padding, which sits on ReLU's kink
				continue
			}
			n.Weights.Values[i] = weight + step
			above := loss()
			n.Weights.Values[i] = weight - step
			below := loss()
			n.Weights.Values[i] = weight
			if checked++; math.Abs((above-below)/(2*step)-float64(trainer.gradients[i])) > 2e-4+0.01*math.Abs(float64(trainer.gradients[i])) {
				wrong++
			}
		}
		if checked < 300 || wrong > checked/50 { // a step across a kink spoils a few
			t.Errorf("%s: %d of %d gradients are wrong", name, wrong, checked)
		}
	}
}

func TestRowsOfABatchDoNotSeeEachOther(t *testing.T) {
	data := synth.Dataset(5, 9, 3, 1, synth.Chequerboard)
	for name, shape := range shapes {
		n := newNetwork(shape, learn.Random(1, 0))
		if together, alone := n.Predict(data.Matrix).Row(2), n.Predict(data.Slice(2, 3)).Row(0); together[0] != alone[0] {
			t.Errorf("%s: %v in a batch, and %v alone", name, together, alone)
		}
	}
}

func TestNetworksLearnAChequerboard(t *testing.T) {
	data, unseen := synth.Dataset(1000, 4, 2, 1, synth.Chequerboard), synth.Dataset(500, 4, 2, 2, synth.Chequerboard)
	for _, convolves := range []bool{false, true} {
		if accuracy := synth.Accuracy(Train(data, Config{Hidden: []int{50}, Convolves: convolves, Epochs: 100}), unseen); accuracy < 0.93 {
			t.Errorf("with convolutions %v, the accuracy is %v", convolves, accuracy)
		}
	}
}
