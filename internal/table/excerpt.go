package table

import (
	"slices"
	"strings"
)

const mostExcerpted = 500

// An Excerpt is the first rows of a result.
type Excerpt struct {
	Columns []Column
	Rows    [][]Cell
	// All is the number of the result's rows.
	All int
}

type excerpting struct {
	Writer
	excerpt *Excerpt
}

func (w excerpting) Write(row []Cell) error {
	if w.excerpt.All++; w.excerpt.All <= mostExcerpted {
		kept := slices.Clone(row)
		for i := range kept {
			kept[i].text = strings.Clone(kept[i].text) // it may be part of a buffer
		}
		w.excerpt.Rows = append(w.excerpt.Rows, kept)
	}
	return w.Writer.Write(row)
}
