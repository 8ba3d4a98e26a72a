package tree

import (
	"math"
	"testing"

	"github.com/qoescope/qoescope/internal/learn"
	"github.com/qoescope/qoescope/internal/synth"
)

// The weather data of Witten and Frank. The outlook is two flags, since our splits are binary.
func TestWeather(t *testing.T) {
	data := &learn.Dataset{Classes: 2, Labels: []int{0, 0, 1, 1, 1, 0, 1, 0, 1, 1, 1, 1, 1, 0}, Rows: 14, Columns: 4, Values: []float32{
		1, 0, 85, 0, 1, 0, 90, 1, 0, 1, 86, 0, 0, 0, 96, 0, 0, 0, 80, 0, 0, 0, 70, 1, 0, 1, 65, 1,
		1, 0, 95, 0, 1, 0, 70, 0, 0, 0, 80, 0, 1, 0, 70, 1, 0, 1, 90, 1, 0, 1, 75, 0, 0, 0, 91, 1,
	}}
	names := learn.Names{Features: []string{"outlook is sunny", "outlook is overcast", "humidity", "windy is true"}, Classes: []string{"no", "yes"}}
	d := TrainC45(data, nil)
	if got := d.Explain(data.Row(2), names); got != "outlook is overcast" {
		t.Errorf("an overcast day plays because %q, in\n%s", got, d.Describe(names))
	}
}

// Quinlan's book works these for a confidence of 25%.
func TestPessimisticErrors(t *testing.T) {
	for _, test := range []struct {
		counts []int32
		rate   float64
	}{{[]int32{6, 0}, 0.206}, {[]int32{9, 0}, 0.143}, {[]int32{1, 0}, 0.750}, {[]int32{15, 1}, 0.157}} {
		if got := pessimisticErrors(test.counts) / float64(test.counts[0]+test.counts[1]); math.Abs(got-test.rate) > 0.003 {
			t.Errorf("%v: %.3f, want %v", test.counts, got, test.rate)
		}
	}
}

func TestPruningLeavesTheRuleWithoutItsNoise(t *testing.T) {
	data := synth.Dataset(3000, 3, 2, 1, func(row []float32) int { return int(row[1] + 0.5) })
	for row := range data.Rows {
		if data.Row(row)[1] = float32(data.Labels[row] * 10); row%20 == 0 {
			data.Labels[row] ^= 1
		}
	}
	got := TrainC45(data, nil)
	if len(got.Leaves) != 2 || got.Explain(make([]float32, 3), learn.Names{Features: []string{"a", "b", "c"}}) != "b <= 5" {
		t.Errorf("the tree has %d leaves", len(got.Leaves))
	}
}

func TestTreeInWords(t *testing.T) {
	d := Decision{Tree{[]int32{0, -1, 1, -1, -1}, []float32{1234567, 0, 0.5, 0, 0}, []int32{2, 0, 4, 1, 2}}, []learn.Counts{{9, 1}, {3, 0}, {0, 7}}}
	const want = "bytes <= 1234600: low (9 of 10)\nbytes > 1234600\n|  plan is not fibre: low (3 of 3)\n|  plan is fibre: high (7 of 7)\n"
	if got := d.Describe(learn.Names{Features: []string{"bytes", "plan is fibre"}, Classes: []string{"low", "high"}}); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}
