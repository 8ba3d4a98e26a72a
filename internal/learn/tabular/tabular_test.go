package tabular

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/qoescope/qoescope/internal/learn"
	"github.com/qoescope/qoescope/internal/learn/method"
	"github.com/qoescope/qoescope/internal/table"
)

func load(t *testing.T, text string, isText func(string) bool) *table.Table {
	t.Helper()
	loaded, err := table.Load(table.Source{Name: "t.csv", In: strings.NewReader(text)}, isText)
	if err != nil {
		t.Fatal(err)
	}
	return loaded
}

func newTask(t *testing.T, text string, roles Roles) *Task {
	t.Helper()
	roles.Label = "tier"
	task, err := NewTask(load(t, text, roles.IsText), &roles, nil)
	if err != nil {
		t.Fatal(err)
	}
	return task
}

func lines(header string, rows int, line func(i int) string) string {
	for i := range rows {
		header += "\n" + line(i)
	}
	return header
}

func TestIdentifiersAreNeverFeatures(t *testing.T) {
	task := newTask(t, lines(",n,Customer ID,src_ip_numeric,host,token,month,gb,plan,cell,ip_bytes,tier,prediction", 40, func(i int) string {
		return fmt.Sprintf("%d,%d,00%d,%d,10.0.0.%d,x%d,2026-03-01,%d,p%d,%d,%d,%d,1", i, i+1, i, 7*i, i%2, i, i*i, i%2, i%3, i%5, i%2)
	}), Roles{Nominal: []string{"cell"}})
	const want = "t.csv: 40 rows, 2 numeric features; nominal: cell, plan; not learnt from: unnamed_1, n, Customer ID, src_ip_numeric, host and 2 more"
	if got := task.Describe(task.Table); got != want {
		t.Errorf("%s\nwant\n%s", got, want)
	}
}

func TestNamesOfIdentifiers(t *testing.T) {
	for want, names := range map[bool]string{
		true:  "__index_level_0__,Mobile Number,cust_no,subscriberKey,msisdn_a,ICCID,S/N,Source.Decimal",
		false: "plan_name,number_of_flows,ip_bytes,idle_s,USER.GROUP,video_gb",
	} {
		for name := range strings.SplitSeq(names, ",") {
			if new(Roles).namesIdentifier(name) != want {
				t.Errorf("%s: want %v", name, want)
			}
		}
	}
}

func TestClassOrder(t *testing.T) {
	for _, test := range []struct{ labels, order, want string }{
		{"High Consumption,low consumption,Medium Consumption,LOW Consumption", "", "true [low consumption Medium Consumption High Consumption]"},
		{"10,9,1.0,1", "", "true [1.0 9 10]"},
		{"0,1,2", "0,2,1", "true [0 2 1]"},
		{"gold,bronze,n/a", "", "false [bronze gold]"},
		{"0,1,2", "0,2", "--order: t.csv has the classes"},
		{"a,a", "", "it has 1 different values"},
	} {
		roles := Roles{Label: "tier"}
		var order []string
		if test.order != "" {
			order = strings.Split(test.order, ",")
		}
		task, err := NewTask(load(t, "gb,tier\n5,"+strings.ReplaceAll(test.labels, ",", "\n5,"), roles.IsText), &roles, order)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(task.Ordered, task.Classes)
		}
		if !strings.Contains(got, test.want) {
			t.Errorf("%s: %s, want %s", test.labels, got, test.want)
		}
	}
}

func TestEncoderIsFittedOnTrainingRowsAlone(t *testing.T) {
	task := newTask(t, "gb,plan,tier\n1,Fibre,low\n3,dsl,low\n,fibre,high\n2,fibre,high\n900,satellite,high\n", Roles{})
	encoder, _ := task.encode(task.Features, []int{0, 1, 2, 3})
	got := fmt.Sprint(encoder.Features(), encoder.encode(task.Table, task.Features, []int{2, 4}).Values)
	if want := "[gb gb is missing plan is fibre plan is dsl] [2 1 1 0 900 0 0 0]"; got != want {
		t.Errorf("%s, want %s", got, want)
	}
}

// Any leak would show here: every subscriber has five equal rows, and one class is rare enough to be oversampled.
func TestShuffledLabelsScoreAtChance(t *testing.T) {
	task := newTask(t, lines("subscriber,a,b,c,tier", 1500, func(i int) string {
		random := learn.Random(uint64(i/5), 0)
		return fmt.Sprintf("s%d,%f,%f,%f,%d", i/5, random.Float64(), random.Float64(), random.Float64(), random.IntN(4)/3)
	}), Roles{})
	var settings []method.Settings
	for _, name := range method.All() {
		settings = append(settings, method.Settings{Method: name, K: 1, Trees: 10, Epochs: 5, Balance: true, Scaling: learn.Linear}.Completed(len(task.Rows)))
	}
	for _, grouped := range []bool{true, false} {
		if !grouped {
			task.Groups, settings = nil, settings[:1]
		}
		results, err := task.Evaluate(settings, Protocol{Folds: 4}, nil)
		if err != nil {
			t.Fatal(err)
		}
		for _, r := range results {
			if recall := r.Total().Macro().Recall; (math.Abs(recall-0.5) < 0.08) != grouped {
				t.Errorf("%s has a mean recall of %.2f, with grouping %v", r.Method, recall, grouped)
			}
		}
	}
}

func TestOversample(t *testing.T) {
	for rows, want := range map[int][2]int{0: {30, 30}, 4000: {3000, 1000}} {
		task := newTask(t, lines("gb,tier", 40, func(i int) string { return fmt.Sprintf("%d,%d", i*i, i/30) }), Roles{})
		task.Oversample(rows, 1)
		var sizes [2]int
		for row := range task.Table.Rows() {
			class := slices.Index(task.Classes, task.Table.Text(row, 1))
			if sizes[class]++; (task.Table.Numbers(row)[0] >= 900) != (class == 1) {
				t.Fatalf("row %d lies outside its class", row)
			}
		}
		if sizes != want {
			t.Errorf("sizes %v, want %v", sizes, want)
		}
	}
}

func TestAStageIsWhatSoManyEpochsGive(t *testing.T) {
	task := newTask(t, lines("gb,tier", 60, func(i int) string { return fmt.Sprint(i*i%61, ",", i*i%61/21) }), Roles{})
	evaluate := func(epochs int, traces bool) Trial {
		results, err := task.Evaluate([]method.Settings{method.Settings{Method: method.MLP, Epochs: epochs}.Completed(60)}, Protocol{Folds: 3, Traces: traces, ScoresTraining: true}, nil)
		if err != nil {
			t.Fatal(err)
		}
		return results[0].Total()
	}
	stages := evaluate(41, true).Stages
	if len(stages) != 21 {
		t.Fatalf("%d stages, want every other of 41 epochs", len(stages))
	}
	for _, stage := range []Stage{stages[2], stages[20]} {
		if alone := evaluate(stage.Epochs, false); alone.Loss() != stage.Unseen.Loss() || alone.Seen.Loss() != stage.Seen.Loss() || alone.Stages != nil {
			t.Errorf("after %d epochs the loss is %v, and %v when it is traced", stage.Epochs, alone.Loss(), stage.Unseen.Loss())
		}
	}
}
