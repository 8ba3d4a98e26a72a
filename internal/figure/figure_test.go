package figure

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/learn/method"
	"github.com/qoescope/qoescope/internal/mos"
	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/report"
	"github.com/qoescope/qoescope/internal/service"
)

func TestASweepHasALineForEachChoiceOfTheOtherSettings(t *testing.T) {
	var all contenders
	for _, s := range []method.Settings{
		{Method: method.SVM}, {Method: method.Cascade, Filter: method.KNN, K: 17, Cost: 10}, {Method: method.Cascade, Filter: method.KNN, K: 17, Cost: 5}, {Method: method.Cascade, Filter: method.Tree, Cost: 10},
	} {
		all = append(all, contender{string(s.Method), s.List()})
	}
	cards := all.sweeps(measure{"Place", report.Number, func(i int) float64 { return float64(i) }})
	if len(cards) != 1 {
		t.Fatal(cards)
	}
	plot := cards[0].Figure.(report.Plot)
	if got, want := fmt.Sprint(cards[0].Title, plot.Steps, plot.Lines), "Place against cost[5 10] [{cascade, filter knn [2 1] false} {cascade, filter tree [NaN 3] false}]"; got != want {
		t.Errorf("%s, want %s", got, want)
	}
}

func TestNoScoreRanksLast(t *testing.T) {
	values := []float64{2, math.NaN(), 1}
	if got := fmt.Sprint(make(contenders, 3).ranked(func(i int) float64 { return values[i] })); got != "[2 0 1]" {
		t.Error(got)
	}
}

// A day's 8,640 slices need periods of 320 s. Its first half scores 2, its last quarter 4, and between them is nothing.
func TestALongCaptureGetsLongerPeriodsInAnyOrder(t *testing.T) {
	var c Capture
	for _, slice := range rand.New(rand.NewPCG(1, 1)).Perm(8640) {
		if score := map[int]float64{0: 2, 1: 2, 3: 4}[slice/2160]; score > 0 {
			c.Scored(nil, service.VoiceCall, &flow.Conditions{Start: packet.Time(0).Add(time.Duration(slice) * flow.SliceLength), Active: time.Second}, mos.Score{MOS: score, Basis: 1 << mos.Delay})
		}
	}
	drawn := c.timeline().Figure.(report.Timeline)
	if values := drawn.Lines[1].Values; drawn.Step != 320*time.Second || len(values) != 270 || fmt.Sprint(values[134], values[135], values[201], values[202]) != "2 NaN NaN 4" {
		t.Errorf("periods of %v: %v", drawn.Step, values)
	}
}
