package column

import (
	"strings"
	"testing"

	"github.com/vulnstream/vulnstream/schema/canonical"
)

func TestStoredWordsKeepTheirPlaces(t *testing.T) {
	if got := canonical.Sum([]byte(strings.Join(words[:54], " "))).String(); got != "sha256:5024130ac278b8d3d6b3e1a0d7af45a4d4f1e19d67187efb6dd9d29e77997031" {
		t.Errorf("the words have changed, to %s: stored rows would read as other text", got)
	}
}

func FuzzReader(f *testing.F) {
	f.Add("affected", "1.0", int64(0), []byte{1, 2})
	f.Add("", "\x00\xff", int64(-1), []byte{0xff})
	f.Fuzz(func(t *testing.T, word, text string, n int64, junk []byte) {
		r := NewReader(Writer(nil).Word(word).Texts([]string{text}).Int(n))
		if gotWord, gotTexts, gotN := r.Word(), r.Texts(), r.Int(); gotWord != word || gotTexts[0] != text || gotN != n || r.Close() != nil {
			t.Fatalf("got %q, %q, %d", gotWord, gotTexts, gotN)
		}
		r = NewReader(junk)
		if size := len(r.Text()) + len(r.Texts()); size > len(junk) {
			t.Fatalf("%d bytes gave %d", len(junk), size)
		}
		_, _, _ = r.Word(), r.Decimal(), r.Time()
	})
}
