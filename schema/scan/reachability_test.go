package scan_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/scan"
)

func TestReachabilityIsReadHoweverItWasSaved(t *testing.T) {
	file := strings.ReplaceAll(string(canonical.Encode(results)), ",", ",\r\n")
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(file)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for _, saved := range []string{file, "\ufeff\n" + file, string(wide)} {
		if got, err := scan.ReadReachability([]byte(saved)); err != nil || !slices.Equal(got, results) {
			t.Errorf("%.20q gives %v, %v", saved, got, err)
		}
	}
}

var faultyReachability = map[string]string{
	"":                               "must be a JSON list",
	"null":                           "must be a JSON list",
	`[{"purl": 1}]`:                  "/0/purl is not",
	`[{"id": "A", "purl": "pkg:a"}]`: "needs a vulnerabilityId",
	`[{"vulnerabilityId": "A-1", "purl": "pkg:a"}]`: "not reachable, unreachable or unknown",
	`[] []`: "malformed JSON at byte 3",
}

func TestReachabilityThatIsNotUnderstoodIsAnError(t *testing.T) {
	for file, want := range faultyReachability {
		if _, err := scan.ReadReachability([]byte(file)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: got %v, want %q", file, err, want)
		}
	}
}

func FuzzReadReachability(f *testing.F) {
	for file := range faultyReachability {
		f.Add([]byte(file))
	}
	f.Add([]byte("[]"))
	f.Add(canonical.Encode(results))
	f.Fuzz(func(t *testing.T, data []byte) {
		got, err := scan.ReadReachability(data)
		if err != nil {
			return
		}
		if again, err := scan.ReadReachability(canonical.Encode(got)); got == nil || err != nil || !slices.Equal(again, got) {
			t.Errorf("%#v would be sent as not measured, or as %v: %v", got, again, err)
		}
	})
}
