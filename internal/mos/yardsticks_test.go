package mos

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/service"
	"github.com/qoescope/qoescope/internal/table"
)

func builtIn(t *testing.T, name string) *Model {
	model, err := BuiltIn(name)
	if err != nil || model == nil {
		t.Fatal(name, err)
	}
	return model
}

func TestWorkedNumbers(t *testing.T) {
	paper, g107 := builtIn(t, Paper), builtIn(t, "G.107")
	unclamped := func(s service.Service, m Metrics) float64 {
		return paper.Curves[s].unclamped(paper.Curves[s].terms(m).sum())
	}
	for _, test := range []struct {
		name      string
		got, want float64
	}{
		{"G.107 with its defaults", g107.Rate(service.VoiceCall, Metrics{0, 0, none}), 4.41},
		{"G.107 with 2% loss", g107.Rate(service.VoiceCall, Metrics{0, 0.02, 64}), 4.23},
		{"G.107's Idd at 300 ms", delayImpairment(300 * ms), 14.76},
		{"G.107 at 300 ms from mouth to ear, so R is 78.44", g107.Rate(service.VoiceCall, Metrics{480 * ms, 0, none}), 3.96},
		{"the paper's perfect game", unclamped(service.OnlineGame, Metrics{0, 0, 10000}), 0.98},
		{"the same, clamped", paper.Rate(service.OnlineGame, Metrics{0, 0, 10000}), 1},
		{"the paper's video at 200 kbit/s with 5% loss", unclamped(service.OnDemandVideo, Metrics{300 * ms, 0.05, 200}), 5.65},
		{"the same, clamped", paper.Rate(service.OnDemandVideo, Metrics{300 * ms, 0.05, 200}), 5},
	} {
		if !(math.Abs(test.got-test.want) <= 0.005) {
			t.Errorf("%s: %.3f, want %v", test.name, test.got, test.want)
		}
	}
}

func TestThePapersPolesGiveScores(t *testing.T) {
	paper := builtIn(t, Paper)
	for _, s := range []service.Service{service.OnlineGame, service.LiveAudio} {
		score, _ := paper.Score(s, busy(func(c *flow.Conditions) { c.Loss = -paper.Curves[s].D }), [2]float64{})
		if !(score.MOS >= 1 && score.MOS <= 5 && score.Costs[Loss] >= 0 && score.Costs[Delay] >= 0) {
			t.Errorf("%s: %+v", s, score)
		}
	}
}

func TestSlopesMatchDifferences(t *testing.T) {
	random, compared := rand.New(rand.NewPCG(1, 1)), 0
	for _, model := range []*Model{defaults(t), builtIn(t, Paper)} {
		for _, s := range service.Scored() {
			for range 50 {
				m := anyNetwork(random)
				got, want := model.Slopes(s, m), differences(&model.Curves[s], m)
				for _, pair := range [][2]float64{{got.PerSecond, want.PerSecond}, {got.PerLoss, want.PerLoss}, {got.PerKbps, want.PerKbps}} {
					if !(math.Abs(pair[0]-pair[1]) <= 1e-6+1e-3*math.Abs(pair[1])) {
						t.Fatalf("%s at %+v: %+v, by differences %+v", s, m, got, want)
					} else if pair[1] != 0 {
						compared++
					}
				}
			}
		}
	}
	if compared < 1000 {
		t.Errorf("only %d slopes were not 0", compared)
	}
}

