package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/qoescope/qoescope/internal/figure"
	"github.com/qoescope/qoescope/internal/report"
	"github.com/qoescope/qoescope/internal/table"
)

// reporting is output, with the flag that also draws the result.
type reporting struct {
	output
	file  output
	cards []report.Card
}

func (r *reporting) addFlags(cmd *cobra.Command) {
	r.output.addFlags(cmd)
	r.file.flag = "--report"
	cmd.Flags().StringVar(&r.file.path, "report", "", "also write a page of figures to `FILE.html`, which needs no other file")
}

func (r *reporting) wantsReport() bool { return r.file.path != "" }

// draw calls cards only if there is to be a report.
func (r *reporting) draw(cards func() []report.Card) {
	if r.wantsReport() {
		r.cards = cards()
	}
}

func isSamePath(a, b string) bool {
	a, _ = filepath.Abs(a) // it fails only without a working folder, and then so does the writing
	b, _ = filepath.Abs(b)
	return a == b
}

// write is output's. The report gets what produce draws, the command's warnings and the first rows of its result.
func (r *reporting) write(cmd *cobra.Command, title string, inputs []string, produce func(table.Target) error) error {
	switch path := r.file.path; {
	case !r.wantsReport():
		return r.output.write(inputs, produce)
	case !slices.Contains([]string{".html", ".htm"}, strings.ToLower(filepath.Ext(path))): // also where the name was forgotten, and an input took its place
		return fmt.Errorf("--report %s: a report is a web page; give a name that ends in .html", path)
	case isSamePath(path, r.path):
		return fmt.Errorf("%s: it is named for both the result and the report; choose another name for -o", path)
	}
	var notes strings.Builder
	cmd.SetErr(io.MultiWriter(cmd.ErrOrStderr(), &notes))
	return r.file.open(inputs, table.Target{}, func(file table.Target) error {
		var result table.Excerpt
		if err := r.output.write(inputs, func(target table.Target) error {
			target.Excerpt = &result
			return produce(target)
		}); errors.Is(err, syscall.EPIPE) {
			return fmt.Errorf("%s: it was not written, since the result's reader left early; write the result to a file with -o", r.file.path)
		} else if err != nil {
			return err
		}
		page := report.Page{Title: title, Subtitle: commandLine(), Zone: time.UTC, Cards: r.cards}
		if notes.Len() > 0 {
			lines := strings.Split(withoutFolders(strings.TrimSpace(notes.String()), inputs), "\n")
			for i := range lines {
				lines[i] = strings.TrimPrefix(lines[i], "qoescope: ")
			}
			page.Cards = slices.Insert(page.Cards, min(1, len(r.cards)), report.Card{Title: "Notes", Figure: report.List(lines)})
		}
		if result.Columns != nil {
			page.Cards = append(page.Cards, figure.Result(&result))
		}
		return page.Write(file.Out)
	})
}

// withoutFolders shortens whole paths to their last names: the folders above are no business of a report's readers.
func withoutFolders(text string, paths []string) string {
	for _, path := range paths {
		if filepath.IsAbs(path) {
			text = strings.ReplaceAll(text, path, filepath.Base(path))
		}
	}
	return text
}

func commandLine() string {
	const mostWords = 40
	words := []string{"qoescope"}
	for _, word := range os.Args[1:] {
		_, value, _ := strings.Cut(word, "=")
		words = append(words, table.Printable(withoutFolders(word, append(strings.Split(cmp.Or(value, word), ","), word))))
	}
	if len(words) > mostWords {
		words = slices.Concat(words[:mostWords/2], []string{"…"}, words[len(words)-mostWords/2:])
	}
	return strings.Join(words, " ") + " (version " + version() + ")"
}
