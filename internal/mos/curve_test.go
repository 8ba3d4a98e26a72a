package mos

import (
	"bytes"
	"math"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/qoescope/qoescope/internal/service"
	"github.com/qoescope/qoescope/internal/testenv"
)

const ms = time.Millisecond

var none = math.NaN()

func defaults(t *testing.T) *Model {
	model, err := DefaultModel()
	if err != nil {
		t.Fatal(err)
	}
	return model
}

var example = Curve{Alpha: 3.5, Beta: 1, Gamma: 1, A: 0.5, B: 2, C: -0.1, D: 0.05, P: -0.5, Q: 3, NeedKbps: 1000}

func TestEquations(t *testing.T) {
	for _, test := range []struct {
		name    string
		metrics Metrics
		qos     float64 // equation 5, worked by hand
	}{
		{"all three", Metrics{500 * ms, 0.05, 100}, 0.5*math.E - 1 - 1 + 3},
		{"nothing measured: each term at its best", Metrics{0, none, none}, 0.5 - 2 - 1.5 + 3},
		{"speed buys off no delay", Metrics{500 * ms, 0, 1e6}, 0.5*math.E - 2 - 1.5 + 3},
	} {
		if got, want := example.Score(test.metrics), 3.5*math.Exp(-test.qos)+1; math.Abs(got-want) > 1e-12 {
			t.Errorf("%s: %v, want %v", test.name, got, want)
		}
	}
}

var anyMetrics = rapid.Custom(func(t *rapid.T) Metrics {
	return Metrics{time.Duration(rapid.Int64Range(0, int64(greatestRTT)).Draw(t, "rtt")), rapid.Float64Range(0, 1).Draw(t, "loss"), rapid.Float64Range(0, 1e7).Draw(t, "kbps")}
})

func checkOrder(t *rapid.T, curve *Curve) {
	a, b := anyMetrics.Draw(t, "a"), anyMetrics.Draw(t, "b")
	better, worse := curve.Score(a), curve.Score(Metrics{max(a.RTT, b.RTT), max(a.Loss, b.Loss), min(a.Kbps, b.Kbps)})
	if !(1 <= worse && worse <= better+1e-9 && better <= 5) {
		t.Fatalf("%+v scores %v, and %v on a worse network", curve, better, worse)
	}
}

func TestWorseNetworkNeverScoresHigher(t *testing.T) {
	model := defaults(t)
	testenv.Property(t, func(t *rapid.T) {
		for s := range model.Curves {
			checkOrder(t, &model.Curves[s])
		}
	})
}

func TestNoServiceBearsAnyDelay(t *testing.T) {
	for s, curve := range defaults(t).Curves {
		if got := curve.Score(Metrics{15 * time.Second, 0, none}); got > 1.5 {
			t.Errorf("%s scores %.2f", service.Service(s), got)
		}
	}
}

func TestVoiceFollowsG107(t *testing.T) {
	voice := defaults(t).Curves[service.VoiceCall]
	for _, test := range []struct {
		metrics Metrics
		want    float64
	}{
		{Metrics{20 * ms, 0, none}, 4.41},
		{Metrics{20 * ms, 0.02, none}, 4.23},
		{Metrics{480 * ms, 0, none}, 3.96}, // 300 ms from mouth to ear, so R is 93.2 - 14.76
	} {
		if got := voice.Score(test.metrics); math.Abs(got-test.want) > 0.25 {
			t.Errorf("%+v scores %.2f, and %.2f by G.107", test.metrics, got, test.want)
		}
	}
}

func TestModelFile(t *testing.T) {
	model := defaults(t)
	reread := func() (*Model, error) {
		var file bytes.Buffer
		if err := model.Write(&file); err != nil {
			t.Fatal(err)
		}
		return ReadModel("mine.model", &file)
	}
	if got, err := reread(); err != nil || got.Curves != model.Curves {
		t.Errorf("the curves changed, or error %v", err)
	}
	model.Curves[service.OnlineGame].D = -0.01 // a pole at 1% loss
	if _, err := reread(); err == nil || !strings.Contains(err.Error(), "mine.model: the model is damaged (online_game") {
		t.Errorf("error %v", err)
	}
}
