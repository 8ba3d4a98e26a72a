package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"testing"

	"github.com/qoescope/qoescope/internal/testenv"
)

// The references are those of other implementations of ML-kNN, and of LightGBM.
func TestKQIOnRealPageLoads(t *testing.T) {
	t.Parallel()
	loss := map[string]float64{}
	for _, r := range run(t, "kqi", "evaluate", testenv.Data(t, "tables/kqi/monroe.csv"), "--weights", "ranked,equal") {
		loss[r["method"]+r["weights"]] = r.number("hamming_loss")
	}
	if !(math.Abs(loss["baseline"]-0.249) < 0.001 && math.Abs(loss["mlknnequal"]-0.167) < 0.005 && loss["mlknnranked"] < loss["mlknnequal"] && loss["boost"] < 0.131) {
		t.Error(loss)
	}
}

func TestKQIModelsOfFormat1StillPredict(t *testing.T) {
	pages := t.TempDir() + "/city.csv"
	writeFile(t, pages, ownFiles()["city.csv"])
	for _, model := range []string{"kqi-mlknn", "kqi-boost"} {
		rows := run(t, "kqi", "predict", pages, "--model", "testdata/format1/"+model+".model", "--by", "TAC")
		if worst := rows[0]["TAC"] + rows[1]["TAC"]; worst != "60006005" && worst != "60056000" {
			t.Errorf("%s: the worst areas are %s", model, worst)
		}
	}
}

func TestPagesAgainstTheLab(t *testing.T) {
	type loads struct {
		Subscriber string
		Pages      []map[string]float64
	}
	seen, compared := map[string]row{}, 0
	for _, r := range run(t, "analyze", testenv.Repository("examples/isp.pcap.zst"), "--by", "page") {
		seen[r["subscriber"]+" "+r["client_port"]] = r
	}
	var truth []loads
	if text, err := os.ReadFile(testenv.Repository("examples/isp.truth.json")); errors.Join(err, json.Unmarshal(text, &truth)) != nil {
		t.Fatal("the truth can't be read", err)
	}
	for _, column := range []string{"dns_ms", "tcp_ms", "get_ms", "response_ms"} {
		var misses []float64
		for _, line := range truth {
			for _, page := range line.Pages {
				got := seen[fmt.Sprint(line.Subscriber, " ", page["client_port"])].number(column)
				if misses, compared = append(misses, math.Abs(got-page[column])), compared+1; !(math.Abs(got-page[column]) <= max(10, page[column]/10)) {
					t.Errorf("%s: %s is %v, and truly %v", line.Subscriber, column, got, page[column])
				}
			}
		}
		slices.Sort(misses)
		t.Logf("%s: %d pages, median error %.1f, greatest %.1f", column, len(misses), misses[len(misses)/2], slices.Max(misses))
	}
	if compared < 100 {
		t.Errorf("only %d delays were compared", compared)
	}
}
