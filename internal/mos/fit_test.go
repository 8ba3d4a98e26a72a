package mos

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"gonum.org/v1/gonum/diff/fd"
	"pgregory.net/rapid"

	"github.com/qoescope/qoescope/internal/learn"
	"github.com/qoescope/qoescope/internal/service"
	"github.com/qoescope/qoescope/internal/testenv"
)

func anyNetwork(random *rand.Rand) Metrics {
	return Metrics{time.Duration(random.Float64() * 8e8), math.Pow(random.Float64(), 3) / 5, 50 * math.Pow(200, random.Float64())}
}

func rated(n int, seed uint64, network func(*rand.Rand) Metrics, rate func(Metrics) float64) (ratings []Rating) {
	random := rand.New(rand.NewPCG(seed, 0))
	for range n {
		m := network(random)
		ratings = append(ratings, Rating{m, rate(m), 1})
	}
	return ratings
}

// byPeople gives whole grades, with noise.
func byPeople(curve *Curve, deviation float64) func(Metrics) float64 {
	noise := rand.New(rand.NewPCG(1, 1))
	return func(m Metrics) float64 { return onScale(math.Round(curve.Score(m) + deviation*noise.NormFloat64())) }
}

func studyOf(s service.Service, ratings []Rating) *Study {
	study := &Study{Names: []string{"survey.csv"}}
	for _, r := range ratings {
		study.Opinions = append(study.Opinions, Opinion{Rating: r, Service: s})
	}
	return study
}

func TestBothFittersRecoverAKnownCurveFromNoisyRoundedRatings(t *testing.T) {
	model := defaults(t)
	paper, err := BuiltIn(Paper)
	if err != nil {
		t.Fatal(err)
	}
	for name, truth := range map[string]*Curve{
		"steep": &example, "another service's default": &model.Curves[service.LiveVideo],
		"the paper's calls": &paper.Curves[service.VoiceCall], "the paper's live video": &paper.Curves[service.LiveVideo],
	} {
		for _, s := range []service.Service{service.VoiceCall, service.OnlineGame, service.OnDemandVideo} { // each starts from another default
			for _, method := range Methods() {
				curve, _ := Settings{Method: method}.fit(rated(600, uint64(s), anyNetwork, byPeople(truth, 0.4)), &model.Curves[s])
				miss := curve.RMSE(rated(1000, 99, anyNetwork, truth.Score))
				if t.Logf("%-26s %-16s %s %.3f", name, s, method, miss); !(miss <= 0.15) {
					t.Errorf("%s from %s by %s: RMSE %.3f against the true curve on other networks", name, s, method, miss)
				}
			}
		}
	}
}

func TestALargeStudyIsFittedAsASmallOneIs(t *testing.T) {
	ratings := rated(30_000, 1, anyNetwork, example.Score)
	curve, _ := Settings{Method: LeastSquares}.fit(ratings, &defaults(t).Curves[service.MeetingVideo])
	if miss := curve.RMSE(ratings); miss > 0.005 {
		t.Errorf("RMSE %.4f on ratings without noise", miss)
	}
}

func TestNoRatingsMakeAWorseNetworkScoreHigher(t *testing.T) {
	model := defaults(t)
	testenv.Property(t, func(t *rapid.T) {
		ratings := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) Rating {
			return Rating{anyMetrics.Draw(t, "network"), rapid.Float64Range(1, 5).Draw(t, "rating"), 1}
		}), 1, 40).Draw(t, "ratings")
		settings := Settings{Method: rapid.SampledFrom(Methods()).Draw(t, "method"), Epochs: 30}
		curve, _ := settings.fit(ratings, &model.Curves[rapid.SampledFrom(service.Scored()).Draw(t, "service")])
		if err := curve.check(); err != nil {
			t.Fatalf("%+v: %v", curve, err)
		}
		for range 10 {
			checkOrder(t, &curve)
		}
	})
}

func TestAMetricThatWasNotVariedKeepsItsTerm(t *testing.T) {
	prior := &defaults(t).Curves[service.WebBrowsing]
	for name, test := range map[string]struct {
		network func(*rand.Rand) Metrics
		varied  string
	}{
		"never measured": {func(r *rand.Rand) Metrics { return Metrics{anyNetwork(r).RTT, none, none} }, "delay"},
		"held constant":  {func(r *rand.Rand) Metrics { return Metrics{anyNetwork(r).RTT, 0.01, 5000} }, "delay"},
		"measuring noise": {func(r *rand.Rand) Metrics {
			return Metrics{200*ms + time.Duration(r.IntN(25))*ms, anyNetwork(r).Loss, 5000 + 100*r.Float64()}
		}, "loss"},
	} {
		for _, method := range Methods() {
			curve, varied := Settings{Method: method, Epochs: 50}.fit(rated(200, 1, test.network, byPeople(&example, 0.3)), prior)
			curve.Beyond = nil
			got, want := curve.terms(Metrics{300 * ms, 0.05, 500}), prior.terms(Metrics{300 * ms, 0.05, 500})
			isKept := func(got, want float64) bool { return math.Abs(got*curve.Beta-want*prior.Beta) < 1e-9 }
			if varied.String() != test.varied || isKept(got[delayTerm], want[delayTerm]) == varied.Has(Delay) || isKept(got[lossTerm], want[lossTerm]) == varied.Has(Loss) || !isKept(got[rateTerm], want[rateTerm]) {
				t.Errorf("%s, %s: %v varied, and the terms are %+v against the default's %+v", name, method, varied, got, want)
			}
		}
	}
}

