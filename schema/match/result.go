package match

import (
	"github.com/vulnstream/vulnstream/schema/advisory"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/decimal"
	"github.com/vulnstream/vulnstream/schema/exploit"
	"github.com/vulnstream/vulnstream/schema/fact"
	"github.com/vulnstream/vulnstream/schema/product"
	"github.com/vulnstream/vulnstream/schema/severity"
)

// Result is the answer for one component. Its lists are never nil, and its
// findings are in order of vulnerability id.
type Result struct {
	// Purl is as it was given. For an SBOM's package that has none, it is its CPE or its name.
	Purl     string      `json:"purl"`
	Product  product.Key `json:"product,omitempty"`
	Coverage Coverage    `json:"coverage"`
	// Lacks is set for the causes of Partial coverage that a policy may treat apart.
	Lacks Lack `json:"lacks,omitempty"`
	// Enclosed is set if there are statements on a product that the component is within.
	// Without any, the answer is the same whatever it is within.
	Enclosed bool `json:"statementsOnWithin,omitzero"`
	// Findings need attention. Their absence means "clean" only as far as Coverage says.
	Findings []Finding `json:"findings"`
	// Suppressed are vulnerabilities that a statement or a rule cleared.
	Suppressed []Finding `json:"suppressed"`
	// Notes say what was assumed, and what limits the answer.
	Notes []string `json:"notes"`
}

// Finding is the verdict on one vulnerability in one component.
type Finding struct {
	Vulnerability string      `json:"vulnerabilityId"`
	Status        fact.Status `json:"status"`
	// FixedVersion is above the installed version, and empty if no fix is declared.
	FixedVersion string `json:"fixedVersion,omitempty"`
	// FixRequires names the subscription that the fix is part of, if any.
	FixRequires string `json:"fixRequires,omitempty"`
	// Reason says why the status is unknown, why the finding is suppressed, or what
	// the issuer adds, such as that it will not be fixed.
	Reason string `json:"reason,omitempty"`
	// Conditional is set if the status rests on Conditions that could not be checked.
	Conditional bool             `json:"conditional,omitzero"`
	Conditions  []fact.Condition `json:"conditions,omitempty"`

	Kind     advisory.Kind     `json:"kind"`
	Severity severity.Severity `json:"severity"`
	Summary  string            `json:"summary"`
	Aliases  []string          `json:"aliases"`

	// KEV is set if CISA lists it as exploited. Exploits has all such evidence,
	// and EPSS is absent, not zero, if there is no score.
	KEV      bool               `json:"kev"`
	Exploits []exploit.Evidence `json:"exploits,omitempty"`
	EPSS     exploit.Score      `json:"epss,omitzero"`
	// Related are the CVEs whose evidence a finding under another id has.
	Related []string `json:"relatedCves,omitempty"`

	// Records are the upstream ids that support the status. Issuers and
	// Documents are theirs.
	Records   []string           `json:"records"`
	Issuers   []string           `json:"issuers"`
	Documents []canonical.Digest `json:"documents"`
	// Confidence is the supporters' share of the weight of all issuers that
	// spoke, from 0 to 1.
	Confidence decimal.Decimal `json:"confidence"`
	Dissent    []Dissent       `json:"dissent"`
	// Explanation is given on request: every statement that was weighed.
	Explanation []Weighed `json:"explanation,omitempty"`
}

// Weighed is a statement with the part that it had in a verdict.
type Weighed struct {
	fact.Statement
	Role   Role            `json:"role"`
	Weight decimal.Decimal `json:"weight"`
	// Why says in words how the statement stands to the component.
	Why string `json:"why"`
}

// Role is the part that a statement had in a verdict.
type Role string

// The roles.
const (
	Supports Role = "supports"
	Dissents Role = "dissents"
	// SetAside: it is on other versions or platforms, or a later or more exact one replaced it.
	SetAside Role = "set-aside"
	// Suppresses is the role of the CVE list's rejection, which is no fact and has no fact id.
	Suppresses Role = "suppresses"
)

// Dissent is a record that disagrees with a verdict.
type Dissent struct {
	Issuer string `json:"issuer"`
	Record string `json:"record"`
	// Status is NotAffected too for a version outside the record's ranges.
	Status   fact.Status      `json:"status"`
	Reason   string           `json:"reason,omitempty"`
	Document canonical.Digest `json:"document"`
}
