package event

import (
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/formats"
	"github.com/vulnstream/vulnstream/schema/record"
)

// The types that only the hub's own stages read. Each event carries a group of
// records of one partition, which costs a bulk load far less than one each.
const (
	RecordsObserved   = "vuln.records.observed"
	RecordsNormalized = "vuln.records.normalized"
)

// Observations is the data of RecordsObserved.
type Observations struct {
	Records []Observed `json:"records"`
}

// Observed names one observation.
type Observed struct {
	Record record.Ref `json:"record"`
	// Row is the record's key in the hub's tables.
	Row         int64 `json:"row"`
	Observation int64 `json:"observation"`
}

// Normalizations is the data of RecordsNormalized.
type Normalizations struct {
	Records []Normalized `json:"records"`
	// Claims is those of each record, packed. If that is too large for an event
	// it waits in the database instead.
	Claims []byte `json:"claims,omitempty"`
}

// Normalized is one record as of one observation.
type Normalized struct {
	Observed
	FormatVersion int `json:"formatVersion"`
	// Claims travel apart, so that an old event can be skipped without them.
	Claims *Claims `json:"-"`
}

// Step returns the step that n takes its record to.
func (n Normalized) Step() Step {
	return Step{Observation: n.Observation, FormatVersion: n.FormatVersion}
}

// Step is how far a stage has taken one record.
type Step struct {
	Observation   int64
	FormatVersion int
}

// Follows reports whether s is news after last. Neither number ever goes back,
// which makes an old event a no-op.
func (s Step) Follows(last Step) bool {
	return s != last && s.Observation >= last.Observation && s.FormatVersion >= last.FormatVersion
}

// Claims is all that a record says as of one observation.
type Claims struct {
	// Document is the readable document in force, and Set what it says. Both are
	// zero if there is none.
	Document canonical.Digest `json:"document,omitzero"`
	Set      formats.ClaimSet `json:"set"`
	// Unreadable documents would be in force if they could be read.
	Unreadable []Unreadable `json:"unreadable,omitempty"`
}

// Unreadable is a document that was refused whole.
type Unreadable struct {
	Document canonical.Digest `json:"document"`
	Reason   string           `json:"reason"`
}
