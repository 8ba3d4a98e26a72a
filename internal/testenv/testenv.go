// Package testenv finds what some tests need beyond the repository, and skips them where it is absent.
package testenv

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

// RequireAll names the environment variable that turns those skips into failures.
const RequireAll = "QOESCOPE_TEST_ALL"

// Repository returns a path below the repository's root.
func Repository(path string) string {
	_, thisFile, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(thisFile), "..", "..", path)
}

// Data returns a path in the collection of real captures and tables, which is other people's and lies beside the repository.
func Data(tb testing.TB, path string) string {
	tb.Helper()
	path = Repository(filepath.Join("..", "shared", "data", path))
	if _, err := os.Stat(path); err != nil {
		Lacks(tb, "real test data: "+err.Error())
	}
	return path
}

// Lacks ends a test that can't run here.
func Lacks(tb testing.TB, what string) {
	tb.Helper()
	if os.Getenv(RequireAll) != "" {
		tb.Fatalf("%s is set, but this test needs %s", RequireAll, what)
	} else {
		tb.Skipf("needs %s", what)
	}
}
