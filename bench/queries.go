package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/qoescope/qoescope/internal/server/api"
)

// queries can keep the history in a folder, since it takes a quarter of an hour to make.
func (b *bench) queries(data string, perSecond, slices int) (err error) {
	data = cmp.Or(data, b.path("data"))
	if _, err := os.Stat(data); err != nil {
		if err := writeFirstDays(data, slices); err != nil {
			return err
		}
	}
	const fresh = 2 * time.Hour
	if used, err := os.Stat(filepath.Join(data, "admin.token")); err != nil || time.Since(used.ModTime()) > fresh {
		if err := errors.Join(repeatLastDay(data), os.RemoveAll(filepath.Join(data, "admin.token"))); err != nil { // the next start dates it anew
			return err
		}
	}
	if b.cluster != "" {
		if err := b.copyToCluster(data); err != nil {
			return err
		}
	}
	r, err := b.startServer(data, "1GiB")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.stop()) }()
	_, _, err = whileExporting(r, perSecond, func() error {
		time.Sleep(15 * time.Second)
		return cmp.Or(timeRequests("Query", apiQueries, func(path string) error {
			answer, err := get[struct{ Items []json.RawMessage }](r, path)
			if err == nil && len(answer.Items) == 0 {
				return errors.New("no items")
			}
			return err
		}), r.timePages())
	})
	return err
}

func (b *bench) copyToCluster(data string) error {
	began, copying := time.Now(), exec.Command(b.binary, "copy", "--data", data, "--store", b.cluster)
	out, err := copying.CombinedOutput()
	if err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	fmt.Printf("%sThat took %.0f s, of which %.0f s of processor were ours.\n\n", out, time.Since(began).Seconds(), (copying.ProcessState.UserTime() + copying.ProcessState.SystemTime()).Seconds())
	return b.showTables()
}

// showTables lists the cluster's, with each level of totals apart.
func (b *bench) showTables() error {
	port, _, _ := strings.Cut(strings.TrimPrefix(b.cluster, "clickhouse://127.0.0.1:"), ",")
	sizes := exec.Command("clickhouse-client", "--host", "127.0.0.1", "--port", port, "--query", `SELECT table, replaceRegexpOne(partition, '^\\((.).*|.*', '\\1') AS level, sum(rows) AS stored, round(sum(bytes_on_disk) / stored) AS bytes_each
		FROM cluster('main', system, parts) WHERE active GROUP BY table, level ORDER BY table, level FORMAT TSVWithNames`)
	sizes.Stdout, sizes.Stderr = os.Stdout, os.Stderr
	return sizes.Run()
}

var (
	apiQueries = []string{
		"/overview", "/overview?from=WEEK", "/series?from=WEEK", "/subscribers?from=HOUR", "/subscribers", "/subscribers?from=WEEK", "/subscribers?group=tower:7",
		"/subscribers/NAME?from=WEEK", "/series?by=subscriber&name=NAME&from=WEEK", "/flows?subscriber=NAME&from=WEEK", "/groups", "/networks",
	}
	consolePages = []string{"/", "/?range=7d", "/subscribers", "/subscribers?name=NAME", "/subscribers?q=NAME", "/groups", "/groups?name=tower:7", "/services?name=web_browsing", "/networks", "/alerts"}
)

func timeRequests(kind string, paths []string, request func(path string) error) error {
	fmt.Printf("\n| %s | Median ms | Slowest |\n|---|--:|--:|\n", kind)
	for _, path := range paths {
		var times []time.Duration
		for i := range 15 {
			began := time.Now()
			ago := func(d time.Duration) string { return began.Add(-d).UTC().Format(time.RFC3339) }
			if err := request(strings.NewReplacer("WEEK", ago(historyHours*time.Hour), "HOUR", ago(time.Hour), "NAME", subscriberAt(i*6007).String()).Replace(path)); err != nil {
				return fmt.Errorf("%s: %w", path, err)
			}
			times = append(times, time.Since(began))
			time.Sleep(150 * time.Millisecond)
		}
		slices.Sort(times)
		fmt.Printf("| `%s` | %d | %d |\n", path, times[len(times)/2].Milliseconds(), times[len(times)-1].Milliseconds())
	}
	return nil
}

// timePages times whole documents, which fetch nothing more.
func (r *running) timePages() error {
	jar, _ := cookiejar.New(nil) // it fails only with options
	browser, site := &http.Client{Jar: jar}, strings.TrimSuffix(r.base, api.Prefix)
	read := func(response *http.Response, err error) error {
		if err != nil {
			return err
		}
		if _, err = io.Copy(io.Discard, response.Body); response.StatusCode != http.StatusOK {
			err = errors.New(response.Status)
		}
		return errors.Join(err, response.Body.Close())
	}
	if err := read(browser.PostForm(site+"/sign-in", url.Values{"token": {r.token}})); err != nil { //nolint:bodyclose // read does
		return err
	}
	return timeRequests("Page", consolePages, func(path string) error { return read(browser.Get(site + path)) }) //nolint:bodyclose // read does
}
