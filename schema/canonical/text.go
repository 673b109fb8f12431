package canonical

import (
	"encoding/binary"
)

// AppendText appends s as Encode would write it.
func AppendText(b []byte, s string) []byte {
	if needsEncoder(s) {
		return append(b, Encode(s)...)
	}
	return append(append(append(b, '"'), s...), '"')
}

// AppendTexts appends a list of strings.
func AppendTexts(b []byte, values []string) []byte {
	b = append(b, '[')
	for i, value := range values {
		if i > 0 {
			b = append(b, ',')
		}
		b = AppendText(b, value)
	}
	return append(b, ']')
}

// needsEncoder reports whether s has a quote, a backslash, a control below the space or a byte beyond ASCII.
func needsEncoder(s string) bool {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	for ; len(s) >= 8; s = s[8:] {
		// Among ASCII bytes, a subtraction sets a top bit only if some byte is below what is taken from it.
		w := binary.LittleEndian.Uint64([]byte(s[:8]))
		if (w|(w-ones*' ')|((w^(ones*'"'))-ones)|((w^(ones*'\\'))-ones))&tops != 0 {
			return true
		}
	}
	for i := range len(s) {
		if c := s[i]; c < ' ' || c >= 0x80 || c == '"' || c == '\\' {
			return true
		}
	}
	return false
}
