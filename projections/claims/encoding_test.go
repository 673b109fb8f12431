package claims

import (
	"reflect"
	"testing"

	"pgregory.net/rapid"

	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/event"
	"github.com/vulnstream/vulnstream/schema/fact"
	"github.com/vulnstream/vulnstream/schema/fact/facttest"
	"github.com/vulnstream/vulnstream/schema/formats"
)

func TestClaimsArriveAsTheyLeft(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sent := []*event.Claims{new(facttest.Any[event.Claims]().Draw(t, "first")), new(facttest.Any[event.Claims]().Draw(t, "second"))}
		body, _ := encode(nil, sent)
		got, err := decode(body)
		if err != nil {
			t.Fatal(err)
		}
		for i := range sent {
			if !reflect.DeepEqual(got[i].Set.Facts, sent[i].Set.Facts) || canonical.Hash(got[i]) != canonical.Hash(sent[i]) {
				t.Fatalf("got %+v, want %+v", got[i], sent[i])
			}
		}
		if _, err := decode(body[:rapid.IntRange(0, len(body)-1).Draw(t, "cut")]); err == nil {
			t.Fatal("claims that were cut short were taken")
		}
	})
}

func FuzzDecode(f *testing.F) {
	body, _ := encode(nil, []*event.Claims{{Set: formats.ClaimSet{Facts: []fact.Fact{{Subject: fact.Subject{Product: "pkg:npm/a"}}}}}})
	f.Add(body)
	f.Fuzz(func(t *testing.T, body []byte) {
		if all, err := decode(body); err == nil {
			again, _ := encode(nil, all)
			if _, err := decode(again); err != nil {
				t.Fatal(err)
			}
		}
	})
}
