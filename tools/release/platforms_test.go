package main

import (
	"os"
	"testing"

	"golang.org/x/tools/go/packages"

	"github.com/qoescope/qoescope/internal/testenv"
)

// Checking types from source takes a tenth of the time of a build.
func TestTheProgramNeedsNoCgoOnOtherPlatforms(t *testing.T) {
	for system, architecture := range map[string]string{"linux": "arm64", "darwin": "arm64", "windows": "amd64"} {
		loaded, err := packages.Load(&packages.Config{
			Mode: packages.NeedImports | packages.NeedDeps | packages.NeedTypes | packages.NeedSyntax, Dir: testenv.Repository(""),
			Env: append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+architecture),
		}, program)
		if err != nil || len(loaded) != 1 || packages.PrintErrors(loaded) > 0 {
			t.Errorf("%s on %s has errors: %v", system, architecture, err)
		}
	}
}
