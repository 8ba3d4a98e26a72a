//go:build cgo && unix

package main

import (
	"bytes"
	"compress/gzip"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/qoescope/qoescope/internal/testenv"
)

const homes = "address,name,tower\n100.64.0.1,viewer-one,north\n100.64.0.2,=caller,north\n100.64.0.3,chatter,south\n"

func TestAnUploadGivesWhatAnalyzeGives(t *testing.T) {
	t.Parallel()
	s, capture := newServer(t, "").start(), example(t, "isp.pcap.zst")
	s.want(200, "POST /captures", capture, `"duplicate":false`)
	s.want(200, "POST /captures?name=again", capture, `"duplicate":true`)
	for by, path := range map[string]string{"subscriber": "/subscribers", "service": "/services", "app": "/apps", "network": "/networks"} {
		want, got := run(t, "analyze", testenv.Repository("examples/isp.pcap.zst"), "--by", by), s.rows(path+"?"+always)
		for _, r := range want {
			at := slices.IndexFunc(got, func(other row) bool { return other[by] == r[by] })
			for column, cell := range r {
				if at < 0 || len(got) != len(want) || got[at][column] != cell && !slices.Contains([]string{"group", "subscribers", "suffering"}, column) {
					t.Fatalf("%s %s: analyze has %s %s, and the server %v", by, r[by], column, cell, got)
				}
			}
		}
	}
	pages, flows := run(t, "analyze", testenv.Repository("examples/isp.pcap.zst"), "--by", "page"), flowsOf(t, testenv.Repository("examples/isp.pcap.zst"))
	delays := func(rows []row) (all []string) {
		for _, r := range rows {
			all = append(all, fmt.Sprintln(r["time"], r["subscriber"], r["dns_ms"], r["tcp_ms"], r["get_ms"], r["response_ms"]))
		}
		return slices.Sorted(slices.Values(all))
	}
	if got := s.rows("/pages?limit=1000&" + always); !slices.Equal(delays(got), delays(pages)) || len(s.rows("/flows?limit=1000&"+always)) != len(flows) {
		t.Errorf("pages %v, want %v; or the flows differ", delays(got), delays(pages))
	}
	var paged []row
	for offset := 0; offset < 30; offset += 5 {
		paged = append(paged, s.rows(fmt.Sprint("/subscribers?limit=5&offset=", offset, "&", always))...)
	}
	if all := s.rows("/subscribers?" + always); !reflect.DeepEqual(paged, all) || !(all[0].number("mos") < 1.5) {
		t.Errorf("page by page %v, and at once %v", paged, all)
	}
	s.want(200, "GET /subscribers?limit=2&"+always, "", `^{"from":"2000-.*"next_offset":2,"items":\[{"subscriber":"100.64.0.13",`)
	s.want(200, "GET /subscribers", "", `"items":\[\]`)
	s.want(200, "GET /subscribers/100.64.0.13?"+always, "", `"service":null.*"service":"file_sharing"`)
	s.want(200, "GET /series?by=subscriber&name=100.64.0.13&step=1d&"+always, "", `"step_s":691200,"items":\[{"start"`)
	s.want(404, "GET /subscribers/nobody?"+always, "", "no traffic in that range")
	s.want(422, "GET /subscribers?form=2000-01-01T00:00:00Z", "", `"detail":"query.form: unknown query parameter`)
	s.want(400, "GET /subscribers?group=%FF", "", "not UTF-8")
	s.want(400, "GET /subscribers?service=fax", "", "fax")
	s.want(200, "GET /openapi.json", "", `"/api/v1/captures":{"post":.*application/octet-stream.*"bytes_down"`)
	if metrics := s.want(200, "GET //metrics", "", "qoescope_healthy 1"); strings.Contains(metrics, "100.64") {
		t.Error("a metric names a subscriber")
	}
}

func TestBadUploadsChangeNothing(t *testing.T) {
	t.Parallel()
	s, whole := newServer(t, "limits: {capture: 20MB, table: 1MB}\n").start(), street().Pcap()
	zip := func(plain []byte) []byte {
		var zipped bytes.Buffer
		out := gzip.NewWriter(&zipped)
		_, _ = out.Write(plain)
		s.must(out.Close())
		return zipped.Bytes()
	}
	s.want(400, "POST /captures?name=notes.txt", "not a capture", "notes.txt: not a capture")
	s.want(400, "POST /captures", "", "it is empty")
	s.want(400, "POST /captures", string(whole)+strings.Repeat("\xff", 100), "damaged at byte")
	s.want(400, "POST /captures", string(zip(whole)[:20_000]), "cut off")
	s.want(413, "POST /captures", string(zip(make([]byte, 21e6))), "over the limit")
	s.want(400, "POST /captures", string(zip(zip(whole))), "compressed twice")
	s.want(400, "POST /pages", "time,get_ms\n2026-03-01 12:00,5\n2026-03-01 12:01,-5\n", "line 3, column get_ms")
	s.want(400, "POST /counters", "ue,time,snr\na,1,5\n", `say when that was with \?start=`)
	s.want(400, "POST /ratings", "session,rating\na,9\n", "is outside 1 to 5")
	s.want(400, "POST /models?kind=radio", "text", "not a qoescope model")
	if len(s.bytesBy()) > 0 || len(s.rows("/pages?"+always)) > 0 {
		t.Error("something was stored")
	}
	s.want(200, "POST /captures", string(zip(whole)), `"duplicate":false`)
	s.want(200, "POST /captures", string(whole), `"duplicate":true`)
}

