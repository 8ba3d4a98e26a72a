package table

import (
	"encoding/csv"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

var (
	// grouped matches whole digits in threes, as "25,000", "1.234,5" and "1 234".
	grouped = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^[-+]?[1-9]\d{0,2}(?:(?:,\d{3})+(?:\.\d+)?|(?:\.\d{3})+(?:,\d+)?|(?:[ '’\x{a0}\x{202f}]\d{3})+(?:[.,]\d+)?)$`)
	})
	fraction = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[-+]?\d*[.,]\d+(?:[eE][-+]?\d+)?$`) })
)

// decimalMarkOf returns the decimal mark that a cell proves, or 0. "1.234" proves none.
func decimalMarkOf(cell string) byte {
	cell = strings.TrimSpace(strings.TrimSuffix(cell, "%"))
	last := strings.LastIndexAny(cell, ".,")
	if last < 0 {
		return 0
	}
	if strings.Count(cell, cell[last:last+1]) > 1 && grouped().MatchString(cell) && !isAddress(cell) { // only thousands repeat
		return '.' + ',' - cell[last]
	}
	if isGrouped := grouped().MatchString(cell); isGrouped && strings.ContainsFunc(cell[:last], func(c rune) bool { return c != rune(cell[last]) && (c < '0' || c > '9') && c != '-' && c != '+' }) ||
		!isGrouped && fraction().MatchString(cell) {
		return cell[last]
	}
	return 0
}

// isInDoubt reports whether a cell's only mark may be a fraction's or thousands', as in "1.234".
func isInDoubt(cell string) bool {
	return strings.Count(cell, ".")+strings.Count(cell, ",") == 1 && grouped().MatchString(cell) && decimalMarkOf(cell) == 0
}

// findDecimalMark returns the mark that the first rows agree on, or 0.
func findDecimalMark(sample *csv.Reader) (mark byte) {
	const rows = 200
	for range rows {
		row, err := sample.Read()
		if err != nil {
			break
		}
		for _, cell := range row {
			if found := decimalMarkOf(cell); found != 0 && mark != 0 && found != mark {
				return 0
			} else if found != 0 {
				mark = found
			}
		}
	}
	return mark
}

var missing = math.NaN()

// IsMissing reports whether a cell says that it has no value.
func IsMissing(cell string) bool {
	switch strings.ToLower(cell) {
	case "", "-", "—", "?", "n/a", "#n/a", "nan", "null", `\n`:
		return true
	}
	return false
}

// isMissingNumber also takes words that may be values among other words.
func isMissingNumber(cell string) bool {
	return IsMissing(cell) || strings.EqualFold(cell, "na") || strings.EqualFold(cell, "none")
}

// plainDecimal reads the sign, digits and point that most cells have. It is exact, since both sides of its division are.
func plainDecimal(cell string) (value float64, ok bool) {
	var digits uint64
	point, sign := -1, 1.0
	if len(cell) > 1 && cell[0] == '-' {
		cell, sign = cell[1:], -1
	}
	for i := range len(cell) {
		if c := cell[i] - '0'; c <= 9 {
			digits = 10*digits + uint64(c)
		} else if cell[i] == '.' && point < 0 {
			point = i
		} else {
			return 0, false
		}
	}
	if point < 0 {
		return sign * float64(digits), len(cell) > 0 && len(cell) <= 15
	}
	return sign * float64(digits) / math.Pow10(len(cell)-1-point), len(cell) > 1 && len(cell) <= 19 && digits < 1<<53
}

func (l *layout) number(cell string, column int) (float64, error) {
	if value, ok := plainDecimal(cell); ok && (l.decimal == '.' || strings.IndexByte(cell, '.') < 0) && !l.percent[column] {
		return value, nil
	}
	if (cell == "" || cell[len(cell)-1]-'0' > 9) && isMissingNumber(cell) {
		return missing, nil
	}
	digits, isPercent := strings.CutSuffix(cell, "%")
	digits = strings.Replace(strings.TrimSpace(digits), "−", "-", 1)
	// Only where semicolons separate cells is a point in doubt.
	pointIsDecimal := l.decimal == '.' || l.decimal == 0 && l.separator != ';'
	value, err := strconv.ParseFloat(digits, 64)
	if err != nil || !pointIsDecimal && strings.Contains(digits, ".") {
		mark := decimalMarkOf(digits)
		if mark == 0 {
			mark = l.decimal
		}
		if mark == 0 && isInDoubt(digits) {
			return 0, fmt.Errorf("%q may be a fraction or thousands; write it without a thousands separator, or with another number of decimals", cell)
		}
		value, err = strconv.ParseFloat(plainNumber(digits, mark), 64)
	}
	if err != nil || math.IsInf(value, 0) || math.IsNaN(value) {
		return 0, fmt.Errorf("%q is not a number; write digits alone, or leave the cell empty", cell)
	}
	if isPercent || l.percent[column] {
		value /= 100
	}
	return value, nil
}

// plainNumber rewrites digits with a decimal point and no grouping.
func plainNumber(digits string, mark byte) string {
	isGrouped := grouped().MatchString(digits)
	return strings.Map(func(c rune) rune {
		switch {
		case c == rune(mark):
			return '.'
		case isGrouped && (c < '0' || c > '9') && c != '-':
			return -1
		}
		return c
	}, digits)
}
