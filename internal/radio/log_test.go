package radio

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/qoescope/qoescope/internal/learn"
	"github.com/qoescope/qoescope/internal/synth"
	"github.com/qoescope/qoescope/internal/table"
	"github.com/qoescope/qoescope/internal/testenv"
)

var usual = Options{Zone: time.UTC, Gap: time.Minute}

func source(name, text string) table.Source {
	return table.Source{Name: name, In: strings.NewReader(text)}
}

func fill(g *Log, counters, ratings string) error {
	err := g.Read(source("drive.csv", counters))
	if err == nil {
		err = g.Cut()
	}
	if err == nil && ratings != "" {
		err = g.Join(source("survey.csv", ratings), !g.isFixed)
	}
	return err
}

func featuresOf(counters, ratings string, set FeatureSet) (*Features, error) {
	g := NewLog(usual)
	if err := fill(g, counters, ratings); err != nil {
		return nil, err
	}
	return g.Describe(set)
}

// outline gives each session's name, samples, means, words and rating.
func outline(f *Features) string {
	var lines []string
	for row, s := range f.Sessions {
		line := fmt.Sprint(strings.NewReplacer("2026-03-01T", "", "1970-01-01T", "+", "Z", "").Replace(s.Name), " n=", s.Samples)
		for i, c := range f.Columns {
			if name, isMean := strings.CutSuffix(c.Name, "_mean"); isMean || f.counterOf[i] < 0 {
				line += " " + name + "=" + f.Text(row, i)
			}
		}
		if !math.IsNaN(s.Rating) {
			line += fmt.Sprint(" rating=", s.Rating)
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "; ")
}

const trace = `Type <t> to view trace
          |------DL------|----UL----
 pci rnti | cqi  brate | pusch  brate     ta
   1 4601 |  15    17k |  25.5   1.2M   260n
   1 4602 |   7      0 |   n/a      0    0us
   1 4601 |  13    19k |   n/a   1.4M   260n
==== gNB started ===
   1 4601 |   1      0 |   ovl      0    n/a
`

func TestReading(t *testing.T) {
	for name, test := range map[string]struct{ counters, want string }{
		"sentinels":     {"session,time,SNR (dB)\na,1,-\na,2,n/a\na,3,2147483647\na,4,-inf\na,5,-2147483648.0\na,6,-4\n", "a n=6 snr_db=-4"},
		"idle gap":      {"ue,time,x\nu,2026-03-01 12:02:01,5\nv,2026-03-01 12:00:30,9\nu,2026-03-01 12:00:00,1\nu,2026-03-01 12:01:00,3\n", "u@12:00:00 n=2 x=2; u@12:02:01 n=1 x=5; v@12:00:30 n=1 x=9"},
		"no gap":        {"session,time,x\na,0,1\na,5000,3\n", "a n=2 x=2"},
		"no owner":      {"time_ms,x\n1000,1\n2000,3\n", "drive@+00:00:01 n=2 x=2"},
		"date apart":    {"Date;Time;UE;x\n01.03.2026;12:00:00;u;1,5\n01.03.2026;12:00:01;u;2,5\n", "u@12:00:00 n=2 x=2"},
		"month first":   {"ue,when,x\nu,3/1/2026 12:00:00,1\nu,3/14/2026 12:00:00,1\n", "u@12:00:00 n=1 x=1; u@2026-03-14T12:00:00 n=1 x=1"},
		"RNTI by cell":  {"rnti,pci,time,x\n7,1,1772366400,1\n7,2,1772366400,3\n", "7/1@12:00:00 n=1 x=1; 7/2@12:00:00 n=1 x=3"},
		"handover":      {"session,rnti,pci,time,x\na,7,1,1,1\na,8,2,2,3\n", "a n=2 x=2"},
		"words, rating": {"session,time,x,Game,MOS,lat\na,1,1,Chess,good,4\na,2,1,go,4,4\na,3,1,chess,,4\n", "a n=3 x=1 game=chess rating=4"},
		"late words":    {"session,time,x,remark\n" + strings.Repeat("a,1,1,\n", 50_000) + "a,1,1,handover\n", "a n=50001 x=1"},
		"empty IMSI":    {"imsi,time,gnb_cqi,score\n,1,9,5\n,2,-32768,5\n", "drive@+00:00:01 n=2 gnb_cqi=9"},
		"digits":        {"date,time,x\n20260301,120059,1\n20260301,120100,3\n", "drive@12:00:59 n=2 x=2"},
		"midnight":      {"session,time,x\na,23:59:59.250000,1\na,00:00:00,3\n", "a n=2 x=2"},
		"G-NetTrack": {
			"Timestamp\tLongitude\tNetworkMode\tLevel\tDL_bitrate\tEVENT\n2026.03.01_12.00.00\t7.1\t5G\t-90\t10\tSTART\n2026.03.01_12.00.00\t7.1\t5G\t-80\t10\t\n2026.03.01_12.00.01\t7.1\t5G\t-100\t-\t\n",
			"drive@12:00:00 n=2 rsrp=-95 dl_kbps=10 networkmode=5g",
		},
		"srsUE": {"time;cc;pci;dl_turbo;ul_buff;cpu_0\n999;0;1;1.5;0.0;9\n1998;0;1;0.50;n/a;9\n#eof\n", "drive/0@+00:00:00 n=2 dl_turbo=1 ul_buff=0"},
		"gNB JSON": {
			`{"timestamp":1772366400,"rlc_metrics":[{"drb":{}}]} {"timestamp":1772366400.5,"ue_list":[{"ue_container":{"pci":1,"rnti":7,"pusch_snr_db":0.0}},{"ue_container":{"pci":1,"rnti":8,"pusch_snr_db":3}}]}
			{"timestamp":"2026-03-01T12:00:01.500","cells":[{"ue_list":[{"pci":1,"rnti":7,"pusch_snr_db":20,"bearers":[]}]}]}`,
			"7/1@12:00:00 n=2 pusch_snr_db=20; 8/1@12:00:00 n=1 pusch_snr_db=3",
		},
		"eNB JSON": {`{"type":"metrics","timestamp":1772366400,"cell_list":[{"cell_container":{"pci":2,"ue_list":[{"ue_container":{"ue_rnti":70,"dl_cqi":9}}]}}]}`, "70/2@12:00:00 n=1 dl_cqi=9"},
		"console": {trace, "4601/1/drive@+00:00:00 n=2 cqi=14 dl_brate=18000 pusch_snr_db=25.5 ul_brate=1300000 ta_s=0.00000026; " +
			"4601/1/drive@1970-01-02T00:00:00 n=1 cqi=1 dl_brate=0 pusch_snr_db= ul_brate=0 ta_s=; 4602/1/drive@+00:00:00 n=1 cqi=7 dl_brate=0 pusch_snr_db= ul_brate=0 ta_s=0"},
		"features": {"session,samples,x_mean,x_max,rating\na,9,2,3,5\n", "a n=9 x=2 rating=5"},
	} {
		if f, err := featuresOf(test.counters, "", Paper); err != nil {
			t.Errorf("%s: %v", name, err)
		} else if got := outline(f); got != test.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, test.want)
		}
	}
}

