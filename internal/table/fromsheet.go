package table

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"time"

	"github.com/xuri/excelize/v2"
)

// sheetRows reads the first visible sheet that has anything, with numbers as they are stored and not as they are shown.
func sheetRows(whole []byte) (nextRow, error) {
	book, err := excelize.OpenReader(bytes.NewReader(whole), excelize.Options{UnzipSizeLimit: maxWholeSize, UnzipXMLSizeLimit: maxWholeSize})
	if err != nil {
		return nil, fmt.Errorf("not a readable xlsx workbook (%w); save it as xlsx or CSV, or unzip it", err)
	}
	properties, _ := book.GetWorkbookProps() // without them, dates count from 1900
	for _, sheet := range book.GetSheetList() {
		visible, _ := book.GetSheetVisible(sheet)
		dates, used := dateColumns(book, sheet)
		rows, err := book.Rows(sheet)
		if !visible || !used || err != nil {
			continue
		}
		return func() ([]string, error) {
			if !rows.Next() {
				return nil, cmp.Or(rows.Error(), io.EOF)
			}
			row, err := rows.Columns(excelize.Options{RawCellValue: true})
			for i, cell := range row {
				if days, err := strconv.ParseFloat(cell, 64); err == nil && dates[i] {
					at, _ := excelize.ExcelDateToTime(max(days, 0), properties.Date1904 != nil && *properties.Date1904)
					row[i] = at.Format(time.RFC3339)
				}
			}
			return row, err
		}, nil
	}
	return nil, errors.New("no visible sheet has any cells; put the table on the first")
}

var shownAsDate = regexp.MustCompile(`\d[-/.]\d+[-/.]\d|\d:\d\d|\d[- ]\pL{3,}[- ]\d|^\pL{3}-\d\d$|\pL{3,} \d+, \d`)

// dateColumns finds the columns whose first numbers are shown as dates.
func dateColumns(book *excelize.File, sheet string) (dates map[int]bool, used bool) {
	rows, err := book.Rows(sheet)
	dates = map[int]bool{}
	for n := 0; err == nil && n < maxTitleLines && rows.Next(); n++ {
		var shown []string
		shown, err = rows.Columns()
		for i, cell := range shown {
			if cell != "" { // the last decides, since the first is the header
				dates[i], used = shownAsDate.MatchString(cell), true
			}
		}
	}
	return dates, used
}
