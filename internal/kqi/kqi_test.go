package kqi

import (
	"bytes"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/qoescope/qoescope/internal/learn"
	"github.com/qoescope/qoescope/internal/synth"
	"github.com/qoescope/qoescope/internal/table"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func load(text string, roles Roles) (*table.Table, *Samples, error) {
	t, err := table.Load(table.Source{Name: "pages.csv", In: strings.NewReader(text)}, roles.IsText)
	if err != nil {
		return nil, nil, err
	}
	layout, err := roles.Layout(t)
	if err != nil {
		return nil, nil, err
	}
	s, err := Read(t, layout, time.UTC)
	return t, s, err
}

func town(rows, days int) string {
	var text strings.Builder
	must(0, synth.City{Rows: rows, Days: days, Areas: 10, Phones: 40}.Write(&text))
	return text.String()
}

func samplesOf(text string) (*table.Table, *Samples) {
	t, s, err := load(text, Roles{})
	return t, must(s, err)
}

func settingsOf(method Method) Settings {
	return Settings{Method: method, Iterations: 200, Seed: 1}.Completed()
}

func TestHowColumnsAreRead(t *testing.T) {
	const rows = "time,Cell,area code,cell_load,server_ip,subscriber,client_port,tls_ms,rsrp,DNS (ms),get_ms,tcp_ms\n" +
		"2026-03-01 10:00,7,21,0.5,192.0.2.1,1,40000,9,-90,5,9000,\n2026-03-01 11:00,8,21,,192.0.2.1,2,40001,9,,,20,\n" +
		",8,21,,,,,,,1,1,\n2026-03-01 11:00,8,21,,,,,,,-1,1,\n2026-03-01 11:00,8,21,,,,,,,,,\n"
	for _, test := range []struct {
		text  string
		roles Roles
		want  string
	}{
		{rows, Roles{}, "labels: dns_ms, get_ms; numeric: date, time_of_day, cell_load, rsrp; nominal: area code, Cell, server_ip, subscriber; not used: client_port, tls_ms, tcp_ms " +
			"2 map[a negative delay:1 no delay:1 no time:1]"},
		{rows, Roles{Labels: []string{"tls_ms"}, Numeric: []string{"cell"}, Nominal: []string{"rsrp"}, Ignore: []string{"date", "subscriber"}},
			"labels: tls_ms; numeric: time_of_day, Cell, cell_load; nominal: area code, rsrp, server_ip;"},
		{town(200, 2), Roles{}, "labels: dns_ms, tcp_ms, get_ms, response_ms; numeric: date, time_of_day, Latitude, Longitude, RSRP, RSRQ; " +
			"nominal: Cell ID, DNS IP, Phone ID, Phone Model, TAC, Website IP, Website name 200"},
		{"date,time_of_day,cell_heat,flood_risk,dns_ms\n2026-03-01,10:00,1.5,2,3\n2026-03-01,11:00,2.5,2,3\n", Roles{}, "numeric: date, time_of_day, cell_heat, flood_risk 2"},
		{"cell,dns_ms\n1,2\n", Roles{}, "pages.csv: no column time"},
		{"time,cell\n2026-03-01,2\n", Roles{}, "it needs values in some of the columns dns_ms"},
		{"date,time,dns_ms\n20260301,10:00,2\n20260301,noon,2\n", Roles{}, `line 3, column time: "noon" is not a time of day`},
		{rows, Roles{Ignore: []string{"rsrq"}}, "no column rsrq, which --ignore names"},
	} {
		_, s, err := load(test.text, test.roles)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprintln(s.Describe(), len(s.Rows), s.Dropped)
		}
		if !strings.Contains(got, test.want) {
			t.Errorf("%s\nwant %s", got, test.want)
		}
	}
}

func TestBoxPlotBoundsAndThresholds(t *testing.T) {
	text := "time,x,dns_ms,tcp_ms\n"
	for i, x := range []string{"1", "2", "3", "4", "1000", ""} {
		text += fmt.Sprintf("2026-03-01,%s,%d,%[2]d\n", x, 10*i)
	}
	_, s := samplesOf(text)
	w := s.window(span{0, 6}, Thresholds{"tcp_ms": 10})
	if want := (scale{Low: 1, High: 4 + 3*2, Median: 3, FlagsMissing: true}); w.Scales[2] != want || !slices.Equal(w.thresholds, []float32{37.5, 10}) {
		t.Errorf("%+v, thresholds %v", w.Scales[2], w.thresholds)
	}
	if outlier, atThreshold := w.Points.Row(1), w.Labels[4]; outlier[2] != 1 || atThreshold != (learn.Labels{Known: 3}) {
		t.Errorf("%v, %v", outlier, atThreshold)
	}
}