// twoUEs has u at 12:00:00 to 03 and at 13:00:00, and v at 12:00:00.
const twoUEs = "ue,time,x\nu,1772366400,0\nu,1772366401,2\nu,1772366402,4\nu,1772366403,6\nu,1772370000,9\nv,1772366400,7\n"

func TestJoining(t *testing.T) {
	for name, test := range map[string]struct{ counters, ratings, want, warning string }{
		"by session": {"session,time,x\nA,1,1\n7,1,2\nb,1,3\n", "Session,Rating,server,load\na,2,busy,0.5\nA,3,busy,0.5\n007,Very poor,idle,\nz,5,idle,1\n",
			"A n=1 x=1 server=busy load=0.5 rating=2.5; 7 n=1 x=2 server=idle load= rating=1; b n=1 x=3 server= load=", "survey.csv: line 5: the counters have no such session; check its spelling, and --session (1 of 4 ratings: z)"},
		"by range": {twoUEs, "ue,start,end,rating\nu,2026-03-01 12:00:00,2026-03-01 12:00:02,1\nu,2026-03-01 12:00:02,2026-03-01 13:00:00,2\nv,2026-03-01 14:00,2026-03-01 15:00,3\n",
			"u@12:00:00 n=2 x=1 rating=1; u@12:00:02 n=3 x=6.333333333333333 rating=2", "line 4: the UE has no counters at that time"},
		"by duration": {twoUEs, "ue,date,Start Time (UTC),duration_s,rating\nu,2026-03-01,12:00:00,2,1\nu,2026-03-01,12:00:00,2,2\nu,2026-03-01,12:00:02,2,5\nu,2026-03-01,12:00:02,,5\n",
			"u@12:00:00 n=2 x=1 rating=1.5; u@12:00:02 n=2 x=5 rating=5", "line 5: it needs a start and a later end"},
		"another UE's session": {"session,ue,time,x\n1,a,1,1\n2,b,1,2\n", "session,ue,rating\n1,b,5\n2,b,3\n", "1 n=1 x=1; 2 n=1 x=2 rating=3", "line 2: the UE has no such session"},
		"by time":              {twoUEs, "ue,time,rating\nu,2026-03-01 12:05,4\nu,2026-03-01 12:30,1\n", "u@12:00:00 n=4 x=3 rating=4; u@13:00:00 n=1 x=9; v@12:00:00 n=1 x=7", "line 3: the UE has no counters"},
		"by UE":                {twoUEs, "ue,rating\nu,4\nv,2\n", "u@12:00:00 n=4 x=3; u@13:00:00 n=1 x=9; v@12:00:00 n=1 x=7 rating=2", "line 2: it fits several sessions"},
		"scores": {twoUEs, "start,end,subscriber,rtt_ms,mos,basis\n2026-03-01T12:00:00Z,2026-03-01T12:01:00Z,v,20,4.4,delay\n2026-03-01T12:00:00Z,2026-03-01T12:01:00Z,10.0.0.1,20,3,delay\n",
			"v@12:00:00 n=1 x=7 rating=4.4", "give analyze a --subscribers file"},
	} {
		f, err := featuresOf(test.counters, test.ratings, Paper)
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if got := outline(f); got != test.want || len(f.Warnings) != 1 || !strings.Contains(f.Warnings[0], test.warning) || f.IsEstimated() != (name == "scores") {
			t.Errorf("%s:\n got %s\nwant %s\nwarnings: %q", name, got, test.want, f.Warnings)
		}
	}
}

