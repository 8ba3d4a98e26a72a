package table

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// Of those that fit equally, the first is least likely to be part of a cell.
const separators = "\t;|,"

func newCSV(in io.Reader, separator rune) *csv.Reader {
	reader := csv.NewReader(in)
	reader.Comma, reader.FieldsPerRecord, reader.ReuseRecord = separator, -1, true
	reader.TrimLeadingSpace = separator != '\t'
	return reader
}

// A candidate is a line that may be the header.
type candidate struct {
	separator    rune
	offset, line int
	cells        []string
}

func candidates(sample string, separator rune) (all []candidate) {
	offset := 0
	for line := range strings.Lines(sample) {
		var cells []string
		if strings.TrimSpace(line) != "" {
			cells, _ = newCSV(strings.NewReader(sample[offset:]), separator).Read() // a title need not be CSV
		}
		if all, offset = append(all, candidate{separator, offset, len(all), cells}), offset+len(line); len(all) > maxTitleLines {
			break
		}
	}
	return all
}

// hasLateHeader reports whether a table of several columns starts somewhat past the longest title.
func hasLateHeader(sample string, find func(text string) (candidate, error)) bool {
	const searched = 10 * maxTitleLines
	lines := strings.SplitAfterN(sample, "\n", searched+1)
	for first := maxTitleLines + 1; first < min(len(lines), searched); first += maxTitleLines {
		if header, err := find(strings.Join(lines[first:], "")); err == nil && len(header.cells) > 1 {
			return true
		}
	}
	return false
}

// headerWith finds the first line with all the required columns.
func headerWith(sample, separators string, required []string) (candidate, error) {
	missing := required
	for _, separator := range separators {
		for _, c := range candidates(sample, separator) {
			absent := slices.DeleteFunc(slices.Clone(required), func(column string) bool { return slices.ContainsFunc(c.cells, matcher(column)) })
			if len(absent) == 0 {
				return c, nil
			}
			if len(absent) < len(missing) {
				missing = absent
			}
		}
	}
	return candidate{}, fmt.Errorf("no column %s; the table needs a header line with %s", strings.Join(missing, " or "), strings.Join(required, ","))
}

// headerByShape takes the separator that gives most lines one width.
func headerByShape(sample, separators string) (header candidate, err error) {
	var best [2]int // how many lines have a width, and the width
	for _, separator := range separators {
		lines, widths := candidates(sample, separator), map[int]int{}
		for _, c := range lines {
			if !isBlank(c.cells) {
				widths[len(c.cells)]++
			}
		}
		var usual [2]int
		for width, n := range widths {
			if usual[1] <= 1 && width > usual[1] || width > 1 && cmp.Or(n-usual[0], width-usual[1]) > 0 {
				usual = [2]int{n, width}
			}
		}
		if i := fullestBeforeNumbers(lines, usual[1]); i >= 0 && (best[1] <= 1 && usual[1] > best[1] || usual[1] > 1 && usual[0] > best[0]) {
			header, best = lines[i], usual
		}
	}
	if header.cells == nil {
		return header, errors.New("it holds no table; give a header line and then a row for each case")
	}
	if len(header.cells) == 1 && strings.Contains(strings.TrimSpace(header.cells[0]), "  ") {
		return header, errors.New("its columns are lined up with spaces, which is for people; write it with --format csv")
	}
	if !slices.ContainsFunc(header.cells, func(cell string) bool { return !isNumber(cell) && cell != "" }) {
		return header, fmt.Errorf("line %d: it has numbers where the columns' names should be; add a header line", header.line+1)
	}
	return header, nil
}

func isNumber(cell string) bool {
	_, err := strconv.ParseFloat(cell, 64)
	return err == nil
}

// fullestBeforeNumbers tells a header from the titles above it, which fill fewer cells, and from the rows below, which hold numbers.
func fullestBeforeNumbers(lines []candidate, width int) (best int) {
	most := 0
	for _, c := range lines {
		most = max(most, min(filled(c.cells), width))
	}
	best = -1
	for i, c := range lines {
		if len(c.cells) < width || 2*filled(c.cells) <= most {
			continue
		}
		if best >= 0 && (slices.ContainsFunc(c.cells, isNumber) || filled(lines[best].cells) >= most-1 && lines[best].cells[0] == "") {
			break
		}
		startsNumbers := i > 0 && isBlank(lines[i-1].cells) && i+1 < len(lines) && slices.ContainsFunc(lines[i+1].cells, isNumber) // as a header does after a block of titles
		if best < 0 || filled(c.cells) > filled(lines[best].cells) || filled(c.cells) == filled(lines[best].cells) && startsNumbers && i > best+2 {
			best = i
		}
	}
	return best
}

func filled(cells []string) (n int) {
	for _, cell := range cells {
		if strings.TrimSpace(cell) != "" {
			n++
		}
	}
	return n
}

func isBlank(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return strings.TrimSpace(cell) != "" })
}

// Fold reduces a name to its letters and digits in lower case, so that "RTT (ms)" equals "rtt_ms".
func Fold(name string) string {
	return strings.Map(func(c rune) rune {
		if unicode.IsLetter(c) || unicode.IsDigit(c) {
			return unicode.ToLower(c)
		}
		return -1
	}, norm.NFKC.String(name))
}

func matcher(column string) func(string) bool {
	column = Fold(column)
	return func(cell string) bool { return Fold(cell) == column }
}
