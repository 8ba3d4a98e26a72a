package learn

import (
	"encoding/json"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
)

const (
	modelFormat = "qoescope-model"
	// modelVersion rises when a file changes so that an older release would misread it.
	modelVersion = 1
	maxModelSize = 1 << 30 // uncompressed
)

// A Description is what a model file says of itself.
type Description struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
	// Kind is the question that the model answers, which is its command's name.
	Kind      string             `json:"kind"`
	Method    string             `json:"method"`
	Features  []string           `json:"features"`
	Classes   []string           `json:"classes,omitempty"`
	TrainedOn string             `json:"trained_on"`
	Rows      int                `json:"rows"`
	Scores    map[string]float64 `json:"scores,omitempty"`
}

// WriteModel writes gzipped JSON: the description, and then the parameters, a line each.
func WriteModel[P any](out io.Writer, description Description, parameters P) error {
	description.Format, description.Version = modelFormat, modelVersion
	compressed, err := gzip.NewWriterLevel(out, gzip.BestCompression)
	if err != nil {
		return err
	}
	lines := json.NewEncoder(compressed)
	if err := lines.Encode(description); err != nil {
		return err
	}
	if err := lines.Encode(parameters); err != nil {
		return err
	}
	return compressed.Close()
}

// ReadModel reads a model of the given kind. The caller checks that its parameters make sense.
func ReadModel[P any](name string, in io.Reader, kind string) (description Description, parameters P, err error) {
	foreign := fmt.Errorf("%s: not a qoescope model; give a file that qoescope wrote", name)
	compressed, err := gzip.NewReader(in)
	if err != nil {
		return description, parameters, foreign
	}
	text := io.LimitReader(compressed, maxModelSize)
	lines := json.NewDecoder(text)
	switch {
	case lines.Decode(&description) != nil || description.Format != modelFormat:
		return description, parameters, foreign
	case description.Version > modelVersion:
		return description, parameters, fmt.Errorf("%s: its format is %d, and this release reads up to %d; upgrade qoescope", name, description.Version, modelVersion)
	case description.Kind != kind:
		return description, parameters, fmt.Errorf("%s: it is a %q model; give a %q model", name, description.Kind, kind)
	}
	if err = lines.Decode(&parameters); err == nil {
		_, err = io.Copy(io.Discard, text) // gzip's checksum is at the end
	}
	if err != nil {
		return description, parameters, Damaged(name, err)
	}
	return description, parameters, nil
}

// Damaged returns the error for a model file that can't be used.
func Damaged(name string, cause error) error {
	return fmt.Errorf("%s: the model is damaged (%w); copy or train it again", name, cause)
}
