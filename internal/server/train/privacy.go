package train

import (
	"strings"

	"github.com/qoescope/qoescope/internal/learn/tabular"
	"github.com/qoescope/qoescope/internal/server/personal"
	"github.com/qoescope/qoescope/internal/table"
)

// sharedWords name what many subscribers have in common.
var sharedWords = strings.Fields("cell site sector tower enb enodeb gnb gnodeb area tac lac region country network operator plmn asn group plan " +
	"server website dns resolver app service game model type")

// personalColumns picks those whose names say that they tell subscribers or their devices apart.
func personalColumns(columns []string) (found []string) {
	for _, column := range columns {
		identifies := personal.NamesPerson(column) || tabular.IsIdentifier(column) && !personal.IsMeasure(column)
		if identifies && !tabular.HasWord(column, sharedWords) {
			found = append(found, column)
		}
	}
	return found
}

// A veil empties the cells that could identify a subscriber, whatever their column is called, so that no model learns them.
type veil struct {
	owners []string        // each row's subscriber, or ""
	names  map[string]bool // canonical
}

// newVeil takes lists of each row's name, IMSI and the like.
func newVeil(rows int, identities ...func(row int) string) veil {
	v, seen := veil{make([]string, rows), map[string]bool{}}, map[string]bool{}
	for _, identity := range identities {
		for row := range rows {
			name := identity(row)
			if v.owners[row] == "" {
				v.owners[row] = name
			}
			if !seen[name] {
				seen[name], v.names[tabular.Canonical(name)] = true, !isSmallNumber(name)
			}
		}
	}
	return v
}

// isSmallNumber knows what is no one's name outside its own column: cell 7 is not subscriber 7.
func isSmallNumber(name string) bool {
	const digits = 6
	return len(name) <= digits && strings.Trim(name, "0123456789") == ""
}

// cover empties a text column's subscribers' names, and the addresses that only one subscriber has.
// Where the column's meaning is unknown, it also empties any other such value, and every address that is not said to be a server's.
func (v veil) cover(t *table.Table, column int, isKnown bool) {
	const several = "\n"
	name, cells, ownerOf := t.Columns[column].Name, make([]string, t.Rows()), map[string]string{}
	for row, owner := range v.owners {
		cells[row] = t.Text(row, column)
		if other := ownerOf[cells[row]]; other == "" {
			ownerOf[cells[row]] = owner
		} else if owner != "" && owner != other {
			ownerOf[cells[row]] = several
		}
	}
	hidden, mayHoldAddresses := map[string]bool{}, isKnown || tabular.HasWord(name, []string{"server", "website", "dns", "resolver"})
	for cell, owner := range ownerOf {
		isOwn := owner != "" && owner != several
		if cell != "" && (v.names[tabular.Canonical(cell)] || isOwn && !isKnown || personal.HoldsAddress(cell) && (isOwn || !mayHoldAddresses)) {
			hidden[cell] = true
		}
	}
	if len(hidden) == 0 {
		return
	}
	for row, cell := range cells {
		if hidden[cell] {
			cells[row] = ""
		}
	}
	t.SetTexts(name, cells)
}
