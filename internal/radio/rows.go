package radio

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/qoescope/qoescope/internal/mos"
	"github.com/qoescope/qoescope/internal/table"
)

// A batch holds rows of one file.
type batch struct {
	*layout
	times      []time.Duration // since 1970
	values     []float64       // a row has one for each place
	lacksDates bool            // its times are of the day
}

func (b *batch) row(i int) []float64 { return b.values[i*len(b.places):][:len(b.places)] }

// A key says whose rows some are. It has a session, a UE or both, and may have a cell.
type key struct{ session, ue, cell string }

// A rowReader reads a run of a file's rows into a batch.
type rowReader struct {
	batch
	*table.Reader
	clock *table.Clock
	order table.DateOrder
	// monthFirst has the other time of each row whose date could be read both ways.
	monthFirst []rowTime
	codes      []map[string]float64 // by place
	doubts     []doubt              // by place
	// Rows are left out if they have values, and no time or no owner.
	timeless, ownerless int
}

type rowTime struct {
	row  int
	time time.Duration
}

// A doubt counts the cells of an unproven column.
type doubt struct {
	numbers, words int
	first          error
}

func (l *layout) newRowReader(r *table.Reader) *rowReader {
	return &rowReader{layout: l, Reader: r, clock: table.NewClock(l.zone), codes: make([]map[string]float64, len(l.places)), doubts: make([]doubt, len(l.places))}
}

// next adds a row to the batch, and returns whose it is. Its text is the reader's own. It reports false at the end, and after an error that is more than one row's.
func (r *rowReader) next() (k key, more bool, err error) {
	for {
		if more, err := r.Next(); !more {
			return k, false, err
		}
		k = key{r.Text(r.session), cmp.Or(r.owner, r.Text(r.ue)), r.Text(r.cell)}
		cell, before := r.Text(r.time), len(r.values)
		if strings.HasPrefix(r.Text(0), "#eof") { // as srsRAN ends a file
			continue
		}
		if err := r.readValues(); err != nil {
			return k, true, err
		}
		if hasOwner := k.session != "" || k.ue != ""; !hasOwner || len(cell) <= len("null") && table.IsMissing(cell) {
			if hasValues := slices.ContainsFunc(r.values[before:], func(v float64) bool { return !math.IsNaN(v) }); hasValues && hasOwner {
				r.timeless++
			} else if hasValues {
				r.ownerless++
			}
			r.values = r.values[:before]
			continue
		}
		at, err := r.readTime(cell)
		r.times = append(r.times, at)
		return k, true, err
	}
}

func (r *rowReader) readValues() error {
	for i := range r.places {
		p := &r.places[i]
		if p.words != nil {
			r.values = append(r.values, r.code(i, r.Text(p.column)))
			continue
		}
		v, err := r.Number(p.column)
		if err != nil || p.isUnproven || p.name == ratingField || math.Abs(v) >= math.MaxInt16 {
			if v, err = r.check(i, v, err); err != nil {
				return err
			}
		}
		r.values = append(r.values, v)
	}
	return nil
}

// check takes what came of reading a cell as a number, where that may not be its value.
func (r *rowReader) check(i int, v float64, err error) (float64, error) {
	p, d := &r.places[i], &r.doubts[i]
	cell := r.Text(p.column)
	switch {
	case err != nil && isVoid(cell) || isSentinel(v) || p.isSmall && slices.Contains([]float64{math.MinInt16, math.MaxInt16, math.MaxUint16}, v):
		return math.NaN(), nil
	case p.name == ratingField:
		if v, err = mos.RatingOf(cell, v, err); err != nil {
			return 0, r.Errorf(p.column, "%w", err)
		}
	case err != nil && p.isUnproven:
		d.words, d.first = d.words+1, cmp.Or(d.first, err)
		return math.NaN(), nil
	case err != nil:
		return 0, fmt.Errorf("%w; to go without the column, name it in --ignore", err)
	case math.Abs(v) > table.Largest:
		return 0, r.Errorf(p.column, "it is over the limit of %g; give the column in a larger unit", table.Largest)
	case !math.IsNaN(v):
		d.numbers++
	}
	return v, nil
}

func (r *rowReader) code(place int, cell string) float64 {
	code, isKnown := r.codes[place][cell]
	if !isKnown {
		if len(r.codes[place])%mostWords == 0 {
			r.codes[place] = map[string]float64{}
		}
		code = r.places[place].words.code(cell)
		r.codes[place][strings.Clone(cell)] = code
	}
	return code
}

// sinceStart reads a count of seconds or milliseconds that is too small to be since 1970.
func sinceStart(count float64, inMs bool) (time.Duration, bool) {
	if inMs {
		count /= 1000
	}
	return time.Duration(math.Round(count*1e6)) * time.Microsecond, math.Abs(count) < 1e8
}

func sinceEpoch(at time.Time) (time.Duration, error) {
	if seconds := at.Unix(); seconds < -1e8 || seconds > 7e9 {
		return 0, fmt.Errorf("the year %d is out of range; give times from 1970 to 2190", at.Year())
	}
	return time.Duration(at.UnixNano()), nil
}

func (r *rowReader) readTime(cell string) (time.Duration, error) {
	colon, date, sinceDate := strings.IndexByte(cell, ':'), "", time.Duration(0)
	if r.date != r.time {
		date = r.Text(r.date)
	}
	switch {
	case colon < 0 && len(date) == len("20260301") && len(cell) == len("120000") && strings.Trim(date+cell, "0123456789") == "":
		cell = date + cell
	case colon < 0 && strings.IndexByte(cell, '_') < 0:
		count, err := r.Number(r.time)
		if at, ok := sinceStart(count, r.countsInMs); ok && err == nil && date == "" {
			return at, nil
		} else if ok && err == nil {
			cell, sinceDate = date, at
		} else if err != nil && table.IsDateAlone(cell) {
			return 0, r.Errorf(r.time, "%q is a whole day; give each row its time of day", cell)
		}
	case colon > len("12") || colon < 0:
	case date != "":
		cell = date + " " + cell
	case r.session < 0 && table.IsClock(cell):
		return 0, r.Errorf(r.time, "%q has no date, so sessions can't be told apart; add a date or a session column", cell)
	default:
		if at, ok := table.ParseClock(cell); ok {
			r.lacksDates = true
			return at, nil
		}
	}
	at, other, ok := r.clock.Read(cell, &r.order, func(cause error) error { return r.Errorf(r.time, "%w", cause) })
	if !ok {
		return 0, r.Errorf(r.time, "%w", table.NotATime(cell))
	}
	since, err := sinceEpoch(at.Add(sinceDate))
	if err != nil {
		return 0, r.Errorf(r.time, "%w", err)
	}
	if !other.IsZero() {
		r.monthFirst = append(r.monthFirst, rowTime{len(r.times), since + other.Sub(at)})
	}
	return since, nil
}
