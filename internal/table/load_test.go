package table

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/xuri/excelize/v2"
	"golang.org/x/text/encoding/charmap"
	"pgregory.net/rapid"

	"github.com/qoescope/qoescope/internal/testenv"
)

func load(text string) (*Table, error) {
	return Load(Source{Name: "t", In: strings.NewReader(text)}, func(column string) bool { return column == "id" })
}

// summarise gives the columns who, gb and day.
func summarise(t *Table, err error) string {
	if err != nil {
		return err.Error()
	}
	days, err := t.Times(t.Column("day"), time.UTC)
	if err != nil {
		return err.Error()
	}
	text := fmt.Sprint(t.Columns[t.Column("gb")].Kind == NumberKind, t.Columns[t.Column("day")].Kind == TimeKind)
	for row := range t.Rows() {
		text += fmt.Sprintf(" %s|%s|%s", t.Text(row, t.Column("who")), t.Text(row, t.Column("gb")), days[row].Format(time.DateOnly))
	}
	return text
}

const (
	users        = "who,gb,day\n\"Zoë, A\",1234.5,2026-03-01\nb,,2026-03-14\n"
	usersSummary = "true true Zoë, A|1234.5|2026-03-01 b||2026-03-14"
)

var march1, march14 = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC), time.Date(2026, 3, 14, 0, 0, 0, 0, time.UTC)

// otherFormats are written by libraries, whose errors would show as unreadable files.
func otherFormats() map[string]string {
	var zipped, columnar bytes.Buffer
	out := gzip.NewWriter(&zipped)
	_, _ = out.Write([]byte(users))
	_ = out.Close()

	type user struct {
		Who string    `parquet:"who"`
		GB  int64     `parquet:"gb,optional,decimal(1:9)"`
		Day time.Time `parquet:"day,timestamp(millisecond)"`
	}
	_ = parquet.Write(&columnar, []user{{"Zoë, A", 12345, march1}, {"b", 0, march14}})

	book := excelize.NewFile()
	_, _ = book.NewSheet("Data") // after an empty one
	for cell, value := range map[string]any{"A1": "March", "A3": "who", "B3": "gb", "C3": "day", "A4": "Zoë, A", "B4": 1234.5, "C4": march1, "A5": "b", "C5": march14} {
		_ = book.SetCellValue("Data", cell, value)
	}
	rounded, _ := book.NewStyle(&excelize.Style{NumFmt: 3})
	_ = book.SetCellStyle("Data", "B4", "B4", rounded)
	sheet, _ := book.WriteToBuffer()

	const attributes = "% users\n@RELATION u\n@attribute who {'Zoë, A', b}\n@attribute 'gb' real\n@attribute day date\n@data\n"
	return map[string]string{
		"CSV": users, "gzip": zipped.String(), "Parquet": columnar.String(), "xlsx": sheet.String(),
		"JSON Lines":                `{"who":"Zoë, A","gb":1234.5,"day":"2026-03-01"}` + "\n\n" + `{"day":"2026-03-14","who":"b"}`,
		"JSON":                      `[{"who":"Zoë, A","gb":"1234.5","day":"2026-03-01"}, {"who":"b","gb":null,"day":"2026-03-14"}]`,
		"ARFF":                      attributes + "'Zoë, A', 1234.5, 2026-03-01\n% more\nb,?,2026-03-14\n",
		"sparse ARFF":               attributes + "{1 1234.5, 2 2026-03-01}\n{0 b, 1 ?, 2 2026-03-14}\n",
		"German, with a total":      "Bericht, März;;\n\nWho;GB;Day\nZoë, A;1.234,5;01.03.2026\n;;\nb;n/a;14.03.2026\nTotal;1.234,5;\n",
		"American, with tabs":       "day\twho\tgb\n3/1/2026 12:00 AM\tZoë, A\t1,234.50\n3/14/2026 12:00 AM\tb\t\n",
		"blank columns, and a note": "By:,Ann,,,,,\n,,,,who,gb,day\n,,,,\"Zoë, A\",1234.5,2026-03-01\n,,,,b,,2026-03-14\n",
		"a block of titles":         "Report,March,North\nBy,Ann,Today\n\n" + users,
		"a total, then a note":      users + "All (2),1234.5,\n\nSource: billing\n",
		"British, with an index":    ",who,gb,day\n0,\"Zoë, A\",1234.5,01/03/2026\n1,b,NA,14/03/2026\n",
	}
}

