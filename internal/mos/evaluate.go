package mos

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/qoescope/qoescope/internal/learn"
	"github.com/qoescope/qoescope/internal/service"
)

// A Contender is a way to predict ratings.
type Contender struct {
	Name   string
	Epochs int
	// learn takes a service's ratings in the other folds, which may be none, and how many it has in all.
	learn func(s service.Service, training []Rating, all int) func(Metrics) float64
}

// midScale is the guess where there is nothing to go by.
const midScale = 3

func meanOf(ratings []Rating) float64 {
	mean := float64(midScale)
	for i, r := range ratings {
		mean += (r.MOS - mean) / float64(i+1)
	}
	return mean
}

// Baseline answers with each service's mean.
func Baseline() Contender {
	return Contender{Name: "baseline", learn: func(_ service.Service, training []Rating, _ int) func(Metrics) float64 {
		mean := meanOf(training)
		return func(Metrics) float64 { return mean }
	}}
}

// Fixed learns nothing.
func Fixed(name string, m *Model) Contender {
	return Contender{Name: name, learn: func(s service.Service, _ []Rating, _ int) func(Metrics) float64 {
		return func(metrics Metrics) float64 { return m.Rate(s, metrics) }
	}}
}

// Fitted is what Train does.
func Fitted(defaults *Model, settings Settings) Contender {
	return Contender{string(settings.Method), settings.Epochs, func(s service.Service, training []Rating, all int) func(Metrics) float64 {
		curve := defaults.Curves[s]
		if all >= settings.Fewest && len(training) > 0 {
			curve, _ = settings.fit(training, &curve)
		}
		return curve.Score
	}}
}

// Linear is the paper's equation 1: a plane over the three metrics, clamped to the scale.
func Linear(defaults *Model) Contender {
	return Contender{Name: "linear", learn: func(s service.Service, training []Rating, _ int) func(Metrics) float64 {
		values := func(m Metrics) [3]float64 {
			m = defaults.Completed(s, m)
			return [...]float64{m.RTT.Seconds(), m.Loss, m.Kbps / defaults.Curves[s].NeedKbps}
		}
		mean, centre, slopes := fitPlane(training, values)
		return func(m Metrics) float64 {
			score := mean
			for i, v := range values(m) {
				score += slopes[i] * (v - centre[i])
			}
			return onScale(score)
		}
	}}
}

func fitPlane(ratings []Rating, values func(Metrics) [3]float64) (mean float64, centre, slopes [3]float64) {
	const ridge = 1e-9 // gives a metric that never varies the slope 0
	for n, r := range ratings {
		for i, v := range values(r.Metrics) {
			centre[i] += (v - centre[i]) / float64(n+1)
		}
	}
	mean = meanOf(ratings)
	products, targets := [9]float64{0: ridge, 4: ridge, 8: ridge}, [3]float64{}
	for _, r := range ratings {
		row := values(r.Metrics)
		for i := range row {
			targets[i] += (row[i] - centre[i]) * (r.MOS - mean)
			for j := range row {
				products[3*i+j] += (row[i] - centre[i]) * (row[j] - centre[j])
			}
		}
	}
	_ = mat.NewVecDense(3, slopes[:]).SolveVec(mat.NewDense(3, 3, products[:]), mat.NewVecDense(3, targets[:])) // it only warns of a poor condition
	return mean, centre, slopes
}

// Predict returns each contender's score for each opinion, from what it learnt in the other folds.
func (s *Study) Predict(contenders []Contender, folds int, seed uint64, progress learn.Progress) ([][]float64, error) {
	labels, groups, counts := make([]int, len(s.Opinions)), []string(nil), s.Counts()
	isGrouped := slices.ContainsFunc(s.Opinions, func(o Opinion) bool { return o.Group != "" })
	for row, o := range s.Opinions {
		if labels[row] = int(o.Service); isGrouped {
			groups = append(groups, cmp.Or(o.Group, "\n"+strconv.Itoa(row)))
		}
	}
	foldOf := learn.Folds(labels, groups, folds, seed)
	if folds = slices.Max(foldOf) + 1; folds < 2 {
		return nil, fmt.Errorf("%s: it has too few ratings or subscribers to fit on some and test on others; give more, or --group %s", s.Names[0], NoGroup)
	}
	scores := make([][]float64, len(contenders))
	for i := range scores {
		scores[i] = make([]float64, len(s.Opinions))
	}
	learn.Parallel(folds, func(fold int) {
		training, test := learn.Split(foldOf, fold)
		ratings := s.byService(training)
		for i, c := range contenders {
			var learnt [service.Control]func(Metrics) float64
			for _, row := range test {
				o := &s.Opinions[row]
				if learnt[o.Service] == nil {
					learnt[o.Service] = c.learn(o.Service, ratings[o.Service], counts[o.Service])
				}
				scores[i][row] = learnt[o.Service](o.Metrics)
			}
		}
		progress.Add(1 / float64(folds))
	})
	return scores, nil
}

// Errors measure scores against ratings.
type Errors struct {
	Ratings int
	// NRMSE is the paper's equation 15, which is RMSE over the root of their number.
	RMSE, NRMSE float64
	// Correlation is Pearson's, and Bias the mean of score less rating.
	Correlation, Bias float64
}

// Errors takes a score for each opinion, and counts the services that are wanted.
func (s *Study) Errors(scores []float64, wanted func(service.Service) bool) Errors {
	var predicted, rated []float64
	var sum, squares float64
	for row, o := range s.Opinions {
		if miss := scores[row] - o.MOS; wanted(o.Service) {
			predicted, rated, sum, squares = append(predicted, scores[row]), append(rated, o.MOS), sum+miss, squares+miss*miss
		}
	}
	n := float64(len(rated))
	e := Errors{len(rated), math.Sqrt(squares / n), math.Sqrt(squares) / n, math.NaN(), sum / n}
	if n > 1 && slices.Min(predicted) < slices.Max(predicted) && slices.Min(rated) < slices.Max(rated) {
		e.Correlation = stat.Correlation(predicted, rated, nil)
	}
	return e
}

// Curve returns what a contender learns from all the ratings of a service, and those.
func (s *Study) Curve(c Contender, kind service.Service) (curve func(Metrics) float64, ratings []Rating) {
	for _, o := range s.Opinions {
		if o.Service == kind {
			ratings = append(ratings, o.Rating)
		}
	}
	return c.learn(kind, ratings, len(ratings)), ratings
}
