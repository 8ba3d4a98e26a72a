package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// debPlaces has where an archive's files go.
var debPlaces = map[string]string{
	"qoescope":                  "usr/bin/qoescope",
	"man":                       "usr/share/man/man1",
	"completions/qoescope.bash": "usr/share/bash-completion/completions/qoescope",
	"completions/qoescope.zsh":  "usr/share/zsh/vendor-completions/_qoescope",
	"completions/qoescope.fish": "usr/share/fish/vendor_completions.d/qoescope.fish",
	"deploy/systemd":            "lib/systemd/system",
	"deploy/config":             "etc/qoescope",
	"deploy/grafana.json":       "usr/share/doc/qoescope/deploy/grafana.json",
	"docs":                      "usr/share/doc/qoescope/docs",
	"examples":                  "usr/share/doc/qoescope/examples",
	"README.md":                 "usr/share/doc/qoescope/README.md",
	"CHANGELOG.md":              "usr/share/doc/qoescope/CHANGELOG.md",
	"LICENSE":                   "usr/share/doc/qoescope/copyright",
	"THIRD_PARTY_NOTICES":       "usr/share/doc/qoescope/THIRD_PARTY_NOTICES",
}

const control = `Package: qoescope
Version: %s
Architecture: %s
Maintainer: The qoescope project
Section: net
Priority: optional
Depends: libc6 (>= %s), libstdc++6, passwd
Description: how good each service feels to each subscriber, and why
 It scores captures, live links and flow exports, and says on which side of
 the tap a fault lies. It also forecasts slow pages, rates radio sessions and
 sorts subscribers into consumption tiers.
`

// Nothing is started that was not running, and no history is ever removed.
var scripts = map[string]string{
	"postinst": `#!/bin/sh
set -e
getent passwd qoescope >/dev/null || useradd --system --home-dir /var/lib/qoescope --shell /usr/sbin/nologin qoescope
if [ -z "$2" ]; then # it will hold names and secrets
  chgrp qoescope /etc/qoescope
  chmod 750 /etc/qoescope
fi
if [ -d /run/systemd/system ]; then
  systemctl daemon-reload
  systemctl try-restart 'qoescope@*'
fi
`,
	"prerm": `#!/bin/sh
set -e
if [ "$1" = remove ] && [ -d /run/systemd/system ]; then
  systemctl stop 'qoescope@*'
fi
`,
}

// packDeb lays an archive's folder out as Debian has it. The program needs the C library that it was built with, or a later.
func packDeb(archive, root, version, path string) error {
	library, err := output(nil, "getconf", "GNU_LIBC_VERSION")
	for from, to := range debPlaces {
		err = errors.Join(err, place(filepath.Join(archive, from), filepath.Join(root, to)))
	}
	configs, _ := filepath.Glob(filepath.Join(root, "etc/qoescope/*")) // the pattern is good
	write := func(name, text string, mode os.FileMode) {
		err = errors.Join(err, os.MkdirAll(filepath.Join(root, "DEBIAN"), 0o755), os.WriteFile(filepath.Join(root, "DEBIAN", name), []byte(text), mode))
	}
	write("control", fmt.Sprintf(control, version, runtime.GOARCH, strings.TrimPrefix(library, "glibc ")), 0o644)
	write("conffiles", strings.ReplaceAll(strings.Join(configs, "\n"), root, "")+"\n", 0o644)
	for name, script := range scripts {
		write(name, script, 0o755)
	}
	if err == nil {
		_, err = output(nil, "dpkg-deb", "--root-owner-group", "-Zgzip", "--build", root, path)
	}
	return err
}
