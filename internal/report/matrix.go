package report

import (
	"html/template"
	"math"
	"time"

	"github.com/qoescope/qoescope/internal/table"
)

// A Matrix counts rows by their true class, and then by their predicted one. A cell is shaded by its share of the true class.
type Matrix struct {
	Classes []string
	Counts  [][]int
}

func (m Matrix) draw(*time.Location) (template.HTML, error) {
	const shades = 5
	type cell struct {
		Count, Shade int
		Share        string
		IsRight      bool
	}
	type row struct {
		Class string
		Cells []cell
	}
	rows := make([]row, len(m.Counts))
	for truth, counts := range m.Counts {
		rows[truth].Class = table.Printable(m.Classes[truth])
		all := 0
		for _, n := range counts {
			all += n
		}
		for predicted, n := range counts {
			share := float64(n) / float64(max(all, 1))
			rows[truth].Cells = append(rows[truth].Cells, cell{n, int(math.Ceil(share * shades)), Share(share), predicted == truth})
		}
	}
	return execute("matrix", rows)
}
