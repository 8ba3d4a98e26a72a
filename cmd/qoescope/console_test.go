//go:build cgo && unix

package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/qoescope/qoescope/internal/server/demo"
	"github.com/qoescope/qoescope/internal/synth"
	"github.com/qoescope/qoescope/internal/testenv"
)

var consolePages = strings.Fields("/ /subscribers /groups /services /apps /networks /forecast /radio /tiers /alerts /models /sources")

func TestAnAgentInTheConsole(t *testing.T) {
	needs(t, "chromium")
	s, b := startDemo(t), newBrowser(t)
	b.do(chromedp.Navigate(s.base))
	b.write("//input[@name='token']", "wrong\r")
	b.sees("That token is unknown")
	b.signIn(s.base, s.token)
	b.sees("Asia/(Kolkata|Calcutta)")

	b.click("//section[header/h2='Worst subscribers']//tbody/tr[1]//a")
	b.sees(demo.BadHome + `[^]*Poor .*lost on the access side; probably this line or home`)

	plot := b.place("//*[@class='plot']")
	x, y := func(share float64) float64 { return plot[0] + share*plot[2] }, plot[1]+plot[3]/2
	b.do(chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, x(0.5), y))
	b.sees(`MOS: \d\.\d`)
	b.do(chromedp.DragAndDropXY(x(0.5), y, x(0.75), y))
	b.await("location.search.includes('from=')")
	query, _ := url.ParseQuery(evaluated[string](b, "location.search.slice(1)"))
	for key, age := range map[string]time.Duration{"from": 12 * time.Hour, "to": 6 * time.Hour} {
		if at, err := time.Parse(time.RFC3339, query.Get(key)); err != nil || (time.Since(at)-age).Abs() > 40*time.Minute || query.Get("name") != demo.BadHome {
			t.Errorf("dragging over the day's third quarter leads to %v", query)
		}
	}

	victim := s.rows("/subscribers?limit=1&group=" + congestedTower + "&" + since(time.Hour))[0]["subscriber"]
	address := s.rows("/flows?limit=1&subscriber=" + victim)[0]["client_ip"]
	b.do(chromedp.Navigate(s.base+"/?range=1h"), chromedp.KeyEvent("/"+kb.Backspace+address+kb.Enter)) // unlike a keyboard, this also types the shortcut
	b.sees(victim + "[^]*a shared fault, as the rest of " + congestedTower)

	b.click("//nav//a[.='Alerts']")
	b.click("//tr[td/a='" + congestedTower + "']//button[.='Silence']")
	b.sees(congestedTower + ".*silenced")
	s.want(http.StatusOK, "GET /silences", "", `"subject":"`+congestedTower+`"`)
	b.write("//input[@name='name']", "calls\r")
	b.sees("Save failed: .*give it a threshold")
	b.write("//input[@name='threshold']", "3.25\r")
	b.sees(`calls\s+on\s+each subscriber.*3\.25`)
	b.click("//tr[td='calls']//button[.='Turn off']")
	b.sees(`calls\s+off`)

	s.want(http.StatusConflict, "POST /captures", "", "the demo takes no uploads")

	dashboard, err := os.ReadFile(testenv.Repository("deploy/grafana.json"))
	s.must(err)
	for _, metric := range regexp.MustCompile(`qoescope_\w+`).FindAllString(string(dashboard), -1) {
		s.want(http.StatusOK, "GET //metrics", "", `(?m)^`+metric+`\b`)
	}

	b.click("//nav//a[.='Models']")
	b.click("//section[header/h2='Tiers']//button[.='Pin']")
	b.sees("in use, pinned")

	b.click("//nav//a[.='Groups']")
	b.click("//button[.='Group']")
	b.await("document.querySelector('tbody a').textContent.startsWith('plan:')")

	b.do(chromedp.EmulateViewport(360, 700))
	for _, page := range append(consolePages, "/subscribers?name="+demo.BadHome, "/services?name=voice_call&range=21d", "/networks?range=7d&name="+demo.LossyNetwork) {
		b.do(chromedp.Navigate(s.base + page))
		b.await("document.querySelector('main table') && document.body.innerText.includes('Simulated data') && document.documentElement.scrollWidth <= 360")
	}

	b.click("//button[.='Sign out']")
	b.sees("Sign in")
	b.do(chromedp.Navigate(s.base + "/subscribers"))
	b.sees("Sign in")
}

