package scan

import (
	"time"

	"github.com/vulnstream/vulnstream/schema/match"
	"github.com/vulnstream/vulnstream/schema/severity"
)

// State is how an attempt ended.
type State string

// The states.
const (
	Succeeded State = "succeeded"
	Failed    State = "failed"
)

// Attempt is one submission.
type Attempt struct {
	ScanID string `json:"scanId"`
	Target
	State State     `json:"state" enum:"succeeded,failed"`
	Error string    `json:"error,omitempty"`
	At    time.Time `json:"attemptedAt"`
}

// Receipt answers a submission.
type Receipt struct {
	Attempt
	// Unchanged is set if it repeats the scan that is being watched, which is then not announced again.
	Unchanged bool `json:"unchanged"`
	// Components counts the packages that the SBOM lists.
	Components int      `json:"components"`
	Warnings   []string `json:"warnings"`
}

// Detail is all that is known of the attempts on one digest or project.
type Detail struct {
	LatestAttempt Attempt `json:"latestAttempt"`
	// Evidence is null until an attempt succeeds, and outlasts later failures.
	Evidence *Completed `json:"latestSuccessfulEvidence"`
}

// Watch is the state of one target's findings.
type Watch struct {
	Target
	ScanID    string    `json:"scanId"`
	Submitted time.Time `json:"submittedAt"`
	// Pending is set until the latest SBOM has been matched whole under the latest policy.
	// Until then, that there are no findings means nothing.
	Pending bool `json:"pending"`
	// Problem says why the last evaluation failed, if it did.
	Problem string `json:"problem,omitempty"`
}

// Summary is a target in a list.
type Summary struct {
	Watch
	// Open counts its findings by severity, and is null while none has been looked for.
	Open *map[severity.Level]int `json:"openFindings"`
	// Uncovered counts the components that lacked coverage at its last whole evaluation. Findings has the gaps as they are now.
	Uncovered int `json:"uncoveredComponents"`
}

// Tracked is a finding with its key.
type Tracked struct {
	Key string `json:"findingKey"`
	Finding
	Since time.Time `json:"since" doc:"When it was last opened or excepted."`
}

// Gap is some components of which the hub does not know everything.
type Gap struct {
	Name       string         `json:"name" doc:"Their release, else their ecosystem."`
	Ecosystem  string         `json:"ecosystem,omitempty"`
	Coverage   match.Coverage `json:"coverage"`
	Lacks      match.Lack     `json:"lacks,omitempty"`
	Components int            `json:"components"`
	Tolerated  bool           `json:"tolerated" doc:"No feed could close it, as for the image itself, so a gate passes over it."`
}

// Freshness says how far an answer can be trusted.
type Freshness struct {
	// Lag counts the hub's events that the findings do not reflect yet. It is null if that is not known.
	Lag      *uint64  `json:"lagEvents"`
	Warnings []string `json:"warnings"`
}

// Findings is the answer on one target.
type Findings struct {
	Watch
	Findings []Tracked `json:"findings"`
	Excepted []Tracked `json:"excepted"`
	// LatestFailed is set if a later SBOM than this scan's could not be read.
	LatestFailed bool `json:"latestAttemptFailed"`
	// Gaps are as the hub says now, and null if it could not be asked. Sources are those that it then had.
	Gaps    *[]Gap   `json:"gaps"`
	Sources []string `json:"sources"`
	Freshness
}

// Affected is one target with its findings on a vulnerability.
type Affected struct {
	Target
	Findings []Tracked `json:"findings"`
	Excepted []Tracked `json:"excepted"`
}

// AffectedPage lists the targets that a vulnerability affects, in order of name.
type AffectedPage struct {
	Targets []Affected `json:"images"`
	// Pending counts the tenant's targets that await their evaluation.
	Pending int `json:"pending"`
	// Next is the name to ask after, unless this page is the last.
	Next string `json:"next,omitempty"`
	Freshness
}

// ListPage lists a tenant's targets, in order of name.
type ListPage struct {
	Tenant  Tenant    `json:"tenantId"`
	Targets []Summary `json:"images"`
	// Next is the name to ask after, unless this page is the last.
	Next string `json:"next,omitempty"`
	Freshness
}
