package column

import (
	"strings"
	"testing"

	"github.com/vulnstream/vulnstream/schema/canonical"
)

func TestStoredWordsKeepTheirPlaces(t *testing.T) {
	if got := canonical.Sum([]byte(strings.Join(words[:73], " "))).String(); got != "sha256:e8659dfe87915794cf610bd2a3083bf6e4e0c783516cd391eaf46e13d57d1bf6" {
		t.Errorf("the words have changed, to %s: stored rows would read as other text", got)
	}
}

func FuzzReader(f *testing.F) {
	f.Add("affected", "1.0", int64(0), []byte{1, 2})
	f.Add("", "\x00\xff", int64(-1), []byte{0xff})
	f.Fuzz(func(t *testing.T, word, text string, n int64, junk []byte) {
		r := NewReader(Writer(nil).Word(word).Change(word, text).Texts([]string{text}).Int(n))
		if gotWord, changed, gotTexts, gotN := r.Word(), r.Change(word), r.Texts(), r.Int(); gotWord != word || changed != text ||
			gotTexts[0] != text || gotN != n || r.Close() != nil {
			t.Fatalf("got %q, %q, %d", gotWord, gotTexts, gotN)
		}
		r = NewReader(junk)
		if size := len(r.Text()) + len(r.Texts()); size > len(junk) {
			t.Fatalf("%d bytes gave %d", len(junk), size)
		}
		_, _, _, _ = r.Change(word), r.Word(), r.Decimal(), r.Time()
	})
}
