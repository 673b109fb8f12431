package manifest_test

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/fact/facttest"
	"github.com/vulnstream/vulnstream/schema/manifest"
)

func TestRowsAreWrittenAsTheCanonicalEncoderWould(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l, a := facttest.Any[manifest.Linkset]().Draw(t, "linkset"), facttest.Any[manifest.Advisory]().Draw(t, "advisory")
		got, want := a.AppendJSON(l.AppendJSON(nil)), append(canonical.Encode(l), canonical.Encode(a)...)
		if string(got) != string(want) {
			t.Fatalf("got  %s\nwant %s", got, want)
		}
	})
}
