package query

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"testing"

	"pgregory.net/rapid"

	"github.com/vulnstream/vulnstream/projections/advisories"
	"github.com/vulnstream/vulnstream/projections/facts"
	"github.com/vulnstream/vulnstream/projections/linksets"
	"github.com/vulnstream/vulnstream/schema/advisory"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/exploit"
	"github.com/vulnstream/vulnstream/schema/fact"
	"github.com/vulnstream/vulnstream/schema/fact/facttest"
	"github.com/vulnstream/vulnstream/schema/linkset"
	"github.com/vulnstream/vulnstream/schema/record"
)

// These types define the digest, which backups hold and users compare.
func TestTheDigestHashesCanonicalJSON(t *testing.T) {
	type revision struct {
		ID canonical.Digest `json:"id"`
		fact.Fact
		Tombstoned bool `json:"tombstoned,omitzero"`
	}
	type summarised struct {
		fact.Issue
		linkset.Summary
	}
	type metadata struct {
		Record record.Ref `json:"record"`
		advisory.Content
		Exploits []exploit.Evidence `json:"exploits,omitempty"`
	}
	rapid.Check(t, func(t *rapid.T) {
		r, l, m := facttest.Any[revision]().Draw(t, "fact"), facttest.Any[summarised]().Draw(t, "linkset"), facttest.Any[metadata]().Draw(t, "advisory")
		a := advisories.Row{Advisory: advisory.Advisory{Content: m.Content}, Exploits: m.Exploits}
		a.Record.Ref = m.Record
		d := digester{hash: sha256.New()}
		err := errors.Join(
			d.revision("past", &facts.Row{ID: r.ID, Fact: r.Fact}, r.Tombstoned),
			d.linkset(linksets.Row{Issue: l.Issue, Summary: l.Summary}),
			d.advisory(a),
		)
		want := fmt.Appendf(nil, "past %s\nlinkset %s\nadvisory %s\n", canonical.Encode(r), canonical.Encode(l), canonical.Encode(m))
		if err != nil || canonical.Digest(d.hash.Sum(nil)) != canonical.Sum(want) {
			t.Fatalf("the digest is not that of %s: %v", want, err)
		}
	})
}