func TestFormats(t *testing.T) {
	for name, file := range otherFormats() {
		if got := summarise(load(file)); got != usersSummary {
			t.Errorf("%s: %s", name, got)
		}
	}
	western, _ := charmap.Windows1252.NewEncoder().String(users)
	if got := summarise(Load(Source{In: strings.NewReader(western), Encoding: charmap.Windows1252}, func(string) bool { return false })); got != usersSummary {
		t.Errorf("Windows-1252: %s", got)
	}
}

func TestLoadRefusals(t *testing.T) {
	const header, row = "who,gb,day\n", "a,1,2026-03-01\n"
	for text, want := range map[string]string{
		"":                                                 "t: it holds no table",
		"1,2,3\n4,5,6\n":                                   "t: line 1: it has numbers where the columns' names should be",
		"gb,GB\n1,2\n":                                     "t: there are two columns named GB",
		header + "Zo\xeb,1,\n":                             "t: line 2, column who: not UTF-8 text; name its encoding with --encoding",
		header + row + row + "a,many,\n":                   `t: line 4, column gb: "many" is not a number`,
		header + "a,5 GB,\nb,7 GB,\n":                      `t: line 2, column gb: "5 GB" is not a number`,
		header + "a,5.5GB,\nb,1:30:00,\n":                  `t: line 2, column gb: "5.5GB" is not a number`,
		header + "a,88.7-,\nb,91.2-,\n":                    `t: line 2, column gb: "88.7-" is not a number`,
		"who  gb\na     1\n":                               "t: its columns are lined up with spaces",
		`{"gb":{"0":1,"1":2}}`:                             "t: it has an object for each column",
		header + "a,1e30,\n":                               "t: line 2, column gb: it is over the limit",
		header + "a,1,1/2/2026\n":                          `t: line 2, column day: "1/2/2026" may have the day or the month first`,
		header + row + row + "a,1,soon\n":                  `t: line 4, column day: "soon" is not a time`,
		`{"gb":1}` + "\n" + `{"gb":`:                       "t: row 2: ",
		`{"gb":1}{"gb":1}{"gb":"x"}`:                       `t: row 3, column gb: "x" is not a number`,
		"@relation u\n@attribute gb real\n@data\n1\n1,2\n": "t: line 5: 2 values for 1 attributes",
		otherFormats()["gzip"][:40]:                        "t: it is cut off",
		"PAR1 and nothing more":                            "t: not a readable Parquet file",
		header + strings.Repeat("\"a\nb\",1,\n", 300_000) + "a,x,\n":  `t: line 600002, column gb: "x" is not a number`,
		header + strings.Repeat("a,,\n", 99_999) + "a,1,\na,2,\na,x,": `t: line 100003, column gb: "x" is not a number`,
	} {
		if got := summarise(load(text)); !strings.HasPrefix(got, want) {
			t.Errorf("%.200s, want %s", got, want)
		}
	}
}

func TestCellsMeanTheSameInEveryFormat(t *testing.T) {
	book := excelize.NewFile()
	_ = book.SetSheetRow("Sheet1", "A1", &[]string{"used %", "capped", "kb"})
	_ = book.SetSheetRow("Sheet1", "A2", &[]any{0.125, true, 283819})
	percent, _ := book.NewStyle(&excelize.Style{NumFmt: 9})
	_ = book.SetCellStyle("Sheet1", "A2", "A2", percent)
	sheet, _ := book.WriteToBuffer()
	for _, file := range []string{sheet.String(), "used %\tcapped\tkb\n12,5\ttrue\t283.819\n", "used\tcapped\tkb\n12,5%\ttrue\t283.819\n1\tfalse\t1.669.750\n",
		"used %,capped,kb\n12.5,true,\"283,819\"\n1,false,\"1,669,750\"\n"} {
		got, err := load(file)
		if err != nil || got.Text(0, 0)+" "+got.Text(0, 1)+" "+got.Text(0, 2) != "0.125 true 283819" {
			t.Errorf("%.30q: %+v, error %v", file, got, err)
		}
	}
}