func TestTokens(t *testing.T) {
	t.Parallel()
	s := newServer(t, "").start()
	if info, err := os.Stat(filepath.Join(s.data, "admin.token")); err != nil || info.Mode().Perm() != 0o600 {
		t.Error(info, err)
	}
	admin, reader := s.token, decoded[struct{ Token string }](s, s.want(200, "POST /tokens", `{"name":"wall"}`, `"role":"read"`)).Token
	s.want(409, "POST /tokens", `{"name":"wall"}`, "")
	paths := decoded[struct {
		Paths map[string]map[string]json.RawMessage
	}](s, s.want(200, "GET /openapi.json", "", "")).Paths
	s.stop()
	s.start()
	paths["/metrics"], paths["/api/v1/openapi.json"], paths["/"] = paths["/api/v1/status"], paths["/api/v1/status"], paths["/api/v1/status"]
	for path, methods := range paths {
		for method := range methods {
			route := strings.ToUpper(method) + " /" + strings.NewReplacer("{name}", "x", "{kind}", "kqi").Replace(path)
			for _, s.token = range []string{"", admin + "x"} {
				s.want(401, route, "", "it needs a token")
			}
			s.token = reader
			if status, _, err := s.try(route, nil); err != nil || (status == 403) != (method != "get" || strings.HasSuffix(path, "/backup") || strings.HasSuffix(path, "/tokens")) {
				t.Errorf("%s: status %d for a reader, %v", route, status, err)
			}
		}
	}
	s.token = ""
	s.want(200, "GET //healthz", "", `"ok"`)
	s.token = admin
	s.want(204, "DELETE /tokens/wall", "", "")
	s.want(204, "DELETE /tokens/admin", "", "")
	for _, s.token = range []string{reader, admin} {
		s.want(401, "GET /status", "", "")
	}
	if s.holds(reader) {
		t.Error("a token is stored as it is")
	}
}

