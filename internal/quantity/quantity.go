// Package quantity reads and writes lengths of time and sizes as people do.
package quantity

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// Day is 24 hours.
const Day = 24 * time.Hour

// A Duration is written like 90s, 5m, 12h or 14d.
type Duration struct{ time.Duration }

// UnmarshalText takes none below zero, and none over a century.
func (d *Duration) UnmarshalText(text []byte) (err error) {
	const longest = 100 * 365 * Day
	number, isDays := strings.CutSuffix(string(text), "d")
	if !isDays {
		d.Duration, err = time.ParseDuration(number)
	} else if d.Duration, err = time.ParseDuration(number + "h"); strings.Trim(number, "0123456789.") != "" || d.Duration > longest/24 {
		err = strconv.ErrRange
	} else {
		d.Duration *= 24
	}
	if err != nil || d.Duration < 0 || d.Duration > longest {
		return fmt.Errorf("%q is not a length of time; write it like 30s, 5m, 12h or 14d", text)
	}
	return nil
}

func (d Duration) String() string {
	for i, unit := range []time.Duration{Day, time.Hour, time.Minute} {
		if d.Duration > 0 && d.Duration%unit == 0 {
			return fmt.Sprintf("%d%c", d.Duration/unit, "dhm"[i])
		}
	}
	return d.Duration.String()
}

// MarshalText is String.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// A Size is bytes, written like 500MB or 20GiB.
type Size int64

// UnmarshalText needs a unit, since a bare number is rarely meant as bytes.
func (s *Size) UnmarshalText(text []byte) error {
	bytes, err := humanize.ParseBytes(string(text))
	if *s = Size(bytes); err != nil || bytes > 1<<60 || strings.Trim(string(text), "0123456789., ") == "" {
		return fmt.Errorf("%q is not a size; write it like 500MB or 20GiB", text)
	}
	return nil
}

func (s Size) String() string { return humanize.IBytes(uint64(s)) }

// Scaled writes a value with a decimal prefix from 1000 on, to three digits at most.
func Scaled(value float64, unit string) string {
	const prefixes = "kMGTP"
	if value < 999.5 {
		return fmt.Sprintf("%.0f %s", value, unit)
	}
	i := 0
	for value /= 1000; value >= 999.5 && i < len(prefixes)-1; i++ {
		value /= 1000
	}
	if value < 99.95 {
		return fmt.Sprintf("%.1f %c%s", value, prefixes[i], unit)
	}
	return fmt.Sprintf("%.0f %c%s", value, prefixes[i], unit)
}
