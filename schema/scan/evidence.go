package scan

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/formats/upstream"
	"github.com/vulnstream/vulnstream/schema/sbom"
	"github.com/vulnstream/vulnstream/schema/text"
)

// MaxEvidenceBytes bounds the JSON of a scan's purls and reachability results.
const MaxEvidenceBytes = 15 << 20

// Submission is what a tenant hands in.
type Submission struct {
	Target
	SBOM []byte
	// Reachability is nil if it was not measured.
	Reachability []Reachability
}

// BOMDigest is the hex SHA-256 of an SBOM's RFC 8785 form, so that layout and encoding
// play no part. For what is not JSON it is that of the bytes.
func BOMDigest(document []byte) string {
	if decoded, err := upstream.Text(document); err == nil {
		if value := jsontext.Value(bytes.Clone(decoded)); value.Canonicalize(upstream.Lenient) == nil {
			document = value
		}
	}
	return canonical.Sum(document).Hex()
}

// Evidence reads a submission. The result has its target even with an error, and never
// a scan id or a time. The warnings say what of the submission could not be used.
func (s Submission) Evidence(tenant Tenant) (c Completed, warnings []string, err error) {
	c = Completed{Tenant: tenant, Target: s.Target, CanonicalBOM: BOMDigest(s.SBOM)}
	if c.Project != "" {
		c.Image = "sha256:" + c.CanonicalBOM
	}
	document, err := sbom.Read(s.SBOM)
	if err != nil {
		return c, nil, err
	}
	var purls []string
	for _, q := range document.Components {
		if strings.HasPrefix(q.Purl, "pkg:") {
			purls = append(purls, text.Escape(q.Purl))
		}
	}
	c.Components, warnings = NewComponentPurls(document.Listed, purls), document.Warnings
	if s.Reachability != nil {
		if c.Reachability, err = NewReachabilityFindings(s.Reachability); err != nil {
			return c, nil, err
		}
		if strays := strayResults(c.Reachability.Findings, purls); len(strays) > 0 {
			warnings = append(warnings, text.Line(fmt.Sprintf("%d reachability results are on a package that the SBOM does not list, such as %s", len(strays), strays[0].Purl)))
		}
	}
	if len(canonical.Encode(c)) > MaxEvidenceBytes || spreadBytes(c.Reachability, purls) > MaxEvidenceBytes {
		return c, nil, fmt.Errorf("a scan's purls and reachability results may have at most %d MiB", MaxEvidenceBytes>>20)
	}
	return c, warnings, nil
}

// Unqualified is a purl without its qualifiers and subpath, which scanners and analysers spell differently.
func Unqualified(purl string) string { return purl[:strings.IndexAny(purl+"?", "?#")] }

// spreadBytes is the size of the results once each component has those of its package.
func spreadBytes(r *ReachabilityFindings, purls []string) (total int) {
	if r == nil {
		return 0
	}
	ofPackage := map[string]int{}
	for _, result := range r.Findings {
		ofPackage[Unqualified(result.Purl)] += len(result.Vulnerability) + len(result.State)
	}
	for _, purl := range purls {
		total += ofPackage[Unqualified(purl)]
	}
	return total
}

func strayResults(results []Reachability, purls []string) []Reachability {
	listed := make(map[string]bool, len(purls))
	for _, purl := range purls {
		listed[Unqualified(purl)] = true
	}
	return slices.DeleteFunc(slices.Clone(results), func(r Reachability) bool { return listed[Unqualified(r.Purl)] })
}
