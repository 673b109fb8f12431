package scan

import (
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/formats"
	"github.com/vulnstream/vulnstream/schema/formats/openvex"
	"github.com/vulnstream/vulnstream/schema/gate"
	"github.com/vulnstream/vulnstream/schema/match"
)

// MaxPolicyBytes bounds a policy, which goes with each of its tenant's matches.
const MaxPolicyBytes = 2 << 20

// Policy is a tenant's own word. It applies to all that tenant's scans, and to no other's.
type Policy struct {
	VEX        []jsontext.Value `json:"vex" required:"false" doc:"OpenVEX documents."`
	Exceptions []Exception      `json:"exceptions" required:"false"`
	Weights    match.Trust      `json:"weights" required:"false" doc:"An issuer's trust, in place of its default."`
}

// SavedPolicy is a tenant's, with its revision, which is 0 if it has never set one.
type SavedPolicy struct {
	Policy
	Revision int64 `json:"revision"`
}

// Exception accepts a risk for a time. Its fields are those of a gate.Ignore.
type Exception struct {
	ID      string `json:"id"`
	Package string `json:"package,omitempty"`
	Until   string `json:"until" doc:"The last day on which it holds, in UTC, as YYYY-MM-DD."`
	Reason  string `json:"reason"`
}

// ExceptionOf returns an ignore as a policy has it.
func ExceptionOf(i gate.Ignore) Exception {
	return Exception{ID: i.ID, Package: i.Package, Until: i.Until.Format(time.DateOnly), Reason: i.Reason}
}

// Ignores returns the exceptions as a gate applies them.
func (p Policy) Ignores() (all []gate.Ignore, err error) {
	for i, e := range p.Exceptions {
		ignore, err := gate.NewIgnore(e.ID, e.Package, e.Until, e.Reason)
		if err != nil {
			return nil, fmt.Errorf("exception %d: %w", i+1, err)
		}
		all = append(all, ignore)
	}
	return all, nil
}

// NextExpiry returns the first time after now at which an exception ends, or the zero time.
func NextExpiry(ignores []gate.Ignore, now time.Time) (next time.Time) {
	for _, i := range ignores {
		if end := i.Ends(); end.After(now) && (next.IsZero() || end.Before(next)) {
			next = end
		}
	}
	return next
}

// Check returns an error if any part could not be used. Otherwise it returns, in lower
// case, the ids other than CVEs that the VEX names, whose meaning depends on the hub's records.
func (p Policy) Check() (names []string, err error) {
	if len(canonical.Encode(p)) > MaxPolicyBytes {
		return nil, fmt.Errorf("a policy may have at most %d MiB", MaxPolicyBytes>>20)
	}
	if _, err := p.Ignores(); err != nil {
		return nil, err
	}
	for i, document := range p.VEX {
		claims, err := formats.Claims(openvex.Format{}, "policy", document)
		if err == nil && len(claims.Refusals) > 0 {
			err = fmt.Errorf("%s: %s", claims.Refusals[0].Statement, claims.Refusals[0].Reason)
		}
		if err != nil {
			return nil, fmt.Errorf("VEX document %d: %w", i+1, err)
		}
		for _, f := range claims.Facts {
			if !strings.HasPrefix(f.Vulnerability, "CVE-") {
				names = append(names, strings.ToLower(f.Vulnerability))
			}
		}
	}
	return sortedSet(names), p.Weights.Check()
}
