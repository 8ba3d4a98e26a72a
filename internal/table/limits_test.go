package table

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// endless repeats its text.
type endless struct {
	text string
	at   int
}

func (e *endless) Read(b []byte) (int, error) {
	n := copy(b, e.text[e.at:])
	e.at = (e.at + n) % len(e.text)
	return n, nil
}

// refusals returns those of reading row by row, and of loading.
func refusals(open func() io.Reader) [2]string {
	_, byRow := readRows(open())
	_, whole := Load(Source{Name: "t.csv", In: open()}, func(string) bool { return false })
	return [2]string{fmt.Sprint(byRow), fmt.Sprint(whole)}
}

func TestEndlessTablesAreRefused(t *testing.T) {
	const arff = "@relation r\n@attribute name string\n@attribute rate_kbps real\n"
	for name, test := range map[string]struct{ start, repeated, want string }{
		"a header":         {"", "x", errLongHeader.Error()},
		"a cell":           {clean, "x", errLongRow.Error()},
		"cells":            {clean, ",", " over "},
		"empty lines":      {clean, "\r\n", errEmptyRows.Error()},
		"empty rows":       {clean, ",\n", errEmptyRows.Error()},
		"headers":          {clean, "name,rate_kbps\n", errEmptyRows.Error()},
		"ARFF attributes":  {arff, "@attribute a real\n", errTooWide.Error()},
		"ARFF empty lines": {arff, "\n", errEmptyRows.Error()},
		"an ARFF row":      {arff + "@data\n", "1", "line 5: " + errLongRow.Error()},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for _, got := range refusals(func() io.Reader {
				return io.MultiReader(strings.NewReader(test.start), &endless{text: strings.Repeat(test.repeated, 100_000)})
			}) {
				if !strings.HasPrefix(got, "t.csv: ") || !strings.Contains(got, test.want) {
					t.Errorf("%.200s, want %s", got, test.want)
				}
			}
		})
	}
}

func TestShortRowsDoNotFillAWideTable(t *testing.T) {
	var header strings.Builder
	for i := range 5000 {
		fmt.Fprintf(&header, "c%d,", i)
	}
	text := header.String() + "last\n" + strings.Repeat(strings.Repeat("1,", 5000)+"1\n", 30) + strings.Repeat("1\n", 50_000)
	if _, err := Load(Source{Name: "t.csv", In: strings.NewReader(text)}, func(string) bool { return false }); err == nil || !strings.Contains(err.Error(), "far shorter than its header") {
		t.Errorf("error %v", err)
	}
}

// zipped returns a workbook of one part, which says that it unpacks to some size unless that is 0.
func zipped(content string, declared uint64) string {
	var file bytes.Buffer
	out, header := zip.NewWriter(&file), &zip.FileHeader{Name: "xl/worksheets/sheet1.xml", UncompressedSize64: declared}
	create := out.CreateHeader
	if declared > 0 {
		create = out.CreateRaw
	}
	part, _ := create(header) // a buffer takes everything
	_, _ = io.WriteString(part, content)
	_ = out.Close()
	return file.String()
}

func TestTablesJustPastALimitAreRefused(t *testing.T) {
	const badSheet = `not a readable xlsx workbook ("xl/worksheets/sheet1.xml": `
	long := strings.Repeat("x", maxRowSize+sampleSize)
	for name, test := range map[string]struct{ file, want string }{
		"a title":           {strings.Repeat("A title\n", maxTitleLines+1) + clean, errLongTitle.Error()},
		"columns":           {"name,rate_kbps" + strings.Repeat(",x", maxColumns-1) + "\n", errTooWide.Error()},
		"long names":        {"name,rate_kbps" + strings.Repeat(","+long[:999], 300) + "\n", errLongHeader.Error()},
		"a JSON row":        {`{"name":"` + long + `"}`, "row 1: it is over the limit of 16 MiB"},
		"JSON's depth":      {`{"name":` + strings.Repeat("[", 20_000), "row 1: exceeded max depth"},
		"a workbook's size": {zipped("<a/>", maxWholeSize+1), errTooLarge.Error()},
		"a workbook's cell": {zipped("<t>"+long+"</t>", 0), errLongCell.Error()},
		"a damaged sheet":   {strings.Replace(zipped("<v>1234</v>", 0), "1234", "1334", 1), "not a readable xlsx workbook (zip: checksum error)"},
		"a bare ampersand":  {zipped("<row><t>R&D</t></row>", 0), badSheet + "XML syntax error on line 1"},
		"half a sheet":      {zipped("<sheetData><row></row>", 0), badSheet + "XML syntax error on line 1: unexpected EOF"},
		"a sheet's depth":   {zipped(strings.Repeat("<a>", 101), 0), badSheet + "its XML nests deeper than the limit of 100"},
		"a Parquet footer":  {"PAR1\xf0\xff\xff\xffPAR1", "not a readable Parquet file"},
		"a quoted cell":     {clean + "d," + long[:5000], `line 5, column rate_kbps: "` + long[:200] + `…" is not a number`},
	} {
		for _, got := range refusals(func() io.Reader { return strings.NewReader(test.file) }) {
			if !strings.HasPrefix(got, "t.csv: "+test.want) {
				t.Errorf("%s: %.300s, want %s", name, got, test.want)
			}
		}
	}
}

func TestALargeFileIsRefusedUnread(t *testing.T) {
	for _, start := range []string{"PAR1", "PK\x03\x04", `{"a":1}` + "\n"} {
		file, err := os.Create(filepath.Join(t.TempDir(), "sparse"))
		if err == nil {
			_, err = file.WriteAt([]byte(start), 0)
			err = errors.Join(err, file.Truncate(maxWholeSize+1))
		}
		if err != nil {
			t.Fatal(err)
		}
		if _, err := NewReader(Source{In: file}); !errors.Is(err, errTooLarge) {
			t.Errorf("%q: error %v", start, err)
		}
		_ = file.Close() // it is about to be removed
	}
}

func TestAStreamIsMeasuredBeforeItIsParsed(t *testing.T) {
	if _, _, err := within(1<<20, &endless{text: clean}, unknownSize); !errors.Is(err, errTooLarge) {
		t.Errorf("error %v", err)
	}
	in, size, err := within(int64(len(clean)), strings.NewReader(clean), unknownSize)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := io.ReadAll(in); err != nil || string(got) != clean || size != int64(len(clean)) {
		t.Errorf("%q of %d bytes, error %v", got, size, err)
	}
}
