package server

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/qoescope/qoescope/internal/mos"
	"github.com/qoescope/qoescope/internal/server/api"
	"github.com/qoescope/qoescope/internal/store"
	"github.com/qoescope/qoescope/internal/whole"
)

// A sharedScoring is what the main server scores by, for the probes that name nothing of their own. The zero value is all that is built in.
type sharedScoring struct {
	Encoding string `json:"encoding,omitempty"`
	// Files are in the order of scoringPaths. One without contents is built in.
	Files []sharedFile `json:"files,omitempty"`
}

type sharedFile struct {
	Name     string `json:"name"`
	Contents []byte `json:"contents,omitempty"`
}

var (
	sharedScorings  = store.Collection[sharedScoring]{Kind: "scoring"}
	scoringVersions = store.Collection[string]{Kind: "scoring_version"}

	errNewScoring = errors.New("the main server scores by other models")
)

const fixedScoringPaths = 3

func (c *Config) scoringPaths() []*string {
	paths := []*string{&c.ServiceModel, &c.MOSModel, &c.QoO}
	for i := range c.Catalogues {
		paths = append(paths, &c.Catalogues[i])
	}
	return paths
}

func (c *Config) hasOwnScoring() bool {
	return c.ServiceModel+c.MOSModel+c.QoO != "" || len(c.Catalogues) > 0
}

func (s *sharedScoring) version() string {
	if s.Files == nil {
		return ""
	}
	text, _ := json.Marshal(s) // it is a plain struct
	return fmt.Sprintf("%.12x", sha256.Sum256(text))
}

func (s *Server) publishScoring(ctx context.Context) (err error) {
	var shared sharedScoring
	for _, path := range s.config.scoringPaths() {
		file := sharedFile{Name: *path}
		if builtIn, _ := mos.BuiltIn(*path); *path != "" && (builtIn == nil || path != &s.config.MOSModel) {
			if file.Contents, err = os.ReadFile(*path); err != nil {
				return err
			}
			file.Name = filepath.Base(*path)
		}
		if s.config.hasOwnScoring() {
			shared.Encoding, shared.Files = s.config.Encoding, append(shared.Files, file)
		}
	}
	return s.store.Edit(ctx, func(w *store.Writer) error {
		return cmp.Or(sharedScorings.Put(w, "", shared), scoringVersions.Put(w, "", shared.version()))
	})
}

// fetchScoring ends a probe's run once it has a new copy, since flows that are open were scored by the old.
func (s *Server) fetchScoring(ctx context.Context) error {
	if s.config.followedScoring == nil {
		return nil
	}
	if version, _, err := scoringVersions.Get(ctx, s.store, ""); err != nil || version == *s.config.followedScoring {
		return err
	}
	shared, _, err := sharedScorings.Get(ctx, s.store, "")
	if err == nil {
		kept, _ := json.Marshal(shared) // it is a plain struct
		err = whole.WritePrivate(s.folder.file(scoringCopy), kept)
	}
	if err == nil {
		s.end(errNewScoring)
	}
	return err
}

// runScoringAsMain is runIn, for a probe with its copy of what the main server scores by.
func runScoringAsMain(ctx context.Context, config Config, parts Parts) (err error) {
	if config.Role != api.Probe || config.hasOwnScoring() {
		return runIn(ctx, config, parts)
	}
	var shared sharedScoring
	path := filepath.Join(config.Data, scoringCopy)
	kept, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	} else if err = cmp.Or(err, json.Unmarshal(kept, &shared)); err == nil && len(shared.Files) >= fixedScoringPaths {
		err = shared.layOver(config, &parts)
	}
	if err != nil {
		return fmt.Errorf("%s: %w; delete it to get the main server's again", path, err)
	}
	config.followedScoring = new(shared.version())
	return runIn(ctx, config, parts)
}

// layOver replaces the parts that score. Their readers take files, which last only so long.
func (s *sharedScoring) layOver(config Config, parts *Parts) (err error) {
	folder, err := os.MkdirTemp(config.Data, whole.TemporaryPrefix+"scoring-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(folder)) }()
	config.Encoding, config.Catalogues = s.Encoding, make([]string, len(s.Files)-fixedScoringPaths)
	for i, path := range config.scoringPaths() {
		if *path = filepath.Base(s.Files[i].Name); s.Files[i].Contents != nil {
			*path = filepath.Join(folder, fmt.Sprint(i, "-", *path))
			err = cmp.Or(err, os.WriteFile(*path, s.Files[i].Contents, 0o600))
		} else if s.Files[i].Name == "" {
			*path = ""
		}
	}
	remade, remakeErr := parts.Remake(&config)
	parts.Pipeline.Classifier, parts.Pipeline.Curves, parts.Pipeline.PaperFeatures = remade.Pipeline.Classifier, remade.Pipeline.Curves, remade.Pipeline.PaperFeatures
	parts.ModelVersion = remade.ModelVersion
	return cmp.Or(err, remakeErr)
}
