// Package personal knows the columns and cells that tell subscribers apart, so that uploads and training leave out the same.
package personal

import (
	"net/netip"
	"strings"
	"unicode"

	"github.com/qoescope/qoescope/internal/learn/tabular"
)

var (
	personWords = strings.Fields("subscriber user username customer client account owner ue ueid imsi imei imeisv pei msisdn supi suci gpsi guti tmsi iccid mac email")
	// measureWords make a quantity of a column such as ue_speed.
	measureWords = strings.Fields("count rate speed throughput bitrate kbps mbps ms db dbm power rsrp rsrq rssi sinr snr cqi mcs bler prb prbs")
)

// IsMeasure reports whether a column's name is a quantity's.
func IsMeasure(column string) bool { return tabular.HasWord(column, measureWords) }

// NamesPerson reports whether a column's name speaks of a subscriber or their device, and is no quantity's.
func NamesPerson(column string) bool {
	return (tabular.HasWord(column, personWords) || tabular.Named([]string{"device"}, column)) && !IsMeasure(column)
}

// HoldsAddress reports whether a cell has an IP address anywhere, also with a port or as a prefix.
func HoldsAddress(cell string) bool {
	if strings.Count(cell, ".") < 3 && strings.Count(cell, ":") < 2 {
		return false
	}
	for word := range strings.FieldsFuncSeq(cell, func(c rune) bool { return c != '.' && c != ':' && !unicode.IsLetter(c) && !unicode.IsDigit(c) }) {
		// A colon may also set a label or a port apart.
		for _, part := range append(strings.Split(word, ":"), word) {
			if _, err := netip.ParseAddr(strings.Trim(part, ".")); err == nil {
				return true
			}
		}
	}
	return false
}
