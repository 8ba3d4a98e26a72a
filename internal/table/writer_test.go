package table

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"math"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"
	"pgregory.net/rapid"

	"github.com/qoescope/qoescope/internal/testenv"
)

var (
	noon    = time.Date(2026, 3, 1, 12, 0, 0, 5000, time.UTC)
	columns = []Column{{Name: "who"}, {Name: "flows", Kind: IntegerKind}, {Name: "mos", Kind: NumberKind, Decimals: 1}, {Name: "at", Kind: TimeKind, Detail: true}}
	rows    = [][]Cell{{Text(`山田, "A"`), Integer(12), Number(4.26).Styled(Green), Time(noon)}, {Text("=1+1\x1b[2J"), Integer(0), Number(math.NaN()), {}}}
)

func written(target Target, columns []Column, rows [][]Cell) string {
	var out bytes.Buffer
	target.Out = &out
	w := target.NewWriter(columns)
	for _, row := range rows {
		_ = w.Write(row) // a buffer takes everything
	}
	_ = w.Close()
	return out.String()
}

func TestTextFormats(t *testing.T) {
	const first, second = `{"who":"山田, \"A\"","flows":12,"mos":4.26,"at":"2026-03-01T12:00:00.000005Z"}`, `{"who":"=1+1\u001b[2J","flows":0,"mos":null,"at":null}`
	for _, test := range []struct {
		target Target
		rows   [][]Cell
		want   string
	}{
		{Target{Format: CSV}, rows, "who,flows,mos,at\n\"山田, \"\"A\"\"\",12,4.26,2026-03-01T12:00:00.000005Z\n\"'=1+1\x1b[2J\",0,,\n"},
		{Target{Format: CSV}, nil, "who,flows,mos,at\n"},
		{Target{Format: JSONLines}, rows, first + "\n" + second + "\n"},
		{Target{Format: JSON}, rows, "[\n" + first + ",\n" + second + "\n]\n"},
		{Target{Format: JSON}, nil, "[]\n"},
		{Target{Format: Aligned}, rows, "who        flows  mos  at\n山田, \"A\"     12  4.3  2026-03-01T12:00:00.000005Z\n=1+1\ufffd[2J       0    -  -\n"},
		{Target{Format: Aligned, Terminal: true, Colour: true}, rows[:1], "\x1b[1mwho\x1b[0m        \x1b[1mflows\x1b[0m  \x1b[1mmos\x1b[0m\n山田, \"A\"     12  \x1b[32m4.3\x1b[0m\n"},
	} {
		if got := written(test.target, columns, test.rows); got != test.want {
			t.Errorf("%+v:\n%q, want\n%q", test.target, got, test.want)
		}
	}
}

func TestParquet(t *testing.T) {
	type row struct {
		Who   string   `parquet:"who,optional"`
		Flows int64    `parquet:"flows,optional"`
		MOS   *float64 `parquet:"mos"`
		At    int64    `parquet:"at,optional,timestamp(microsecond)"`
	}
	var many [][]Cell
	var want []row
	for range 300 { // more than a batch
		many, want = append(many, rows...), append(want, row{`山田, "A"`, 12, new(4.26), noon.UnixMicro()}, row{Who: "=1+1\x1b[2J"})
	}
	file := strings.NewReader(written(Target{Format: Parquet}, columns, many))
	if got, err := parquet.Read[row](file, file.Size()); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%d rows or other ones, error %v", len(got), err)
	}
}

func TestTheStandardLibraryReadsAnyTextBack(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		text := "x" + strings.ReplaceAll(rapid.String().Draw(t, "text"), "\r", "") // encoding/csv drops those before a line end
		columns, rows := []Column{{Name: text}}, [][]Cell{{Text(text)}}
		if got, err := csv.NewReader(strings.NewReader(written(Target{Format: CSV}, columns, rows))).ReadAll(); err != nil || got[0][0] != text || got[1][0] != text {
			t.Fatalf("CSV gives %q, error %v", got, err)
		}
		var got []map[string]string
		if err := json.Unmarshal([]byte(written(Target{Format: JSON}, columns, rows)), &got); err != nil || got[0][text] != text {
			t.Fatalf("JSON gives %q, error %v", got, err)
		}
	})
}

func TestNumbersAreWrittenAsStrconvDoes(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		rounded := float64(rapid.Int64Range(-10, 1e15).Draw(t, "digits")) / math.Pow10(rapid.IntRange(0, 8).Draw(t, "decimals"))
		for _, v := range []float64{rounded, rapid.Float64().Draw(t, "any")} {
			if got, want := string(appendNumber(nil, v)), strconv.FormatFloat(v, 'f', -1, 64); got != want && v != 0 {
				t.Fatalf("%s, want %s", got, want)
			}
		}
	})
}

func TestTimesAreSpeltAsTheLibraryDoes(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		const century = 100 * 365 * 86400e6
		at, want := time.UnixMicro(rapid.Int64Range(-century, 2*century).Draw(t, "start")).UTC(), "at\n"
		var rows [][]Cell
		for _, step := range rapid.SliceOf(rapid.Int64Range(-90e6, 90e6)).Draw(t, "steps") {
			at = at.Add(time.Duration(step) * time.Microsecond)
			rows, want = append(rows, []Cell{Time(at)}), want+at.Format("2006-01-02T15:04:05.000000Z\n")
		}
		if got := written(Target{Format: CSV}, []Column{{Name: "at", Kind: TimeKind}}, rows); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	})
}