func TestScoresWorkedByHand(t *testing.T) {
	none := float32(math.NaN())
	delays := learn.Matrix{Rows: 3, Columns: 2, Values: []float32{1, 9, 1, 1, 9, none}}
	p := &Predictions{learn.Matrix{Rows: 3, Columns: 2, Values: []float32{0, 1, 1, 0.5, 1, 1}}, learn.Matrix{Rows: 3, Columns: 2, Values: []float32{2, 2, 2, 2, 2, 2}}}
	got := score(labelsOf(delays, []float32{5, 5}), delays, p)
	want := [MeasureCount]float64{
		HammingLoss: 0.2, MacroF1: (2.0/3 + 1) / 2, MicroF1: 0.8, InstanceF1: (1 + 2.0/3 + 1) / 3, BadPrecision: 2.0 / 3, BadRecall: 1, Brier: 0.25, Calibration: 0.3, DelayError: 1,
	}
	if !slices.EqualFunc(got[:], want[:], func(a, b float64) bool { return math.Abs(a-b) < 1e-9 }) {
		t.Errorf("%.3f, want %.3f", got, want)
	}
}

func TestNoLaterDayLeaksIntoAnEarlierPrediction(t *testing.T) {
	whole := town(1500, 5)
	earlier, _, _ := strings.Cut(whole, "2026-03-05,")
	changed := earlier + strings.Repeat("2026-03-05,10:00:00,1,2,170,80,-10,30,new.example,192.0.2.1,192.0.2.2,3,new,1e6,1e6,0,0\n", 400)
	var all [][]TestDay
	for _, text := range []string{earlier, whole, changed} {
		_, s := samplesOf(text)
		var days []TestDay
		for _, r := range must(s.Evaluate([]Settings{settingsOf(MLKNN), settingsOf(Boost)}, nil, 0, nil)) {
			for _, day := range r.Days[:3] {
				day.Scores[Training], day.Scores[Predicting] = 0, 0
				days = append(days, day)
			}
		}
		all = append(all, days)
	}
	if !reflect.DeepEqual(all[0], all[1]) || !reflect.DeepEqual(all[0], all[2]) || all[0][2].Day.String() != "2026-03-04" {
		t.Errorf("%v\n%v\n%v", all[0], all[1], all[2])
	}
}

func TestADayIsNotLearntFromItself(t *testing.T) {
	text, random := "time,cell,dns_ms\n", learn.Random(1, 1)
	for i := range 3000 { // a cell is slow or fast all day, by chance
		day, cell := i/500, random.IntN(50)
		text += fmt.Sprintf("2026-03-0%d,%d,%d\n", 1+day, cell, learn.Random(uint64(day), cell).IntN(1000))
	}
	_, s := samplesOf(text)
	for _, r := range must(s.Evaluate([]Settings{settingsOf(MLKNN), settingsOf(Boost)}, nil, 0, nil)) {
		if loss, _ := r.Mean(HammingLoss); loss < 0.2 {
			t.Errorf("%s has a loss of %.3f on noise", r.Method, loss)
		}
	}
}

func TestModelsFindThePlantedAreasAfterTheyAreStored(t *testing.T) {
	rows, s := samplesOf(town(4000, 4))
	for _, method := range Methods() {
		var file bytes.Buffer
		must(0, must(s.Train(settingsOf(method), nil, 1, nil)).Write(&file))
		model := must(ReadModel("m", &file))
		groups := must(model.PredictBy(rows, "tac"))
		worst := []string{groups[0].Name, groups[1].Name}
		slices.Sort(worst)
		if loss := model.Description.Scores["hamming_loss"]; loss > 0.18 || !slices.Equal(worst, []string{"6000", "6005"}) || !regexp.MustCompile(`^(TAC|L\w+itude) \+0\.[1-9]`).MatchString(groups[0].Drivers) {
			t.Errorf("%s: loss %.3f; the worst are %v, driven by %s", method, loss, worst, groups[0].Drivers)
		}
		strange, _ := samplesOf(strings.NewReplacer("www.", "new.", ",600", ",900", "model ", "phone ").Replace(town(50, 1)))
		if p := must(model.Predict(strange)); !(slices.Min(p.Risks.Values) > 0 && slices.Max(p.Risks.Values) < 1 && slices.Min(p.Delays.Values) > 0) {
			t.Errorf("%s on values that it has not seen: %v", method, p.Risks.Values)
		}
	}
}

func TestForecastAgainstYesterday(t *testing.T) {
	text := "time,site,dns_ms\n"
	for day := 1; day <= 9; day++ { // site a is always slow, and site b on even days
		for range 100 {
			text += fmt.Sprintf("2026-03-0%d,a,900\n2026-03-0%[1]d,b,%d\n2026-03-0%[1]d,c,10\n", day, 900-890*(day%2))
		}
	}
	rows, s := samplesOf(text)
	f := must(s.Forecast(settingsOf(Boost), Thresholds{"dns_ms": 100}, must(GroupsOf(rows, s.Place())), 4, nil))
	a, b := f.Groups[0], f.Groups[1]
	if f.Day.String() != "2026-03-10" || f.PastDays != 4 || math.Abs(f.Miss.Yesterday-1.0/3) > 1e-9 || f.Miss.Forecast > 0.25 ||
		a.Name != "a" || a.Samples != 700 || a.Risk < 0.95 || a.Yesterday != 1 || b.Yesterday != 0 || b.Miss.Yesterday != 1 || math.Abs(b.Risk-0.5) > 0.15 {
		t.Errorf("%v, %d days, %+v; %s %v, %s %v", f.Day, f.PastDays, f.Miss, a.Name, a.Risk, b.Name, b.Risk)
	}
}
