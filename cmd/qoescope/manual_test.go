//go:build cgo && unix

package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/qoescope/qoescope/internal/testenv"
)

var fencedBlock = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")

func readText(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// A jobSetting gives a page what it takes for granted, and returns the shell that runs its script.
type jobSetting func(t *testing.T, script string) *exec.Cmd

func onFiles(_ *testing.T, script string) *exec.Cmd { return exec.Command("sh", "-ec", script) }

// inOwnNetwork leaves the page its ports, and a loopback interface that carries nobody else's packets.
func inOwnNetwork(t *testing.T, script string) *exec.Cmd {
	needs(t, "curl")
	return testenv.NewNamespace(t).Command("sh", "-ec", script)
}

// besideClickHouse puts a server of its own at the page's port 9000, and free ports in place of the others.
func besideClickHouse(t *testing.T, script string) *exec.Cmd {
	needs(t, "curl")
	inPlaceOf := map[string]string{"127.0.0.1:9000": startClickHouse(t, 1).Nodes[0].Address}
	var held []net.Listener
	script = regexp.MustCompile(`127\.0\.0\.1:\d+`).ReplaceAllStringFunc(script, func(address string) string {
		if inPlaceOf[address] == "" {
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			if err != nil {
				t.Fatal(err)
			}
			held, inPlaceOf[address] = append(held, listener), listener.Addr().String()
		}
		return inPlaceOf[address]
	})
	for _, listener := range held {
		_ = listener.Close() // it only held the port until all were chosen
	}
	return onFiles(t, script)
}

// runToItsEnd returns all that a shell prints. What the shell leaves running is killed.
func runToItsEnd(t *testing.T, shell *exec.Cmd) string {
	t.Helper()
	const patience = 3 * time.Minute
	shell.Dir = t.TempDir()
	log, err := os.Create(filepath.Join(shell.Dir, "printed"))
	if err := errors.Join(err, os.Symlink(testenv.Repository("examples"), filepath.Join(shell.Dir, "examples"))); err != nil {
		t.Fatal(err)
	}
	shell.Stdout, shell.Stderr, shell.Env, shell.SysProcAttr = log, log, append(os.Environ(), "no_proxy=*"), &syscall.SysProcAttr{Setpgid: true}
	if err := errors.Join(shell.Start(), log.Close()); err != nil {
		t.Fatal(err)
	}
	killAll := func() { _ = syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) }
	defer time.AfterFunc(patience, killAll).Stop()
	if err := shell.Wait(); err != nil {
		killAll()
		t.Fatalf("%v, after:\n%s", err, readText(t, log.Name()))
	}
	return readText(t, log.Name())
}

// firstUnprinted returns the first shown line that is not printed in its turn, or "". Spaces may differ, and ... stands for any text.
func firstUnprinted(shown, printed string) string {
	squeeze := func(line string) string { return strings.Join(strings.Fields(line), " ") }
	rest := strings.Split(printed, "\n")
	for line := range strings.Lines(shown) {
		if line = squeeze(line); line == "..." {
			continue
		}
		pattern := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(line), `\.\.\.`, ".*") + "$")
		at := slices.IndexFunc(rest, func(candidate string) bool { return pattern.MatchString(squeeze(candidate)) })
		if at < 0 {
			return line
		}
		rest = rest[at+1:]
	}
	return ""
}

func TestFirstUnprinted(t *testing.T) {
	const printed = "name  mos  cause\nhill  4.1  -\nlake  1.9  loss\n"
	for shown, want := range map[string]string{
		"name mos cause\n...\nlake ... loss\n": "",
		"lake 1.8 loss\n":                      "lake 1.8 loss",
		"lake 1.9\n":                           "lake 1.9",
		"lake ...\nhill ...\n":                 "hill ...",
	} {
		if got := firstUnprinted(shown, printed); got != want {
			t.Errorf("%q: got %q, want %q", shown, got, want)
		}
	}
}

// A page's sh blocks run in one shell. A text block is part of what the sh block before it prints.
func TestTheJobPagesRun(t *testing.T) {
	t.Parallel()
	const nextStep = "\n=== next step ===\n"
	settings := map[string]jobSetting{"watch.md": inOwnNetwork, "scale-out.md": besideClickHouse}
	pages, _ := filepath.Glob(testenv.Repository("docs/jobs/*.md"))
	if len(pages) == 0 {
		t.Fatal("there is no page")
	}
	for _, page := range pages {
		t.Run(filepath.Base(page), func(t *testing.T) {
			t.Parallel()
			var steps, shown []string
			for _, block := range fencedBlock.FindAllStringSubmatch(readText(t, page), -1) {
				switch language, text := block[1], block[2]; {
				case language == "sh":
					steps, shown = append(steps, text), append(shown, "")
				case language == "text" && len(steps) > 0:
					shown[len(shown)-1] += text
				default:
					t.Fatalf("nothing checks this block:\n%s", block[0])
				}
			}
			if strings.Join(shown, "") == "" {
				t.Fatal("it shows no result")
			}
			setting, isSpecial := settings[filepath.Base(page)]
			if !isSpecial {
				setting = onFiles
			}
			printed := strings.Split(runToItsEnd(t, setting(t, strings.Join(steps, "printf '"+nextStep+"'\n"))), nextStep)
			if len(printed) != len(steps) {
				t.Fatalf("%d of %d steps ran: %s", len(printed), len(steps), printed)
			}
			for i, step := range steps {
				if line := firstUnprinted(shown[i], printed[i]); line != "" {
					t.Errorf("the page shows\n%s\nbut\n%sprints\n%.4000s", line, step, printed[i])
				}
			}
		})
	}
}

// anchorsOf names a page's headings as GitHub does.
func anchorsOf(prose string) (anchors []string) {
	dropped := regexp.MustCompile(`[^\pL\pN _-]`)
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)$`).FindAllStringSubmatch(prose, -1) {
		anchors = append(anchors, strings.ReplaceAll(dropped.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
	}
	return anchors
}

func TestTheManualsLinksResolve(t *testing.T) {
	t.Parallel()
	prose := func(path string) string { return fencedBlock.ReplaceAllString(readText(t, path), "") }
	link, readme := regexp.MustCompile(`\]\(([^):]+)\)`), testenv.Repository("README.md")
	var pages []string
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/*/*.md", "examples/*.md"} {
		found, _ := filepath.Glob(testenv.Repository(pattern))
		pages = append(pages, found...)
	}
	listed := map[string]bool{readme: true}
	for _, page := range pages {
		for _, match := range link.FindAllStringSubmatch(prose(page), -1) {
			target := page
			file, anchor, hasAnchor := strings.Cut(match[1], "#")
			if file != "" {
				target = filepath.Join(filepath.Dir(page), file)
			}
			_, err := os.Stat(target)
			if err == nil && hasAnchor && !slices.Contains(anchorsOf(prose(target)), anchor) {
				err = fmt.Errorf("it has no heading %s", anchor)
			}
			if err != nil {
				t.Errorf("%s links to %s: %v", page, match[1], err)
			}
			listed[target] = listed[target] || page == readme
		}
	}
	for _, page := range pages {
		if !listed[page] {
			t.Errorf("the README doesn't list %s", page)
		}
	}
}
