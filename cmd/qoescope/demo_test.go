//go:build cgo && unix

package main

import (
	"errors"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/qoescope/qoescope/internal/server/alert"
	"github.com/qoescope/qoescope/internal/server/demo"
	"github.com/qoescope/qoescope/internal/store"
	"github.com/qoescope/qoescope/internal/testenv"
)

const congestedTower = "tower:" + demo.CongestedTower

// startDemo gives it the server's data folder as both its working and its temporary folder.
func startDemo(t *testing.T) *server {
	s := newServer(t, "")
	log, err := os.Create(filepath.Join(s.folder, "log"))
	s.must(errors.Join(err, os.Mkdir(s.data, 0o700)))
	s.process = exec.Command("qoescope", "serve", "--demo", "--listen", "127.0.0.1:0")
	s.process.Dir, s.process.Env, s.process.Stdout, s.process.Stderr = s.data, append(os.Environ(), "TMPDIR="+s.data), log, log
	s.must(errors.Join(s.process.Start(), log.Close()))
	// Its jobs have the lowest priority, so on a busy machine each step may take all of one wait's patience.
	for _, step := range []string{"kind=radio", "kind=kqi", "kind=tier"} {
		testenv.Eventually(t, "it logs "+step, func() bool { return strings.Contains(s.log(), step) })
	}
	s.base = s.logged("serving")
	files, err := filepath.Glob(filepath.Join(s.data, "qoescope-demo-*", "admin.token"))
	if s.must(err); len(files) != 1 {
		t.Fatalf("its tokens are %v", files)
	}
	token, err := os.ReadFile(files[0])
	s.must(err)
	s.token = strings.TrimSpace(string(token))
	return s
}

func since(age time.Duration) string {
	return "from=" + time.Now().Add(-age).UTC().Format(time.RFC3339)
}

func TestDemo(t *testing.T) {
	s := startDemo(t)
	s.checkDemoLink()
	s.checkDemoAlerts()
	s.checkDemoTotals()
	s.checkDemoModels()
	testenv.Eventually(t, "it stores live records", func() bool {
		return regexp.MustCompile(`"kind":"simulation".*"records_stored":[1-9]`).MatchString(s.want(http.StatusOK, "GET /status", "", `"state":"ok"`))
	})
	s.stop()
	if left, err := os.ReadDir(s.data); err != nil || len(left) > 0 {
		t.Errorf("it left %v, %v", left, err)
	}
}

func (s *server) checkDemoAlerts() {
	open := decoded[struct{ Items []alert.Alert }](s, s.want(http.StatusOK, "GET /alerts", "", "")).Items
	planted := map[string]string{congestedTower: "^(delay|throughput) access$", demo.LossyNetwork: "^loss internet$", demo.BadHome: "^loss access$"}
	for subject, fault := range planted {
		if !slices.ContainsFunc(open, func(a alert.Alert) bool {
			return a.Subject == subject && regexp.MustCompile(fault).MatchString(a.Cause+" "+a.Side)
		}) {
			s.t.Errorf("%s has no alert for %s among %+v", subject, fault, open)
		}
	}
	onTower := s.rows("/subscribers?group=" + congestedTower)
	for _, a := range open {
		isOnTower := slices.ContainsFunc(onTower, func(r row) bool { return r["subscriber"] == a.Subject })
		usesTransit := a.Scope == store.Subscribers && a.Side == "internet" && len(s.rows("/flows?network="+demo.LossyNetwork+"&subscriber="+a.Subject)) > 0
		if planted[a.Subject] == "" && !isOnTower && !usesTransit {
			s.t.Errorf("a healthy subject has an alert: %s", a.Summary)
		}
	}
}

func (s *server) checkDemoTotals() {
	for _, age := range []time.Duration{time.Hour, 24 * time.Hour} {
		if worst := s.rows("/subscribers?" + since(age))[0]; worst["subscriber"] != demo.BadHome || worst["cause"] != "loss" || worst["side"] != "access" {
			s.t.Errorf("the worst subscriber of %v is %v", age, worst)
		}
	}
	s.want(http.StatusOK, "GET /subscribers/100.64.4.142", "", demo.BadHome)
	hours := s.rows("/series?by=group&name=" + congestedTower + "&step=1h&" + since(21*24*time.Hour))
	if len(hours) < 21*24 {
		s.t.Fatalf("the tower has %d hours", len(hours))
	}
	for _, r := range hours[:20*24] {
		start, err := time.Parse(time.RFC3339, r["start"])
		s.must(err)
		if isPeak := start.Hour() >= 19 && start.Hour() < 23; isPeak != (r.number("mos") < 3.8) {
			s.t.Errorf("the tower has a MOS of %s at %v", r["mos"], start)
		}
	}
}

func (s *server) checkDemoModels() {
	forecasts := s.rows("/forecasts?limit=100")
	for _, f := range forecasts {
		if (f["name"] == "tower:"+demo.SlowResolverTower) != strings.Contains(f["drivers"], "dns_ip") {
			s.t.Errorf("the drivers of %s are %q", f["name"], f["drivers"])
		}
	}
	if len(forecasts) == 0 {
		s.t.Fatal("it has no forecast")
	}
	today, err := time.Parse(time.DateOnly, forecasts[0]["day"])
	s.must(err)
	s.want(http.StatusOK, "GET /forecasts?day="+today.AddDate(0, 0, -1).Format(time.DateOnly), "", `"actual":0\.\d`)
	for _, tier := range []string{"low", "medium", "high"} {
		s.want(http.StatusOK, "GET /tiers?tier="+tier, "", "home-")
	}
	if worst := s.rows("/radio?limit=1"); len(worst) == 0 || worst[0]["ue"] != demo.BadHome {
		s.t.Errorf("the worst radio session is %v", worst)
	}
}

func TestDemoRefusesRealData(t *testing.T) {
	for _, flag := range []string{"--data", "--config", "--interface", "--subscribers", "--local"} {
		serve := exec.Command("qoescope", "serve", "--demo", "--check", flag, "real")
		if said, err := serve.CombinedOutput(); err == nil || !strings.Contains(string(said), "leave out "+flag) {
			t.Errorf("%s: %v, and %s", flag, err, said)
		}
	}
}
