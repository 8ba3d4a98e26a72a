package train

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/qoescope/qoescope/internal/learn"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// files are a job's, by name. An empty model is none.
type files map[string]string

func (f files) in(t *testing.T, job Job) Job {
	job.Folder = t.TempDir()
	for name, text := range f {
		if text != "" || name != CurrentFile {
			must(0, os.WriteFile(filepath.Join(job.Folder, name), []byte(text), 0o600))
		}
	}
	return job
}

// do returns the outcome, which has been through JSON, and any candidate.
func (f files) do(t *testing.T, job Job) (o *Outcome, candidate string) {
	t.Helper()
	job = f.in(t, job)
	var out bytes.Buffer
	if err := Serve(bytes.NewReader(must(json.Marshal(job))), &out); err != nil {
		t.Fatal(err)
	}
	must(0, json.Unmarshal(out.Bytes(), &o))
	file, err := os.ReadFile(job.path(CandidateFile))
	if o.Trained != (err == nil) || o.Promoted && !o.Trained || (o.Skipped == "") == (o.Reason == "") {
		t.Fatalf("%s: the candidate's file gave %v", summary(o), err)
	}
	if _, err := Check(job.Kind, CandidateFile, file); o.Trained && err != nil {
		t.Fatal(err)
	}
	t.Log(o.Skipped, o.Reason)
	return o, string(file)
}

func summary(o *Outcome) string {
	short := *o
	short.Forecasts, short.Scored, short.Tiers = nil, nil, nil
	return string(must(json.Marshal(short)))
}

func wantText(t *testing.T, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("%q lacks %q", got, want)
	}
}

// wantNone looks inside a model file, and makes sure by a word that it must hold that the search works.
func wantNone(t *testing.T, model, held string, secrets ...string) {
	t.Helper()
	in := must(zstd.NewReader(strings.NewReader(model)))
	defer in.Close()
	text := strings.ToLower(string(must(io.ReadAll(in))))
	if !strings.Contains(text, held) {
		t.Errorf("the model lacks %q", held)
	}
	for _, secret := range secrets {
		if strings.Contains(text, secret) {
			t.Errorf("the model holds %q", secret)
		}
	}
}

func fileOf(model interface{ Write(io.Writer) error }) string {
	var file strings.Builder
	must(0, model.Write(&file))
	return file.String()
}

func TestFaultyJobs(t *testing.T) {
	for _, test := range []struct {
		job   Job
		files files
		want  string
	}{
		{Job{Kind: "mos"}, nil, `"mos" is not a kind of model`},
		{Job{Kind: KQI, Zone: "Mars/Olympus"}, nil, "no such zone"},
		{Job{Kind: Tier}, nil, InputFile},
		{Job{Kind: KQI}, files{InputFile: "time,dns_ms\n2026-03-01,4\n"}, "subscriber"},
		{Job{Kind: Tier}, files{InputFile: usageHeader + "ann,live_video,1,1,many,1\n"}, "line 2, column bytes"},
		{Job{Kind: Radio}, files{InputFile: "ue,session,time,cqi\na,s,2026-03-01T10:00:00Z,4\n", RatingsFile: "session,rating\ns,7\n"}, "outside 1 to 5"},
	} {
		if _, err := Run(test.files.in(t, test.job)); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%+v: error %v, want %q", test.job, err, test.want)
		}
	}
}

func TestCheck(t *testing.T) {
	_, tiers := files{InputFile: week(100, 1)}.do(t, Job{Kind: Tier})
	if d, err := Check(Tier, "m", []byte(tiers)); err != nil || d.Method != "svm" || d.Scores["held_out_rows"] == 0 {
		t.Errorf("%+v, error %v", d, err)
	}
	var hollow strings.Builder
	must(0, learn.WriteModel(&hollow, learn.Description{Kind: "radio"}, &struct{}{}))
	for _, test := range []struct {
		kind        Kind
		model, want string
	}{
		{KQI, tiers, `it is a "tier" model`},
		{Radio, tiers, `it is a "tier" model`},
		{"mos", tiers, "not a kind"},
		{Tier, tiers[:len(tiers)/2], "damaged"},
		{Tier, "", "not a qoescope model"},
		{Radio, hollow.String(), "damaged"},
		{KQI, handTrained(network{days: 2}.pages()), "it holds the values of imsi, subscriber"},
	} {
		if _, err := Check(test.kind, "m", []byte(test.model)); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: error %v, want %q", test.kind, err, test.want)
		}
	}
}

func TestPersonalColumns(t *testing.T) {
	for column, want := range map[string]bool{
		"subscriber": true, "IMSI": true, "client_ip": true, "Phone ID": true, "msisdn": true, "Customer Name": true, "device": true, "ue_ipv6": true, "email": true,
		"Cell ID": false, "dns_ip": false, "Website IP": false, "Phone Model": false, "RSRP NR": false, "ue_speed": false, "server_network": false, "group": false,
	} {
		if got := personalColumns([]string{column}) != nil; got != want {
			t.Errorf("%s: personal is %v", column, got)
		}
	}
}
