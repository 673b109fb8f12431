package event_test

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/event"
	"github.com/vulnstream/vulnstream/schema/fact"
	"github.com/vulnstream/vulnstream/schema/fact/facttest"
	"github.com/vulnstream/vulnstream/schema/product"
	"github.com/vulnstream/vulnstream/schema/record"
)

func TestHandWrittenEncodersAgreeWithTheCanonicalOne(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f, c := facttest.Any[event.Fact]().Draw(t, "fact"), facttest.Any[event.Consensus]().Draw(t, "consensus")
		for _, pair := range [][2][]byte{
			{event.AppendFact(nil, &f), canonical.Encode(f)},
			{event.AppendConsensus(nil, &c), canonical.Encode(c)},
		} {
			if string(pair[0]) != string(pair[1]) {
				t.Fatalf("got\n%s, want\n%s", pair[0], pair[1])
			}
		}
		if f.Subject.ID(f.Record) != canonical.Hash(struct {
			Record record.Ref `json:"record"`
			fact.Subject
		}{f.Record, f.Subject}) || f.Value.Revision(f.ID) != canonical.Hash(struct {
			ID canonical.Digest `json:"id"`
			fact.Value
		}{f.ID, f.Value}) || f.Issue().Digest() != canonical.Hash(f.Issue()) {
			t.Fatal("a hash is not that of the canonical encoding")
		}
	})
}

func FuzzIssueOf(f *testing.F) {
	f.Add("pkg:npm/a", "CVE-2024-1")
	f.Add(`a\","vulnerabilityId":"b`, `c"é`)
	f.Fuzz(func(t *testing.T, key, vulnerability string) {
		var e event.Fact
		e.Product, e.Vulnerability = product.Key(key), vulnerability
		data := event.AppendFact(nil, &e)
		got, err := event.IssueOf(data)
		if want, _ := canonical.Decode[fact.Issue](data); err != nil || got != want {
			t.Fatalf("got %q, %v; want %q", got, err, want)
		}
	})
}
