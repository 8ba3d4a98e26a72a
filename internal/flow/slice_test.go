package flow

import (
	"math"
	"reflect"
	"slices"
	"testing"
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
	"pgregory.net/rapid"

	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/testenv"
)

func TestHistogramMedianAndMerge(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		micros := rapid.SliceOfN(rapid.IntRange(1, 60_000_000), 1, 200).Draw(t, "microseconds")
		var whole Histogram
		var halves [2]Histogram
		for i, us := range micros {
			whole.Add(time.Duration(us)*time.Microsecond, 1)
			halves[i%2].Add(time.Duration(us)*time.Microsecond, 1)
		}
		halves[0].Merge(&halves[1])
		want := float64(slices.Sorted(slices.Values(micros))[(len(micros)-1)/2])
		if got := float64(whole.Median().Microseconds()); math.Abs(got-want) > bucket*want || !slices.Equal(whole.entries, halves[0].entries) {
			t.Fatalf("median %v, want %v; merged %v", got, want, halves[0].Median())
		}
	})
}

func TestSlicesMergeInAnyOrder(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		parts := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) *Slice {
			n := rapid.Uint64Range(1, 1000).Draw(t, "n")
			s := &Slice{First: packet.Time(n), Last: packet.Time(2 * n), Packets: [2]uint64{n}, MinRTT: time.Duration(n % 7), Missed: n}
			s.WholeRTT.Add(time.Duration(n)*ms, n)
			s.Loss[n%2][n%3%2] = Count{n, n / 3}
			return s
		}), 1, 8).Draw(t, "slices")
		var forward, backward Slice
		for i := range parts {
			forward.Merge(parts[i])
			backward.Merge(parts[len(parts)-1-i])
		}
		if !reflect.DeepEqual(forward, backward) {
			t.Fatalf("%+v differs from %+v", forward, backward)
		}
	})
}

func TestLossIsOfTheWorseDirectionThatHasEnough(t *testing.T) {
	for _, test := range []struct {
		name     string
		up, down Count // on the access side
		want     float64
	}{
		{"both have enough", Count{200, 10}, Count{1000, 10}, 0.05},
		{"a few requests", Count{4, 1}, Count{1000, 10}, 0.01},
		{"neither", Count{4, 1}, Count{10, 1}, math.NaN()},
	} {
		s := Slice{Loss: [2][2]Count{{test.up, {All: test.up.All}}, {test.down, {All: test.down.All}}}}
		got, _ := s.LossRates()
		expect(t, test.name, got, test.want, 1e-9)
	}
}

func TestFeaturesAgreeWithGonum(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		var features Features
		var lengths, gaps []float64
		now := start
		for i := range rapid.IntRange(3, 50).Draw(t, "packets") {
			length, gap := rapid.Uint32Range(20, 1500).Draw(t, "length"), time.Duration(rapid.Int64Range(0, 1e10).Draw(t, "gap"))
			now = now.Add(gap)
			features.Add(Down, now, length)
			if lengths = append(lengths, float64(length)); i > 0 {
				gaps = append(gaps, gap.Seconds())
			}
		}
		want := append(make([]float64, 9), float64(len(lengths)))
		for _, values := range [][]float64{lengths, gaps} {
			mean, variance := stat.PopMeanVariance(values, nil)
			want = append(want, floats.Max(values), floats.Min(values), mean, variance)
		}
		if got := features.Vector(); !floats.EqualApprox(got[:], want, 1e-8) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestTableActsAsAMap(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		table, want := newFlowTable(), map[packet.FlowID]*Flow{}
		for _, n := range rapid.SliceOfN(rapid.IntRange(0, 60), 0, 300).Draw(t, "toggles") {
			id := packet.FlowID(n/6<<20|(n%6-3)&0xff) << 1 // keys that collide, around the table's end
			if f := want[id]; f != nil {
				table.remove(f)
				table.shrink()
				delete(want, id)
			} else {
				want[id] = &Flow{id: id}
				table.insert(want[id])
			}
			for id, f := range want {
				if table.find(id^1) != f {
					t.Fatalf("flow %x is lost", id)
				}
			}
			if table.find(id) != want[id] || table.size != len(want) {
				t.Fatalf("flow %x is still there, or the size is wrong", id)
			}
		}
	})
}

func TestTailIsByNearestRank(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		var h Histogram
		var all []float64
		for range rapid.IntRange(1, 30).Draw(t, "values") {
			rtt, times := middleOf(rapid.Uint64Range(1, 600).Draw(t, "bucket")), rapid.IntRange(1, 400).Draw(t, "times")
			h.Add(rtt, uint64(times))
			all = append(all, slices.Repeat([]float64{float64(rtt)}, times)...)
		}
		slices.Sort(all)
		for i, thousandths := range []int{900, 950, 990, 999} {
			if want := all[(len(all)*thousandths+999)/1000-1]; float64(h.Tail()[i]) != want {
				t.Fatalf("%v, and percentile %d is %v", h.Tail(), i, time.Duration(want))
			}
		}
	})
}
