package report

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"pgregory.net/rapid"

	"github.com/qoescope/qoescope/internal/table"
	"github.com/qoescope/qoescope/internal/testenv"
)

func TestUnits(t *testing.T) {
	for want, got := range map[string]string{
		"3.9": Score(3.99), "4.0": Score(4), "2.3": Score(2.26), "2.9": Score(2.95), "0.25%": Share(0.0025), "100%": Share(1), "5.95 ms": Milliseconds(5.949), "1,226 ms": Milliseconds(1225.6),
		"1.4 Mbit/s": Kbps(1400), "999 B": Bytes(999), "90 s": Seconds(90), "10 min": Seconds(600), "2.5 h": Seconds(9000), Missing: Score.Of(math.NaN()),
	} {
		if got != want {
			t.Errorf("%s, want %s", got, want)
		}
	}
}

func TestAnAxisEnclosesItsValuesInAFewSteps(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		scale := math.Pow10(rapid.IntRange(-6, 12).Draw(t, "scale"))
		low := scale * float64(rapid.IntRange(-1000, 1000).Draw(t, "low")) / 100
		high := low + scale*float64(rapid.IntRange(1, 1000).Draw(t, "length"))/100
		if ticks := valueTicks(low, high); len(ticks) < 2 || len(ticks) > 6 || ticks[0] > low+scale/1e6 || ticks[len(ticks)-1] < high-scale/1e6 {
			t.Fatalf("%v to %v gets %v", low, high, ticks)
		}
	})
}

func TestNoDataIsAGap(t *testing.T) {
	if got, want := pathOf([]float64{0, 10, math.NaN(), 5, math.NaN()}, 0, 10), "M100.0 1000h0L300.0 0M700.0 500h0"; got != want {
		t.Errorf("%s, want %s", got, want)
	}
}

// Berlin's clocks went back at 01:00 UTC on 25 October 2026.
func TestTimesFollowTheZonesClock(t *testing.T) {
	berlin, _ := time.LoadLocation("Europe/Berlin")
	midnight := time.Date(2026, 10, 24, 22, 0, 0, 0, time.UTC)
	end := midnight.Add(25 * time.Hour)
	if got, want := fmt.Sprint(timeTicks(midnight, end, berlin)), "[{0.00% 25 Oct} {28.00% 06:00} {52.00% 12:00} {76.00% 18:00} {100.00% 26 Oct}]"; got != want {
		t.Errorf("%s, want %s", got, want)
	}
	drawn, err := Hours{From: midnight, To: end, Score: func(starts []time.Time) float64 { return float64(len(starts)) }, Zoom: func(from, to time.Time) string { return to.Sub(from).String() }}.draw(berlin)
	if text := string(drawn); err != nil || strings.Count(text, `scope="row"`) != 1 || strings.Count(text, ">1.0<") != 23 || !strings.Contains(text, `href="2h0m0s"`) {
		t.Errorf("%s, %v", text, err)
	}
}

func TestNamesStayText(t *testing.T) {
	const name = `"'><img src=x>`
	link := Link{name, "javascript:alert(1)"}
	page := Page{Title: name, Subtitle: name, Zone: time.UTC}
	for _, figure := range []Figure{
		Notice{Text: name, Detail: name, Links: []Link{link}}, Tiles{{Label: name, Value: name, Note: name}}, Bars{Unit: Number, Items: []Bar{{Link: link}}},
		Timeline{Step: time.Hour, Unit: Number, Lines: []Line{{Name: name, Values: []float64{1}}}}, &Table{Columns: []table.Column{{Name: name}}, Rows: [][]table.Cell{{table.Text(name)}}},
		List{name}, Matrix{[]string{name}, [][]int{{1}}}, Plot{Name: name, Steps: []string{name}, Unit: Number, DotsName: name, Lines: []Line{{Name: name, Values: []float64{1}}}},
	} {
		page.Cards = append(page.Cards, Card{Title: name, Note: name, Figure: figure})
	}
	var out strings.Builder
	if err := page.Write(&out); err != nil || strings.Contains(out.String(), "<img") || strings.Contains(out.String(), "javascript:") || !strings.Contains(out.String(), "&lt;img") {
		t.Errorf("%s, %v", out.String(), err)
	}
}

func TestScales(t *testing.T) {
	for _, test := range []struct {
		axis  Axis
		x     float64
		ticks string
		step  float64
	}{
		{Scale("", Number, 0, 290), 150, "[0 100 200 300]", 30},
		{LogScale("", Number, 30, 1000), 100, "[10 100 1,000]", 20},
		{LogScale("", Number, 1, 1), 10, "[1 10]", 20},
	} {
		var ticks []string
		for i := 0; i < len(test.axis.Steps); i += stepsPerTick {
			ticks = append(ticks, test.axis.Steps[i])
		}
		if step := test.axis.Dot(test.x, 0).step; fmt.Sprint(ticks) != test.ticks || math.Abs(step-test.step) > 1e-9 {
			t.Errorf("%v with %v at step %v, want %s and %v", ticks, test.x, step, test.ticks, test.step)
		}
	}
}

func TestADotsAreaIsItsCount(t *testing.T) {
	dots := append(slices.Repeat([]Dot{{0, 5}}, 100), slices.Repeat([]Dot{{1, 3}}, 25)...)
	if got, want := fmt.Sprint(gathered(append(dots, Dot{math.NaN(), 1}, Dot{2, 1}), 2, 1, 5)), "[{25.00% 0.00% 8.0} {75.00% 50.00% 4.0}]"; got != want {
		t.Errorf("%s, want %s", got, want)
	}
}
