package table

import (
	"bytes"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// Kind is the type of a column's values.
type Kind uint8

// The kinds of column.
const (
	TextKind Kind = iota
	IntegerKind
	NumberKind
	TimeKind
	TruthKind
)

// A Column describes one column of a result.
type Column struct {
	Name string
	Kind Kind
	// Decimals is how many the table format shows of a number; 0 shows them all.
	Decimals int
	// Detail leaves the column out of a table on a terminal, so that its rows fit.
	Detail bool
	// Right aligns text as numbers are.
	Right bool
}

// A Cell is a value of its column's kind. The zero Cell is empty.
type Cell struct {
	text   string
	bits   uint64
	filled bool
	style  Style
}

// Text returns a cell that is empty for "".
func Text(s string) Cell { return Cell{text: s, filled: s != ""} }

// Integer returns a cell that holds a count.
func Integer(n uint64) Cell { return Cell{bits: n, filled: true} }

// Truth returns a cell that holds true or false.
func Truth(holds bool) Cell {
	if holds {
		return Integer(1)
	}
	return Integer(0)
}

// Number returns a cell that is empty for NaN.
func Number(v float64) Cell {
	return Cell{bits: math.Float64bits(v), filled: !math.IsNaN(v) && !math.IsInf(v, 0)}
}

// Rounded is Number, to some decimals.
func Rounded(v float64, decimals int) Cell {
	if math.IsNaN(v) {
		return Cell{}
	}
	scale := math.Pow10(decimals)
	return Number(math.Round(v*scale) / scale)
}

// Time returns a cell that holds t to the microsecond.
func Time(t time.Time) Cell { return Cell{bits: uint64(t.UnixMicro()), filled: true} }

// IsEmpty reports whether the cell has no value.
func (c Cell) IsEmpty() bool { return !c.filled }

// Text returns that of a cell of text.
func (c Cell) Text() string { return c.text }

// Float returns the value of any other kind of cell, or NaN. A time is in microseconds since 1970.
func (c Cell) Float(kind Kind) float64 {
	switch {
	case !c.filled || kind == TextKind:
		return math.NaN()
	case kind == NumberKind:
		return c.number()
	}
	return float64(int64(c.bits))
}

func (c Cell) number() float64 { return math.Float64frombits(c.bits) }

// appendValue appends a filled cell that is neither text nor a time.
func (c Cell) appendValue(b []byte, kind Kind) []byte {
	switch kind {
	case IntegerKind:
		return strconv.AppendUint(b, c.bits, 10)
	case TruthKind:
		return strconv.AppendBool(b, c.bits != 0)
	}
	return appendNumber(b, c.number())
}

// A minute keeps the text that the times in it share, since a column's next time is most often in the same one.
type minute struct {
	start int64 // microseconds
	text  []byte
}

// appendTime always gives six decimals, so that times sort as text.
func (m *minute) appendTime(b []byte, c Cell) []byte {
	if t := int64(c.bits); m.text == nil || uint64(t-m.start) >= 60e6 {
		start := time.UnixMicro(t).UTC().Truncate(time.Minute)
		m.start, m.text = start.UnixMicro(), start.AppendFormat(m.text[:0], time.RFC3339)
		m.text = m.text[:len(m.text)-len("00Z")]
	}
	past := uint64(int64(c.bits) - m.start)
	return append(appendMillionths(append(append(b, m.text...), '0'+byte(past/1e7), '0'+byte(past/1e6%10)), past%1e6), 'Z')
}

// appendNumber is strconv.AppendFloat with the fewest digits, and faster for the rounded values that results hold.
func appendNumber(b []byte, v float64) []byte {
	millionths := math.RoundToEven(v * 1e6)
	if !(v >= 0 && v < 1e9 && millionths/1e6 == v) {
		return strconv.AppendFloat(b, v, 'f', -1, 64)
	}
	b = strconv.AppendUint(b, uint64(millionths)/1e6, 10)
	if fraction := uint64(millionths) % 1e6; fraction > 0 {
		return bytes.TrimRight(appendMillionths(b, fraction), "0")
	}
	return b
}

func appendMillionths(b []byte, n uint64) []byte {
	point := len(b)
	b = strconv.AppendUint(b, 1e6+n, 10)
	b[point] = '.'
	return b
}

// Printable replaces what a terminal would obey rather than show.
func Printable(s string) string {
	return strings.Map(func(c rune) rune {
		if unicode.IsControl(c) || unicode.Is(unicode.Bidi_Control, c) {
			return unicode.ReplacementChar
		}
		return c
	}, s)
}