func TestRefusals(t *testing.T) {
	for _, test := range []struct{ counters, ratings, want string }{
		{"session,x\na,1\na,2\n", "", "drive.csv: it has no column of times; name it with --time"},
		{"session,time,x\na,1,1\na,2,3\na,3,high\n", "", `line 4, column x: "high" is not a number`},
		{"session,time,x\na,1,1\na,soon,3\n", "", `line 3, column time: "soon" is not a time`},
		{"ue,time,x\nu,1/2/2026 12:00:00,1\n", "", "may have the day or the month first"},
		{"ue,time,x\nu,12:00:00,1\n", "", "has no date"},
		{"ue,time,x\nu,2026-03-01,1\n", "", "is a whole day"},
		{"ue,time,x\nu,46095.5,1\nu,46095.50001157,2\n", "", "its times are not seconds"},
		{"ue,time,x\nu,46095.5,1\nu,46095.50069444,2\n", "", "its times are not seconds"},
		{"session,time,x,X\na,1,1,2\n", "", "two columns named x"},
		{"session,time,pci\na,1,1\n", "", "no column of numbers that is a counter"},
		{"time,who,x\n0,a,1\n0,b,2\n1,a,1\n1,b,2\n", "", "it may be several UEs; name the column"},
		{"session,time,x\n", "", "no row with a time"},
		{`{"timestamp":1,"ue_list":[3]}`, "", "row 1: not an object"},
		{twoUEs, "ue,rating\nv,7\n", `survey.csv: line 2, column rating: 7 is outside 1 to 5`},
		{twoUEs, "ue,stars\nv,3\n", "no column rating; name the column of ratings with --label"},
		{twoUEs, "game,rating\ngo,3\n", "it doesn't say what was rated"},
		{twoUEs, "ue,rating\nw,3\n", "no rating matches a session"},
	} {
		if _, err := featuresOf(test.counters, test.ratings, Paper); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%q: got %v, want %s", test.counters, err, test.want)
		}
	}
}