func TestAKindStudyDoesNotCallAHopelessNetworkFair(t *testing.T) {
	mild := func(r *rand.Rand) Metrics {
		return Metrics{time.Duration(r.IntN(150)) * ms, r.Float64() / 20, 150 + 500*r.Float64()}
	}
	curve, _ := Settings{Method: LeastSquares}.fit(rated(5000, 1, mild, func(Metrics) float64 { return 4.5 }), &defaults(t).Curves[service.OnlineGame])
	if got := curve.Score(Metrics{140 * ms, 0.045, 160}); math.Abs(got-4.5) > 0.05 {
		t.Errorf("within the study it gives %.2f", got)
	}
	for _, m := range []Metrics{{3 * time.Second, 0, none}, {0, 0.6, none}, {0, 0, 10}} {
		if got := curve.Score(m); got > 1.5 {
			t.Errorf("%+v scores %.2f", m, got)
		}
	}
}

func TestTooFewRatingsKeepTheDefaultCurve(t *testing.T) {
	model, study := defaults(t), studyOf(service.OnlineGame, rated(DefaultFewest, 1, anyNetwork, example.Score))
	study.Opinions = append(study.Opinions, studyOf(service.Location, rated(DefaultFewest-1, 1, anyNetwork, example.Score)).Opinions...)
	trained, fits := study.Train(model, Settings{Method: LeastSquares, Fewest: DefaultFewest}, 5, nil)
	for s, fit := range fits {
		if want := service.Service(s) == service.OnlineGame; fit.IsFitted != want || (trained.Curves[s] != model.Curves[s]) != want || want && !(fit.RMSE < fit.DefaultRMSE) {
			t.Errorf("%s: %+v", service.Service(s), fit)
		}
	}
}

func TestGradientsMatchDifferences(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		x, p := plain(0.2+random.Float64(), 0.5+3*random.Float64(), 6+2*random.Float64()), pointOf(Rating{Metrics: anyNetwork(random)})
		var got free
		curve, tried := x.curve(), x.trial()
		score := tried.score(&p, &got)
		if want := curve.unclamped(curve.terms(Metrics{time.Duration(p.seconds * 1e9), p.loss, math.Exp(p.logKbps)}).sum()); math.Abs(score-want) > 0.002 {
			t.Fatalf("the fitter's score is %v, and the curve's %v", score, want)
		}
		want := fd.Gradient(nil, func(y []float64) float64 { return new((*free)(y).trial()).score(&p, new(free)) }, x[:], &fd.Settings{Formula: fd.Central})
		if !slices.EqualFunc(got[:], want, func(a, b float64) bool { return math.Abs(a-b) < 1e-5 }) {
			t.Fatalf("gradient %v, by differences %v", got, want)
		}
		at, rating, mixed := 1.2+3.6*random.Float64(), 1+4*random.Float64(), 0.2+0.8*random.Float64()
		if got, want := entropySlope(at, rating, mixed), fd.Derivative(func(s float64) float64 { return crossEntropy(s, rating, mixed) }, at, &fd.Settings{Formula: fd.Central, Step: 1e-7}); math.Abs(got-want) > 1e-4 {
			t.Fatalf("the loss's slope is %v, by differences %v", got, want)
		}
	})
}

func TestCrossEntropysCorrections(t *testing.T) {
	if shares, _ := softLabel(2.4); math.Abs(shares[1]-0.6)+math.Abs(shares[2]-0.4) > 1e-12 {
		t.Errorf("2.4 gives %v", shares)
	}
	for _, test := range []struct{ score, rating float64 }{{1.5, 5}, {-3, 5}, {4.2, 1}, {7, 2}} {
		loss, slope := crossEntropy(test.score, test.rating, 0.2), entropySlope(test.score, test.rating, 0.2)
		if math.IsInf(loss, 0) || !(slope*(test.score-test.rating) > 0) {
			t.Errorf("%+v: loss %v, slope %v", test, loss, slope)
		}
	}
}

