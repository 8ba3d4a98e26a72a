//go:build cgo && unix

package main

import (
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/qoescope/qoescope/internal/synth"
	"github.com/qoescope/qoescope/internal/testenv"
)

func startClickHouse(t *testing.T, shards int) *testenv.ClickHouse {
	needs(t, "clickhouse-server")
	c, err := testenv.StartClickHouse(t.TempDir(), shards, 1)
	if t.Cleanup(c.Stop); err != nil {
		t.Fatal(err)
	}
	return c
}

// exportTo sends the same flows to some servers, and returns their bytes.
func exportTo(round int, at time.Time, servers ...*server) (bytes float64) {
	flows, e := make([]synth.Exported, 20), synth.Exporter{}
	for i := range flows {
		flows[i] = synth.Exported{
			Src: netip.MustParseAddrPort(fmt.Sprintf("192.0.%d.1:443", i%3)), Dst: netip.MustParseAddrPort(fmt.Sprintf("100.64.0.%d:%d", 10+i, 40000+round)),
			Protocol: 6, Bytes: uint64(1000 + 37*i + round), Packets: 2, End: at,
		}
		bytes += float64(flows[i].Bytes)
	}
	for _, s := range servers {
		s.hear(e.Template(), e.Data(flows...))
	}
	return bytes
}

// total is -1 where the server can't say.
func (s *server) total() float64 {
	status, answer, err := s.try("GET /overview?format=csv&"+always, nil)
	if err != nil || status != http.StatusOK {
		return -1
	}
	all := parseCSV(s.t, answer)[0]
	return all.number("bytes_up") + all.number("bytes_down")
}

func (s *server) awaitTotal(want float64) {
	s.t.Helper()
	testenv.Eventually(s.t, fmt.Sprint("the total is ", want), func() bool {
		got := s.total()
		if got > want {
			s.t.Fatalf("%v bytes are stored, of %v", got, want)
		}
		return got == want
	})
}

func (s *server) answersAs(embedded *server) {
	s.t.Helper()
	const example = "from=2027-01-02T17:00:00Z&to=2027-01-02T18:00:00Z"
	for _, path := range []string{
		"/overview?", "/subscribers?", "/subscribers?sort=bytes&limit=7&offset=3&", "/subscribers?q=ANN&", "/subscribers?group=tower:north&min_scored_s=5&", "/subscribers?service=voice_call&",
		"/subscribers/Ann%20O'Hara?", "/groups?", "/groups/tower:north?", "/services?", "/apps?", "/networks?sort=failed_connections&", "/series?step=1d&" + example + "&", "/series?by=group&name=tower:north&step=10s&" + example + "&",
		"/flows?limit=500&", "/flows?subscriber=100.64.0.15&", "/pages?", "/pages?group=tower:north&", "/radio?limit=500&",
	} {
		if !strings.Contains(path, "from=") {
			path += always
		}
		got, want := s.rows(strings.TrimSuffix(path, "&")), embedded.rows(strings.TrimSuffix(path, "&"))
		for _, r := range append(got, want...) {
			delete(r, "probe")
		}
		if len(want) == 0 || !reflect.DeepEqual(got, want) {
			s.t.Errorf("%s:\n got %.1500v\nwant %.1500v", path, fmt.Sprint(got), fmt.Sprint(want))
		}
	}
}

