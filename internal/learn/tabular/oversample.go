package tabular

import (
	"math"
	"slices"

	"github.com/qoescope/qoescope/internal/learn/smote"
	"github.com/qoescope/qoescope/internal/table"
)

// Oversample adds rows to the task's table by SMOTE, until each class has its share of so many, or with 0 until all are
// as large as the largest. A new row has the text of the row that it starts from, so that folds can keep the two together.
func (task *Task) Oversample(rows int, seed uint64) {
	data, t := task.Dataset(), task.Table
	wanted := smote.BalancedSizes(data)
	if before := 0; rows > 0 {
		for class, members := range data.RowsByClass() {
			wanted[class] = (before+len(members))*rows/data.Rows - before*rows/data.Rows
			before += len(members)
		}
	}
	cells, numeric := make([]table.Cell, len(t.Columns)), slices.DeleteFunc(slices.Clone(task.Features), func(i int) bool { return t.Columns[i].Kind != table.NumberKind })
	for _, b := range smote.Blends(data, wanted, seed) {
		from, to := task.Rows[b.From], task.Rows[b.To]
		for i := range cells {
			cells[i] = t.Cell(from, i)
		}
		for _, i := range numeric {
			if low, high := t.Numbers(from)[i], t.Numbers(to)[i]; low != high && !math.IsNaN(high) {
				decimals := 6 - int(min(math.Log10(math.Abs(high-low)), 0)) // a millionth of the way still shows
				cells[i] = table.Rounded(low+b.Share*(high-low), min(decimals, 30))
			}
		}
		t.Add(cells)
	}
}
