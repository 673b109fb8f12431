package gate

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/vulnstream/vulnstream/schema/formats"
	"github.com/vulnstream/vulnstream/schema/match"
)

// What Policy.Allowed may name, besides a gap or its ecosystem.
const (
	AllowAll     = "all"
	AllowEmpty   = "empty-hub"
	AllowNoKEV   = "kev"
	AllowPartial = string(match.Partial)
	// AllowNoSource allows the gaps of packages whose SBOM names no source package.
	AllowNoSource = string(match.LacksSource)
	// AllowUndetermined is also the name of the gap of components with no usable purl or version.
	AllowUndetermined = string(match.Undetermined)
)

// Gap is the components that lack coverage for one cause.
type Gap struct {
	// Name is their release, else their ecosystem, or AllowUndetermined.
	Name      string         `json:"name"`
	Ecosystem string         `json:"ecosystem,omitempty"`
	Coverage  match.Coverage `json:"coverage"`
	Lacks     match.Lack     `json:"lacks,omitempty"`
	// Results are their places among the results.
	Results []int `json:"results"`
}

// Obstacle is missing knowledge that keeps a gate from passing.
type Obstacle struct {
	// Name is what Policy.Allowed would have to hold.
	Name   string `json:"name"`
	Reason string `json:"reason"`
}

// feedless are the purl types under which an SBOM lists the image itself, loose
// binaries and repositories. No database has all their vulnerabilities, so no
// operator could close such a gap.
var feedless = []string{"oci", "docker", "generic", "github", "gitlab", "bitbucket", "swid"}

func (r *Report) findGaps() []Gap {
	type cause struct {
		name, ecosystem string
		coverage        match.Coverage
		lacks           match.Lack
	}
	gaps, places := []Gap{}, map[cause]int{}
	for i, result := range r.Results {
		if result.Coverage == match.Covered {
			continue
		}
		c := cause{AllowUndetermined, result.Product.Ecosystem(), result.Coverage, result.Lacks}
		if result.Coverage != match.Undetermined {
			c.name = cmp.Or(r.Package(i).Release, c.ecosystem)
		}
		place, seen := places[c]
		if !seen {
			place, places[c] = len(gaps), len(gaps)
			gaps = append(gaps, Gap{Name: c.name, Ecosystem: c.ecosystem, Coverage: c.coverage, Lacks: c.lacks})
		}
		gaps[place].Results = append(gaps[place].Results, i)
	}
	slices.SortStableFunc(gaps, func(a, b Gap) int { return cmp.Compare(len(b.Results), len(a.Results)) })
	return gaps
}

// Cause says in words what a gap lacks.
func (g Gap) Cause() string {
	switch g.Coverage {
	case match.Undetermined:
		if g.Ecosystem == "" {
			return "no usable purl"
		}
		return "no usable version in " + g.Ecosystem
	case match.Partial:
		if g.Lacks == match.LacksSource {
			return "no source package is named for " + g.Name
		}
		return g.Name + " is only partly covered"
	}
	return g.Name + " is not covered"
}

// Limits returns the reasons why the report may not be the whole truth.
func (r *Report) Limits() (limits []string) {
	for _, g := range r.Gaps {
		limits = append(limits, fmt.Sprintf("%s (%d of %d components)", g.Cause(), len(g.Results), len(r.Results)))
	}
	if r.Hidden.Findings > 0 {
		limits = append(limits, fmt.Sprintf("findings with no fix are left out (%d)", r.Hidden.Findings))
	}
	return append(limits, r.Warnings...)
}

// KnowsKEV reports whether it means anything that a finding is not in KEV.
func KnowsKEV(sources []string) bool {
	return slices.ContainsFunc(sources, func(source string) bool { return formats.Kind(source) == "kev" })
}

func (p Policy) allows(names ...string) bool {
	return slices.ContainsFunc(p.Allowed, func(allowed string) bool {
		return allowed == AllowAll || allowed != "" && slices.Contains(names, allowed)
	})
}

func (p Policy) obstacles(sources []string, gaps []Gap) (found []Obstacle) {
	if len(sources) == 0 {
		if p.allows(AllowEmpty) {
			return nil
		}
		return []Obstacle{{AllowEmpty, "the hub is empty"}}
	}
	if p.FailOn.KEV && !p.allows(AllowNoKEV) && !KnowsKEV(sources) {
		found = append(found, Obstacle{AllowNoKEV, "the hub has no KEV source"})
	}
	for _, g := range gaps {
		narrowest := g.Name
		if g.Lacks == match.LacksSource {
			narrowest = AllowNoSource
		}
		if !p.allows(narrowest, g.Name, g.Ecosystem, string(g.Coverage)) {
			found = append(found, Obstacle{narrowest, g.Cause()})
		}
	}
	return found
}

// Tolerates returns a test of whether a gap in r can hide nothing that the policy could have been told of.
func (p Policy) Tolerates(r *Report) func(Gap) bool {
	// checked are the ecosystems in which some component got an answer.
	checked := map[string]bool{}
	for _, result := range r.Results {
		if (result.Coverage == match.Covered || result.Coverage == match.Partial) && !slices.Contains(feedless, result.Product.Type()) {
			checked[result.Product.Ecosystem()] = true
		}
	}
	return func(g Gap) bool { return p.bears(r, g, checked) }
}

func (p Policy) bears(r *Report, g Gap, checked map[string]bool) bool {
	if p.OnlyFixed && g.Lacks == match.LacksUnfixed && r.Results[g.Results[0]].Product.Distribution() != "" {
		return true
	}
	if !p.Inventory || len(checked) == 0 {
		return false
	}
	if slices.Contains(feedless, r.Results[g.Results[0]].Product.Type()) {
		return true
	}
	// With no usable version, each advisory on the package is a finding already.
	return g.Coverage == match.Undetermined && (g.Ecosystem == "" || checked[g.Ecosystem])
}
