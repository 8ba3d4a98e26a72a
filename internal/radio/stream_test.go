package radio

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/qoescope/qoescope/internal/table"
)

func newStream(m *Model, window time.Duration, emit func(Prediction)) *Stream {
	return &Stream{Model: m, Options: Options{Zone: time.UTC}, Interval: 10 * time.Second, Window: window, Warn: func(string) {}, Emit: func(predictions []Prediction) error {
		for _, p := range predictions {
			emit(p)
		}
		return nil
	}}
}

func brief(p Prediction) string {
	return fmt.Sprintf("%s %d n=%d %v", p.UE, p.Start.Unix(), p.Samples, p.Grade)
}

func rowsOf(ue string, from, to, snr int) (text string) {
	for second := from; second < to; second++ {
		text += fmt.Sprintf("%s,%d,%d\n", ue, second, snr)
	}
	return text
}

func TestStreams(t *testing.T) {
	m := signalModel(t)
	var skewed string
	for second := range 20 {
		skewed += rowsOf("u", second, second+1, 20) + rowsOf("v", 3600+second, 3601+second, 0)
	}
	for name, test := range map[string]struct {
		rows   string
		window time.Duration
		want   []string
	}{
		"periods alone":   {rowsOf("u", 5, 20, 20) + rowsOf("u", 20, 32, 0), 10 * time.Second, []string{"u 0 n=5 5", "u 10 n=10 5", "u 20 n=10 1"}},
		"a longer window": {rowsOf("u", 0, 40, 20), 20 * time.Second, []string{"u 0 n=10 5", "u 10 n=20 5", "u 20 n=20 5", "u 30 n=20 5"}},
		"a new session":   {rowsOf("u", 0, 10, 20) + rowsOf("u", 100, 110, 0), time.Hour, []string{"u 0 n=10 5", "u 100 n=10 1"}},
		"a late row":      {rowsOf("u", 0, 9, 20) + rowsOf("u", 10, 12, 20) + rowsOf("u", 9, 10, 20), 20 * time.Second, []string{"u 0 n=9 5", "u 10 n=12 5"}},
		"stray rows":      {rowsOf("u", 100, 104, 20) + "u,17,0\n" + rowsOf("u", 104, 106, 20) + "u,145,0\nu,106,ERR\n" + rowsOf("u", 106, 110, 20), time.Hour, []string{"u 100 n=10 5"}},
		"UE after UE":     {rowsOf("u", 0, 20, 20) + rowsOf("v", 0, 20, 0), 10 * time.Second, []string{"u 0 n=10 5", "u 10 n=10 5", "v 0 n=10 1", "v 10 n=10 1"}},
		"skewed clocks":   {skewed, 10 * time.Second, []string{"u 0 n=10 5", "u 10 n=10 5", "v 3600 n=10 1", "v 3610 n=10 1"}},
	} {
		var got []string
		err := newStream(m, test.window, func(p Prediction) { got = append(got, brief(p)) }).Run(t.Context(), source("in", "ue,time,snr\n"+test.rows))
		if slices.Sort(got); err != nil || !slices.Equal(got, test.want) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

// A session that falls quiet is rated once the others' times have passed its period, and not only at the end.
func TestTheRowsClockGoesOn(t *testing.T) {
	m := signalModel(t)
	for name, before := range map[string]string{
		"sound times":                   rowsOf("u", 990, 1000, 20),
		"a stray in the future":         rowsOf("u", 990, 995, 20) + "u,90000,20\n" + rowsOf("u", 995, 1000, 20),
		"a first row in the future":     "w,90000,20\n",
		"a clock that starts again":     rowsOf("u", 5000, 5010, 20),
		"a clock that is ahead, ending": rowsOf("w", 5000, 5010, 20),
	} {
		var got []string
		rows := before + rowsOf("quiet", 1000, 1005, 20) + rowsOf("u", 1000, 1060, 20)
		err := newStream(m, 10*time.Second, func(p Prediction) { got = append(got, brief(p)) }).Run(t.Context(), source("in", "ue,time,snr\n"+rows))
		if i := slices.Index(got, "quiet 1000 n=5 5"); err != nil || i < 0 || i > slices.Index(got, "u 1020 n=10 5") {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestATornLineCostsOneRow(t *testing.T) {
	m, errUnplugged := signalModel(t), errors.New("unplugged")
	type format struct{ header, row string }
	csv, lines := format{"ue,time,snr\n", "u,%d,20\n"}, format{"", `{"ue":"u","time":%d,"snr":20}` + "\n"}
	indented, joined := format{"", "{\n \"ue\": \"u\",\n \"time\": %d,\n \"snr\": 20\n}\n"}, format{"", strings.TrimSpace(lines.row)}
	for name, test := range map[string]struct {
		format
		torn string
	}{
		"too many cells":         {csv, "u,4,2u,4,20\n"},
		"a bare quote":           {csv, "u,4\"u,20\n"},
		"an open quote":          {csv, "\"u,4\n"},
		"not UTF-8":              {csv, "u\xc3,4,20\n"},
		"JSON cut in a string":   {lines, `{"ue":"u","ti` + "\n"},
		"JSON cut at a value":    {lines, `{"ue":"u","time":` + "\n"},
		"JSON cut in an array":   {lines, `{"ue_list":[` + "\n"},
		"JSON run together":      {lines, `{"ue":"u","ti{"ue":"u","time":4,"snr":20}` + "\n"},
		"JSON without its start": {lines, `}]}` + "\n"},
		"JSON that is not UTF-8": {lines, "{\"ue\":\"\xc3\"}\n"},
		"indented JSON":          {indented, "{\n \"ue\": \"u\",\n"},
		"JSON without lines":     {joined, `{"ue":"u","ti":20"}`},
	} {
		text := test.header
		for second := range 10 {
			if text += fmt.Sprintf(test.row, second); second == 4 || second == 6 {
				text += test.torn
			}
		}
		for how, end := range map[string]struct {
			in   io.Reader
			want error
		}{
			"at once":      {strings.NewReader(text), nil},
			"byte by byte": {iotest.OneByteReader(strings.NewReader(text)), nil},
			"and failing":  {io.MultiReader(strings.NewReader(text+test.row[:3]), iotest.ErrReader(errUnplugged)), errUnplugged},
		} {
			var got, warnings []string
			s := newStream(m, time.Minute, func(p Prediction) { got = append(got, brief(p)) })
			s.Warn = func(warning string) { warnings = append(warnings, warning) }
			err := s.Run(t.Context(), table.Source{Name: "in", In: end.in})
			if !errors.Is(err, end.want) || !slices.Equal(got, []string{"u 0 n=10 5"}) || len(warnings) != 3 || !strings.HasPrefix(warnings[0], "in: ") || !strings.HasSuffix(warnings[2], ": 2") {
				t.Errorf("%s, %s: got %q, %q, %v", name, how, got, warnings, err)
			}
		}
		rows, _, err := open(source("in", text))
		for more := err == nil; more; {
			more, err = rows.Next()
		}
		if err == nil {
			t.Errorf("%s: a file was not refused", name)
		}
	}
}

// The clock is the test's own, which moves only when everything waits.
func TestRowsAreRatedAsTheyArrive(t *testing.T) {
	m := signalModel(t)
	for name, parts := range map[string][2]string{
		"CSV":  {"A title\nue,time,snr\n", "u,%d,20\n"},
		"JSON": {`{"time":0,"message":"start"}` + "\n", `{"ue":"u","time":%d,"snr":20}` + "\n"},
		"gNB":  {`{"timestamp":0,"ue_list":[]}`, `{"timestamp":%d,"ue_list":[{"ue_container":{"ue":"u","snr":20}}]}`},
	} {
		synctest.Test(t, func(t *testing.T) {
			in, out := io.Pipe()
			ctx, stop := context.WithCancel(t.Context())
			rated, ended := make(chan Prediction, 10), make(chan error)
			go func() {
				ended <- newStream(m, time.Minute, func(p Prediction) { rated <- p }).Run(ctx, table.Source{Name: name, In: in})
			}()
			expect := func(after time.Duration, want int) {
				time.Sleep(after)
				if synctest.Wait(); len(rated) != want {
					t.Errorf("%s: %d rows, want %d", name, len(rated), want)
				}
			}
			fmt.Fprintf(out, parts[0]+parts[1]+parts[1]+parts[1], 7, 8, 9)
			expect(time.Second, 0)
			fmt.Fprintf(out, parts[1], 10)
			expect(100*time.Millisecond, 1)
			expect(14*time.Second, 1)
			expect(3*time.Second, 2) // the input has been quiet past the period's end
			fmt.Fprintf(out, parts[1]+parts[1], 27, 28)
			expect(time.Second, 2)
			stop()
			if err := errors.Join(<-ended, out.Close()); err != nil || len(rated) != 3 || (<-rated).Grade != 5 {
				t.Errorf("%s: %d rows at the end, and %v", name, len(rated), err)
			}
		})
	}
}

func TestAStreamForgetsSessions(t *testing.T) {
	m := signalModel(t)
	for name, test := range map[string]struct {
		timeOf func(row int) int
		most   int
	}{"as time passes": {func(row int) int { return row / 10 }, 2000}, "where it stands still": {func(int) int { return 0 }, 3 * staleRows}} {
		rated := 0
		r := &run{Stream: newStream(m, time.Minute, func(Prediction) { rated++ }), due: m.NewLog(usual), visitOf: map[key]*visit{}}
		if _, err := r.open(source("in", "ue,time,snr\n")); err != nil {
			t.Fatal(err)
		}
		const sessions, each = 20_000, 30
		for row := range sessions * each {
			if r.add(key{ue: strconv.Itoa(row / each)}, time.Duration(test.timeOf(row))*time.Second, []float64{20}); r.held > test.most {
				t.Fatalf("%s: it holds %d values after %d rows", name, r.held, row)
			}
		}
		if r.sweep(true); r.score() != nil || rated < sessions || r.held != 0 || len(r.visitOf) != 0 {
			t.Errorf("%s: %d rated, and %d values left", name, rated, r.held)
		}
	}
}
