package report

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/qoescope/qoescope/internal/mos"
	"github.com/qoescope/qoescope/internal/quantity"
)

// A Unit writes a value.
type Unit func(float64) string

// Missing stands for what was not measured.
const Missing = "–"

// Of also takes NaN.
func (u Unit) Of(v float64) string {
	if isGap(v) {
		return Missing
	}
	return u(v)
}

// rough keeps three digits, and all of a whole part.
func rough(v float64) string {
	if math.Abs(v) >= 99.95 {
		return humanize.Comma(int64(math.Round(v)))
	} else if math.Abs(v) < 1e-4 {
		return strconv.FormatFloat(v, 'g', 3, 64)
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(v, 'g', 3, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

// The units. A score is never rounded up into a better grade, so that 3.96 is not shown as a 4.0 that is only fair.
var (
	Number Unit = rough
	Score  Unit = func(v float64) string {
		if GradeOf(v+0.05) != GradeOf(v+1e-9) {
			v = math.Floor(v*10) / 10
		}
		return fmt.Sprintf("%.1f", v)
	}
	Milliseconds Unit = func(v float64) string { return rough(v) + " ms" }
	Share        Unit = func(v float64) string { return rough(math.Round(v*1e4)/100) + "%" }
	Bytes        Unit = func(v float64) string { return quantity.Scaled(v, "B") }
	Rate         Unit = func(v float64) string { return quantity.Scaled(v, "bit/s") }
	Kbps         Unit = func(v float64) string { return Rate(1000 * v) }
	Seconds      Unit = func(v float64) string {
		switch {
		case v < 120:
			return rough(v) + " s"
		case v < 2*3600:
			return rough(math.Round(v/60)) + " min"
		}
		return rough(math.Round(v/360)/10) + " h"
	}
)

// Decimals writes so many.
func Decimals(n int) Unit {
	return func(v float64) string { return strconv.FormatFloat(v, 'f', n, 64) }
}

// A Grade is shown by a shape, beside its colour.
type Grade string

// The grades.
const (
	Ungraded Grade = ""
	Good     Grade = "good"
	Fair     Grade = "fair"
	Poor     Grade = "poor"
)

// GradeOf takes a MOS, or NaN.
func GradeOf(score float64) Grade {
	switch {
	case score >= mos.Good:
		return Good
	case score >= mos.Poor:
		return Fair
	case score < mos.Poor:
		return Poor
	}
	return Ungraded
}

// Words makes a name of ours, such as a service's, fit for a sentence.
func Words(name string) string {
	return strings.NewReplacer("on_demand", "on-demand", "_", " ").Replace(name)
}

// Capitalised takes our own words, which are ASCII.
func Capitalised(words string) string {
	return strings.ToUpper(words[:min(len(words), 1)]) + words[min(len(words), 1):]
}

// Moment writes a time to the minute, with its year unless that is this one.
func Moment(t time.Time, zone *time.Location) string {
	if t = t.In(cmp.Or(zone, time.UTC)); t.Year() != time.Now().Year() {
		return t.Format("2 Jan 2006 15:04")
	}
	return t.Format("Mon 2 Jan 15:04")
}
