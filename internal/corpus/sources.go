// Package corpus turns captures into a table of flows for service models, labelled by their folders or their names.
package corpus

import (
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

// A Source is a capture. With the label Unknown, its flows are labelled by their servers' names.
type Source struct {
	Path  string
	Label service.Service
}

// maxDepth is how far folders are searched.
const maxDepth = 16

// labelOf returns the service that a folder is named for, or else the given one.
func labelOf(folder string, outer service.Service) service.Service {
	if whole, err := filepath.Abs(folder); err == nil {
		folder = whole
	}
	if s, err := service.ParseScored(filepath.Base(folder)); err == nil && s != service.Unknown {
		return s
	}
	return outer
}

type finder struct {
	sources []Source
	seen    map[string]bool
}

// Find lists the captures that are named, and those in the folders that are. Each has the label of the nearest folder that is named for a service.
func Find(paths []string) ([]Source, error) {
	f := finder{seen: map[string]bool{}}
	for _, path := range paths {
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() && !info.IsDir() { // opening it will say what is wrong
			f.sources = append(f.sources, Source{Path: path})
		} else if !info.IsDir() {
			f.add(path, labelOf(filepath.Dir(path), service.Unknown))
		} else if found, err := f.search(path, labelOf(filepath.Dir(filepath.Clean(path)), service.Unknown), 0); err != nil {
			return nil, err
		} else if !found {
			return nil, fmt.Errorf("%s: the folder holds no capture; give one with a folder of captures for each service", path)
		}
	}
	return f.sources, nil
}

// isNew knows a file again under another name, which would put it on both sides of a test.
func (f *finder) isNew(path string) bool {
	if whole, err := filepath.Abs(path); err == nil {
		path = whole
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	defer func() { f.seen[path] = true }()
	return !f.seen[path]
}

func (f *finder) add(path string, label service.Service) {
	if f.isNew(path) {
		f.sources = append(f.sources, Source{path, label})
	}
}

func (f *finder) search(folder string, label service.Service, depth int) (found bool, err error) {
	if !f.isNew(folder) {
		return true, nil
	} else if depth > maxDepth {
		return false, fmt.Errorf("%s: it is over the limit of %d folders deep; name a folder nearer to the captures", folder, maxDepth)
	}
	entries, err := os.ReadDir(folder)
	if err != nil {
		return false, fmt.Errorf("%s: %w; check who may read it", folder, errors.Unwrap(err))
	}
	label = labelOf(folder, label)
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

// Listed reads a table of captures and their services. Their paths start from a folder. Rows without a service are left out.
func Listed(t *table.Table, folder, label string) ([]Source, error) {
	files, labels, f := t.Column("file"), t.Column(label), finder{seen: map[string]bool{}}
	if labels < 0 {
		return nil, fmt.Errorf("%s: no column %s; name the column of services with --label", t.Name, label)
	}
	for row := range t.Rows() {
		if table.IsMissing(t.Text(row, labels)) {
			continue
		}
		s, err := service.ParseScored(t.Text(row, labels))
		if err != nil {
			return nil, t.Errorf(row, labels, "%w", err)
		}
		path := filepath.FromSlash(strings.ReplaceAll(t.Text(row, files), `\`, "/"))
		if !filepath.IsAbs(path) {
			path = filepath.Join(folder, path)
		}
		if info, err := os.Stat(path); err != nil || info.IsDir() {
			return nil, t.Errorf(row, files, "no capture %s; give its path from the table's folder", path)
		} else if !f.isNew(path) {
			return nil, t.Errorf(row, files, "%s is listed twice; remove one", path)
		}
		if s != service.Unknown {
			f.sources = append(f.sources, Source{path, s})
		}
	}
	return f.sources, nil
}
