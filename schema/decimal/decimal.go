// Package decimal holds scores, probabilities and weights exactly, so that no
// digest depends on floating point.
package decimal

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/cockroachdb/apd/v3"
)

// maxDigits bounds a number's written length, which an exponent could
// otherwise make enormous.
const maxDigits = 64

// Decimal is a finite decimal number in its shortest plain form, so equal
// numbers are ==. The zero value is "absent", which is not the number 0.
type Decimal struct{ text string }

// Parse reads a decimal number, with or without an exponent.
func Parse(s string) (Decimal, error) {
	if isScore(s) {
		return Decimal{s}, nil
	}
	if len(s) <= maxDigits {
		d, _, err := apd.NewFromString(s)
		if err == nil && d.Form == apd.Finite && max(d.Exponent, -d.Exponent) <= maxDigits {
			// The plain form is what is stored, so it too must be readable.
			if plain := from(d); len(plain.text) <= maxDigits {
				return plain, nil
			}
		}
	}
	return Decimal{}, fmt.Errorf("%.80q is not a decimal number of at most %d digits", s, maxDigits)
}

// isScore reports whether s is the shortest plain form of a number below 10, as every stored score is.
func isScore(s string) bool {
	if s == "" || len(s) > maxDigits || len(s) > 1 && (s[1] != '.' || s[len(s)-1] < '1') {
		return false
	}
	for i := range len(s) {
		if i != 1 && (s[i] < '0' || s[i] > '9') {
			return false
		}
	}
	return true
}

// New returns coefficient × 10^exponent.
func New(coefficient int64, exponent int32) Decimal { return from(apd.New(coefficient, exponent)) }

func from(d *apd.Decimal) Decimal {
	d.Reduce(d)
	d.Negative = d.Negative && !d.IsZero()
	return Decimal{d.Text('f')}
}

// IsZero reports whether the number is absent.
func (d Decimal) IsZero() bool { return d.text == "" }

// String returns the number, or "" if it is absent.
func (d Decimal) String() string { return d.text }

// Compare orders numbers by value; an absent one is below all others.
func (d Decimal) Compare(other Decimal) int {
	switch {
	case d == other:
		return 0
	case d.IsZero():
		return -1
	case other.IsZero():
		return 1
	}
	a, aNegative := strings.CutPrefix(d.text, "-")
	b, bNegative := strings.CutPrefix(other.text, "-")
	switch {
	case aNegative && bNegative:
		a, b = b, a
	case aNegative:
		return -1
	case bNegative:
		return 1
	}
	// In the shortest plain form, whole parts of one length order as text.
	aWhole, _, _ := strings.Cut(a, ".")
	bWhole, _, _ := strings.Cut(b, ".")
	return cmp.Or(cmp.Compare(len(aWhole), len(bWhole)), strings.Compare(a, b))
}

// MarshalJSON writes a JSON number, or null if it is absent.
func (d Decimal) MarshalJSON() ([]byte, error) {
	if d.IsZero() {
		return []byte("null"), nil
	}
	return []byte(d.text), nil
}

// UnmarshalJSON reads a JSON number or null.
func (d *Decimal) UnmarshalJSON(data []byte) (err error) {
	if string(data) == "null" {
		*d = Decimal{}
		return nil
	}
	*d, err = Parse(string(data))
	return err
}
