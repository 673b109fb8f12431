package canonical_test

import (
	"bytes"
	"slices"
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

func FuzzDecodeTexts(f *testing.F) {
	for _, seed := range []string{`[]`, `[""]`, `["]`, `["1.0","2.0-release"]`, `["a\",\"b"]`, `["a", "b"]`, `["a",1,"b"]`, `[",",","]`, `["é"]`, "[\"\xff\"]", `null`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		got, err := canonical.DecodeTexts(data)
		if want, wantErr := canonical.Decode[[]string](data); !slices.Equal(got, want) || (err == nil) != (wantErr == nil) {
			t.Fatalf("got %q (%v), want %q (%v)", got, err, want, wantErr)
		}
	})
}
