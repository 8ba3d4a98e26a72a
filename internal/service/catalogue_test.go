package service

import (
	"encoding/csv"
	"strings"
	"testing"

	"github.com/qoescope/qoescope/internal/table"
)

func TestBuiltInCatalogue(t *testing.T) {
	rows, err := csv.NewReader(strings.NewReader(builtIn)).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	apps, rowsOf, matched := map[string]bool{}, map[string]int{}, map[string]bool{}
	for _, row := range rows[1:] {
		apps[row[0]] = true
		for s := range strings.FieldsSeq(row[1]) {
			rowsOf[s]++
		}
		for match := range strings.FieldsSeq(row[2]) {
			if matched[match] {
				t.Errorf("%s is listed twice, so its first row never matches", match)
			}
			matched[match] = true
		}
	}
	if len(apps) < 200 {
		t.Errorf("only %d applications", len(apps))
	}
	for s := Unknown + 1; s < Control; s++ {
		if rowsOf[s.String()] < 10 {
			t.Errorf("only %d rows for %v", rowsOf[s.String()], s)
		}
	}
}

func TestBadCatalogueRows(t *testing.T) {
	for row, want := range map[string]string{
		"A,streaming,a.example":              `line 2, column services: "streaming" is not a service`,
		"A,,a.example":                       "line 2: a row needs a service",
		"A,location,https://a.example/":      "line 2, column match: \"https://a.example/\": not a domain",
		"A,location,10.0.0.256":              "not a domain",
		"A,location,*":                       "not a domain",
		"A,location,a.example\u00a0tcp/x":    `match: "tcp/x": not a port`,
		"A,location,udp/9-1":                 "not a port",
		"A,location,tcp/70000":               "not a port",
		"A,location,protocol:carrier-pigeon": "no such protocol",
	} {
		catalogue, _ := NewCatalogue()
		if err := catalogue.Extend(table.Source{Name: "mine.csv", In: strings.NewReader("app,services,match\n" + row)}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: error %v, want %s", row, err, want)
		}
	}
}

func TestParseTakesAnySpelling(t *testing.T) {
	for _, name := range []string{"on_demand_video", "On-demand Video", "ONDEMANDVIDEO"} {
		if s, err := Parse(name); s != OnDemandVideo || err != nil {
			t.Errorf("%s: %v, error %v", name, s, err)
		}
	}
}
