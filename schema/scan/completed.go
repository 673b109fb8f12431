package scan

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/vulnstream/vulnstream/schema/severity"
	"github.com/vulnstream/vulnstream/schema/text"
)

// Completed is the data of TypeCompleted: the evidence of a scan that succeeded.
type Completed struct {
	Tenant Tenant `json:"tenantId"`
	Target
	// ScanID is provenance only. What identifies the evidence is Generation.
	ScanID string `json:"scanId"`
	// SeverityCounts is always null: a scan measures no severity, and findings have their own events.
	SeverityCounts *map[severity.Level]int `json:"severityCounts"`
	Components     ComponentPurls          `json:"componentPurls"`
	// Reachability is null if it was not measured.
	Reachability *ReachabilityFindings `json:"reachabilityFindings"`
	CanonicalBOM string                `json:"canonicalBomSha256"`
	Updated      time.Time             `json:"projectionUpdatedAt"`
}

// ComponentPurls is what an SBOM lists.
type ComponentPurls struct {
	// Total counts its packages, with repeats and those that have no purl.
	Total    int      `json:"total"`
	Distinct int      `json:"distinctPurls"`
	Digest   string   `json:"purlSetSha256"`
	Purls    []string `json:"purls"`
}

// NewComponentPurls summarises the purls of an SBOM that lists so many packages.
func NewComponentPurls(total int, purls []string) ComponentPurls {
	purls = sortedSet(purls)
	return ComponentPurls{Total: total, Distinct: len(purls), Digest: SetDigest(purls), Purls: purls}
}

func sortedSet(items []string) []string { return slices.Compact(slices.Sorted(slices.Values(items))) }

// SetDigest is the hex SHA-256 of the distinct items in byte order, with a line feed between each two.
func SetDigest(items []string) string {
	sum := sha256.Sum256([]byte(strings.Join(sortedSet(items), "\n")))
	return hex.EncodeToString(sum[:])
}

// Generation is equal for two scans of a target only if they found the same.
func (c *Completed) Generation() string {
	reachability := "not measured"
	if c.Reachability != nil {
		reachability = c.Reachability.Digest
	}
	return strings.Join([]string{c.Image, c.CanonicalBOM, c.Components.Digest, reachability}, " ")
}

// The reasons for which a consumer refuses an event.
var (
	ErrForeignTenant = errors.New("the event is another tenant's")
	ErrMismatch      = errors.New("the event's digests and counts are not those of its lists")
)

// Verify recomputes the digests and counts. A consumer must call it before it writes anything.
func (c *Completed) Verify(own Tenant) error {
	if c.Tenant != own {
		return ErrForeignTenant
	}
	purls := NewComponentPurls(c.Components.Total, c.Components.Purls)
	if purls.Digest != c.Components.Digest || purls.Distinct != c.Components.Distinct || purls.Total < purls.Distinct ||
		slices.ContainsFunc(purls.Purls, func(purl string) bool { return purl == "" || !text.Plain(purl) }) {
		return fmt.Errorf("%w: componentPurls", ErrMismatch)
	}
	if told := c.Reachability; told != nil {
		r, err := NewReachabilityFindings(told.Findings)
		if err != nil || r.Digest != told.Digest || r.Reachable != told.Reachable || r.Unreachable != told.Unreachable || r.Unknown != told.Unknown {
			return fmt.Errorf("%w: reachabilityFindings", ErrMismatch)
		}
	}
	return nil
}
