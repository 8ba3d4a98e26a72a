//go:build cgo && unix

package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/qoescope/qoescope/internal/testenv"
)

// always is a range that has every row.
const always = "from=2000-01-01T00:00:00Z&to=2100-01-01T00:00:00Z"

// A server is the real program, with a data folder that outlasts its restarts.
type server struct {
	t            *testing.T
	folder, data string
	// network is nil for a server on this machine's loopback.
	network     *testenv.Namespace
	process     *exec.Cmd
	base, token string
	client      *http.Client
}

// newServer takes the config's lines, beside those that every test has.
func newServer(t *testing.T, config string) *server {
	s := &server{t: t, folder: t.TempDir(), client: &http.Client{Transport: &http.Transport{}}}
	s.data = filepath.Join(s.folder, "data")
	s.write("config.yaml", "listen: 127.0.0.1:0\nflush: 200ms\n"+config)
	t.Cleanup(func() {
		if s.process != nil {
			s.kill()
		}
		if t.Failed() {
			t.Log(s.log())
		}
	})
	return s
}

func (s *server) must(err error) {
	if s.t.Helper(); err != nil {
		s.t.Fatal(err)
	}
}

func (s *server) write(name, text string) {
	writeFile(s.t, filepath.Join(s.folder, name), []byte(text))
}

func (s *server) log() string {
	text, _ := os.ReadFile(filepath.Join(s.folder, "log"))
	return string(text)
}

// launch doesn't wait for the server to answer.
func (s *server) launch() {
	s.t.Helper()
	args := []string{"qoescope", "serve", "--config", filepath.Join(s.folder, "config.yaml"), "--data", s.data}
	if s.process = exec.Command(args[0], args[1:]...); s.network != nil {
		s.process = s.network.Command(append([]string{"setpriv", "--bounding-set", "-all,+net_raw"}, args...)...) // all that capture may need
	}
	log, err := os.Create(filepath.Join(s.folder, "log"))
	s.must(err)
	s.process.Stderr = log
	s.must(errors.Join(s.process.Start(), log.Close()))
}

func (s *server) start() *server {
	s.t.Helper()
	s.launch()
	s.base = s.logged("serving")
	token, err := os.ReadFile(filepath.Join(s.data, "admin.token"))
	s.must(err)
	s.token = strings.TrimSpace(string(token))
	return s
}

// logged waits for the address in a line of the log.
func (s *server) logged(what string) string {
	s.t.Helper()
	line := regexp.MustCompile(what + `.* address=(\S+)\s`)
	testenv.Eventually(s.t, "it logs "+what, func() bool { return line.MatchString(s.log()) })
	return line.FindStringSubmatch(s.log())[1]
}

func (s *server) kill() {
	_, _ = s.process.Process.Kill(), s.process.Wait()
	s.process = nil
}

func (s *server) stop() {
	s.t.Helper()
	s.must(errors.Join(s.process.Process.Signal(syscall.SIGTERM), s.process.Wait()))
	s.process = nil
}

// try takes a method and a path, which is below /api/v1 unless it starts with two slashes.
func (s *server) try(route string, body []byte) (status int, answer []byte, err error) {
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequest(method, s.base+strings.TrimPrefix("/api/v1"+path, "/api/v1/"[:8*strings.Count(path[:2], "//")]), bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	request.Header.Set("Authorization", "Bearer "+s.token)
	response, err := s.client.Do(request)
	if err != nil {
		return 0, nil, err
	}
	answer, err = io.ReadAll(response.Body)
	return response.StatusCode, answer, errors.Join(err, response.Body.Close())
}

// want takes the status, and a pattern of the answer.
func (s *server) want(status int, route, body, pattern string) string {
	s.t.Helper()
	got, answer, err := s.try(route, []byte(body))
	if s.must(err); got != status || !regexp.MustCompile(pattern).Match(answer) {
		s.t.Fatalf("%s: status %d and %.2000s, want %d and %s", route, got, answer, status, pattern)
	}
	return string(answer)
}

// rows takes a path that has a query.
func (s *server) rows(path string) []row {
	s.t.Helper()
	return parseCSV(s.t, []byte(s.want(http.StatusOK, "GET "+path+"&format=csv", "", "")))
}

func decoded[T any](s *server, answer string) (body T) {
	s.t.Helper()
	s.must(json.Unmarshal([]byte(answer), &body))
	return body
}

// bytesBy returns each subscriber's.
func (s *server) bytesBy() map[string]float64 {
	s.t.Helper()
	all := map[string]float64{}
	for _, r := range s.rows("/subscribers?limit=10000&" + always) {
		all[r["subscriber"]] = r.number("bytes_up") + r.number("bytes_down")
	}
	return all
}

// holds reports whether any file of the data folder has some text.
func (s *server) holds(text string) bool {
	files, _ := filepath.Glob(filepath.Join(s.data, "*"))
	return slices.ContainsFunc(files, func(file string) bool { content, _ := os.ReadFile(file); return bytes.Contains(content, []byte(text)) })
}

func example(t *testing.T, name string) string {
	t.Helper()
	file, err := os.ReadFile(testenv.Repository("examples/" + name))
	if err != nil {
		t.Fatal(err)
	}
	return string(file)
}

func needs(t *testing.T, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			testenv.Lacks(t, program)
		}
	}
}
