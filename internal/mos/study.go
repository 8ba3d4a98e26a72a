package mos

import (
	"cmp"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/qoescope/qoescope/internal/learn"
	"github.com/qoescope/qoescope/internal/learn/tabular"
	"github.com/qoescope/qoescope/internal/service"
	"github.com/qoescope/qoescope/internal/subscriber"
	"github.com/qoescope/qoescope/internal/table"
)

// An Opinion is a rating of a service.
type Opinion struct {
	Rating
	Service service.Service
	// Group keeps opinions in one fold. It is "" for one that stands alone.
	Group string
}

// A Study is people's opinions under known conditions.
type Study struct {
	Names    []string // of its files
	Opinions []Opinion
	// Unrated and Unmeasured count the rows that were left out.
	Unrated, Unmeasured int
}

// NoGroup lets every opinion stand alone.
const NoGroup = tabular.NoGroup

// Read adds a table of conditions with ratings. Rows are grouped by the named column, or else by subscriber.
func (s *Study) Read(src table.Source, group string) error {
	required := append(Columns(), "rating")
	if group != "" && group != NoGroup {
		required = append(required, group)
	}
	rows, err := table.NewReader(src, required...)
	if err != nil {
		return err
	}
	s.Names = append(s.Names, src.Name)
	conditions, ratings, groups := NewRowReader(rows), rows.Column("rating"), rows.Column(cmp.Or(group, "subscriber"))
	for {
		if more, err := rows.Next(); !more {
			return err
		}
		row, err := conditions.Read()
		if err != nil {
			return err
		}
		rating, err := rows.Number(ratings)
		switch rating, err = RatingOf(rows.Text(ratings), rating, err); {
		case err != nil:
			return rows.Errorf(ratings, "%w", err)
		case math.IsNaN(rating):
			s.Unrated++
		case !row.Measured() || row.Service == service.Control:
			s.Unmeasured++
		default:
			s.Opinions = append(s.Opinions, Opinion{Rating{row.Metrics(), rating, 1}, row.Service, groupOf(rows.Text(groups))})
		}
	}
}

func groupOf(cell string) string {
	if table.IsMissing(cell) {
		return ""
	}
	return strings.Clone(subscriber.Canonical(cell))
}

// Ungroup lets the opinions of each service that has only one group stand alone, since it could not be tested otherwise. It returns those services.
func (s *Study) Ungroup() (lonely []service.Service) {
	var first [service.Control]string
	var several [service.Control]bool
	for _, o := range s.Opinions {
		first[o.Service] = cmp.Or(first[o.Service], o.Group)
		several[o.Service] = several[o.Service] || o.Group == "" || o.Group != first[o.Service]
	}
	for i := range s.Opinions {
		if o := &s.Opinions[i]; !several[o.Service] {
			if o.Group = ""; !slices.Contains(lonely, o.Service) {
				lonely = append(lonely, o.Service)
			}
		}
	}
	return lonely
}

// AddAnswers adds a survey's answers, grouped by subscriber unless the group is NoGroup.
func (s *Study) AddAnswers(name string, answers []*Answer, group string) {
	s.Names = append(s.Names, name)
	for _, a := range answers {
		if s.Opinions = append(s.Opinions, a.Opinion); group == NoGroup {
			s.Opinions[len(s.Opinions)-1].Group = ""
		}
	}
}

// Counts returns each service's number of opinions.
func (s *Study) Counts() (counts [service.Control]int) {
	for i := range s.Opinions {
		counts[s.Opinions[i].Service]++
	}
	return counts
}

// byService returns the ratings of some rows.
func (s *Study) byService(rows []int) (ratings [service.Control][]Rating) {
	for kind, n := range s.Counts() {
		ratings[kind] = make([]Rating, 0, n)
	}
	for _, row := range rows {
		o := &s.Opinions[row]
		ratings[o.Service] = append(ratings[o.Service], o.Rating)
	}
	return ratings
}

// Method is a way to fit a curve.
type Method string

// The methods.
const (
	LeastSquares Method = "least-squares"
	CrossEntropy Method = "cross-entropy"
)

// Methods lists them.
func Methods() []Method { return []Method{LeastSquares, CrossEntropy} }

// DefaultFewest is the ratings that a service needs for a curve of its own: about four for each parameter.
const DefaultFewest = 30

// Settings say how to fit.
type Settings struct {
	Method Method
	Epochs int // of CrossEntropy, or 0 for the default
	Fewest int
	Seed   uint64
}

func (s Settings) String() string {
	flags := fmt.Sprintf("--min-ratings %d --seed %d", s.Fewest, s.Seed)
	if s.Epochs > 0 {
		return "--epochs " + strconv.Itoa(s.Epochs) + " " + flags
	}
	return flags
}

// fit needs a rating. It also returns the metrics whose terms were fitted.
func (s Settings) fit(ratings []Rating, prior *Curve) (Curve, Basis) {
	if s.Method == CrossEntropy {
		return refit(ratings, prior, func(p *problem) free { return p.leastEntropy(cmp.Or(s.Epochs, defaultEpochs(len(ratings))), s.Seed) })
	}
	return refit(ratings, prior, (*problem).leastSquares)
}

// A Fit says what became of a service's curve.
type Fit struct {
	Ratings  int
	IsFitted bool
	// Kept are the metrics that the study did not vary, whose terms are the default's.
	Kept Basis
	// RMSE is on ratings that were held out, or NaN.
	RMSE, DefaultRMSE float64
}

// Train refits the default curve of each service that has enough ratings, and scores that by so many folds unless it is 0.
func (s *Study) Train(defaults *Model, settings Settings, folds int, progress learn.Progress) (*Model, []Fit) {
	m, fits := &Model{Curves: defaults.Curves, Requirements: defaults.Requirements}, make([]Fit, service.Control)
	all := s.byService(learn.Sequence[int](len(s.Opinions)))
	learn.Parallel(len(all), func(i int) {
		var varied Basis
		fits[i] = Fit{Ratings: len(all[i]), IsFitted: len(all[i]) >= settings.Fewest, RMSE: math.NaN(), DefaultRMSE: defaults.Curves[i].RMSE(all[i])}
		if fits[i].IsFitted {
			m.Curves[i], varied = settings.fit(all[i], &defaults.Curves[i])
		}
		fits[i].Kept = (1<<Delay | 1<<Loss | 1<<Throughput) &^ varied
	})
	var unseen [][]float64
	if folds > 0 {
		unseen, _ = s.Predict([]Contender{Fitted(defaults, settings)}, folds, settings.Seed, progress) // a study that can't be split gets no score
	}
	d := &m.Description
	d.Method, d.Settings, d.TrainedOn, d.Scores = string(settings.Method), settings.String(), filepath.Base(s.Names[0]), map[string]float64{}
	for kind := range service.Control {
		fit := &fits[kind]
		if fit.IsFitted {
			d.Classes, d.Rows = append(d.Classes, kind.String()), d.Rows+fit.Ratings
		}
		if fit.IsFitted && unseen != nil {
			fit.RMSE = s.Errors(unseen[0], func(other service.Service) bool { return other == kind }).RMSE
			d.Scores["rmse_"+kind.String()] = fit.RMSE
		}
	}
	return m, fits
}
