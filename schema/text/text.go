// Package text keeps a feed's words harmless in a database column or a terminal.
package text

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

func acts(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Plain reports whether s is valid UTF-8 with no character that acts on a
// terminal, breaks a line or reorders it.
func Plain(s string) bool {
	for s != "" && ' ' <= s[0] && s[0] <= '~' {
		s = s[1:]
	}
	return s == "" || utf8.ValidString(s) && !strings.ContainsFunc(s, acts)
}

// Escape returns s as plain text, with Go's escapes for what was not.
func Escape(s string) string {
	if Plain(s) {
		return s
	}
	var out strings.Builder
	for _, r := range s {
		if acts(r) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// Clip returns s in at most limit bytes, ending in an ellipsis if it was cut.
func Clip(s string, limit int) string {
	const ellipsis = "…"
	if len(s) <= limit {
		return s
	}
	return strings.ToValidUTF8(s[:limit-len(ellipsis)], "") + ellipsis
}

// Line returns s escaped and clipped, fit to be stored as a name or a reason.
func Line(s string) string { return Clip(Escape(Clip(s, 1024)), 1024) }
