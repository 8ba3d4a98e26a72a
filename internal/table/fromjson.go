package table

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"
)

// jsonRows reads objects, in an array or one after another. A key that an object lacks is an empty cell.
func jsonRows(whole []byte) (nextRow, error) {
	if !utf8.Valid(whole) {
		return nil, errors.New("not UTF-8 text; " + useEncoding)
	}
	in, rows, columns := json.NewDecoder(bytes.NewReader(whole)), [][]string{nil}, map[string]int{}
	isArray := bytes.TrimSpace(whole)[0] == '['
	if isArray {
		_, _ = in.Token() // it was just seen
	}
	var err error
	for err == nil && in.More() {
		var row []string
		err = readObject(in, func(key, value string) {
			if _, known := columns[key]; !known {
				columns[key], rows[0] = len(rows[0]), append(rows[0], key)
			}
			row = append(row, make([]string, len(rows[0])-len(row))...)
			row[columns[key]] = value
		})
		if len(rows[0]) > maxColumns {
			return nil, errTooWide
		}
		rows = append(rows, row)
	}
	if err == nil && isArray {
		_, err = in.Token()
	}
	if err == nil && len(bytes.TrimSpace(whole[in.InputOffset():])) > 0 {
		err = errors.New("there is more after the rows")
	}
	if err != nil {
		return nil, fmt.Errorf("row %d: %w; each row must be a whole JSON object", len(rows)-1, err)
	}
	if len(rows) == 2 && !slices.ContainsFunc(rows[1], func(cell string) bool { return !strings.HasPrefix(cell, "{") && !strings.HasPrefix(cell, "[") }) {
		return nil, errors.New(`it has an object for each column, and not for each row; in pandas, write it with orient="records"`)
	}
	return func() (row []string, err error) {
		if len(rows) == 0 {
			return nil, io.EOF
		}
		row, rows = rows[0], rows[1:]
		return row, nil
	}, nil
}

func readObject(in *json.Decoder, set func(key, value string)) error {
	if start, err := in.Token(); err != nil || start != json.Delim('{') {
		return errors.New("not an object")
	}
	for in.More() {
		var raw json.RawMessage
		key, err := in.Token()
		if err == nil {
			err = in.Decode(&raw)
		}
		value := ""
		if err == nil && (raw[0] == '"' || raw[0] == 'n') {
			err = json.Unmarshal(raw, &value)
		} else {
			value = string(raw)
		}
		if err != nil {
			return err
		}
		set(fmt.Sprint(key), value)
	}
	_, err := in.Token()
	return err
}
