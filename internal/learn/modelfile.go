package learn

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/klauspost/compress/zstd"
)

const (
	modelFormat = "qoescope-model"
	// ModelVersion rises when a file changes so that an older release would misread it.
	ModelVersion = 1
	maxModelSize = 4 << 30 // uncompressed
	chunkValues  = 1 << 14
)

// A Description is what a model file says of itself.
type Description struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
	// Kind is the question that the model answers, which is its command's name.
	Kind     string   `json:"kind"`
	Method   string   `json:"method"`
	Settings string   `json:"settings,omitempty"`
	Features []string `json:"features"`
	// Needs are the columns that the features are made from, where those differ.
	Needs     []string `json:"needs,omitempty"`
	Classes   []string `json:"classes,omitempty"`
	TrainedOn string   `json:"trained_on"`
	// LearntFrom says what the labels were, where they were not the truth.
	LearntFrom string             `json:"learnt_from,omitempty"`
	Rows       int                `json:"rows"`
	Scores     map[string]float64 `json:"scores,omitempty"`
}

// Bulky parameters hold matrices, which must come in the same order before and after their values are read.
type Bulky interface{ Matrices() []*Matrix }

func matricesOf[P any](parameters *P) []*Matrix {
	if bulky, ok := any(parameters).(Bulky); ok {
		return bulky.Matrices()
	}
	return nil
}

// WriteModel writes, through zstd, the description and the parameters as a line of JSON each, and then the matrices' values.
func WriteModel[P any](out io.Writer, description Description, parameters *P) error {
	description.Format, description.Version = modelFormat, ModelVersion
	matrices, level := matricesOf(parameters), zstd.SpeedBetterCompression
	if len(matrices) > 0 {
		level = zstd.SpeedFastest
	}
	compressed, err := zstd.NewWriter(out, zstd.WithEncoderLevel(level))
	if err != nil {
		return err
	}
	lines := json.NewEncoder(compressed)
	if err = lines.Encode(description); err == nil {
		err = lines.Encode(parameters)
	}
	for _, m := range matrices {
		for chunk := range slices.Chunk(m.Values, chunkValues) {
			if err == nil {
				err = binary.Write(compressed, binary.LittleEndian, chunk)
			}
		}
	}
	if closeErr := compressed.Close(); err == nil {
		err = closeErr
	}
	return err
}

// ReadModel reads a model of the given kind, or only the description if kind is "". The caller checks that its parameters make sense.
func ReadModel[P any](name string, in io.Reader, kind string) (d Description, parameters *P, err error) {
	decompressor, err := zstd.NewReader(nil, zstd.WithDecoderMaxWindow(1<<27))
	if err != nil {
		return d, nil, err
	}
	defer decompressor.Close()
	first, second := twice(in)
	size, err := measureModel(name, decompressor, first, maxModelSize)
	if err != nil {
		return d, nil, err
	} else if err := decompressor.Reset(second); err != nil {
		return d, nil, err
	}
	file := bufio.NewReader(decompressor)
	switch err = readLine(file, &d); {
	case d.Version > ModelVersion:
		return d, nil, fmt.Errorf("%s: its format is %d, and this release reads up to %d; upgrade qoescope", name, d.Version, ModelVersion)
	case err == nil && kind != "" && d.Kind != kind:
		return d, nil, fmt.Errorf("%s: it is a %q model; give a %q model", name, d.Kind, kind)
	case err == nil && kind != "":
		parameters = new(P)
		err = readLine(file, parameters)
		for _, m := range matricesOf(parameters) {
			if err == nil {
				err = m.readValues(file, size)
			}
		}
	}
	if err != nil {
		return d, nil, Damaged(name, err)
	}
	return d, parameters, nil
}

// twice returns two readers of the same bytes, to be read in turn. Only a pipe's are kept in memory.
func twice(in io.Reader) (first, second io.Reader) {
	if file, ok := in.(interface {
		io.ReaderAt
		io.Seeker
	}); ok {
		if start, err := file.Seek(0, io.SeekCurrent); err == nil {
			return in, io.NewSectionReader(file, start, math.MaxInt64-start)
		}
	}
	kept := new(bytes.Buffer)
	return io.TeeReader(in, kept), struct{ io.Reader }{kept} // zstd would unpack a bare buffer all at once
}

// measureModel unpacks a file to its checksum without keeping it, so that nothing is allocated on its word alone.
func measureModel(name string, decompressor *zstd.Decoder, in io.Reader, limit int64) (size int64, err error) {
	if err := decompressor.Reset(in); err != nil {
		return 0, err
	}
	file, start := bufio.NewReader(io.LimitReader(decompressor, limit+1)), `{"format":"`+modelFormat+`"`
	peeked, err := file.Peek(len(start))
	if errors.Is(err, zstd.ErrMagicMismatch) || errors.Is(err, io.EOF) || err == nil && string(peeked) != start {
		return 0, fmt.Errorf("%s: not a qoescope model; give a file that train wrote", name)
	} else if err == nil {
		size, err = io.Copy(io.Discard, file)
	}
	switch {
	case size > limit:
		return 0, fmt.Errorf("%s: unpacked, it is over the limit of %d GiB; train it on fewer rows or features", name, limit>>30)
	case err != nil:
		return 0, Damaged(name, err)
	}
	return size, nil
}

func readLine[T any](in *bufio.Reader, into *T) error {
	line, err := in.ReadBytes('\n')
	if err != nil {
		return err
	}
	return json.Unmarshal(line, into)
}

func (m *Matrix) readValues(in io.Reader, fileSize int64) error {
	const valueSize = 4
	if m.Rows < 0 || m.Columns < 1 || int64(m.Rows) > fileSize/valueSize/int64(m.Columns) {
		return ErrShape
	}
	m.Values = make([]float32, m.Rows*m.Columns)
	buffer := make([]byte, valueSize*chunkValues)
	for chunk := range slices.Chunk(m.Values, chunkValues) {
		if _, err := io.ReadFull(in, buffer[:valueSize*len(chunk)]); err != nil {
			return err
		}
		for i := range chunk {
			if chunk[i] = math.Float32frombits(binary.LittleEndian.Uint32(buffer[valueSize*i:])); chunk[i]-chunk[i] != 0 {
				return errors.New("a value is not finite")
			}
		}
	}
	return nil
}

// Damaged returns the error for a model file that can't be used.
func Damaged(name string, cause error) error {
	return fmt.Errorf("%s: the model is damaged (%w); copy or train it again", name, cause)
}
