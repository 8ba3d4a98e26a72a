package view

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/qoescope/qoescope/internal/mos"
	"github.com/qoescope/qoescope/internal/service"
	"github.com/qoescope/qoescope/internal/table"
)

// Predictions writes the rows of tables of conditions back, each with its score.
type Predictions struct {
	target table.Target
	model  *mos.Model
	out    table.Writer
	header []string // of the first table, which the others must match
	kept   []int    // its columns but for old scores
}

// NewPredictions returns a view that has no table yet.
func NewPredictions(target table.Target, model *mos.Model) *Predictions {
	return &Predictions{target: target, model: model}
}

// start names the columns that are read as the docs do, and gives every other a name of its own.
func (p *Predictions) start(rows *table.Reader) {
	p.header = rows.Header()
	columns := make([]table.Column, len(p.header))
	for i, name := range mos.Columns() {
		if columns[rows.Column(name)] = number(name, 0); i == 0 {
			columns[rows.Column(name)] = text(name)
		}
	}
	var shown []table.Column
	taken := map[string]bool{}
	for i, name := range p.header {
		if folded := table.Fold(name); folded == "mos" || folded == "grade" || folded == "qoo" {
			continue
		}
		if columns[i].Name == "" {
			columns[i] = text(name)
		}
		for columns[i].Name == "" || taken[columns[i].Name] {
			columns[i].Name += "_" + strconv.Itoa(i+1)
		}
		taken[columns[i].Name] = true
		p.kept, shown = append(p.kept, i), append(shown, columns[i])
	}
	p.out = p.target.NewWriter(append(shown, number("mos", 2), count("grade"), number("qoo", 1)))
}

// Add scores a table.
func (p *Predictions) Add(src table.Source) error {
	rows, err := table.NewReader(src, mos.Columns()...)
	if err != nil {
		return err
	}
	if p.out == nil {
		p.start(rows)
	} else if !slices.EqualFunc(rows.Header(), p.header, func(a, b string) bool { return table.Fold(a) == table.Fold(b) }) {
		return fmt.Errorf("%s: its columns differ from the first table's; score it in a run of its own", src.Name)
	}
	conditions := mos.NewRowReader(rows)
	read := make([]table.Cell, len(p.header))
	var row []table.Cell
	for {
		if more, err := rows.Next(); !more {
			return err
		}
		c, err := conditions.Read()
		if err != nil {
			return err
		}
		for _, i := range p.kept {
			read[i] = table.Text(rows.Text(i))
		}
		read[conditions.Service] = table.Text(c.Service.String())
		for i, column := range conditions.Metrics {
			read[column] = table.Number(c.Values[i])
		}
		row = row[:0]
		for _, i := range p.kept {
			row = append(row, read[i])
		}
		if err := p.out.Write(p.appendScore(row, &c)); err != nil {
			return err
		}
	}
}

func (p *Predictions) appendScore(row []table.Cell, c *mos.Row) []table.Cell {
	if c.Service == service.Control {
		return append(row, table.Cell{}, table.Cell{}, table.Cell{})
	}
	outcome := table.Rounded(p.model.Requirements[c.Service].Outcome(c.Metrics(), c.Tail), 1)
	if !c.Measured() {
		return append(row, table.Cell{}, table.Cell{}, outcome)
	}
	score := math.Round(p.model.Rate(c.Service, c.Metrics())*100) / 100 // so that the grade agrees with what is shown
	return append(row, MOSCell(score), table.Integer(uint64(math.Round(score))), outcome)
}

// Close finishes the result. A table must have been added.
func (p *Predictions) Close() error { return p.out.Close() }