func TestTwoProbesOnTwoShards(t *testing.T) {
	t.Parallel()
	const list = "address,name,tower\n100.64.0.13,Ann O'Hara,north\n100.64.0.15,Bob,north\n100.64.0.26,Eve,north\n"
	const own, apps = "subscribers: list.csv\nmos_model: paper\ncatalogues: [apps.csv]\n", "app,services,match\nours,online_game,192.0.2.1\n"
	cluster := startClickHouse(t, 2)
	store := "store: " + cluster.URL("qoescope") + "\n"
	embedded, main := newServer(t, collecting+own), newServer(t, store+own+"probe: hub\nalerts: {every: 1s, rules: [{name: ours, scope: group, metric: mos, threshold: 2}]}\n")
	for _, s := range []*server{embedded, main} {
		s.write("list.csv", list)
		s.write("apps.csv", apps)
		s.start()
	}
	north, south := newServer(t, store+collecting+"role: probe\nprobe: north\n").start(), newServer(t, store+collecting+"role: probe\nprobe: south\n").start()
	console := newServer(t, "role: console\n")
	console.write("password", "open sesame\n")
	console.write("config.yaml", "listen: 127.0.0.1:0\nflush: 1s\nrole: console\nstore: "+strings.Replace(cluster.URL("qoescope"), "//", "//watcher@", 1)+"&password_file="+filepath.Join(console.folder, "password"))
	console.start()

	sessions := testenv.Repository("examples/radio/simulated-")
	model, err := exec.Command("qoescope", "radio", "train", sessions+"counters.csv.gz", "--ratings", sessions+"ratings.csv", "--ignore", "server", "--method", "svm", "--folds", "0", "-o", "-").Output()
	main.must(err)
	for _, s := range []*server{embedded, main} {
		s.want(http.StatusOK, "POST /captures", example(t, "isp.pcap.zst"), `"duplicate":false`)
		s.want(http.StatusOK, "POST /captures", string(street().Pcap()), "")
		s.want(http.StatusOK, "POST /captures", example(t, "isp.pcap.zst"), `"duplicate":true`)
		s.want(http.StatusOK, "POST /models?kind=radio", string(model), "")
		s.want(http.StatusOK, "POST /counters", example(t, "radio/simulated-counters.csv.gz"), "")
	}
	want, now := embedded.total(), time.Now()
	want += exportTo(0, now, embedded, north) + exportTo(1, now, embedded, south)
	console.awaitTotal(want)
	embedded.awaitTotal(want)
	console.answersAs(embedded)
	console.want(http.StatusOK, "GET /flows?subscriber=Bob&"+since(time.Hour), "", `"probe":"north".*"probe":"south"|"probe":"south".*"probe":"north"`)
	console.want(http.StatusOK, "GET /apps/ours", "", `"service":"online_game"`)

	// A shard goes during ingest, and meanwhile a probe is killed and starts without it.
	for round := 2; round < 30; round++ {
		if want += exportTo(round, now, embedded, []*server{north, south}[round%2]); round == 12 {
			cluster.Nodes[1].Kill()
		}
		time.Sleep(40 * ms)
	}
	console.want(http.StatusServiceUnavailable, "GET /overview", "", "the cluster, or a part of it, is away")
	main.want(http.StatusServiceUnavailable, "POST /captures", string(hostile("a.example")), "is away")
	testenv.Eventually(t, "the probe says so", func() bool {
		status, _, _ := north.try("GET //healthz", nil)
		return status == http.StatusServiceUnavailable
	})
	time.Sleep(time.Second) // more than a flush
	north.want(http.StatusOK, "GET /status", "", `"spool_bytes":[1-9]`)
	north.kill()
	want += exportTo(30, now, embedded, north.start())
	main.must(cluster.Nodes[1].Start())
	console.awaitTotal(want)
	embedded.awaitTotal(want)
	console.answersAs(embedded)

	// What is decided in one place holds in the others.
	north.want(http.StatusNotFound, "GET /overview", "", "this is a probe")
	console.want(http.StatusConflict, "POST /captures", "", "send that to the main server")
	console.want(http.StatusOK, "GET /rules", "", `"name":"ours"`)
	console.want(http.StatusOK, "GET /models", "", `"kind":"radio"`)
	console.token = decoded[struct{ Token string }](main, main.want(http.StatusOK, "POST /tokens", `{"name": "desk"}`, "")).Token
	console.awaitTotal(want)
	main.want(http.StatusOK, "PUT /rules/probe-silent", `{"scope": "probe", "subject": "south", "metric": "silent_s", "threshold": 2}`, "")
	testenv.Eventually(t, "a silent probe raises an alert", func() bool { return len(console.rows("/alerts?subject=south")) == 1 })
	console.want(http.StatusOK, "GET /probes", "", `"name":"north"`)
	main.want(http.StatusNoContent, "DELETE /tokens/desk", "", "")
	testenv.Eventually(t, "the token is revoked", func() bool { return console.total() < 0 })
	second := newServer(t, store)
	if second.launch(); second.process.Wait() == nil || !strings.Contains(second.log(), "hub is this cluster's main server") {
		t.Error("a second main server is not refused")
	}

	main.want(http.StatusNoContent, "DELETE /subscribers/Bob", "", "")
	others := embedded.bytesBy()
	if delete(others, "Bob"); !maps.Equal(main.bytesBy(), others) {
		t.Errorf("after an erasure it has %v, want %v", main.bytesBy(), others)
	}

	// Moving up.
	embedded.stop()
	if out, err := exec.Command("qoescope", "copy", "--data", embedded.data, "--store", cluster.URL("moved")).CombinedOutput(); err != nil || !strings.Contains(string(out), "totals are the same") {
		t.Fatalf("%v: %s", err, out)
	}
	moved := newServer(t, "subscribers: list.csv\nstore: "+cluster.URL("moved"))
	moved.write("list.csv", list)
	moved.start().answersAs(embedded.start())
}