func simulate(t *testing.T, cell synth.Cell) (counters, ratings string) {
	t.Helper()
	var rows, survey strings.Builder
	if err := cell.Write(&rows, &survey); err != nil {
		t.Fatal(err)
	}
	return rows.String(), survey.String()
}

// The file is several chunks long.
func TestTheOrderOfRowsChangesNothing(t *testing.T) {
	counters, _ := simulate(t, synth.Cell{UEs: 50, SessionsEach: 4, Seconds: 200})
	lines := slices.Collect(strings.Lines(counters))
	learn.Random(1, 0).Shuffle(len(lines)-1, func(i, j int) { lines[i+1], lines[j+1] = lines[j+1], lines[i+1] })
	rows := map[string]string{}
	for i, text := range []string{counters, strings.Join(lines, "")} {
		f, err := featuresOf(text, "", Extended)
		if err != nil || len(f.Sessions) != 200 {
			t.Fatal(err)
		}
		for row, s := range f.Sessions {
			if got := fmt.Sprint(f.Numbers(row)); i == 0 {
				rows[s.Name] = got
			} else if got != rows[s.Name] {
				t.Fatalf("%s: %s, and in order %s", s.Name, got, rows[s.Name])
			}
		}
	}
}

func TestNoInputPanics(t *testing.T) {
	piece := rapid.SampledFrom([]string{
		"session,time,x\n", "ue;time;x;rating\n", "ue,start,end,rating\n", "a", "u", ",", ";", "\n", "1", "-5", "1e18", "1e-320", "2026-03-01 12:00:00", "9999-01-01T00:00:00Z", "\"", trace,
		"a,1,2\n", "u,1,2,3\n", `{"timestamp":1,"ue_list":[`, `{"rnti":1,"x":2}`, "]}",
	})
	testenv.Property(t, func(t *rapid.T) {
		text := func(name string) string { return strings.Join(rapid.SliceOfN(piece, 0, 12).Draw(t, name), "") }
		if f, err := featuresOf(text("counters"), text("ratings"), Extended); err == nil && f.Rows() != len(f.Sessions) {
			t.Fatalf("%d rows for %d sessions", f.Rows(), len(f.Sessions))
		}
	})
}

func TestACounterThatComesLessOftenHasItsOwnStep(t *testing.T) {
	text := "time,cqi,x\n"
	for second := 0; second < 60; second += 3 {
		text += fmt.Sprintf("%d,3,1\n%d,,1\n%d,,1\n", second, second+1, second+2)
	}
	f, err := featuresOf(text, "", Extended)
	if err != nil || f.Text(0, f.Column("cqi_below_s")) != "60" || f.Text(0, f.Column("cqi_fades")) != "1" {
		t.Errorf("%v, %v", f.Numbers(0), err)
	}
}
