package scan

import (
	"time"

	"github.com/vulnstream/vulnstream/schema/match"
	"github.com/vulnstream/vulnstream/schema/record"
)

// The types of a tenant's events.
const (
	TypeCompleted       = "scanner.scan.completed"
	TypeDeleted         = "scanner.scan.deleted"
	TypePolicyChanged   = "scanner.policy.changed"
	TypeFindingOpened   = "finding.opened"
	TypeFindingChanged  = "finding.changed"
	TypeFindingResolved = "finding.resolved"
)

// VersionOf returns the version of a type that this program writes and reads, or 0 for a type that it does not know.
func VersionOf(eventType string) int {
	switch eventType {
	case TypeCompleted:
		return 2
	case TypeDeleted, TypePolicyChanged, TypeFindingOpened, TypeFindingChanged, TypeFindingResolved:
		return 1
	}
	return 0
}

// Deleted is the data of TypeDeleted.
type Deleted struct {
	Tenant Tenant `json:"tenantId"`
	Target
}

// PolicyChanged is the data of TypePolicyChanged.
type PolicyChanged struct {
	Tenant   Tenant `json:"tenantId"`
	Revision int64  `json:"revision"`
}

// FindingEvent is the data of the three types on a finding.
type FindingEvent struct {
	Tenant Tenant `json:"tenantId"`
	Target
	Key string `json:"findingKey"`
	// Finding is as it is now or, if it was resolved, as it last was.
	Finding Finding `json:"finding"`
	// Changes and Previous are set if it changed.
	Changes  []Change `json:"changes,omitempty"`
	Previous *Finding `json:"previous,omitempty"`
	// Outcome is set if it was resolved.
	Outcome Outcome `json:"outcome,omitzero"`
	Cause   Cause   `json:"cause"`
}

// Outcome says how a finding ended.
type Outcome struct {
	Resolution Resolution `json:"resolution"`
	// Reason is the words of the statement or exception that suppressed it.
	Reason string `json:"reason,omitempty"`
	// MergedInto is the key of the finding that goes on in its place.
	MergedInto string `json:"mergedInto,omitempty"`
	// Coverage is the component's, if it is still there.
	Coverage match.Coverage `json:"coverage,omitempty"`
}

// Resolution is a way for a finding to end.
type Resolution string

// The resolutions.
const (
	NotAffected Resolution = "not-affected" // no advisory says so any more
	Suppressed  Resolution = "suppressed"   // a statement cleared it, or the CVE was rejected
	Excepted    Resolution = "excepted"     // the tenant accepts it for a time
	Merged      Resolution = "merged"       // it proved to be another finding
	Removed     Resolution = "component-removed"
	ScanDeleted Resolution = "scan-deleted"
	NotCovered  Resolution = "not-covered" // the hub no longer knows: this is not "clean"
)

// Cause is what led to an evaluation.
type Cause struct {
	Kind CauseKind `json:"kind"`
	// Records are some of the hub's that changed, and At is when the hub announced the last of them.
	Records []record.Ref `json:"records,omitempty"`
	At      time.Time    `json:"announcedAt,omitzero"`
	ScanID  string       `json:"scanId,omitempty"`
}

// CauseKind is a sort of cause.
type CauseKind string

// The sorts of cause.
const (
	ByAdvisory   CauseKind = "advisory"
	BySubmission CauseKind = "submission"
	ByDeletion   CauseKind = "deletion"
	ByPolicy     CauseKind = "policy"
	ByExpiry     CauseKind = "exception-expired"
	// ByRecheck is a comparison with the hub that no single event asked for, as after its rebuild.
	ByRecheck CauseKind = "recheck"
	// BySnapshot is no evaluation: the finding was open when the feed's snapshot was read.
	BySnapshot CauseKind = "snapshot"
)
