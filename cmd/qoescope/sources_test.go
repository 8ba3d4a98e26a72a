//go:build cgo && linux

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qoescope/qoescope/internal/synth"
	"github.com/qoescope/qoescope/internal/testenv"
)

func TestARealExporterAndARealRADIUSClient(t *testing.T) {
	t.Parallel()
	needs(t, "softflowd", "radclient")
	s := newServer(t, collecting+"subscribers: homes.csv\nradius: {listen: '127.0.0.1:0', clients: [127.0.0.1], secret: between-us}\n")
	s.write("homes.csv", "address,name,tower\n,first,north\n")
	s.start()
	account := func(kind, user, more string) {
		t.Helper()
		client := exec.Command("radclient", "-r", "1", "-t", "20", s.logged("RADIUS"), "acct", "between-us")
		client.Stdin = strings.NewReader(fmt.Sprintf("Acct-Status-Type=%s,User-Name=%s,Acct-Session-Id=%[2]s,NAS-IP-Address=127.0.0.1,Framed-IP-Address=100.64.0.7%s\n", kind, user, more))
		if out, err := client.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	}
	// One address is first's until 100 s ago, and then second's, who has a prefix too.
	account("Start", "first", ",Acct-Delay-Time=200")
	account("Stop", "first", ",Acct-Delay-Time=100")
	account("Start", "second", ",Acct-Delay-Time=100,Delegated-IPv6-Prefix=2001:db8:7::/48")
	s.kill()
	s.start()
	c, want := &synth.Capture{}, map[string]float64{}
	for _, use := range []struct {
		name, client, server string
		ago                  int
	}{{"first", "100.64.0.7:40000", "192.0.2.1:443", 150}, {"second", "100.64.0.7:40001", "192.0.2.1:443", 50}, {"second", "[2001:db8:7:1::1]:40000", "[2001:db8:ff::1]:443", 40}} {
		before := len(c.Frames)
		link, _ := c.Link(use.client, use.server)
		link.Download(time.Since(synth.Start)-time.Duration(use.ago)*time.Second, synth.Download{Access: ms, Internet: ms, Segments: 50 + use.ago, Gap: 10 * ms})
		want[use.name] += unpad(c.Frames[before:])
	}
	s.write("mirror.pcap", string(c.Pcap()))
	softflowd := exec.Command("softflowd", "-d", "-6", "-r", "mirror.pcap", "-n", s.logged("collecting"), "-v", "10", "-A", "milli", "-c", "none", "-p", "pid")
	softflowd.Dir = s.folder
	if out, err := softflowd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	testenv.Eventually(t, fmt.Sprint("the totals are ", want), func() bool { return maps.Equal(s.bytesBy(), want) })
	if groups := s.rows("/groups?" + always); len(groups) != 1 || groups[0]["group"] != "tower:north" || groups[0]["mos"] != "" {
		t.Errorf("groups %v, where plain flows have no score", groups)
	}
	s.want(200, "POST /captures", string(c.Pcap()), "")
	if got := s.bytesBy(); got["first"] != 2*want["first"] || got["second"] != 2*want["second"] || len(got) != 2 {
		t.Errorf("with the capture too it has %v, want twice %v", got, want)
	}
	s.write("homes.csv", "address,name\n100.64.0.9,third\n")
	testenv.Eventually(t, "the list is read again", func() bool { return strings.Contains(s.log(), "read the subscribers again") })
	new(exporter).send(s, "100.64.0.9")
	testenv.Eventually(t, "the new subscriber has a flow", func() bool { return s.bytesBy()["third"] > 0 })
}

// download runs real TCP from one namespace to another until the test ends, and counts its payload.
func download(t *testing.T, home, far *testenv.Namespace) *atomic.Int64 {
	var listener net.Listener
	var connection net.Conn
	far.Do(func() (err error) { listener, err = net.Listen("tcp", "198.51.100.2:8080"); return err })
	home.Do(func() (err error) { connection, err = net.Dial("tcp", "198.51.100.2:8080"); return err })
	sender, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = errors.Join(listener.Close(), connection.Close(), sender.Close()) })
	go func() { // at 16 Mbit/s, so that a healthy line is not full
		for chunk := make([]byte, 40_000); ; time.Sleep(20 * ms) {
			if _, err := sender.Write(chunk); err != nil {
				return
			}
		}
	}()
	received := new(atomic.Int64)
	go func() {
		for chunk, err := make([]byte, 1<<16), error(nil); err == nil; {
			var n int
			n, err = connection.Read(chunk)
			received.Add(int64(n))
		}
	}()
	return received
}

