package table

import (
	"encoding/csv"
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
	if isGrouped := grouped().MatchString(cell); isGrouped && strings.ContainsFunc(cell[:last], func(c rune) bool { return c != rune(cell[last]) && (c < '0' || c > '9') && c != '-' && c != '+' }) ||
		!isGrouped && fraction().MatchString(cell) {
		return cell[last]
	}
	return 0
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

// Number returns a cell of the current row, or NaN where it is empty or says that it has no value.
// A percent sign, in the cell or its header, divides it by 100.
func (r *Reader) Number(column int) (float64, error) {
	cell := r.Text(column)
	switch strings.ToLower(cell) {
	case "", "-", "na", "n/a", "#n/a", "nan", "null", "none":
		return math.NaN(), nil
	}
	digits, isPercent := strings.CutSuffix(cell, "%")
	digits = strings.TrimSpace(digits)
	// Only where semicolons separate cells is a point in doubt.
	pointIsDecimal := r.decimal == '.' || r.decimal == 0 && r.csv.Comma != ';'
	value, err := strconv.ParseFloat(digits, 64)
	if err != nil || !pointIsDecimal && strings.Contains(digits, ".") {
		mark := decimalMarkOf(digits)
		if mark == 0 {
			mark = r.decimal
		}
		if mark == 0 && grouped().MatchString(digits) && strings.Count(digits, ".")+strings.Count(digits, ",") == 1 {
			return 0, r.Errorf(column, "%q may be a fraction or thousands; write it without a thousands separator, or with another number of decimals", cell)
		}
		value, err = strconv.ParseFloat(plainNumber(digits, mark), 64)
	}
	if err != nil || math.IsInf(value, 0) || math.IsNaN(value) {
		return 0, r.Errorf(column, "%q is not a number; write digits alone, or leave the cell empty", cell)
	}
	if isPercent || strings.Contains(r.header[column], "%") {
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
