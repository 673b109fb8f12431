package canonical_test

import (
	"bytes"
	"testing"

	"github.com/vulnstream/vulnstream/schema/canonical"
)

func TestEveryByteInEveryPlaceIsWrittenAsEncodeWould(t *testing.T) {
	for c := range 256 {
		for place := range 19 {
			text := bytes.Repeat([]byte("a"), 19)
			text[place] = byte(c)
			if got, want := canonical.AppendText(nil, string(text)), canonical.Encode(string(text)); !bytes.Equal(got, want) {
				t.Fatalf("got %q, want %q", got, want)
			}
		}
	}
}