// A home and a far server are joined by a router, whose link to the server is the tap. It takes about two minutes.
func TestAFaultOnARealLine(t *testing.T) {
	t.Parallel()
	needs(t, "nft", "tc")
	home, router, far := testenv.NewNamespace(t), testenv.NewNamespace(t), testenv.NewNamespace(t)
	access, tap := testenv.Join(home, "100.64.0.2/24", router, "100.64.0.1/24"), testenv.Join(router, "198.51.100.1/24", far, "198.51.100.2/24")
	home.Run("ip", "route", "add", "default", "via", "100.64.0.1")
	far.Run("ip", "route", "add", "default", "via", "198.51.100.1")
	far.Run("ip", "link", "set", tap.Name, "gso_max_segs", "1")
	router.Run("sh", "-c", "echo 1 > /proc/sys/net/ipv4/ip_forward")

	var hook net.Listener
	router.Do(func() (err error) { hook, err = net.Listen("tcp", "127.0.0.1:0"); return err })
	type notice struct{ Status, Subject, Cause, Side string }
	notices := make(chan notice, 10)
	receiver := &httptest.Server{Listener: hook, Config: &http.Server{Handler: http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var n notice
		_ = json.NewDecoder(r.Body).Decode(&n)
		notices <- n
	})}}
	receiver.Start()
	t.Cleanup(receiver.Close)
	s := newServer(t, fmt.Sprintf("capture: {interfaces: [%s], buffer: 16MiB}\nalerts: {every: 1s, webhooks: [%q], rules: [{name: quick, scope: subscriber, metric: mos, threshold: 3, window: 10s, evidence: 5}]}\n", tap.Name, receiver.URL))
	s.network = router
	s.client.Transport = &http.Transport{DialContext: func(_ context.Context, _, address string) (c net.Conn, err error) {
		router.Do(func() error { c, err = net.Dial("tcp", address); return nil })
		return c, err
	}}
	s.start()
	received := download(t, home, far)
	await := func(what string, holds func(last row) bool) {
		t.Helper()
		for began := time.Now(); ; time.Sleep(500 * ms) {
			points := s.rows("/series?by=subscriber&name=100.64.0.2&step=10s&from=" + began.Add(-time.Hour).UTC().Format(time.RFC3339))
			if len(points) > 0 && holds(points[len(points)-1]) {
				return
			} else if time.Since(began) > 2*time.Minute {
				t.Fatalf("%s never came: %v", what, points)
			}
		}
	}
	await("a good score", func(r row) bool { return r.number("mos") >= 4 })
	if len(notices) > 0 {
		t.Fatal("a healthy line raises ", <-notices)
	}
	router.Run("nft", "add table inet fault; add chain inet fault drops { type filter hook forward priority 0; }; add rule inet fault drops ip daddr 100.64.0.2 numgen random mod 100 < 8 drop")
	router.Run("tc", "qdisc", "add", "dev", access.Name, "root", "tbf", "rate", "8mbit", "burst", "32kb", "latency", "20ms")
	await("the loss", func(r row) bool {
		return r.number("mos") < 3 && r["cause"] == "loss" && r["side"] == "access" && r.number("loss_access") > 0.05 && r.number("loss_internet") < 0.01 && len(notices) > 0
	})
	if n := <-notices; n != (notice{"firing", "100.64.0.2", "loss", "access"}) {
		t.Errorf("notice %v", n)
	}
	router.Run("nft", "delete table inet fault")
	router.Run("tc", "qdisc", "change", "dev", access.Name, "root", "tbf", "rate", "400kbit", "burst", "4kb", "limit", "10mb")
	await("the limit", func(r row) bool {
		return r.number("mos") < 3 && r["cause"] == "throughput" && r["side"] == "access" && math.Abs(r.number("throughput_kbps")/400-1) < 0.15
	})
	router.Run("tc", "qdisc", "change", "dev", access.Name, "root", "tbf", "rate", "1gbit", "burst", "1mb", "limit", "10mb")
	await("the recovery", func(r row) bool { return r.number("mos") >= 3.3 && len(notices) > 0 })
	if n := <-notices; n.Status != "resolved" || len(notices) > 0 {
		t.Errorf("notice %v, and %d more", n, len(notices))
	}
	s.want(200, "GET /alerts?state=past&format=csv", "", `,quick,subscriber,100.64.0.2,mos,.*,recovered,,true`)
	delivered := float64(received.Load())
	s.stop()
	if stored := s.start().rows("/subscribers?" + always)[0].number("bytes_down"); stored < delivered*1500/1448 || stored > 1.2*delivered {
		t.Errorf("%v bytes are stored, of %v of payload", stored, delivered)
	}
}