func TestNumbersThatASheetHoldsAsText(t *testing.T) {
	for want, row := range map[string][]any{
		"221.5 0.5 2967 1.234 2.967": {"221,5", "0,5", "2.967", 1.234, "2,967"},
		"1.3 0.5 2.967 1.234 2967":   {"1,3", "0.5", "2.967", 1.234, "2,967"},
	} {
		book := excelize.NewFile()
		_ = book.SetSheetRow("Sheet1", "A2", &[]string{"a", "b", "c", "d", "e"})
		_ = book.SetSheetRow("Sheet1", "A4", &row)
		sheet, _ := book.WriteToBuffer()
		if got, err := load(sheet.String()); err != nil || fmt.Sprint(got.Numbers(0)) != "["+want+"]" {
			t.Errorf("%v: %+v, error %v", row, got, err)
		}
	}
}

func TestARefusalSaysWhichSheetWasRead(t *testing.T) {
	if _, err := readRows(strings.NewReader(otherFormats()["xlsx"])); !strings.HasSuffix(fmt.Sprint(err), "on the first visible sheet that has cells") {
		t.Errorf("error %v", err)
	}
}

func TestHalves(t *testing.T) {
	if got := fmt.Sprint(half(0x3c00), half(0xc100), half(0x7bff), half(1)); got != "1 -2.5 65504 5.960464477539063e-08" {
		t.Error(got)
	}
}

func TestLargeTableKeepsItsOrder(t *testing.T) {
	text := []byte("id,n\n")
	for i := range 200_000 {
		text = fmt.Appendf(text, "\"00%d\n\",%d\n", i, i)
	}
	loaded, err := load(string(text))
	if err != nil || loaded.Rows() != 200_000 {
		t.Fatalf("error %v", err)
	}
	for i := range loaded.Rows() {
		if loaded.Text(i, 0) != fmt.Sprint("00", i) || loaded.Numbers(i)[1] != float64(i) {
			t.Fatalf("row %d is %q, %v", i, loaded.Text(i, 0), loaded.Numbers(i)[1])
		}
	}
}

func TestPlainDecimalsAreReadAsStrconvDoes(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		cell := rapid.StringMatching(`\d{0,12}\.?\d{0,12}`).Draw(t, "cell")
		want, err := strconv.ParseFloat(cell, 64)
		if got, ok := plainDecimal(cell); ok && (err != nil || got != want) {
			t.Fatalf("%v, want %v", got, want)
		}
	})
}

func FuzzLoad(f *testing.F) {
	for name, file := range otherFormats() {
		if name != "Parquet" && name != "xlsx" { // their libraries read those
			f.Add(file)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := load(text); err != nil && !strings.HasPrefix(err.Error(), "t: ") {
			t.Errorf("%q doesn't name the file", err)
		}
	})
}

func TestTimesAsPeopleWriteThem(t *testing.T) {
	want, paris := time.Date(2027, 1, 22, 17, 51, 0, 0, time.UTC), time.FixedZone("", 3600)
	read := func(cells ...string) ([]time.Time, error) {
		times := New("t.csv", []Column{{Name: "time"}})
		for _, cell := range cells {
			times.Add([]Cell{Text(cell)})
		}
		return times.Times(0, paris)
	}
	cells := []string{
		"2027-01-22T17:51:00Z", "2027-01-22 18:51", "2027-01-22T18:51:00+0100", "2027-01-22T19:51:00.000+02", "2027-01-22 12:21:00 -05:30", "2027-01-22 17:51:00 UTC",
		"2027/01/22 7:51:00 PM GMT+2", "22/1/2027 6:51pm", "22.01.2027, 18:51:00", "Jan 22, 2027, 6:51 PM", "1800640260", "1800640260000", "2027-01-22T17:51Z",
	}
	got, err := read(cells...)
	for i := range cells {
		if err != nil || !got[i].Equal(want) {
			t.Fatalf("%s: %v, error %v", cells[i], got, err)
		}
	}
	if _, err := read("1/2/2027 17:51", "2027-01-02 17:51"); err == nil {
		t.Error("a date in doubt was read")
	}
}
