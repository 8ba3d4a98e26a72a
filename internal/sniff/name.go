package sniff

import "strings"

const maxName = 253

// hostName returns b in lower case if it is a host's name, and "" if it is an
// address or anything else. No other text from a packet is ever kept.
func hostName(b []byte) string {
	if n := len(b); n > 0 && b[n-1] == '.' {
		b = b[:n-1]
	}
	if len(b) == 0 || len(b) > maxName || b[0] == '-' || b[0] == '.' {
		return ""
	}
	hasLetter := false
	for _, c := range b {
		switch {
		case c|0x20 >= 'a' && c|0x20 <= 'z':
			hasLetter = true
		case c >= '0' && c <= '9', c == '.', c == '-', c == '_':
		default:
			return ""
		}
	}
	if !hasLetter {
		return ""
	}
	return strings.ToLower(string(b))
}
