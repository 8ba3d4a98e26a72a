package table

import (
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

// Number returns a cell that is empty for NaN.
func Number(v float64) Cell {
	return Cell{bits: math.Float64bits(v), filled: !math.IsNaN(v) && !math.IsInf(v, 0)}
}

// Rounded is Number, to some decimals.
func Rounded(v float64, decimals int) Cell {
	scale := math.Pow10(decimals)
	return Number(math.Round(v*scale) / scale)
}

// Time returns a cell that holds t to the microsecond.
func Time(t time.Time) Cell { return Cell{bits: uint64(t.UnixMicro()), filled: true} }

func (c Cell) number() float64 { return math.Float64frombits(c.bits) }

// appendValue appends a filled cell that is not text.
func (c Cell) appendValue(b []byte, kind Kind) []byte {
	switch kind {
	case IntegerKind:
		return strconv.AppendUint(b, c.bits, 10)
	case NumberKind:
		return strconv.AppendFloat(b, c.number(), 'f', -1, 64)
	}
	// Always six decimals, so that times sort as text. The layout that says so is three times slower.
	t := time.UnixMicro(int64(c.bits)).UTC()
	b = t.AppendFormat(b, time.RFC3339)
	zone := len(b) - 1
	b = strconv.AppendInt(b[:zone], int64(1e6+t.Nanosecond()/1e3), 10)
	b[zone] = '.'
	return append(b, 'Z')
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
