// Package fact defines one issuer's statement on one vulnerability, product
// and applicability, and the hashes that identify it.
package fact

import (
	"time"

	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/product"
	"github.com/vulnstream/vulnstream/schema/record"
	"github.com/vulnstream/vulnstream/schema/severity"
)

// Status is what a fact says of the versions that it applies to.
type Status string

// The statuses. "Fixed in X" is Affected below X.
const (
	Affected           Status = "affected"
	NotAffected        Status = "not_affected"
	Fixed              Status = "fixed"
	UnderInvestigation Status = "under_investigation"
	Unknown            Status = "unknown"
)

// Fact is one statement. With its record, Subject is its identity; a change of
// Value is a revision of the same fact.
type Fact struct {
	Subject
	Value
}

// Subject is who speaks, and of what.
type Subject struct {
	Product       product.Key `json:"product"`
	Vulnerability string      `json:"vulnerabilityId"`
	// Issuer made the statement, whoever carried it: "github", "go", "debian".
	Issuer        string        `json:"issuer"`
	Applicability Applicability `json:"applicability"`
}

// Value is what is said.
type Value struct {
	Status Status `json:"status"`
	// Justification is the issuer's reason for the status or, for a statement
	// that could not be evaluated, the hub's.
	Justification string            `json:"justification,omitempty"`
	Severity      severity.Severity `json:"severity,omitzero"`
	// Stated is when a VEX statement was made, in UTC. An issuer's later one replaces its earlier.
	Stated time.Time `json:"stated,omitzero"`
}

// hashRoom keeps nearly all that is hashed on the stack.
const hashRoom = 512

// ID returns the identity of a statement on s made in the given record.
func (s Subject) ID(in record.Ref) canonical.Digest {
	var room [hashRoom]byte
	return canonical.Sum(s.addTo(in.AppendJSON(canonical.Open(room[:0]).Name("record"))).Close())
}

// Revision returns the hash of the fact with this id saying v.
func (v Value) Revision(id canonical.Digest) canonical.Digest {
	var room [hashRoom]byte
	return canonical.Sum(v.addTo(canonical.Open(room[:0]).Digest("id", id)).Close())
}

// Issue returns the vulnerability and product that s speaks of.
func (s Subject) Issue() Issue { return Issue{Vulnerability: s.Vulnerability, Product: s.Product} }

// Issue is one vulnerability in one product: what a linkset summarises.
type Issue struct {
	Vulnerability string      `json:"vulnerabilityId"`
	Product       product.Key `json:"product"`
}

// Digest returns the hash in the issue's key.
func (i Issue) Digest() canonical.Digest {
	var room [hashRoom]byte
	return canonical.Sum(AddIssue(canonical.Open(room[:0]), i).Close())
}

// Key returns "issue:sha256:<hex>", which is the same on every hub.
func (i Issue) Key() string { return IssueKey(i.Digest()) }

// IssueKey returns the key of the issue that has the given digest.
func IssueKey(digest canonical.Digest) string {
	var room [hashRoom / 4]byte
	key, _ := digest.AppendText(append(room[:0], "issue:"...))
	return string(key)
}

// Statement is a live fact with its provenance.
type Statement struct {
	Fact
	ID     canonical.Digest `json:"factId"`
	Record record.Ref       `json:"record"`
	// Document is the revision of the record that is in force.
	Document canonical.Digest `json:"document"`
}
