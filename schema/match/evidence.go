package match

import (
	"fmt"
	"slices"

	"github.com/vulnstream/vulnstream/schema/fact"
	"github.com/vulnstream/vulnstream/schema/platform"
	"github.com/vulnstream/vulnstream/schema/product"
	"github.com/vulnstream/vulnstream/schema/text"
	"github.com/vulnstream/vulnstream/schema/version"
	"github.com/vulnstream/vulnstream/schema/vex"
)

// inquiry is the work on one component.
type inquiry struct {
	*run
	product.Component
	// purl is the query's identifier, spelled as a purl.
	purl       string
	cpes       []*vex.Artifact
	names      []name
	enclosures []enclosure
	// givenEnclosures counts those that are not from the purl itself, which come first.
	givenEnclosures int
	// sourceUnknown and epochsSaid are the query's.
	sourceUnknown bool
	epochsSaid    Epochs

	evidence []*evidence
	// groups is the evidence by vulnerability.
	groups map[string][]*evidence
	// passedOver is kept, by vulnerability, only for an explanation.
	passedOver map[string][]passed
	result     *Result
	// asArtifact is read through artifact.
	asArtifact *vex.Artifact
}

func (q *inquiry) isRPM() bool { return q.Key.Scheme() == version.RPM }

func (q *inquiry) note(format string, args ...any) {
	if note := text.Line(fmt.Sprintf(format, args...)); !slices.Contains(q.result.Notes, note) {
		q.result.Notes = append(q.result.Notes, note)
	}
}

// route is how a name stands to a component, the most direct first.
type route int

const (
	ownName route = iota
	sourceName
	// mirroredName is that of the package in its ecosystem's default
	// repository, of which the component's repository may be a mirror.
	mirroredName
	// likeName is a CPE's vendor and product in a CVE record's own words. That may
	// be a namesake, so it clears nothing.
	likeName
)

// name is one under which statements on a component may be filed.
type name struct {
	product.Package
	route route
	// vexOn is set if only OpenVEX uses the name, and is the artifact that has it.
	vexOn *vex.Artifact
	// cpe is the CPE that the name is from, if any.
	cpe *vex.Artifact
}

func (q *inquiry) findNames() []name {
	names := []name{{Package: q.Package, route: ownName}}
	if isCPE(q.Key) {
		names[0].cpe = q.artifact()
	}
	if q.Source.Key != "" {
		names = append(names, name{Package: q.Source, route: sourceName})
	}
	if key := q.Key.InDefaultRepository(); key != q.Key {
		names = append(names, name{Package: product.Package{Key: key, Version: q.Version}, route: mirroredName})
	}
	return append(append(names, q.cpeNames()...), q.vexNames()...)
}

// position is where a component's version lies against a statement's.
type position int

const (
	outside position = iota
	inside
	undecided
)

// evidence is a statement that speaks of a component's product and platform.
type evidence struct {
	*fact.Statement
	route route
	reach platform.Reach
	// installed is the version that the statement is compared with.
	installed string
	// ignoreEpochs is set if only one side of that comparison could have one.
	ignoreEpochs bool
	position     position
	// unchecked are the conditions that could be shown neither to hold nor to fail.
	unchecked []fact.Condition
	erratum   bool
	// enclosing is set for a statement on a product around the component, whose versions it has.
	enclosing bool
}

// gather collects the statements that speak of the component.
func (q *inquiry) gather() {
	heardOf := false
	for _, name := range q.names {
		for _, s := range q.counted(q.statements[name.Key]) {
			var e *evidence
			if vex.IsOpenVEX(s.Record) {
				e = q.vexEvidence(s, name)
			} else if name.vexOn == nil {
				heardOf, e = true, q.rangeEvidence(s, name)
			}
			if e != nil {
				q.evidence = append(q.evidence, e)
			}
		}
	}
	if q.cpes != nil {
		q.withoutNamesakesDoubts()
	}
	q.gatherAsPart()
	if q.SourceAssumed && !heardOf && !q.sourceUnknown {
		q.note("%.80q is taken to be the source package's name too: if it is not, add an upstream qualifier", q.Name)
	}
}

