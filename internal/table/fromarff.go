package table

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// An arff reads Weka's format, dense or sparse.
type arff struct {
	lines    *bufio.Scanner
	line     int
	defaults []string // what a sparse row leaves out
}

const arffWord = `'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"`

var (
	arffAttribute = regexp.MustCompile(`^(?i:@attribute)\s+(` + arffWord + `|[^\s{]+)\s*(.+)$`)
	arffValue     = regexp.MustCompile(arffWord + `|%.*|[^\s,{}%]+`)
	arffEscape    = strings.NewReplacer(`\\`, `\`, `\'`, `'`, `\"`, `"`, `\%`, `%`, `\n`, "\n", `\t`, "\t")
)

func arffValues(text string) (values []string) {
	for _, word := range arffValue.FindAllString(text, -1) {
		switch {
		case word[0] == '%':
		case word == "?":
			values = append(values, "")
		case len(word) > 1 && (word[0] == '\'' || word[0] == '"'):
			values = append(values, arffEscape.Replace(word[1:len(word)-1]))
		default:
			values = append(values, word)
		}
	}
	return values
}

func convertARFF(in io.Reader) (*stream, error) {
	a, nominal := &arff{lines: bufio.NewScanner(in)}, map[string]bool{}
	a.lines.Buffer(nil, maxRowSize)
	var header []string
	for a.lines.Scan() {
		if a.line++; len(header) > maxColumns {
			return nil, errTooWide
		} else if a.line-len(header) > maxEmptyRows {
			return nil, errEmptyRows
		}
		text := strings.TrimSpace(a.lines.Text())
		if strings.HasPrefix(strings.ToLower(text), "@data") && header != nil {
			next := func() (row []string, err error) {
				if row, header = header, nil; row == nil {
					return a.next()
				}
				return row, nil
			}
			return &stream{Reader: buffered(&converter{next: next}), unit: "line", skipped: a.line - 1, converted: true, nominal: nominal}, nil
		}
		if parts := arffAttribute.FindStringSubmatch(text); parts != nil {
			name, first := strings.Join(arffValues(parts[1]), " "), "0"
			if values := arffValues(parts[2]); parts[2][0] == '{' && len(values) > 0 {
				first, nominal[name] = values[0], true
			}
			header, a.defaults = append(header, name), append(a.defaults, first)
		}
	}
	return nil, cmp.Or(a.err(), fmt.Errorf("line %d: it ends before its data; an ARFF file needs @attribute lines and then @data", a.line))
}

func (a *arff) err() error {
	if errors.Is(a.lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("line %d: %w", a.line+1, errLongRow)
	}
	return a.lines.Err()
}

func (a *arff) next() ([]string, error) {
	if !a.lines.Scan() {
		return nil, cmp.Or(a.err(), io.EOF)
	}
	a.line++
	text := strings.TrimSpace(a.lines.Text())
	values := arffValues(text)
	if !strings.HasPrefix(text, "{") {
		if len(values) != 0 && len(values) != len(a.defaults) {
			return nil, fmt.Errorf("line %d: %d values for %d attributes; write ? for one that is missing, and quote one with spaces", a.line, len(values), len(a.defaults))
		}
		return values, nil
	}
	row := slices.Clone(a.defaults)
	for pair := range slices.Chunk(values, 2) {
		i, err := strconv.Atoi(pair[0])
		if err != nil || i < 0 || i >= len(row) || len(pair) < 2 {
			return nil, fmt.Errorf("line %d: %q is not an attribute's number with a value; write a sparse row like {0 1.5, 3 yes}", a.line, pair[0])
		}
		row[i] = pair[1]
	}
	return row, nil
}
