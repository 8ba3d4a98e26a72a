package table

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

// readRows returns each row's name and rate, as "name=rate ".
func readRows(in io.Reader) (string, error) {
	rows, err := NewReader(Source{Name: "t.csv", In: in}, "name", "rate_kbps")
	if err != nil {
		return "", err
	}
	var got strings.Builder
	for {
		if more, err := rows.Next(); !more {
			return got.String(), err
		}
		rate, err := rows.Number(rows.Column("rate_kbps"))
		if err != nil {
			return "", err
		}
		fmt.Fprintf(&got, "%s=%v ", rows.Text(rows.Column("name")), rate)
	}
}

const clean = "name,rate_kbps\nZoë,1234.5\nb,0.25\nc,\n"

func utf16(text string) string {
	encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	return encoded
}

var savedForms = map[string]string{
	"clean":                        clean,
	"Macintosh":                    strings.ReplaceAll(clean, "\n", "\r"),
	"Windows":                      "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
	"Excel's Unicode text":         utf16(strings.ReplaceAll(clean, ",", "\t")),
	"semicolons and commas":        "name;rate_kbps\nZoë;1234,5\nb;0,25\nc;\n",
	"grouped with points":          "name;rate_kbps\nZoë;1.234,5\nb;0,25\nc;n/a\n",
	"grouped with commas":          "name,rate_kbps\nZoë,\"1,234.50\"\nb,25%\nc,-\n",
	"grouped with spaces":          "name|rate_kbps\nZoë|1\u00a0234,5\nb|2.5E-1\nc\n",
	"a title and empty rows":       "Rates, \"final\" version\nsep=,\n\n" + strings.ReplaceAll(clean, "\n", "\n,\n\n"),
	"other case, order and extras": "Note, Rate (kbps) ,NAME,,\nx, 1234.5 , Zoë ,,\ny,0.25,b,,\nz,,c,,\n",
	"percent in the header":        "name,rate_kbps (%)\nZoë,123450\nb,25%\nc,\n",
	"padded with NULs":             "name,rate_kbps\nZoë\x00\x00,1234.5\x00\nb \x00,0.25\nc,\x00\n",
	"the longest title":            strings.Repeat("A title\n", maxTitleLines) + clean,
	"two files joined":             "name,rate_kbps\nZoë,1234.5\nname,rate_kbps\nb,0.25\nc,",
}

func TestTablesAsPeopleSaveThem(t *testing.T) {
	for name, text := range savedForms {
		if got, err := readRows(strings.NewReader(text)); err != nil || got != "Zoë=1234.5 b=0.25 c=NaN " {
			t.Errorf("%s: %q, error %v", name, got, err)
		}
	}
}

func TestRefusals(t *testing.T) {
	const header = "name,rate_kbps\n"
	for text, want := range map[string]string{
		"":                              "t.csv: no column name or rate_kbps",
		"name,speed\n":                  "t.csv: no column rate_kbps",
		"name,rate_kbps,Name\n":         "t.csv: line 1, column name: there are two columns",
		"Title\n" + header + "a,fast\n": `t.csv: line 3, column rate_kbps: "fast" is not a number`,
		header + "a,inf\n":              `t.csv: line 2, column rate_kbps: "inf" is not a number`,
		"name;rate_kbps\na;1.234\n":     `t.csv: line 2, column rate_kbps: "1.234" may be a fraction or thousands`,
		header + "a,\"1,234\"\n":        `t.csv: line 2, column rate_kbps: "1,234" may be a fraction or thousands`,
		header + "a,1,5\n":              "t.csv: line 2: 3 cells, but the header has 2",
		header + "\"a,1\nb,2\n":         "t.csv: line 2: ",
		header + "Zo\xeb,1\n":           "t.csv: line 2, column name: not UTF-8",
		"PK\x03\x04\x00\x00":            "t.csv: not a readable xlsx",
		header + "\"" + strings.Repeat("x", maxRowSize+sampleSize): "t.csv: a row is over the limit of 16 MiB",
	} {
		if _, err := readRows(strings.NewReader(text)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("error %v, want %s", err, want)
		}
	}
}

func FuzzReader(f *testing.F) {
	for _, text := range savedForms {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := readRows(strings.NewReader(text)); err != nil && !strings.HasPrefix(err.Error(), "t.csv: ") {
			t.Errorf("%q doesn't name the file", err)
		}
	})
}