func TestAnUploadInTheConsole(t *testing.T) {
	t.Parallel()
	const tag, formula = "<script>alert(1)</script>", "=1+1"
	s, b := newServer(t, "subscribers: list.csv\n"), newBrowser(t)
	s.write("list.csv", "address,name,group\n100.64.0.13,"+tag+","+formula+"\n100.64.0.15,"+formula+","+tag+"\n")
	s.write("notes.txt", "These are no packets, but a few words.\n")
	b.signIn(s.start().base+"/sources", s.token)
	for _, page := range consolePages {
		b.do(chromedp.Navigate(s.base + page))
		b.sees("--interface|--subscribers|POST /api|They are found each week|No alert is open|There is none yet")
	}
	b.do(chromedp.SetUploadFiles(chromedp.CSS("#capture"), []string{filepath.Join(s.folder, "notes.txt")}))
	b.sees("The upload failed: notes.txt")
	b.do(chromedp.SetUploadFiles(chromedp.CSS("#capture"), []string{testenv.Repository("examples/isp.pcap.zst")}))
	b.sees("Worst subscribers")
	b.click("//nav//a[.='Subscribers']")
	b.sees("With enough use")
	evaluated[bool](b, "(menu => (menu.value = 'all', menu.dispatchEvent(new Event('change', {bubbles: true}))))(document.querySelector('[data-key=show]'))")
	b.await("location.search.includes('show=all')")
	export := evaluated[string](b, "document.querySelector('footer a[href*=csv]').getAttribute('href')")
	s.want(http.StatusOK, "GET "+strings.TrimPrefix(export, "/api/v1"), "", regexp.QuoteMeta("\n'"+formula+","+tag))
	b.click("//td/a[.='" + tag + "']")
	b.await(fmt.Sprintf("document.querySelector('h1').textContent === %q && document.scripts.length === 1", tag))
	b.sees(`Poor \(MOS 1\.\d\)`)
}

// A visitor is a browser without a script.
type visitor struct {
	*server
	web  *http.Client
	csrf string
}

func (s *server) visitor() *visitor {
	jar, _ := cookiejar.New(nil) // it fails only with options
	return &visitor{server: s, web: &http.Client{Jar: jar}}
}

// visit takes pairs of a header and its value, and returns the last answer's address and text.
func (v *visitor) visit(status int, route, body string, headers ...string) (address, text string) {
	v.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequest(method, v.base+path, strings.NewReader(body))
	v.must(err)
	for headers = append([]string{"Accept", "text/html", "X-CSRF-Token", v.csrf}, headers...); len(headers) > 0; headers = headers[2:] {
		request.Header.Set(headers[0], headers[1])
	}
	response, err := v.web.Do(request)
	v.must(err)
	answer, err := io.ReadAll(response.Body)
	if v.must(errors.Join(err, response.Body.Close())); response.StatusCode != status {
		v.t.Errorf("%s: status %d, want %d: %.300s", route, response.StatusCode, status, answer)
	}
	if found := regexp.MustCompile(`data-csrf="(\w+)"`).FindSubmatch(answer); found != nil {
		v.csrf = string(found[1])
	}
	return strings.TrimPrefix(response.Request.URL.String(), v.base), string(answer)
}

func (v *visitor) signIn(status int, token, next string, headers ...string) (address string) {
	v.t.Helper()
	address, _ = v.visit(status, "POST /sign-in", url.Values{"token": {token}, "next": {next}}.Encode(), append(headers, "Content-Type", "application/x-www-form-urlencoded")...)
	return address
}

func TestSessions(t *testing.T) {
	t.Parallel()
	s := newServer(t, "").start()
	readToken := decoded[struct{ Token string }](s, s.want(http.StatusOK, "POST /tokens", `{"name": "desk"}`, "")).Token
	admin, reader := s.visitor(), s.visitor()
	for _, path := range append(consolePages, "/nowhere", "/api/v1/status", "/metrics", "/sign-in?once=guess") {
		admin.visit(http.StatusUnauthorized, "GET "+path, "")
	}
	admin.signIn(http.StatusForbidden, s.token, "/", "Sec-Fetch-Site", "cross-site")
	for next, want := range map[string]string{"/groups?range=7d": "/groups?range=7d", "//example.org/alerts": "/alerts", "https://example.org": "/", `/\example.org`: "/"} {
		if got := admin.signIn(http.StatusOK, s.token, next); got != want {
			t.Errorf("signing in for %s leads to %s, want %s", next, got, want)
		}
	}
	for _, query := range []string{"range=soon", "from=2026-01-02T00:00:00Z&to=2026-01-01T00:00:00Z", "to=today", "offset=-1", "service=none", "sort=name", "q=%ff"} {
		admin.visit(http.StatusBadRequest, "GET /subscribers?"+query, "")
	}
	for _, query := range []string{"from=0001-01-01T00:00:00Z&to=9999-01-01T00:00:00Z", "range=1ns", "name=..", "q=%00", "offset=9999"} {
		admin.visit(http.StatusOK, "GET /subscribers?"+query, "")
	}
	admin.visit(http.StatusNotFound, "GET /nowhere", "")

	const silence, json = `{"until": "2200-01-01T00:00:00Z"}`, "application/json"
	reader.signIn(http.StatusOK, readToken, "/")
	admin.visit(http.StatusUnauthorized, "POST /api/v1/silences", silence, "Content-Type", json, "X-CSRF-Token", "")
	admin.visit(http.StatusUnauthorized, "POST /api/v1/silences", silence, "Content-Type", json, "X-CSRF-Token", reader.csrf)
	admin.visit(http.StatusForbidden, "POST /api/v1/silences", silence, "Content-Type", json, "Origin", "http://example.org")
	admin.visit(http.StatusUnauthorized, "GET /api/v1/backup", "", "Sec-Fetch-Site", "cross-site")
	for _, route := range []string{"POST /api/v1/silences", "POST /api/v1/captures", "PUT /api/v1/rules/x", "POST /api/v1/training/kqi", "DELETE /api/v1/tokens/desk", "GET /api/v1/backup"} {
		reader.visit(http.StatusForbidden, route, silence, "Content-Type", json)
	}
	s.want(http.StatusOK, "GET /silences", "", `"items":\[\]`)
	admin.visit(http.StatusOK, "POST /api/v1/silences", silence, "Content-Type", json)
	for _, page := range consolePages {
		if _, text := reader.visit(http.StatusOK, "GET "+page, ""); strings.Contains(text, "<form data-method") || strings.Contains(text, `type="file"`) {
			t.Errorf("%s offers a reader something to change", page)
		}
	}

	s.want(http.StatusNoContent, "DELETE /tokens/desk", "", "")
	reader.visit(http.StatusUnauthorized, "GET /", "")
	address, _ := url.Parse(s.base)
	kept := admin.web.Jar.Cookies(address)
	admin.visit(http.StatusNoContent, "POST /sign-out", "")
	admin.web.Jar.SetCookies(address, kept)
	admin.visit(http.StatusUnauthorized, "GET /api/v1/status", "")
}

