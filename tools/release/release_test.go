package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/qoescope/qoescope/internal/testenv"
)

func TestADebHasTheProgramAndItsManual(t *testing.T) {
	if _, err := exec.LookPath("dpkg-deb"); err != nil {
		testenv.Lacks(t, "dpkg-deb")
	}
	t.Chdir(testenv.Repository(""))
	archive, scratch := t.TempDir(), t.TempDir()
	deb, installed := filepath.Join(scratch, "it.deb"), filepath.Join(scratch, "installed")
	for _, step := range []func() error{
		func() error { return os.WriteFile(filepath.Join(archive, "qoescope"), []byte("the program"), 0o755) },
		func() error { return addExtras(archive, nil) },
		func() error { return packDeb(archive, filepath.Join(scratch, "deb"), "1.2.3", deb) },
		func() error { return exec.Command("dpkg-deb", "--raw-extract", deb, installed).Run() },
	} {
		if err := step(); err != nil {
			t.Fatal(err)
		}
	}
	for path, want := range map[string]string{
		"usr/bin/qoescope": "the program", "DEBIAN/control": "Version: 1.2.3", "DEBIAN/conffiles": "\n/etc/qoescope/main.yaml\n",
		"usr/share/man/man1/qoescope-kqi-rank.1": "ranker", "usr/share/bash-completion/completions/qoescope": "__start_qoescope",
		"lib/systemd/system/qoescope@.service": "ExecStart=/usr/bin/qoescope serve", "usr/share/doc/qoescope/THIRD_PARTY_NOTICES": "github.com/spf13/cobra v",
	} {
		if text, err := os.ReadFile(filepath.Join(installed, path)); !strings.Contains(string(text), want) {
			t.Errorf("%s lacks %q: %v", path, want, err)
		}
	}
}
