package kqi

import (
	"fmt"
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/stat"

	"github.com/qoescope/qoescope/internal/learn"
)

// A Measure is one of a test day's scores.
type Measure int

// The measures. As in the paper, the F1s count good as positive.
const (
	HammingLoss Measure = iota
	MacroF1
	MicroF1
	InstanceF1
	BadPrecision
	BadRecall
	Brier
	Calibration // the mean gap between risk and outcome, over ten bands of risk
	DelayError  // the median, in ms
	Training
	Predicting
	MeasureCount
)

func (m Measure) String() string {
	return [...]string{"hamming_loss", "macro_f1", "micro_f1", "instance_f1", "bad_precision", "bad_recall", "brier", "calibration_error", "median_error_ms", "train_s", "predict_s"}[m]
}

// A TestDay is a model's results on the day after its window. A score with nothing to count is NaN.
type TestDay struct {
	Day     Day
	Samples int
	Scores  [MeasureCount]float64
}

// A Result is some settings' test days.
type Result struct {
	Settings
	Days []TestDay
}

// Mean returns a measure's mean and standard deviation over the days that have it.
func (r *Result) Mean(m Measure) (mean, deviation float64) {
	values := []float64{}
	for _, day := range r.Days {
		if !math.IsNaN(day.Scores[m]) {
			values = append(values, day.Scores[m])
		}
	}
	if len(values) == 0 {
		return math.NaN(), math.NaN()
	}
	return stat.MeanStdDev(values, nil)
}

// outcomeCounts are by whether a label is bad, and then whether it was called so.
type outcomeCounts [2][2]float64

func (c *outcomeCounts) all() float64 { return c[0][0] + c[0][1] + c[1][0] + c[1][1] }

// goodF1 is 1 where nothing is good and nothing was called so.
func (c *outcomeCounts) goodF1() float64 {
	if c[1][1] == c.all() {
		return 1
	}
	return 2 * c[0][0] / (2*c[0][0] + c[0][1] + c[1][0])
}

func score(truth []learn.Labels, delays learn.Matrix, p *Predictions) (s [MeasureCount]float64) {
	var all outcomeCounts
	var bands [10]float64
	var misses []float32
	byLabel, rows := make([]outcomeCounts, delays.Columns), 0.0
	for row, labels := range truth {
		var own outcomeCounts
		for label, risk := range p.Risks.Row(row) {
			if _, isKnown := labels.Of(label); !isKnown || isMissing(risk) {
				continue
			}
			is, called := labels.Has>>label&1, min(int(math.Ceil(float64(2*risk)))/2, 1)
			all[is][called], own[is][called], byLabel[label][is][called] = all[is][called]+1, own[is][called]+1, byLabel[label][is][called]+1
			gap := float64(risk) - float64(is)
			s[Brier] += gap * gap
			bands[min(int(risk*float32(len(bands))), len(bands)-1)] += gap
			if miss := p.Delays.Row(row)[label] - delays.Row(row)[label]; !isMissing(miss) {
				misses = append(misses, max(miss, -miss))
			}
		}
		if own.all() > 0 {
			s[InstanceF1], rows = s[InstanceF1]+own.goodF1(), rows+1
		}
	}
	byLabel = slices.DeleteFunc(byLabel, func(c outcomeCounts) bool { return c.all() == 0 })
	for _, c := range byLabel {
		s[MacroF1] += c.goodF1()
	}
	for _, gap := range bands {
		s[Calibration] += math.Abs(gap)
	}
	slices.Sort(misses)
	n := all.all()
	return [MeasureCount]float64{
		HammingLoss: (all[0][1] + all[1][0]) / n, MacroF1: s[MacroF1] / float64(len(byLabel)), MicroF1: all.goodF1() * n / n, InstanceF1: s[InstanceF1] / rows,
		BadPrecision: all[1][1] / (all[0][1] + all[1][1]), BadRecall: all[1][1] / (all[1][0] + all[1][1]),
		Brier: s[Brier] / n, Calibration: s[Calibration] / n, DelayError: float64(learn.Quantile(misses, 0.5)) * n / n,
	}
}

// eachDay takes days together only while their windows are small, since a large one keeps the cores busy and its copies would fill memory.
func (s *Samples) eachDay(days int, job func(i int)) {
	const mostAtOnce = 50_000
	if len(s.Rows) <= mostAtOnce {
		learn.Parallel(days, job)
		return
	}
	for i := range days {
		job(i)
	}
}

// Evaluate slides each window over the test days, or over so many of the last unless that is 0.
func (s *Samples) Evaluate(all []Settings, thresholds Thresholds, last int, progress learn.Progress) ([]Result, error) {
	results := make([]Result, len(all))
	for i, settings := range all {
		if results[i].Days != nil { // it shares an earlier one's window
			continue
		}
		days := s.testDays(settings.Window, last)
		if days == nil {
			return nil, fmt.Errorf("%s: no day has %d samples in the %d days before it; give samples of two days or more, or a longer --window", s.Name, FewestInWindow, settings.Window)
		}
		var alike []*Result
		for j := range all {
			if all[j].Window == settings.Window {
				results[j], alike = Result{all[j], make([]TestDay, len(days))}, append(alike, &results[j])
			}
		}
		s.eachDay(len(days), func(at int) {
			w, test := s.window(s.between(days[at]-Day(settings.Window), days[at]-1), thresholds), s.between(days[at], days[at])
			points, delays := w.encode(s.contexts.Slice(test.from, test.to)), s.delays.Slice(test.from, test.to)
			for _, r := range alike {
				began := time.Now()
				model := w.train(&r.Settings)
				trained := time.Now()
				predictions := model.predict(points)
				took := time.Since(trained)
				r.Days[at] = TestDay{days[at], test.size(), score(labelsOf(delays, w.thresholds), delays, predictions)}
				r.Days[at].Scores[Training], r.Days[at].Scores[Predicting] = trained.Sub(began).Seconds(), took.Seconds()
				progress.Add(1 / float64(len(days)*len(all)))
			}
		})
	}
	return results, nil
}
