package radio

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/qoescope/qoescope/internal/learn/tabular"
	"github.com/qoescope/qoescope/internal/mos"
	"github.com/qoescope/qoescope/internal/table"
)

// A sheet is a table with a row for each session: of ratings, of features, or of both. A column that it lacks is -1.
type sheet struct {
	*table.Table
	session, ue, start, end, time, duration, rating int
	// context are the columns to learn from.
	context []int
	// isEstimated says that its ratings are this program's scores.
	isEstimated bool
}

var (
	startName     = regexp.MustCompile(`^((session|time|ts)_)?(start(ed)?|begin|from)_?(time|timestamp|ts|at|s|utc|_)*$`)
	endName       = regexp.MustCompile(`^((session|time|ts)_)?(end(ed)?|stop|to|until|finish)_?(time|timestamp|ts|at|s|utc|_)*$`)
	durationNames = []string{"duration_s", "duration", "length_s"}
	// remarkNames are columns of a survey that no session has before it is rated.
	remarkNames = []string{"samples", LevelsColumn, "lacks", "rater", "player", "participant", "tester", "comment", "comments", "note", "notes", "remarks"}
)

func (o *Options) sheetRoles() *tabular.Roles {
	heads := slices.Concat(sessionNames, ueNames, rntiNames, vagueNames, durationNames, timeNames, ratingNames, remarkNames, []string{o.Session, o.UE, o.Rating})
	return &tabular.Roles{Ignore: append(heads, o.Ignore...), Nominal: o.Nominal, Numeric: o.Numeric}
}

func isBound(column string) bool {
	return startName.MatchString(plainName(column)) || endName.MatchString(plainName(column))
}

func (o *Options) loadSheet(r *table.Reader) (*table.Table, error) {
	roles := o.sheetRoles()
	return r.Load(func(column string) bool { return isBound(column) || roles.IsText(column) && !isStatistic(column) })
}

func (o *Options) newSheet(t *table.Table) (*sheet, error) {
	var header []string
	for _, c := range t.Columns {
		header = append(header, c.Name)
	}
	either := func(given string, usual ...[]string) int { // the counters' name for it, or a usual one
		return find(header, "", append([][]string{{cmp.Or(given, usual[0][0])}}, usual...)...)
	}
	named := func(pattern *regexp.Regexp) int {
		return slices.IndexFunc(header, func(name string) bool { return pattern.MatchString(plainName(name)) })
	}
	s := &sheet{
		Table: t, session: either(o.Session, sessionNames), ue: either(o.UE, ueNames, rntiNames, vagueNames), rating: find(header, o.Rating, ratingNames),
		start: named(startName), end: named(endName), time: find(header, "", timeNames), duration: find(header, "", durationNames),
	}
	isOurs := t.Column("basis") >= 0 || t.Column("qoo") >= 0 || t.Column("prediction") >= 0
	if s.isEstimated = isOurs && s.rating >= 0 && strings.HasPrefix(plainName(header[s.rating]), "mos"); s.isEstimated {
		return s, nil // its other columns are what the score was computed from
	}
	s.isEstimated = s.rating >= 0 && s.rating == t.Column(estimatedColumn)
	roles := o.sheetRoles()
	for _, names := range []*[]string{&roles.Ignore, &roles.Nominal, &roles.Numeric} {
		*names = slices.DeleteFunc(slices.Clone(*names), func(name string) bool { return name == "" || t.Column(name) < 0 })
	}
	columns, err := roles.Sort(t)
	if errors.Is(err, tabular.ErrNoFeatures) {
		err = nil
	}
	s.context = slices.DeleteFunc(columns.Features, func(i int) bool {
		return (isBound(header[i]) || isLabel(header[i]) && !tabular.IsIdentifier(header[i])) && !tabular.Named(slices.Concat(o.Nominal, o.Numeric), header[i])
	})
	slices.Sort(s.context)
	return s, err
}

// splitFeature takes a name apart, or returns no statistic.
func splitFeature(name string) (counter, statistic string) {
	name = plainName(name)
	for _, statistic := range statistics {
		if counter, ok := strings.CutSuffix(name, "_"+statistic); ok {
			return counter, statistic
		}
	}
	return name, ""
}

