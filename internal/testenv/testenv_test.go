package testenv

import (
	"os"
	"testing"
)

type recorder struct {
	testing.TB
	ending string
}

func (r *recorder) Fatalf(string, ...any) { r.ending = "fail" }
func (r *recorder) Skipf(string, ...any)  { r.ending = "skip" }

func TestAbsentData(t *testing.T) {
	for setting, want := range map[string]string{"": "skip", "1": "fail"} {
		t.Setenv(RequireAll, setting)
		r := &recorder{TB: t}
		if Data(r, "no such folder"); r.ending != want {
			t.Errorf("with %s=%q the test would %q, want %q", RequireAll, setting, r.ending, want)
		}
	}
}

func TestRepository(t *testing.T) {
	if _, err := os.Stat(Repository("go.mod")); err != nil {
		t.Error(err)
	}
}
