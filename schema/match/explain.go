package match

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/fact"
	"github.com/vulnstream/vulnstream/schema/text"
)

// passOver remembers, for an explanation, a statement that is not about the component.
func (q *inquiry) passOver(s *fact.Statement, why string) {
	if !q.Explain {
		return
	}
	if q.passedOver == nil {
		q.passedOver = map[string][]passed{}
	}
	q.kept++
	q.passedOver[s.Vulnerability] = append(q.passedOver[s.Vulnerability], passed{s, why})
}

type passed struct {
	*fact.Statement
	why string
}

// displaced holds why evidence had no part in a verdict. It is nil if no explanation is wanted.
type displaced map[*evidence]string

// narrow returns kept, having noted the reason for the rest of all.
func (d displaced) narrow(all, kept []*evidence, why string) []*evidence {
	if d != nil && len(kept) < len(all) {
		for _, e := range all {
			d[e] = why
		}
		for _, e := range kept {
			delete(d, e)
		}
	}
	return kept
}

var roleOrder = []Role{Suppresses, Supports, Dissents, SetAside}

// explain lists every statement on a vulnerability with its part in the verdict, the decisive first.
func (q *inquiry) explain(id string, v *verdict) (all []Weighed) {
	if rejection := q.advisories[cveRecord(id)]; rejection.Withdrawn {
		all = append(all, Weighed{Role: Suppresses, Weight: vendorWeight, Why: Rejected, Statement: fact.Statement{
			Fact: fact.Fact{
				Subject: fact.Subject{Product: q.Key, Vulnerability: id, Issuer: "cve"},
				Value:   fact.Value{Status: fact.NotAffected, Justification: rejection.Summary},
			},
			Record: cveRecord(id), Document: rejection.Document,
		}})
	}
	roles := map[*evidence]Role{}
	for _, d := range v.dissenters() {
		roles[d.evidence] = Dissents
	}
	for _, e := range v.backing() {
		roles[e] = Supports
	}
	for _, e := range q.groups[id] {
		w := Weighed{Statement: *e.Statement, Role: cmp.Or(roles[e], SetAside), Weight: q.Trust.weight(e.Statement), Why: e.standing()}
		if why := v.displaced[e]; why != "" && w.Role != Supports {
			w.Why += "; " + why
		} else if w.Role == SetAside && speaks(e) {
			w.Why += "; other statements decide"
		}
		all = append(all, w)
	}
	for _, p := range q.passedOver[id] {
		all = append(all, Weighed{Statement: *p.Statement, Role: SetAside, Weight: q.Trust.weight(p.Statement), Why: p.why})
	}
	slices.SortStableFunc(all, func(a, b Weighed) int { return slices.Index(roleOrder, a.Role) - slices.Index(roleOrder, b.Role) })
	// A statement may be reached by two names.
	seen := map[canonical.Digest]bool{}
	return slices.DeleteFunc(all, func(w Weighed) bool {
		repeated := seen[w.ID] && w.ID != canonical.Digest{}
		seen[w.ID] = true
		return repeated
	})
}

// standing says how a statement stands to the component.
func (e *evidence) standing() string {
	a, version := e.Applicability, fmt.Sprintf("%.80s", e.installed)
	switch {
	case e.enclosing:
		version = "the enclosing product's " + version
	case e.route == sourceName:
		version = "the source package's " + version
	}
	var words string
	switch {
	case e.position == undecided, e.Status == fact.Unknown && e.Justification != "":
		words = e.reason()
	case e.position == inside && a.EveryVersion() && e.condition(fact.Below) == "":
		if words = "it is on every version"; e.enclosing {
			words += " of the enclosing product"
		}
	case e.pastFix():
		words = version + " is not below the fix, " + a.Fixed
	case e.position == outside:
		words = version + " is outside its versions"
	case a.Fixed != "":
		words = version + " is below the fix, " + a.Fixed
	default:
		words = version + " is among its versions"
	}
	if e.ignoreEpochs && !a.EveryVersion() {
		words += ", epochs aside"
	}
	if len(e.unchecked) > 0 {
		conditions := make([]string, len(e.unchecked))
		for i, c := range e.unchecked {
			conditions[i] = string(c.Kind) + " " + c.Value
		}
		words += "; not shown to hold: " + strings.Join(conditions, "; ")
	}
	return text.Line(words)
}
