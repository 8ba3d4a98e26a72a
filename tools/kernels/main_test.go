package main

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/qoescope/qoescope/internal/testenv"
)

func TestGeneratedFilesAreCurrent(t *testing.T) {
	files, err := generate()
	if err != nil || len(files) != 2 {
		t.Fatalf("%d files, error %v", len(files), err)
	}
	for name, want := range files {
		if got, err := os.ReadFile(testenv.Repository(filepath.Join(folder, name))); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s is stale (error %v); go run ./tools/kernels", name, err)
		}
	}
}
