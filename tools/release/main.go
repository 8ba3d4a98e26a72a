// Command release builds archives and a .deb, with their checksums, in dist/.
//
// Usage, from the repository's root, on Debian or its kin: go run ./tools/release [-platforms linux/arm64,...]
//
// This machine's platform gets the whole program. The others are built without C++, and so lack the embedded store.
package main

import (
	"archive/tar"
	"archive/zip"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/qoescope/qoescope/internal/cli"
)

const (
	dist    = "dist"
	program = "./cmd/qoescope"
	native  = runtime.GOOS + "/" + runtime.GOARCH
)

func main() {
	others := flag.String("platforms", "linux/amd64,linux/arm64,darwin/arm64,darwin/amd64,windows/amd64", "those to build for, beside this machine's")
	flag.Parse()
	if err := run(strings.FieldsFunc(native+","+*others, func(c rune) bool { return c == ',' })); err != nil {
		log.Fatal(err)
	}
}

func run(platforms []string) (err error) {
	scratch, err := os.MkdirTemp("", "qoescope-release-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()
	var made []string
	err = os.MkdirAll(dist, 0o755)
	for i, platform := range platforms {
		if err == nil && !slices.Contains(platforms[:i], platform) {
			var files []string
			files, err = release(platform, filepath.Join(scratch, fmt.Sprint(i)))
			made = append(made, files...)
		}
	}
	var sums []byte
	for _, path := range made {
		file, readErr := os.ReadFile(path)
		sums, err = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(file), filepath.Base(path)), errors.Join(err, readErr)
	}
	if err != nil {
		return err
	}
	fmt.Printf("%s", sums)
	return os.WriteFile(filepath.Join(dist, "SHA256SUMS"), sums, 0o644)
}

func output(env []string, args ...string) (string, error) {
	command := exec.Command(args[0], args[1:]...)
	command.Env, command.Stderr = append(os.Environ(), env...), os.Stderr
	out, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%v: %w", command, err)
	}
	return strings.TrimSpace(string(out)), nil
}

// release returns the files that it has made.
func release(platform, scratch string) ([]string, error) {
	system, architecture, _ := strings.Cut(platform, "/")
	cgo, extension := "0", ".tar.gz"
	if platform == native {
		cgo = "1"
	}
	if system == "windows" {
		extension = ".zip"
	}
	env := []string{"GOOS=" + system, "GOARCH=" + architecture, "CGO_ENABLED=" + cgo}
	version := cli.Commands().Version
	name := fmt.Sprintf("qoescope_%s_%s_%s", version, system, architecture)
	top, root := filepath.Join(scratch, "archive"), filepath.Join(scratch, "archive", name)
	if _, err := output(env, "go", "build", "-trimpath", "-ldflags=-s -w", "-o", root+"/", program); err != nil {
		return nil, err
	} else if err := addExtras(root, env); err != nil {
		return nil, err
	}
	archive := filepath.Join(dist, name+extension)
	if err := pack(top, archive); err != nil || platform != native || system != "linux" {
		return []string{archive}, err
	}
	deb := filepath.Join(dist, fmt.Sprintf("qoescope_%s_%s.deb", version, architecture))
	return []string{archive, deb}, packDeb(root, filepath.Join(scratch, "deb"), version, deb)
}

func pack(folder, path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	closers := []io.Closer{file}
	if strings.HasSuffix(path, ".zip") {
		zipped := zip.NewWriter(file)
		err, closers = zipped.AddFS(os.DirFS(folder)), append(closers, zipped)
	} else {
		packed := gzip.NewWriter(file)
		tarred := tar.NewWriter(packed)
		err, closers = tarred.AddFS(os.DirFS(folder)), append(closers, packed, tarred)
	}
	for _, c := range slices.Backward(closers) {
		err = errors.Join(err, c.Close())
	}
	return err
}
