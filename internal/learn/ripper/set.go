package ripper

import "math/bits"

// A set has a bit for each row.
type set []uint64

func setOf(all int, rows []int) set {
	s := make(set, (all+63)/64)
	for _, row := range rows {
		s.add(row)
	}
	return s
}

func (s set) add(row int)      { s[row/64] |= 1 << (row % 64) }
func (s set) has(row int) bool { return s[row/64]>>(row%64)&1 != 0 }

func (s set) and(other set) set {
	both := make(set, len(s))
	for i := range s {
		both[i] = s[i] & other[i]
	}
	return both
}

func (s set) without(other set) set {
	rest := make(set, len(s))
	for i := range s {
		rest[i] = s[i] &^ other[i]
	}
	return rest
}

func (s set) size() (n int) {
	for _, word := range s {
		n += bits.OnesCount64(word)
	}
	return n
}

func (s set) rows() (rows []int) {
	for i, word := range s {
		for ; word != 0; word &= word - 1 {
			rows = append(rows, 64*i+bits.TrailingZeros64(word))
		}
	}
	return rows
}
