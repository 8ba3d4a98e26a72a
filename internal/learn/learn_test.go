package learn

import (
	"bytes"
	"compress/gzip"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/qoescope/qoescope/internal/testenv"
)

func TestGroupFoldsKeepGroupsWholeAndFoldsEven(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		var groups []string
		var labels []int
		for _, n := range rapid.SliceOf(rapid.IntRange(0, 20)).Draw(t, "rows") {
			groups, labels = append(groups, strconv.Itoa(n)), append(labels, n%3)
		}
		sizes, foldOf := make([]int, 4), map[string]int{}
		for row, fold := range GroupFolds(groups, labels, len(sizes), rapid.Uint64().Draw(t, "seed")) {
			if known, seen := foldOf[groups[row]]; !seen {
				foldOf[groups[row]] = fold
				sizes[fold]++
			} else if known != fold {
				t.Fatalf("group %s is in two folds", groups[row])
			}
		}
		if slices.Max(sizes)-slices.Min(sizes) > 1 {
			t.Fatalf("folds of %v groups", sizes)
		}
	})
}

func gzipped(text string) []byte {
	var file bytes.Buffer
	out := gzip.NewWriter(&file)
	_, _ = out.Write([]byte(text))
	_ = out.Close()
	return file.Bytes()
}

// version1 must open in every later release.
const version1 = `{"format":"qoescope-model","version":1,"kind":"toy","method":"mean","features":["x"],"trained_on":"nothing","rows":2}` + "\n[1.5,2]\n"

func TestModelFile(t *testing.T) {
	var written bytes.Buffer
	if err := WriteModel(&written, Description{Kind: "toy", Rows: 2}, []float64{1.5, 2}); err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct {
		name    string
		file    []byte
		wantErr string
	}{
		{"just written", written.Bytes(), ""},
		{"format 1", gzipped(version1), ""},
		{"plain text", []byte(version1), "not a qoescope model"},
		{"other JSON", gzipped(`{"a":1}`), "not a qoescope model"},
		{"a later format", gzipped(strings.Replace(version1, `"version":1`, `"version":99`, 1)), "upgrade qoescope"},
		{"another kind", gzipped(strings.Replace(version1, "toy", "kqi", 1)), `it is a "kqi" model`},
		{"cut short", written.Bytes()[:written.Len()-4], "damaged"},
	} {
		description, parameters, err := ReadModel[[]float64]("m", bytes.NewReader(test.file), "toy")
		if test.wantErr == "" && (err != nil || description.Rows != 2 || !slices.Equal(parameters, []float64{1.5, 2})) ||
			test.wantErr != "" && (err == nil || !strings.Contains(err.Error(), test.wantErr)) {
			t.Errorf("%s: %+v, %v, error %v", test.name, description, parameters, err)
		}
	}
}