func isStatistic(column string) bool {
	_, statistic := splitFeature(column)
	return statistic != ""
}

func (s *sheet) text(row, column int) string {
	if column < 0 || table.IsMissing(s.Text(row, column)) {
		return ""
	}
	return s.Text(row, column)
}

// ratingOf returns NaN for a row without one.
func (s *sheet) ratingOf(row int) (float64, error) {
	if s.rating < 0 {
		return math.NaN(), nil
	}
	number, err := s.Number(row, s.rating)
	if number, err = mos.RatingOf(s.Text(row, s.rating), number, err); err != nil {
		return 0, s.Errorf(row, s.rating, "%w", err)
	}
	return number, nil
}

// times reads a column as the counters' times are read. One that is missing is zero.
func (s *sheet) times(column int, zone *time.Location) ([]time.Time, error) {
	times := make([]time.Time, s.Rows())
	for row := 0; row < len(times) && column >= 0; row++ {
		count, err := s.Number(row, column)
		if since, ok := sinceStart(count, false); ok && err == nil {
			times[row] = timeAt(since)
		} else if err != nil || !math.IsNaN(count) {
			s.addDates(column)
			return s.Times(column, zone)
		}
	}
	return times, nil
}

// addDates puts each row's date before a time of day.
func (s *sheet) addDates(column int) {
	date, cells := s.Column("date"), make([]string, s.Rows())
	if date < 0 || date == column {
		return
	}
	for row := range cells {
		if cells[row] = s.Text(row, column); table.IsClock(cells[row]) {
			cells[row] = s.Text(row, date) + " " + cells[row]
		}
	}
	s.SetTexts(s.Columns[column].Name, cells)
}

// readDescribed takes a table without times for one of features.
func (g *Log) readDescribed(r *table.Reader) error {
	t, err := g.loadSheet(r)
	if err != nil {
		return err
	} else if g.described != nil {
		return g.described.Append(t)
	}
	g.described = &sheet{Table: t}
	return nil
}

func (g *Log) listDescribed() error {
	s, err := g.newSheet(g.described.Table)
	if err != nil {
		return err
	}
	starts, startErr := s.times(s.start, g.Zone)
	ends, endErr := s.times(s.end, g.Zone)
	if err := cmp.Or(startErr, endErr); err != nil {
		return err
	}
	hasFeatures := s.rating >= 0 && s.session < 0 || slices.ContainsFunc(s.context, func(i int) bool { return isStatistic(s.Columns[i].Name) })
	seen, samples := map[key]bool{}, s.Column("samples")
	for row := range s.Rows() {
		k := key{session: s.text(row, s.session), ue: s.text(row, s.ue)}
		if seen[k] && (k.session != "" || !hasFeatures && !g.isFixed) && s.start < 0 {
			return errNoTime(s.Name)
		}
		seen[k] = true
		one := Session{Name: cmp.Or(k.session, strconv.Itoa(row+1)), UE: k.ue, Start: starts[row], End: ends[row], describedAt: row, ratedAt: -1}
		one.Samples, _ = strconv.Atoi(s.text(row, samples)) // it is only handed on
		if one.Rating, err = s.ratingOf(row); err != nil {
			return err
		}
		one.whole = one.Name
		g.Sessions = append(g.Sessions, one)
	}
	if g.described, g.fields = s, nil; s.Rows() == 0 || len(s.context) == 0 {
		return fmt.Errorf("%s: it has no times, and no features; give a row for each session and second, with a time and counters", s.Name)
	}
	if levels := s.Column(LevelsColumn); levels >= 0 {
		if err := g.SetLevels(strings.Fields(s.Text(0, levels))); err != nil {
			return s.Errorf(0, levels, "%w", err)
		}
	}
	g.Notes = append(g.Notes, fmt.Sprintf("%s: it has no times, so its rows are %d sessions, with %d features", s.Name, s.Rows(), len(s.context)))
	return nil
}