// rangeEvidence returns what a statement filed under a name says of the
// component, or nil if it is about something else.
func (q *inquiry) rangeEvidence(s *fact.Statement, n name) *evidence {
	reach := platform.Platform(s.Applicability.Platform).Reach(q.Install)
	if reach == platform.None {
		q.passOver(s, "it is on another release or stream")
		return nil
	}
	e := &evidence{Statement: s, route: n.route, reach: reach, installed: n.Version}
	switch {
	case q.isRPM() && !q.admitRPM(e):
		q.passOver(s, "it is on another module stream, or on another package of that name")
		return nil
	case !e.check(s.Applicability.Conditions, n.cpe):
		q.passOver(s, "it is on another update, edition or target of the product")
		return nil
	case n.route == likeName && clears(s.Status):
		q.passOver(s, "it gives no CPE, so it may be on a namesake, and clears nothing")
		return nil
	case n.route == mirroredName:
		e.unchecked = append(e.unchecked, mirrored)
	}
	if e.position = e.locate(e.installed); n.cpe != nil {
		e.withUpdate(n.cpe)
	}
	return e
}

// check reports whether the conditions may hold, and lists those that cannot be checked.
func (e *evidence) check(conditions []fact.Condition, cpe *vex.Artifact) bool {
	for _, c := range conditions {
		switch holds, known := e.checkCPE(c, cpe); {
		case known && !holds:
			return false
		case !known && !slices.Contains(checkedConditions, c.Kind):
			e.unchecked = append(e.unchecked, c)
		}
	}
	return true
}

var mirrored = fact.Condition{Kind: fact.Repository, Value: "a mirror of the default repository"}

var checkedConditions = []fact.ConditionKind{fact.Below, fact.RPMModule, fact.RPMName}

// condition returns the value of the statement's condition of a kind, or "".
func (e *evidence) condition(kind fact.ConditionKind) string {
	for _, c := range e.Applicability.Conditions {
		if c.Kind == kind {
			return c.Value
		}
	}
	return ""
}

func (e *evidence) compared(v string) string {
	if e.ignoreEpochs {
		return version.WithoutEpoch(v)
	}
	return v
}

// locate places a version against the statement's.
func (e *evidence) locate(v string) position {
	a := e.Applicability
	if e.ignoreEpochs {
		a.Versions = slices.Clone(a.Versions)
		for i := range a.Versions {
			a.Versions[i] = e.compared(a.Versions[i])
		}
		for _, bound := range []*string{&a.Introduced, &a.IntroducedExclusive, &a.Fixed, &a.LastAffected} {
			*bound = e.compared(*bound)
		}
	}
	limit := fact.Applicability{Scheme: a.Scheme, Bounds: fact.Bounds{Fixed: e.compared(e.condition(fact.Below))}}
	result := inside
	for _, part := range [...]fact.Applicability{a, limit} {
		if in, known := part.Contains(e.compared(v)); !known {
			result = undecided
		} else if !in {
			return outside
		}
	}
	return result
}

// pastFix reports whether the installed version is at or above the statement's fix.
func (e *evidence) pastFix() bool {
	a := e.Applicability
	return e.position == outside && e.Status == fact.Affected && a.Fixed != "" &&
		a.Scheme.Compare(e.compared(e.installed), e.compared(a.Fixed)) >= 0
}

// says returns the status that the statement gives the component, or "" if it
// gives none. A clearance counts only if it is shown to apply.
func (e *evidence) says() fact.Status {
	switch {
	case e.position == outside:
		return ""
	case clears(e.Status):
		if e.position == undecided || len(e.unchecked) > 0 {
			return ""
		}
	case e.position == undecided:
		return fact.Unknown
	}
	return e.Status
}

// reason explains what the statement says.
func (e *evidence) reason() string {
	switch {
	case e.position == outside:
		return "the version is outside the record's ranges"
	case e.position == undecided && e.installed == "":
		return "no version is given"
	case e.position == undecided:
		return fmt.Sprintf("version %.80q cannot be ordered against the record's", e.installed)
	}
	return e.Justification
}

func clears(s fact.Status) bool { return s == fact.NotAffected || s == fact.Fixed }