// behindTLS returns the address of a proxy, and its certificate.
func behindTLS(t *testing.T, address string) (proxy string, certificate []byte) {
	lender := httptest.NewTLSServer(nil)
	lender.Close()
	listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: lender.TLS.Certificates})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	relay := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_ = to.Close()
	}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			if far, err := net.Dial("tcp", address); err == nil {
				go relay(near, far)
				go relay(far, near)
			}
		}
	}()
	return listener.Addr().String(), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw})
}

func TestOnePlainServerOverTLSWithPseudonyms(t *testing.T) {
	t.Parallel()
	needs(t, "radclient")
	cluster := startClickHouse(t, 1)
	proxy, certificate := behindTLS(t, cluster.Nodes[0].Address)
	authority := filepath.Join(t.TempDir(), "ca.pem")
	writeFile(t, authority, certificate)
	store := "store: clickhouse://" + proxy + "/plain?ca_file=" + authority + "\n"
	main := newServer(t, store+"pseudonyms: true\nsubscribers: list.csv\nradius: {listen: '127.0.0.1:0', clients: [127.0.0.1], secret: between-us}\n")
	main.write("list.csv", "address,name\n100.64.0.8,listed-person\n")
	main.start()
	for config, want := range map[string]string{
		store: "the cluster keeps pseudonyms", store + "pseudonyms: true\n": "copy it from the main server's data folder",
		"store: clickhouse://" + proxy + "/plain?secure=true\n": "certificate signed by unknown authority", strings.Replace(store, "//", "//watcher@", 1): "check the user, its rights, and the password",
		strings.Replace(store, "/plain", "/other", 1): "start the main server first",
	} {
		s := newServer(t, config+"role: console\n")
		if s.launch(); s.process.Wait() == nil || !strings.Contains(s.log(), want) {
			t.Errorf("%s: %s, want %s", config, s.log(), want)
		}
	}
	probe := newServer(t, store+collecting+"role: probe\npseudonyms: true\n")
	key, err := os.ReadFile(filepath.Join(main.data, "pseudonyms.key"))
	main.must(err)
	probe.write("data/pseudonyms.key", string(key))
	probe.start()
	client := exec.Command("radclient", "-r", "1", "-t", "20", main.logged("RADIUS"), "acct", "between-us")
	client.Stdin = strings.NewReader("Acct-Status-Type=Start,User-Name=leased-person,Acct-Session-Id=1,NAS-IP-Address=127.0.0.1,Framed-IP-Address=100.64.0.7,Acct-Delay-Time=100\n")
	main.must(client.Run())
	testenv.Eventually(t, "the probe learns the lease", func() bool {
		return strings.Contains(probe.want(http.StatusOK, "GET /status", "", ""), `"open_leases":1`)
	})
	flows := exporter{}
	flows.send(probe, "100.64.0.7")
	flows.send(probe, "100.64.0.8")
	main.awaitTotal(flows.sent)
	for _, name := range []string{"leased-person", "listed-person"} {
		main.want(http.StatusOK, "GET /subscribers/"+name, "", `"subscriber":"anon-.*"bytes_down":1000`)
	}

	backup, restored := filepath.Join(main.folder, "backup"), newServer(t, "pseudonyms: true\n")
	main.must(exec.Command("qoescope", "backup", "--data", main.data, "-o", backup).Run())
	main.must(exec.Command("qoescope", "restore", backup, "--data", restored.data).Run())
	restored.write("data/pseudonyms.key", string(key))
	if restored.start().awaitTotal(flows.sent); restored.holds("-person") || probe.holds("-person") {
		t.Error("a name is stored")
	}
}

func TestTheShippedConfigsAreGood(t *testing.T) {
	for _, role := range []string{"main", "probe", "console"} {
		if out, err := exec.Command("qoescope", "serve", "--check", "--role", role, "--config", testenv.Repository("deploy/config/"+role+".yaml")).CombinedOutput(); err != nil {
			t.Errorf("%v: %s", err, out)
		}
	}
}
