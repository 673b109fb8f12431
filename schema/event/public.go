// Package event defines the JSON of the hub's events. Within a version, fields
// are only ever added.
package event

import (
	"github.com/vulnstream/vulnstream/schema/advisory"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/exploit"
	"github.com/vulnstream/vulnstream/schema/fact"
	"github.com/vulnstream/vulnstream/schema/linkset"
	"github.com/vulnstream/vulnstream/schema/product"
	"github.com/vulnstream/vulnstream/schema/record"
)

// Version is the version of every type below.
const Version = 1

// The public types.
const (
	FactUpserted     = "vuln.fact.upserted"
	FactTombstoned   = "vuln.fact.tombstoned"
	ConsensusChanged = "vuln.consensus.changed"
	AdvisoryChanged  = "vuln.advisory.changed"
	ExploitChanged   = "vuln.exploit.changed"
	CorpusCompleted  = "vuln.corpus.generation.completed"
)

// Fact is the data of FactUpserted and FactTombstoned. A tombstone carries the
// fact's last revision, with the document that ended it (for a removal, the
// last one in force).
type Fact struct {
	fact.Statement
	IssueKey string           `json:"issueKey"`
	Revision canonical.Digest `json:"revision"`
	// Previous is what an upserted fact said before, unless it is new.
	Previous *fact.Value `json:"previous,omitempty"`
	// Cause is why a fact was tombstoned.
	Cause Cause `json:"cause,omitempty"`
	// Successors are the facts, upserted just before, that say under another id what a tombstoned one did.
	Successors []canonical.Digest `json:"successors,omitempty"`
}

// Cause is why a fact ended.
type Cause string

// The causes.
const (
	Revised   Cause = "revised"   // the record no longer says it
	Withdrawn Cause = "withdrawn" // the issuer withdrew the record
	Removed   Cause = "removed"   // no origin holds the record any more
)

// Consensus is the data of ConsensusChanged.
type Consensus struct {
	IssueKey string `json:"issueKey"`
	fact.Issue
	// Before is null for a new linkset, and After for one that lost its last fact.
	Before *linkset.Summary `json:"before"`
	After  *linkset.Summary `json:"after"`
	// Records are those whose facts differ between the two.
	Records []record.Ref `json:"records"`
	// Truncated is set if lists were cut short to fit the event.
	Truncated bool `json:"truncated,omitzero"`
}

// Advisory is the data of AdvisoryChanged. References and symbols are left out.
type Advisory struct {
	Record   record.Ref       `json:"record"`
	Document canonical.Digest `json:"document"`
	advisory.Advisory
	// Removed is set if no origin holds the record any more. The rest is then
	// its last revision.
	Removed bool `json:"removed,omitzero"`
	// Products are those of its facts, if this revises a record or brings one back. Their verdicts may change though no fact does.
	Products []product.Key `json:"products,omitempty"`
	// Truncated is set if lists were cut short to fit the event.
	Truncated bool `json:"truncated,omitzero"`
}

// Exploit is the data of ExploitChanged: what one record says of one
// vulnerability's exploitation, before and after.
type Exploit struct {
	Vulnerability string           `json:"vulnerabilityId"`
	Record        record.Ref       `json:"record"`
	Document      canonical.Digest `json:"document"`
	Before        Exploitation     `json:"before"`
	After         Exploitation     `json:"after"`
}

// Exploitation is one side of an Exploit. What the record does not give is absent.
type Exploitation struct {
	Evidence []exploit.Evidence `json:"evidence,omitempty"`
	EPSS     exploit.Score      `json:"epss,omitzero"`
}

// Corpus is the data of CorpusCompleted.
type Corpus struct {
	// Manifest is the digest of the corpus's manifest, which is its identity.
	Manifest canonical.Digest `json:"manifest"`
	Facts    int              `json:"facts"`
	// Positions say which events the corpus includes.
	Positions []Position `json:"positions"`
}

// Position is the last event of a stream that a corpus includes.
type Position struct {
	Stream string `json:"stream"`
	Epoch  string `json:"epoch"`
	Seq    uint64 `json:"seq"`
}
