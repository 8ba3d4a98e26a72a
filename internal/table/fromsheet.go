package table

import (
	"archive/zip"
	"bufio"
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/xuri/excelize/v2"
	"golang.org/x/net/html/charset"
)

const unreadableBook = "not a readable xlsx workbook (%w); save it as xlsx or CSV, or unzip it"

var errLongCell = fmt.Errorf("a cell is over the limit of %d MiB; shorten it", maxRowSize>>20)

// checkParts unpacks a workbook without keeping it, since excelize takes a damaged or malformed part for a shorter one, and holds a cell of any size.
func checkParts(whole []byte) error {
	archive, err := zip.NewReader(bytes.NewReader(whole), int64(len(whole)))
	if err != nil {
		return err
	}
	left := uint64(maxWholeSize)
	for _, part := range archive.File {
		if part.UncompressedSize64 > left {
			return errTooLarge
		}
		left -= part.UncompressedSize64
	}
	for _, part := range archive.File {
		if strings.HasSuffix(part.Name, ".xml") {
			if err := checkPart(part, checkLengths); err != nil {
				return err
			}
		}
		if strings.HasPrefix(part.Name, "xl/worksheets/") && strings.HasSuffix(part.Name, ".xml") {
			if err := checkPart(part, checkSyntax); err != nil {
				return fmt.Errorf("%q: %w", part.Name, err)
			}
		}
	}
	return nil
}

func checkPart(part *zip.File, check func(io.Reader) error) error {
	in, err := part.Open()
	if err != nil {
		return err
	}
	defer func() { _ = in.Close() }() // it was only read
	return check(in)
}

func checkSyntax(in io.Reader) error {
	const deepest = 100
	decoder := xml.NewDecoder(in)
	decoder.CharsetReader = charset.NewReaderLabel
	for depth := 0; depth <= deepest; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		switch token.(type) {
		case xml.StartElement:
			depth++
		case xml.EndElement:
			depth--
		}
	}
	return fmt.Errorf("its XML nests deeper than the limit of %d", deepest)
}

func checkLengths(in io.Reader) error {
	text := bufio.NewScanner(in)
	text.Buffer(nil, maxRowSize)
	text.Split(func(data []byte, _ bool) (int, []byte, error) { return bytes.LastIndexByte(data, '<') + 1, nil, nil })
	if text.Scan(); errors.Is(text.Err(), bufio.ErrTooLong) { // with no tokens, it reads to the end
		return errLongCell
	}
	return text.Err()
}

// sheetRows reads the first visible sheet that has anything, with numbers as they are stored and not as they are shown.
func sheetRows(whole []byte) (NextRow, error) {
	if err := checkParts(whole); errors.Is(err, errTooLarge) || errors.Is(err, errLongCell) {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf(unreadableBook, err)
	}
	book, err := excelize.OpenReader(bytes.NewReader(whole), excelize.Options{UnzipSizeLimit: maxWholeSize, UnzipXMLSizeLimit: maxWholeSize})
	if err != nil {
		return nil, fmt.Errorf(unreadableBook, err)
	}
	properties, _ := book.GetWorkbookProps() // without them, dates count from 1900
	for _, sheet := range book.GetSheetList() {
		visible, _ := book.GetSheetVisible(sheet)
		samples, hasDecimalCommas := shownCells(book, sheet)
		rows, err := book.Rows(sheet)
		if !visible || len(samples) == 0 || err != nil {
			continue
		}
		line := 0
		return func() ([]string, error) {
			if line++; !rows.Next() {
				if rows.Error() != nil {
					return nil, fmt.Errorf(unreadableBook, rows.Error())
				}
				return nil, io.EOF
			}
			row, err := rows.Columns(excelize.Options{RawCellValue: true})
			if err != nil {
				return nil, fmt.Errorf(unreadableBook, err)
			}
			for i, cell := range row {
				// One other column proves nothing, since it may hold lists such as "1,3".
				if (hasDecimalCommas[i] || len(hasDecimalCommas) > 1) && isInDoubt(cell) && isText(book, sheet, line, i) {
					row[i] = plainNumber(cell, ',')
					continue
				}
				number, err := strconv.ParseFloat(cell, 64)
				switch shown := samples[i]; {
				case err != nil:
				case shown == "TRUE" || shown == "FALSE":
					row[i] = strconv.FormatBool(number != 0)
				case strings.HasSuffix(shown, "%"): // so that a percent sign in the header doesn't divide it again
					row[i] = strconv.FormatFloat(100*number, 'g', 15, 64) + "%"
				case shownAsDate.MatchString(shown):
					at, _ := excelize.ExcelDateToTime(max(number, 0), properties.Date1904 != nil && *properties.Date1904)
					row[i] = at.Format(zoneless)
				}
			}
			return row, nil
		}, nil
	}
	return nil, errors.New("no visible sheet has any cells; put the table on the first")
}

// isText tells a number that was typed as text from a stored one. It loads the whole sheet.
func isText(book *excelize.File, sheet string, line, column int) bool {
	name, _ := excelize.CoordinatesToCellName(column+1, line) // the cell was just read
	kind, _ := book.GetCellType(sheet, name)
	return kind == excelize.CellTypeSharedString || kind == excelize.CellTypeInlineString
}

// zoneless writes the times of formats that keep a clock and no zone.
const zoneless = "2006-01-02T15:04:05.999999999"

var shownAsDate = regexp.MustCompile(`\d[-/.]\d+[-/.]\d|\d[- ]\pL{3,}[- ]\d|^\pL{3}-\d\d$|\pL{3,} \d+, \d`)

// shownCells returns how each column shows a number, since only that tells a date or a truth from a count. It has "" for other columns in use.
// It also says in which columns some text is a number with a decimal comma.
func shownCells(book *excelize.File, sheet string) (samples map[int]string, hasDecimalCommas map[int]bool) {
	samples, hasDecimalCommas = map[int]string{}, map[int]bool{}
	formatted, err := book.Rows(sheet)
	stored, storedErr := book.Rows(sheet)
	for n := 0; err == nil && storedErr == nil && n < 2*maxTitleLines && formatted.Next() && stored.Next(); n++ {
		var shown, raw []string
		shown, err = formatted.Columns()
		raw, storedErr = stored.Columns(excelize.Options{RawCellValue: true})
		for i, cell := range raw[:min(len(raw), len(shown))] {
			if decimalMarkOf(cell) == ',' {
				hasDecimalCommas[i] = true
			}
			if _, err := strconv.ParseFloat(cell, 64); err == nil {
				samples[i] = shown[i]
			} else if _, used := samples[i]; cell != "" && !used {
				samples[i] = ""
			}
		}
	}
	return samples, hasDecimalCommas
}
