// Package severity rates vulnerabilities: levels, CVSS scores, and which of
// several ratings counts.
package severity

import (
	"cmp"
	"slices"
	"strings"

	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/decimal"
)

// Level is a qualitative rating. The zero value means that none was given.
type Level string

// The levels, lowest first.
const (
	Unknown    Level = "unknown"
	Negligible Level = "negligible"
	Low        Level = "low"
	Medium     Level = "medium"
	High       Level = "high"
	Critical   Level = "critical"
)

var levels = []Level{Unknown, Negligible, Low, Medium, High, Critical}

// ParseLevel reads a publisher's word for a level, in any case. It reports
// false for a word that rates nothing, such as "unknown" or "not yet assigned".
func ParseLevel(word string) (Level, bool) {
	// Debian appends asterisks to a rating that it took from elsewhere.
	switch strings.ToLower(strings.TrimRight(strings.TrimSpace(word), "*")) {
	case "none", "negligible", "unimportant":
		return Negligible, true
	case "low":
		return Low, true
	case "medium", "moderate":
		return Medium, true
	case "high", "important":
		return High, true
	case "critical":
		return Critical, true
	}
	return "", false
}

// Compare orders levels from unknown to critical.
func (l Level) Compare(other Level) int {
	return cmp.Compare(slices.Index(levels, l), slices.Index(levels, other))
}

// Basis says where a level comes from.
type Basis string

// The bases, weakest first.
const (
	Database     Basis = "database"     // the advisory database's own word
	CVSS         Basis = "cvss"         // the highest CVSS score
	Distribution Basis = "distribution" // the distribution's rating of its own build
	Malware      Basis = "malware"      // always critical
)

var bases = []Basis{Database, CVSS, Distribution, Malware}

// Severity is one issuer's rating. The zero value means that it gave none.
type Severity struct {
	Level Level `json:"level"`
	Basis Basis `json:"basis,omitempty"`
	// Score is the highest CVSS score, even where the level has another basis.
	Score decimal.Decimal `json:"score,omitzero"`
}

// AddTo adds the member "severity", unless there is none, as canonical.Encode would write it.
func (s Severity) AddTo(o canonical.Object) canonical.Object {
	if s == (Severity{}) {
		return o
	}
	o = canonical.Open(o.Name("severity")).Text("level", string(s.Level)).AnyText("basis", string(s.Basis))
	if !s.Score.IsZero() {
		o = append(o.Name("score"), s.Score.String()...)
	}
	return o.Close()
}

// Combine returns the rating that counts of the two: the stronger basis, then
// the higher level, with the higher score. It is commutative and associative.
func Combine(a, b Severity) Severity {
	if cmp.Or(cmp.Compare(slices.Index(bases, a.Basis), slices.Index(bases, b.Basis)), a.Level.Compare(b.Level)) < 0 {
		a, b = b, a
	}
	if b.Score.Compare(a.Score) > 0 {
		a.Score = b.Score
	}
	return a
}