func (s *server) checkDemoLink() {
	testenv.Eventually(s.t, "it prints a link", func() bool { return strings.Contains(s.log(), "Open the demo at ") })
	link := regexp.MustCompile(`Open the demo at ` + s.base + `(\S+)`).FindStringSubmatch(s.log())[1]
	s.visitor().visit(http.StatusOK, "GET "+link, "")
	s.visitor().visit(http.StatusUnauthorized, "GET "+link, "")
}

// hostile has a slow download from a server of each name.
func hostile(names ...string) []byte {
	c := &synth.Capture{}
	for i, name := range names {
		client, _ := c.Link(fmt.Sprintf("100.64.0.13:%d", 40000+i), fmt.Sprintf("192.0.2.%d:443", 1+i))
		client.Download(0, synth.Download{Access: 600 * ms, Internet: 20 * ms, Request: synth.ClientHello(name)[:1400], Segments: 28, Gap: time.Second})
	}
	return c.Pcap()
}

func TestServersNamesStayText(t *testing.T) {
	t.Parallel()
	s, b, capture := newServer(t, "").start(), newBrowser(t), hostile("<script>alert(1)</script>.example", "=1+1", "-2-3.example")
	const day = "from=2026-03-01T00:00:00Z&to=2026-03-02T00:00:00Z"
	s.want(http.StatusOK, "POST /captures", string(capture), "")
	export := s.want(http.StatusOK, "GET /flows?format=csv&subscriber=100.64.0.13&"+day, "", "")
	if rows := parseCSV(t, []byte(export)); len(rows) != 3 || regexp.MustCompile(`(?m)(^|,)"?[-=+@]`).MatchString(export) {
		t.Errorf("a spreadsheet would run a cell of\n%s", export)
	}
	b.signIn(s.base+"/subscribers?name=100.64.0.13&"+day, s.token)
	b.sees("The flows behind the verdict[^]*192.0.2.1")
	b.await("document.scripts.length === 1")
}

func TestAReportInTheBrowser(t *testing.T) {
	t.Parallel()
	const tag = "<img src=x onerror=alert(1)>"
	b, folder := newBrowser(t), t.TempDir()
	in := func(name string) string { return filepath.Join(folder, name) }
	writeFile(t, in("far.pcap"), hostile(tag))
	writeFile(t, in("list.csv"), []byte("address,name\n100.64.0.13,"+tag+"\n"))
	run(t, "analyze", in("far.pcap"), "--subscribers", in("list.csv"), "--by", "flow", "--report", in("far.html"))
	b.do(chromedp.EmulateViewport(360, 700), chromedp.Navigate("file://"+in("far.html")))
	b.sees(regexp.QuoteMeta(tag) + `.*(59|60)\d ms round trip`)
	plot := b.place("//*[@class='plot']")
	b.do(chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, plot[0]+plot[2]/2, plot[1]+plot[3]/2))
	b.sees(`12:00:10\nall: 3\.\d`)
	b.await("document.images.length === 0 && performance.getEntriesByType('resource').length === 0 && document.documentElement.scrollWidth <= 360")
}
