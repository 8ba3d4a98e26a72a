package table

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

var (
	plainDates      = []string{"2006-1-2", "2006/1/2", "2006.1.2", "2.1.2006", "2 Jan 2006", "2 January 2006", "2-Jan-2006", "2-Jan-06", "Jan 2, 2006", "January 2, 2006", "2006年1月2日", "20060102"}
	dayFirstDates   = []string{"2/1/2006", "2-1-2006", "2/1/06"}
	monthFirstDates = []string{"1/2/2006", "1-2-2006", "1/2/06"}
	clocks          = []string{"T15:04:05Z07:00", " 15:04:05", "", "T15:04:05", " 15:04", "T15:04", " 3:04:05 PM", " 3:04 PM"}
	// spelling finds a comma before the clock, and a zone in any of its forms at the end.
	spelling = regexp.MustCompile(`(?i)^(.*?),?([ T]\d\d?:[\d:.]+)\s*([AP]M)?\s*(?:(Z|UTC|GMT)|(?:UTC|GMT)?([-+])(\d\d?):?(\d\d)?)?$`)
)

// A timeReader tries the last layout that fitted first.
type timeReader struct {
	dates      []string
	zone       *time.Location
	last       string
	wasInDoubt bool // a date had its day or its month first
}

// sinceEpoch reads seconds, or their thousandths, millionths or billionths. From 1973 to 2286 their digits tell which.
func sinceEpoch(cell string) (time.Time, bool) {
	count, err := strconv.ParseFloat(strings.Replace(cell, ",", ".", 1), 64)
	for perSecond := 1.0; err == nil && perSecond <= 1e9; perSecond *= 1000 {
		if seconds := count / perSecond; seconds >= 1e8 && seconds < 1e10 {
			return time.UnixMicro(int64(math.Round(seconds * 1e6))).UTC(), true
		}
	}
	return time.Time{}, false
}

func (r *timeReader) read(cell string) (time.Time, bool) {
	if at, err := time.ParseInLocation(r.last, cell, r.zone); err == nil && r.last != "" {
		return at, true
	}
	zone, respelt := r.zone, cell
	if m := spelling.FindStringSubmatch(strings.ReplaceAll(cell, "\u202f", " ")); m != nil {
		hours, _ := strconv.Atoi(m[5] + m[6]) // a part that is absent is 0
		minutes, _ := strconv.Atoi(m[5] + m[7])
		if respelt = strings.TrimSpace(m[1] + strings.ToUpper(m[2]+" "+m[3])); m[4]+m[5] != "" {
			zone = time.FixedZone("", 60*(60*hours+minutes))
		}
	}
	if at, err := time.ParseInLocation(r.last, respelt, zone); err == nil && r.last != "" {
		return at, true
	}
	for i, date := range r.dates {
		for _, clock := range clocks {
			text := respelt
			if strings.HasSuffix(clock, "Z07:00") { // the commonest of all, which then needs no respelling
				text = cell
			}
			if at, err := time.ParseInLocation(date+clock, text, zone); err == nil {
				r.last, r.wasInDoubt = date+clock, r.wasInDoubt || i >= len(plainDates)
				return at, true
			}
		}
	}
	return time.Time{}, false
}

// IsDateAlone reports whether a cell is a date without a time of day.
func IsDateAlone(cell string) bool { return !strings.Contains(cell, ":") && isTime(cell) }

func isTime(cell string) bool {
	if len(cell) < len("1/2/06") || !strings.ContainsAny(cell[len(cell)-4:], "0123456789MCZ") || isAddress(cell) {
		return false
	}
	_, ok := (&timeReader{dates: slices.Concat(plainDates, dayFirstDates, monthFirstDates), zone: time.UTC}).read(cell)
	return ok
}

// Times reads a column, in a zone where it names none. A missing time is the zero one. Whether 1/2 has the day first must show in some row.
func (t *Table) Times(column int, zone *time.Location) ([]time.Time, error) {
	var readings [2][]time.Time
	for order, dates := range [][]string{dayFirstDates, monthFirstDates} {
		reader := timeReader{dates: slices.Concat(plainDates, dates), zone: zone}
		for row := range t.rows {
			at, ok := sinceEpoch(t.Text(row, column))
			if !ok {
				at, ok = reader.read(t.Text(row, column))
			}
			if !ok && !isMissingNumber(t.Text(row, column)) {
				break
			}
			readings[order] = append(readings[order], at)
		}
		if order == 0 && len(readings[0]) == t.Rows() && !reader.wasInDoubt {
			return readings[0], nil
		}
	}
	longer := slices.MaxFunc(readings[:], func(a, b []time.Time) int { return len(a) - len(b) })
	if row := len(longer); row < t.Rows() {
		return nil, t.Errorf(row, column, "%q is not a time; write it like 2026-03-01 12:00:00", t.Text(row, column))
	}
	if len(readings[0]) == len(readings[1]) {
		for row := range longer {
			if !readings[0][row].Equal(readings[1][row]) {
				return nil, t.Errorf(row, column, "%q may have the day or the month first; write dates like 2026-03-01", t.Text(row, column))
			}
		}
	}
	return longer, nil
}

// ParseClock reads a time of day.
func ParseClock(cell string) (sinceMidnight time.Duration, ok bool) {
	for _, layout := range []string{"15:04:05", "15:04", "3:04:05PM", "3:04PM"} {
		if at, err := time.Parse(layout, strings.ToUpper(strings.ReplaceAll(cell, " ", ""))); err == nil {
			return at.Sub(at.Truncate(24 * time.Hour)), true
		}
	}
	return 0, false
}

// IsClock reports whether a cell is a time of day without a date.
func IsClock(cell string) bool {
	_, ok := ParseClock(cell)
	return ok
}
