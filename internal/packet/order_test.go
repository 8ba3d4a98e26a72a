package packet

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/qoescope/qoescope/internal/testenv"
)

func inputOf(file []byte) Input {
	return Input{Name: "file", Reopens: true, Open: func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(file)), nil }}
}

// delayed returns frames in the order of their arrival.
func delayed(frames []Frame, delay func(i int) time.Duration) []Frame {
	arrival := map[Time]Time{}
	for i, f := range frames {
		arrival[f.Time] = f.Time.Add(delay(i))
	}
	return slices.SortedStableFunc(slices.Values(frames), func(a, b Frame) int { return cmp.Compare(arrival[a.Time], arrival[b.Time]) })
}

func TestMeasuredFilesAreSorted(t *testing.T) {
	want := someFrames(1200)
	testenv.Property(t, func(t *rapid.T) {
		delays := rapid.SliceOfN(rapid.IntRange(0, rapid.SampledFrom([]int{5, 300, 5000}).Draw(t, "longest")), 1, 50).Draw(t, "milliseconds")
		frames := delayed(want, func(i int) time.Duration { return time.Duration(delays[i%len(delays)]) * time.Millisecond })
		input := inputOf(pcapFile(frames))
		input.MeasureLateness(math.MaxInt64)
		if got, warnings, err := readInputs(input); err != nil || warnings != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%d of %d frames or other ones, warnings %q, error %v", len(got), len(want), warnings, err)
		}
	})
}

func TestADamagedTimeKeepsItsPlace(t *testing.T) {
	const year = 365 * 24 * time.Hour
	for _, test := range []struct {
		place, neighbour int
		by               time.Duration
	}{{0, 1, year}, {300, 301, year}, {300, 299, -year}, {599, 598, -year}} {
		frames, want := someFrames(600), someFrames(600)
		frames[test.place].Time, want[test.place].Time = frames[test.place].Time.Add(test.by), want[test.neighbour].Time
		input := inputOf(pcapFile(frames))
		input.MeasureLateness(math.MaxInt64)
		if got, warnings, err := readInputs(input); err != nil || warnings != nil || !reflect.DeepEqual(got, want) || input.Lateness > time.Second {
			t.Errorf("%+v: %d frames or other ones, a lateness of %v, warnings %q, error %v", test, len(got), input.Lateness, warnings, err)
		}
	}
}

func TestAPipeIsSortedOnceItsDisorderIsSeen(t *testing.T) {
	want := someFrames(2000)
	got, warnings, err := readAll(pcapFile(delayed(want, func(i int) time.Duration { return time.Duration(i%2*(100-i%100)) * time.Millisecond })))
	if err != nil || warnings != nil || len(got) != len(want) || !reflect.DeepEqual(got[100:], want[100:]) {
		t.Errorf("%d of %d frames or other ones, warnings %q, error %v", len(got), len(want), warnings, err)
	}
}

func TestAPipeThatGoesFarBackIsWarnedOf(t *testing.T) {
	frames := someFrames(5000)
	frames = slices.Concat(frames[2000:], frames[:2000])
	got, warnings, err := readAll(pcapFile(frames))
	if err != nil || !reflect.DeepEqual(got, frames) || len(warnings) != 1 || !strings.Contains(warnings[0], "goes back by 5s at packet 3001") {
		t.Errorf("%d of %d frames or other ones, warnings %q, error %v", len(got), len(frames), warnings, err)
	}
}

func TestAStrictStreamStops(t *testing.T) {
	for lateness, want := range map[time.Duration]error{time.Millisecond: nil, 2 * time.Millisecond: ErrUnordered} {
		frames := someFrames(2)
		frames[1].Time = frames[0].Time.Add(-lateness)
		stream, err := OpenStream([]Input{inputOf(pcapFile(frames))})
		must(err)
		stream.IsStrict = true
		if err := cmp.Or(stream.Next(new(Frame)), stream.Next(new(Frame))); !errors.Is(err, want) {
			t.Errorf("a frame that is %v late: error %v, want %v", lateness, err, want)
		}
	}
}

func TestAFullSorterLetsFramesGo(t *testing.T) {
	want, others := someFrames(3000), mostHeld
	f, err := newFile(bytes.NewReader(pcapFile(want)), &Buffers{})
	must(err)
	s := newSorter(time.Hour, &others)
	for i := range want {
		var got Frame
		if err := s.next(f, &got); err != nil || got.Time != want[i].Time || len(s.frames) > 1000 {
			t.Fatalf("frame %d is at %d, %d are held, error %v", i, got.Time, len(s.frames), err)
		}
	}
	if others != mostHeld {
		t.Errorf("%d bytes are still counted", others-mostHeld)
	}
}
