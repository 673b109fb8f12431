package scan

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/formats/upstream"
	"github.com/vulnstream/vulnstream/schema/record"
	"github.com/vulnstream/vulnstream/schema/text"
)

// Reach says whether a program can call a vulnerability's code.
type Reach string

// The states. An analysis that could not tell is Unknown, never Unreachable.
const (
	Reachable   Reach = "reachable"
	Unreachable Reach = "unreachable"
	Unknown     Reach = "unknown"
)

// Reachability is one result of a tenant's own analysis.
type Reachability struct {
	Vulnerability string `json:"vulnerabilityId"`
	Purl          string `json:"purl"`
	State         Reach  `json:"state" enum:"reachable,unreachable,unknown"`
}

func (r Reachability) line() string { return r.Vulnerability + "\t" + r.Purl + "\t" + string(r.State) }

// ReadReachability reads and checks a JSON list of results. It is empty, not nil, if an analysis found nothing.
func ReadReachability(document []byte) ([]Reachability, error) {
	const shape = "it must be a JSON list of results, each with the texts vulnerabilityId, purl and state"
	data, err := upstream.Text(document)
	if err != nil {
		return nil, err
	}
	if !bytes.HasPrefix(bytes.TrimSpace(data), []byte("[")) {
		return nil, errors.New(shape)
	}
	results, err := canonical.Decode[[]Reachability](data)
	if misfit, ok := errors.AsType[*json.SemanticError](err); ok {
		return nil, fmt.Errorf("%s, and %.80s is not", shape, misfit.JSONPointer)
	} else if err != nil {
		return nil, upstream.Malformed(err)
	}
	_, err = NewReachabilityFindings(results)
	return results, err
}

// ReachabilityFindings is a set of results.
type ReachabilityFindings struct {
	Reachable   int `json:"reachable"`
	Unreachable int `json:"unreachable"`
	Unknown     int `json:"unknown"`
	// Digest is the SetDigest of the results, each as its three fields with tabs between.
	Digest   string         `json:"findingSetSha256"`
	Findings []Reachability `json:"findings"`
}

// NewReachabilityFindings checks results, and sorts and counts them without repeats.
func NewReachabilityFindings(results []Reachability) (*ReachabilityFindings, error) {
	sorted := slices.SortedFunc(slices.Values(results), func(a, b Reachability) int { return strings.Compare(a.line(), b.line()) })
	set := &ReachabilityFindings{Findings: slices.Compact(sorted)}
	counts := map[Reach]*int{Reachable: &set.Reachable, Unreachable: &set.Unreachable, Unknown: &set.Unknown}
	lines := make([]string, len(set.Findings))
	for i, r := range set.Findings {
		switch {
		case !record.UsableID(r.Vulnerability) || !strings.HasPrefix(r.Purl, "pkg:") || !text.Plain(r.Purl):
			return nil, fmt.Errorf("a reachability result needs a vulnerabilityId and a purl, and one has %.80q and %.80q", r.Vulnerability, r.Purl)
		case counts[r.State] == nil:
			return nil, fmt.Errorf("the state of %s in %.200s is %.40q, not reachable, unreachable or unknown", r.Vulnerability, r.Purl, r.State)
		case i > 0 && set.Findings[i-1].Vulnerability == r.Vulnerability && set.Findings[i-1].Purl == r.Purl:
			return nil, fmt.Errorf("%s in %.200s is both %s and %s", r.Vulnerability, r.Purl, set.Findings[i-1].State, r.State)
		}
		*counts[r.State]++
		lines[i] = r.line()
	}
	set.Digest = SetDigest(lines)
	return set, nil
}

// Graver returns the state that needs more attention. Either may be empty.
func Graver(a, b Reach) Reach {
	order := []Reach{Unreachable, Unknown, Reachable}
	if slices.Index(order, a) > slices.Index(order, b) {
		return a
	}
	return b
}