func TestLimitsSolveTheEquations(t *testing.T) {
	model := &Model{}
	model.Curves[service.OnlineGame] = example
	room := math.Log(3.5 / 2) // the impairment that takes it from 4.5 to 3
	for _, test := range []struct {
		name   string
		at     Metrics
		target float64
		want   Limits
	}{
		{"each alone", Metrics{0, 0, none}, 3, Limits{math.Log(1+room/0.5) / 2, 0.1/(2-room) - 0.05, 1000 / math.Pow(10, room/0.5)}},
		{"too lossy for any delay or rate", Metrics{0, 0.5, none}, 3, Limits{none, 0.1/(2-room) - 0.05, none}},
		{"above the curve", Metrics{0, 0, none}, 4.6, Limits{none, none, none}},
		{"below what the rate can do, and loss only past 70%", Metrics{0, 0, none}, 1.1, Limits{math.Log(1+math.Log(35)/0.5) / 2, 1 / (1 + 0.1*0.3/0.7/(3.5*math.Exp(0.1/0.75-2))), 1}},
	} {
		got := model.Limits(service.OnlineGame, test.at, test.target)
		for _, pair := range [][2]float64{{got.Seconds, test.want.Seconds}, {got.Loss, test.want.Loss}, {got.Kbps, test.want.Kbps}} {
			if math.IsNaN(pair[0]) != math.IsNaN(pair[1]) || math.Abs(pair[0]-pair[1]) > 1e-6 {
				t.Errorf("%s: %+v, want %+v", test.name, got, test.want)
			}
		}
	}
}

func requirementsOf(rows string) (*Requirements, error) {
	all := defaultRequirements
	return &all, all.Read(table.Source{Name: "qoo.csv", In: strings.NewReader("service,metric,optimal,unacceptable\n" + rows)})
}

func TestQualityOfOutcome(t *testing.T) {
	all, err := requirementsOf("location,rtt_p99_ms,200,500\nlocation,RTT p99.9 (ms),300,600\nlocation,loss,1%,5%\nlocation,throughput_kbps,,100\nvoice_call,rtt_ms,0,100\n")
	if err != nil || all[service.OnlineGame] != defaultRequirements[service.OnlineGame] {
		t.Fatal("the other services lost their requirements, or", err)
	}
	for _, test := range []struct {
		name    string
		metrics Metrics
		tail    flow.Tail
		want    float64
	}{
		{"the draft's example", Metrics{20 * ms, 0.02, none}, flow.Tail{2: 350 * ms, 3: 375 * ms}, 50},
		{"loss is the lowest", Metrics{20 * ms, 0.04, 100}, flow.Tail{2: 350 * ms, 3: 375 * ms}, 25},
		{"the farthest tail is the lowest", Metrics{20 * ms, 0, none}, flow.Tail{2: 210 * ms, 3: 570 * ms}, 10},
		{"better than optimal", Metrics{20 * ms, 0, 1e6}, flow.Tail{}, 100},
		{"past unacceptable", Metrics{2 * time.Second, 0, none}, flow.Tail{}, 0},
		{"a median bounds the tail", Metrics{350 * ms, none, none}, flow.Tail{}, 50},
		{"a rate fails", Metrics{20 * ms, 0, 99}, flow.Tail{}, 0},
		{"a rate alone passes", Metrics{0, none, 100}, flow.Tail{}, 100},
	} {
		if got := all[service.Location].Outcome(test.metrics, test.tail); !(math.Abs(got-test.want) < 1e-9) {
			t.Errorf("%s: %v, want %v", test.name, got, test.want)
		}
	}
	if got := all[service.VoiceCall].Outcome(Metrics{0, 0.5, 10}, flow.Tail{}); !math.IsNaN(got) {
		t.Errorf("nothing that is required was measured, yet it gives %v", got)
	}
}

func TestBadRequirements(t *testing.T) {
	for rows, want := range map[string]string{
		"voip,loss,0,0.1":                           `line 2, column service: "voip" is not a service`,
		"location,jitter,0,1":                       `"jitter" is not a metric`,
		"location,loss,1,5":                         "5 is above 1",
		"location,rtt_ms,50,50":                     "must be above the optimal",
		"location,rtt_ms,,50":                       "must be above the optimal",
		"location,throughput_kbps,50,":              "a rate passes or fails",
		"location,rtt_ms,5,50\nlocation,rtt_ms,6,9": "line 3: location has rtt_ms twice",
	} {
		if _, err := requirementsOf(rows); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: error %v", rows, err)
		}
	}
}
