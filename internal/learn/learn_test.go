package learn

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"gonum.org/v1/gonum/floats"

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
		for row, fold := range Folds(labels, groups, len(sizes), rapid.Uint64().Draw(t, "seed")) {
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

func TestHoldOutTakesItsShareOfEachClass(t *testing.T) {
	labels := slices.Repeat([]int{0, 0, 0, 0, 1}, 100)
	_, test := Split(HoldOut(labels, nil, 0.2, 1), 0)
	if rare := len(slices.DeleteFunc(Pick(labels, test), func(label int) bool { return label == 0 })); len(test) != 100 || rare != 20 {
		t.Errorf("%d rows, %d of the rare class", len(test), rare)
	}
}

func TestScores(t *testing.T) {
	c := Confusion{{8, 2, 0}, {4, 6, 0}, {0, 0, 0}} // no row has the last class
	first, rows := c.Class(0)
	got := []float64{c.Accuracy(), first.Precision, first.Recall, first.F1, float64(rows), c.Macro().F1}
	if want := []float64{0.7, 8.0 / 12, 0.8, 16.0 / 22, 10, (16.0/22 + 12.0/18) / 2}; !floats.EqualApprox(got, want, 1e-12) {
		t.Errorf("%v, want %v", got, want)
	}
}

func TestScaling(t *testing.T) {
	rows := Matrix{2, 3, []float32{0, 7, -9, 16, 7, 9}}
	for curve, want := range map[Curve][]float32{Linear: {-0.5, 0, 0}, Root: {0, 0, 0}} {
		if got := FitScaling(rows, curve).Apply(Matrix{1, 3, []float32{4, 99, 0}}).Values; !slices.Equal(got, want) {
			t.Errorf("%s: %v, want %v", curve, got, want)
		}
	}
}

func TestBinsAgreeWithTheirEdges(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		values := rapid.SliceOfN(rapid.Float32(), 1, 700).Draw(t, "values")
		b := Bin(&Dataset{Matrix: Matrix{len(values), 1, values}})
		for row, v := range values {
			if want, _ := slices.BinarySearch(b.Edges[0], v); int(b.Columns[0][row]) != want {
				t.Fatalf("%v is in bin %d, want %d", v, b.Columns[0][row], want)
			}
		}
	})
}

func compressed(text string) []byte {
	out, _ := zstd.NewWriter(nil)
	return out.EncodeAll([]byte(text), nil)
}

type toy struct{ Weights Matrix }

func (p *toy) Matrices() []*Matrix { return []*Matrix{&p.Weights} }

// version1 must open in every later release.
const version1 = `{"format":"qoescope-model","version":1,"kind":"toy","method":"mean","features":["x"],"trained_on":"nothing","rows":2}
{"Weights":{"rows":1,"columns":2}}
` + "\x00\x00\xc0\x3f\x00\x00\x00\x40"

func TestModelFile(t *testing.T) {
	var written bytes.Buffer
	if err := WriteModel(&written, Description{Kind: "toy", Rows: 2}, &toy{Matrix{1, 2, []float32{1.5, 2}}}); err != nil {
		t.Fatal(err)
	}
	changed := func(from, to string) []byte { return compressed(strings.Replace(version1, from, to, 1)) }
	for _, test := range []struct {
		name    string
		file    []byte
		wantErr string
	}{
		{"just written", written.Bytes(), ""},
		{"format 1", compressed(version1), ""},
		{"empty", nil, "not a qoescope model"},
		{"plain text", []byte(version1), "not a qoescope model"},
		{"other JSON", changed("qoescope", "another"), "not a qoescope model"},
		{"a later format", changed(`"version":1,"kind":"toy"`, `"version":99,"kind":7`), "upgrade qoescope"},
		{"another kind", changed("toy", "kqi"), `it is a "kqi" model`},
		{"cut short", written.Bytes()[:written.Len()-2], "damaged"},
		{"too large to be true", changed(`"rows":1,`, `"rows":99999999999,`), "damaged"},
		{"a matrix larger than the file", changed(`"rows":1,`, `"rows":500000000,`), ErrShape.Error()},
		{"a weight that is no number", changed("\xc0\x3f", "\xc0\x7f"), "damaged"},
	} {
		for _, in := range []io.Reader{bytes.NewReader(test.file), io.MultiReader(bytes.NewReader(test.file))} { // a file, and a pipe
			description, p, err := ReadModel[toy]("m", in, "toy")
			if test.wantErr == "" && (err != nil || description.Rows != 2 || !slices.Equal(p.Weights.Values, []float32{1.5, 2})) ||
				test.wantErr != "" && (err == nil || !strings.Contains(err.Error(), test.wantErr)) {
				t.Errorf("%s: %+v, %v, error %v", test.name, description, p, err)
			}
		}
	}
}

func TestAModelIsMeasuredBeforeItIsRead(t *testing.T) {
	decompressor, _ := zstd.NewReader(nil) // it has no options to refuse
	defer decompressor.Close()
	const whole = int64(len(version1))
	for limit, isRefused := range map[int64]bool{whole: false, whole - 1: true} {
		size, err := measureModel("m", decompressor, bytes.NewReader(compressed(version1)), limit)
		if isRefused != strings.Contains(fmt.Sprint(err), "m: unpacked, it is over the limit") || !isRefused && size != whole {
			t.Errorf("limit %d: size %d, error %v", limit, size, err)
		}
	}
}