func TestTLSAndBackup(t *testing.T) {
	t.Parallel()
	lender := httptest.NewTLSServer(nil) // of a certificate for 127.0.0.1, and a client that trusts it
	lender.Close()
	s, pair := newServer(t, "tls: {certificate: certificate.pem, key: key.pem}\n"), lender.TLS.Certificates[0]
	key, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	s.must(err)
	s.write("certificate.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]})))
	s.write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	s.client = lender.Client()
	capture := string(street().Pcap())
	s.start().want(200, "POST /captures", capture, "")
	s.want(200, "PUT /rules/mine", `{"scope":"service","metric":"mos","threshold":2,"window":"1m"}`, `"evidence":120`)
	want, backup := s.rows("/subscribers?"+always), filepath.Join(s.folder, "backup")
	fails := func(pattern string, args ...string) {
		t.Helper()
		if out, err := exec.Command("qoescope", args...).CombinedOutput(); (err != nil) != (pattern != "") || !regexp.MustCompile(pattern).Match(out) {
			t.Fatalf("%v: %v: %s", args, err, out)
		}
	}
	fails("a server is using it", "serve", "--data", s.data, "--listen", "127.0.0.1:0")
	for _, isRunning := range []bool{true, false} {
		if !isRunning {
			s.stop()
		}
		restored := newServer(t, "")
		fails("", "backup", "--data", s.data, "-o", backup)
		fails("", "restore", backup, "--data", restored.data)
		fails("it has a database, which would be lost", "restore", backup, "--data", restored.data)
		if got := restored.start().rows("/subscribers?" + always); !reflect.DeepEqual(got, want) || len(want) != 3 {
			t.Errorf("restored %v, want %v", got, want)
		}
		restored.want(200, "GET /rules", "", `"name":"mine"`)
		restored.want(200, "POST /captures", capture, `"duplicate":true`)
	}
	s.must(os.Truncate(backup, 600_000))
	fails("it can't be restored", "restore", backup, "--data", filepath.Join(s.folder, "new"))
}

func TestPrivacy(t *testing.T) {
	t.Parallel()
	const pages = "time,subscriber,website,get_ms,url,msisdn,rsrp,note,cell_id\n2026-03-01 12:00,viewer-one,https://private.example.org/secret-path,5,/secret-path,+15550100,-90,see private.example.org,7\n"
	for _, usesPseudonyms := range []bool{false, true} {
		s := newServer(t, fmt.Sprintln("subscribers: homes.csv\npseudonyms:", usesPseudonyms))
		s.write("homes.csv", homes)
		s.start().want(200, "POST /captures", string(street().Pcap()), "")
		s.want(200, "POST /pages", pages, "columns that are not kept: url, msisdn, note\"")
		s.want(200, "GET /flows?subscriber=viewer-one&"+always, "", `"name":"googlevideo.com"`)
		s.want(200, "GET /pages?subscriber=viewer-one&"+always, "", `"groups":"tower:north",.*"website":"example.org"`)
		s.want(200, "GET /subscribers?q=100.64.0.1&"+always, "", `"items":\[{"subscriber":"(viewer-one|anon-\w+)","groups":"tower:north"[^{]*\]`)
		for text, isKept := range map[string]bool{"viewer-one": !usesPseudonyms, "100.64.0.1": !usesPseudonyms, "a.googlevideo": false, "secret-path": false, "private.": false, "15550100": false} {
			if s.holds(text) != isKept {
				t.Errorf("with pseudonyms %v, whether %s is stored is %v", usesPseudonyms, text, !isKept)
			}
		}
		if _, isText := s.bytesBy()["'=caller"]; isText == usesPseudonyms {
			t.Errorf("a spreadsheet would get %v", s.bytesBy())
		}
		s.want(404, "DELETE /subscribers/viewer-two", "", "nothing is stored under that name")
		s.want(200, "POST /silences", `{"subject":"viewer-one","until":"2100-01-01T00:00:00Z"}`, "")
		s.want(204, "DELETE /subscribers/viewer-one", "", "")
		s.want(404, "GET /subscribers/viewer-one?"+always, "", "")
		if s.holds("viewer-one") || s.holds("googlevideo") || len(s.bytesBy()) != 2 || len(s.rows("/pages?subscriber=viewer-one&"+always)) > 0 {
			t.Errorf("with pseudonyms %v, erasure left %v", usesPseudonyms, s.bytesBy())
		}
		if s.stop(); usesPseudonyms {
			s.must(os.Remove(filepath.Join(s.data, "pseudonyms.key")))
			if s.launch(); s.process.Wait() == nil || !strings.Contains(s.log(), "put it back from your copy") {
				t.Error("it starts without the key")
			}
		}
	}
}

func TestTheServersPagesRun(t *testing.T) {
	t.Parallel()
	needs(t, "curl")
	block := func(page, language string) string {
		text, err := os.ReadFile(testenv.Repository("docs/" + page))
		if err != nil {
			t.Fatal(err)
		}
		return regexp.MustCompile("(?s)```" + language + "\n(.*?)```").FindStringSubmatch(string(text))[1]
	}
	s := newServer(t, "")
	for _, page := range []string{"serve.md", "alerts.md"} {
		s.write(page, block(page, "yaml"))
		if out, err := exec.Command("qoescope", "serve", "--check", "--config", filepath.Join(s.folder, page)).CombinedOutput(); err != nil {
			t.Errorf("%s: %s", page, out)
		}
	}
	s.start()
	shell := exec.Command("sh", "-ec", strings.NewReplacer("qoescope-data", s.data, "http://127.0.0.1:8470", s.base).Replace(block("api.md", "sh")))
	shell.Dir, shell.Env = testenv.Repository(""), append(os.Environ(), "no_proxy=*")
	if out, err := shell.CombinedOutput(); err != nil || !bytes.Contains(out, []byte("\n100.64.0.13,")) {
		t.Errorf("%v: %s", err, out)
	}
}

// This file must never be written again: it stands for what users have stored.
func TestADatabaseOfFormat1StillOpens(t *testing.T) {
	t.Parallel()
	s := newServer(t, "retention: {flows: 36000d, samples: 36000d, minutes: 36000d, hours: 36000d, days: 36000d}\n")
	if out, err := exec.Command("sh", "-c", "gzip -dc testdata/format1/history.backup.gz | qoescope restore - --data $0", s.data).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	s.start()
	// The table is what analyze said of the capture that was uploaded.
	text, err := os.ReadFile("testdata/format1/history.csv")
	s.must(err)
	for _, period := range []string{always, "from=2027-01-02T17:49:10Z&to=2027-01-02T17:59:10Z"} {
		got := s.rows("/subscribers?" + period)
		for _, want := range parseCSV(t, text) {
			at := slices.IndexFunc(got, func(r row) bool { return r["subscriber"] == want["subscriber"] })
			for column, cell := range want {
				if at < 0 || got[at][column] != cell && column != "group" {
					t.Fatalf("%s had %s %s, and now there is %v", want["subscriber"], column, cell, got)
				}
			}
		}
	}
	for route, pattern := range map[string]string{
		"/flows?" + always: `"service":"file_sharing"`, "/pages?" + always: `"get_ms":\d`, "/radio?" + always: `"session":"s1",.*"prediction":\d`,
		"/rules": `"name":"mine"`, "/tokens": `"name":"wall"`, "/silences": `"comment":"works"`, "/models": `"kind":"radio",.*"pinned":true`,
	} {
		s.want(200, "GET "+route, "", pattern)
	}
	s.want(200, "POST /captures", example(t, "isp.pcap.zst"), `"duplicate":true`)
}
