// Package corpus turns captures into a table of flows for service models, labelled by their folders or their names.
package corpus

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/service"
	"github.com/qoescope/qoescope/internal/table"
)

// A Source is a capture.
type Source struct {
	Path  string
	Label service.Service
	// ByName labels its flows by their servers' names instead.
	ByName bool
}

// Folders are searched so far down, and for a service's name so far above what is named.
const maxDepth, maxHeight = 16, 3

// labelOf returns the service of the nearest folder that is named for one, from a folder up so many levels.
func labelOf(folder string, levels int) service.Service {
	if whole, err := filepath.Abs(folder); err == nil {
		folder = whole
	}
	for range levels {
		if s, err := service.ParseScored(filepath.Base(folder)); err == nil && s != service.Unknown {
			return s
		}
		folder = filepath.Dir(folder)
	}
	return service.Unknown
}

type finder struct {
	sources []Source
	seen    map[string]service.Service
	err     error
}

// Find lists the captures that are named, and those in the folders that are. Each has the label of the nearest folder that is named for a service.
func Find(paths []string) ([]Source, error) {
	f := finder{seen: map[string]service.Service{}}
	for _, path := range paths {
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() && !info.IsDir() { // opening it will say what is wrong
			f.sources = append(f.sources, Source{Path: path})
		} else if !info.IsDir() {
			f.add(path, labelOf(filepath.Dir(path), maxHeight))
		} else if found, err := f.search(path, labelOf(path, maxHeight), 0); err != nil {
			return nil, err
		} else if !found {
			return nil, fmt.Errorf("%s: the folder holds no capture; give one with a folder of captures for each service", path)
		}
	}
	return f.sources, f.err
}

// isNew knows a file again under another name, which would put it on both sides of a test.
func (f *finder) isNew(name string, label service.Service) bool {
	path := name
	if whole, err := filepath.Abs(path); err == nil {
		path = whole
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	earlier, isSeen := f.seen[path]
	if !isSeen {
		f.seen[path] = label
	} else if earlier != label && earlier != service.Unknown && label != service.Unknown {
		f.err = fmt.Errorf("%s: it is there as %s and as %s; remove one", name, earlier, label)
	}
	return !isSeen
}

func (f *finder) add(path string, label service.Service) {
	if f.isNew(path, label) {
		f.sources = append(f.sources, Source{Path: path, Label: label})
	}
}

func (f *finder) search(folder string, label service.Service, depth int) (found bool, err error) {
	if label = cmp.Or(labelOf(folder, 1), label); !f.isNew(folder, label) {
		return true, nil
	} else if depth > maxDepth {
		return false, fmt.Errorf("%s: it is over the limit of %d folders deep; name a folder nearer to the captures", folder, maxDepth)
	}
	entries, err := os.ReadDir(folder)
	if err != nil {
		return false, fmt.Errorf("%s: %w; check who may read it", folder, errors.Unwrap(err))
	}
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		switch info, statErr := os.Stat(path); {
		case strings.HasPrefix(entry.Name(), "."):
		case statErr == nil && info.IsDir():
			inside, err := f.search(path, label, depth+1)
			if found = found || inside; err != nil {
				return false, err
			}
		case captureName.MatchString(path) || statErr == nil && info.Mode().IsRegular() && holdsCapture(path):
			f.add(path, label)
			found = true
		}
	}
	return found, nil
}

// captureName matches a file that is meant for a capture, so that a damaged one is refused and not passed over.
var captureName = regexp.MustCompile(`(?i)\.(pcap|pcapng|cap)\d*(\.gz|\.zst)?$`)

func holdsCapture(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }() // it was only read
	start, _ := io.ReadAll(io.LimitReader(file, 4096))
	return packet.StartsCapture(start)
}

// CheckFolders refuses a capture outside every service's folder.
func CheckFolders(sources []Source) error {
	i := slices.IndexFunc(sources, func(s Source) bool { return s.Label == service.Unknown })
	if i < 0 {
		return nil
	}
	var names []string
	for _, s := range service.Scored() {
		if s != service.Unknown {
			names = append(names, s.String())
		}
	}
	return fmt.Errorf("%s: its folder is not named for a service; name it one of %s, or give --label-by name", sources[i].Path, strings.Join(names, ", "))
}

// IsList reports whether a table lists captures, and not flows.
func IsList(t *table.Table) bool {
	isText := service.IsText()
	return t.Column("file") >= 0 && !slices.ContainsFunc(t.Columns, func(c table.Column) bool { return !isText(c.Name) })
}

// Listed returns a source for each row of a table of captures. Their paths start from a folder. The label's column may be absent.
func Listed(t *table.Table, folder, label string) (sources []Source, err error) {
	files, labels, f := t.Column("file"), t.Column(label), finder{seen: map[string]service.Service{}}
	for row := range t.Rows() {
		s := Source{Path: filepath.FromSlash(strings.ReplaceAll(t.Text(row, files), `\`, "/"))}
		if labels >= 0 && !table.IsMissing(t.Text(row, labels)) {
			if s.Label, err = service.ParseScored(t.Text(row, labels)); err != nil {
				return nil, t.Errorf(row, labels, "%w", err)
			}
		}
		if !filepath.IsAbs(s.Path) {
			s.Path = filepath.Join(folder, s.Path)
		}
		if info, err := os.Stat(s.Path); err != nil || info.IsDir() {
			return nil, t.Errorf(row, files, "no capture %s; give its path from the table's folder", s.Path)
		} else if !f.isNew(s.Path, s.Label) {
			return nil, t.Errorf(row, files, "%s is listed twice; remove one", s.Path)
		}
		sources = append(sources, s)
	}
	if sources == nil {
		return nil, fmt.Errorf("%s: it lists no capture; give a row for each", t.Name)
	}
	return sources, nil
}
