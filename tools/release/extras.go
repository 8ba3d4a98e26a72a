package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra/doc"

	"github.com/qoescope/qoescope/internal/cli"
)

// place copies a file or a folder, and makes the folders above it.
func place(from, to string) error {
	info, err := os.Stat(from)
	if err != nil {
		return err
	} else if info.IsDir() {
		return os.CopyFS(to, os.DirFS(from))
	}
	file, err := os.ReadFile(from)
	return errors.Join(err, os.MkdirAll(filepath.Dir(to), 0o755), os.WriteFile(to, file, info.Mode().Perm()))
}

// addExtras puts all but the program in a folder. env says what that was built for.
func addExtras(root string, env []string) error {
	text, err := notices(env)
	for _, path := range []string{"README.md", "CHANGELOG.md", "LICENSE", "docs", "deploy", "examples"} {
		err = errors.Join(err, place(path, filepath.Join(root, path)))
	}
	return errors.Join(err, addManual(root), os.WriteFile(filepath.Join(root, "THIRD_PARTY_NOTICES"), text, 0o644))
}

func addManual(root string) error {
	commands, pages, completions := cli.Commands(), filepath.Join(root, "man"), filepath.Join(root, "completions")
	commands.DisableAutoGenTag = true
	return errors.Join(
		os.MkdirAll(pages, 0o755), doc.GenManTree(commands, &doc.GenManHeader{Section: "1", Source: "qoescope " + commands.Version}, pages),
		os.MkdirAll(completions, 0o755), commands.GenBashCompletionFileV2(filepath.Join(completions, "qoescope.bash"), true),
		commands.GenZshCompletionFile(filepath.Join(completions, "qoescope.zsh")), commands.GenFishCompletionFile(filepath.Join(completions, "qoescope.fish"), true),
	)
}

var legalName = regexp.MustCompile(`(?i)^(licen[cs]e|notice|copying|patents)`)

// notices has the terms of Go, and of every module that is linked in. One without any is an error.
func notices(env []string) ([]byte, error) {
	listed, listErr := output(env, "go", "list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}}\t{{.Dir}}{{end}}{{end}}", program)
	goRoot, rootErr := output(env, "go", "env", "GOROOT")
	if err := errors.Join(listErr, rootErr); err != nil {
		return nil, err
	}
	text := bytes.NewBufferString("qoescope includes the following, each under its own terms.\n")
	for _, module := range append([]string{"Go\t" + goRoot}, slices.Compact(slices.Sorted(strings.SplitSeq(listed, "\n")))...) {
		name, folder, _ := strings.Cut(module, "\t")
		files, _ := os.ReadDir(folder) // then it has none
		if files = slices.DeleteFunc(files, func(f os.DirEntry) bool { return f.IsDir() || !legalName.MatchString(f.Name()) }); len(files) == 0 {
			return nil, fmt.Errorf("%s has no licence in %s", name, folder)
		}
		for _, f := range files {
			terms, err := os.ReadFile(filepath.Join(folder, f.Name()))
			if err != nil {
				return nil, err
			}
			fmt.Fprintf(text, "\n======== %s: %s\n\n%s", name, f.Name(), terms)
		}
	}
	return text.Bytes(), nil
}