func TestErrorsAndTheLinearModel(t *testing.T) {
	study := studyOf(service.VoiceCall, []Rating{{MOS: 1}, {MOS: 2}, {MOS: 3}, {MOS: 4}})
	e := study.Errors([]float64{2, 2, 4, 4}, func(service.Service) bool { return true })
	if math.Abs(e.RMSE-math.Sqrt(0.5))+math.Abs(e.NRMSE-math.Sqrt2/4)+math.Abs(e.Correlation-2/math.Sqrt(5))+math.Abs(e.Bias-0.5) > 1e-12 {
		t.Errorf("%+v", e)
	}
	study = studyOf(service.VoiceCall, rated(50, 1, anyNetwork, func(m Metrics) float64 { return 4 - 2*m.RTT.Seconds() - 5*m.Loss + m.Kbps/1e4 }))
	scores, err := study.Predict([]Contender{Linear(defaults(t))}, 5, 1, nil)
	if err != nil || study.Errors(scores[0], func(service.Service) bool { return true }).RMSE > 1e-6 {
		t.Errorf("a plane gives %v, error %v", scores, err)
	}
}

func TestAGroupIsNeverPredictedFromItself(t *testing.T) {
	study := studyOf(service.VoiceCall, []Rating{{MOS: 1}, {MOS: 1}, {MOS: 5}, {MOS: 5}})
	for i, group := range []string{"a", "a", "b", "b"} {
		study.Opinions[i].Group = group
	}
	if scores, err := study.Predict([]Contender{Baseline()}, 10, 1, nil); err != nil || !slices.Equal(scores[0], []float64{5, 5, 1, 1}) {
		t.Errorf("%v, error %v", scores, err)
	}
}

// conditions returns ratings at a few points, each given alike by forty people.
func conditions(points ...Rating) (ratings []Rating) {
	for _, r := range points {
		for i := range 40 {
			ratings = append(ratings, Rating{r.Metrics, math.Floor(r.MOS + (float64(i)+0.5)/40), 1})
		}
	}
	return ratings
}

func TestStudiesThatCoverLittle(t *testing.T) {
	type expected struct {
		Metrics
		least, most float64
	}
	at := func(rtt time.Duration, loss, kbps, mos float64) Rating {
		return Rating{Metrics{rtt, loss, kbps}, mos, 1}
	}
	for _, test := range []struct {
		name      string
		service   service.Service
		points    []Rating
		elsewhere []expected
	}{
		{"a codec below the default's rate", service.VoiceCall, []Rating{at(0, 0, 32, 4.2), at(0, 0.01, 32, 3.8), at(0, 0.02, 32, 3.3), at(0, 0.05, 32, 2.3)},
			[]expected{{Metrics{0, 0.05, none}, 2.3, 4}, {Metrics{0, 0, 16}, 1, 2.5}}},
		{"people who complained", service.WebBrowsing, []Rating{at(300*ms, 0, none, 2.2), at(450*ms, 0, none, 2), at(600*ms, 0, none, 1.8)},
			[]expected{{Metrics{20 * ms, 0, none}, 4.3, 4.8}}},
		{"a fall across whole grades", service.MeetingVideo, []Rating{at(0, 0, none, 4.5), at(0, 0.005, none, 3), at(0, 0.01, none, 2.6), at(0, 0.02, none, 2.3), at(0, 0.05, none, 2.1)}, nil},
	} {
		for _, method := range Methods() {
			curve, _ := Settings{Method: method}.fit(conditions(test.points...), &defaults(t).Curves[test.service])
			if miss := curve.RMSE(test.points); miss > 0.12 {
				t.Errorf("%s, %s: RMSE %.2f", test.name, method, miss)
			}
			for _, e := range test.elsewhere {
				if got := curve.Score(e.Metrics); got < e.least || got > e.most {
					t.Errorf("%s, %s: %+v scores %.2f", test.name, method, e, got)
				}
			}
		}
	}
}

func TestAStudyReachesItsWorstRating(t *testing.T) {
	var ratings []Rating
	for _, rtt := range append(learn.Sequence[int](200), 400, 800) {
		ratings = append(ratings, Rating{Metrics{time.Duration(rtt) * ms, 0, none}, 4.5 - float64(rtt)/800, 1})
	}
	if curve, _ := (Settings{Method: LeastSquares}).fit(ratings, &defaults(t).Curves[service.OnlineGame]); math.Abs(curve.Score(ratings[201].Metrics)-3.5) > 0.15 {
		t.Errorf("it gives %.2f", curve.Score(ratings[201].Metrics))
	}
}

func TestOneRatersServiceIsTestedByRating(t *testing.T) {
	study := Study{Opinions: []Opinion{{Group: "a"}, {Group: "b"}, {Group: "a", Service: service.Location}, {Group: "a", Service: service.Location}}}
	if lonely := study.Ungroup(); !slices.Equal(lonely, []service.Service{service.Location}) || study.Opinions[0].Group != "a" || study.Opinions[3].Group != "" {
		t.Errorf("%v, leaving %v", lonely, study.Opinions)
	}
}
