package quantity

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/qoescope/qoescope/internal/testenv"
)

const refused = -1

func TestDurations(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"90s": 90 * time.Second, "1h30m": 90 * time.Minute, "14d": 336 * time.Hour, "0.5d": 12 * time.Hour, "0": 0,
		"": refused, "14": refused, "d": refused, "-1d": refused, "-5m": refused, "1h2d": refused, "36501d": refused, "2562047d": refused,
	} {
		var d Duration
		if err := d.UnmarshalText([]byte(text)); (err != nil) != (want == refused) || err == nil && d.Duration != want {
			t.Errorf("%q gives %v and %v, want %v", text, d.Duration, err, want)
		}
	}
}

func TestADurationReadsAsItWasWritten(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		unit := rapid.SampledFrom([]time.Duration{time.Millisecond, time.Second, time.Minute, time.Hour, Day}).Draw(t, "unit")
		written, read := Duration{time.Duration(rapid.IntRange(0, 36500).Draw(t, "count")) * unit}, Duration{}
		if err := read.UnmarshalText([]byte(written.String())); err != nil || read != written {
			t.Fatalf("%v comes back as %v: %v", written, read, err)
		}
	})
}

func TestSizes(t *testing.T) {
	for text, want := range map[string]Size{"500MB": 500e6, "20GiB": 20 << 30, "1.5 kib": 1536, "7B": 7, "": refused, "1024": refused, "-1GB": refused, "2EiB": refused, "large": refused} {
		var s Size
		if err := s.UnmarshalText([]byte(text)); (err != nil) != (want == refused) || err == nil && s != want {
			t.Errorf("%q gives %d and %v, want %d", text, s, err, want)
		}
	}
}
