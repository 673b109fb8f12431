package match

import (
	"slices"
	"strings"

	"github.com/vulnstream/vulnstream/schema/fact"
	"github.com/vulnstream/vulnstream/schema/platform"
	"github.com/vulnstream/vulnstream/schema/product"
	"github.com/vulnstream/vulnstream/schema/vex"
)

// withinQualifier gives the purl of the product that a component was found in.
const withinQualifier = "within"

// enclosure is a product around a component.
type enclosure struct {
	name
	// partly is set if some copies of the component are outside it.
	partly bool
}

var everyCopy = fact.Condition{Kind: fact.Subcomponent, Value: "a copy inside that product, and not one of the others"}

// enclose finds the names of the products around the component.
func (q *inquiry) enclose(query Query) {
	add := func(identifier string, partly bool) {
		names, ok := q.enclosingNames[identifier]
		if !ok {
			if a, err := artifactOf(identifier); err == nil {
				names = namesOf(a)
			}
			q.enclosingNames[identifier] = names
		}
		if names == nil {
			q.note("what it is within is not a usable purl, so no statement on that product applies")
		}
		for _, n := range names {
			q.enclosures = append(q.enclosures, enclosure{n, partly})
		}
	}
	for _, identifier := range query.Within {
		add(identifier, false)
	}
	for _, identifier := range query.PartlyWithin {
		add(identifier, true)
	}
	q.givenEnclosures = len(q.enclosures)
	if strings.Contains(q.purl, "?") && strings.Contains(strings.ToLower(q.purl), withinQualifier+"=") {
		if identifier := q.artifact().Qualifiers[withinQualifier]; identifier != "" {
			add(identifier, false)
		}
	}
}

// contents are the statements on a product that bear on what is inside it. A
// product has thousands, and each component needs few.
type contents struct {
	// parts are on one subcomponent, by its key with no repository.
	parts map[product.Key][]*fact.Statement
	// clearances are of the whole product, by vulnerability.
	clearances map[string][]*fact.Statement
}

func (r *run) contentsOf(key product.Key) contents {
	c, ok := r.contents[key]
	if ok || len(r.statements[key]) == 0 {
		return c
	}
	c = contents{map[product.Key][]*fact.Statement{}, map[string][]*fact.Statement{}}
	for _, s := range r.statements[key] {
		if part := (&evidence{Statement: s}).condition(fact.Subcomponent); part != "" {
			key := product.Key(part[:strings.IndexAny(part+"@", "@?")])
			c.parts[key] = append(c.parts[key], s)
		} else if clears(s.Status) && vex.IsOpenVEX(s.Record) {
			c.clearances[s.Vulnerability] = append(c.clearances[s.Vulnerability], s)
		}
	}
	r.contents[key] = c
	return c
}

// gatherAsPart collects the statements on the component as a part of what is around it.
func (q *inquiry) gatherAsPart() {
	for _, around := range q.enclosures {
		parts := q.contentsOf(around.Key).parts
		if len(parts) == 0 {
			continue
		}
		keys := []product.Key{vex.Bare(q.artifact().Built.Key), vex.Bare(q.Key), vex.Bare(q.Source.Key)}
		for _, key := range set(keys, func(a, b product.Key) int { return strings.Compare(string(a), string(b)) }) {
			for _, s := range q.counted(parts[key]) {
				if e := q.enclosingEvidence(s, around); e != nil {
					q.evidence = append(q.evidence, e)
				}
			}
		}
	}
}

// gatherClearances adds the clearances of whole products to the vulnerabilities
// that the component has, under any of their names.
func (q *inquiry) gatherClearances() {
	var names []string
	for _, around := range q.enclosures {
		clearances := q.contentsOf(around.Key).clearances
		if len(clearances) > 0 && names == nil {
			for id, group := range q.groups {
				names = append(names, id)
				for _, e := range filter(group, func(e *evidence) bool { return !e.isOpenVEX() }) {
					names = append(append(names, e.Record.ID), q.advisories[e.Record].Aliases...)
				}
			}
			names = set(names, strings.Compare)
		}
		for _, id := range names {
			for _, s := range q.counted(clearances[id]) {
				if e := q.enclosingEvidence(s, around); e != nil {
					q.groups[id] = append(q.groups[id], e)
				}
			}
		}
	}
}

// clearsWhole reports whether e is a clearance of a whole product around the component.
func (e *evidence) clearsWhole() bool { return e.enclosing && e.condition(fact.Subcomponent) == "" }

// enclosingEvidence returns what a statement on a product around the component
// says of it, or nil if it is about something else.
func (q *inquiry) enclosingEvidence(s *fact.Statement, around enclosure) *evidence {
	e := &evidence{Statement: s, installed: around.Version, position: inside, enclosing: true}
	applies := e.clearsWhole() || e.isAbout(e.condition(fact.Subcomponent), q.artifact())
	if applies && e.isOpenVEX() {
		applies = e.holdsOf(around.vexOn) && e.position != outside
	} else if applies {
		applies = e.holdsOfRange(around.vexOn)
	}
	if !applies {
		q.passOver(s, "it is on another build of the component, or of the product around it")
		return nil
	}
	if around.partly {
		e.unchecked = append(e.unchecked, everyCopy)
	}
	return e
}

// holdsOfRange is holdsOf for CSAF, which gives a product's versions as ranges.
func (e *evidence) holdsOfRange(on *vex.Artifact) bool {
	conditions := slices.DeleteFunc(slices.Clone(e.Applicability.Conditions), func(c fact.Condition) bool { return c.Kind == fact.Subcomponent })
	if e.reach = e.reachOf(e.Applicability.Platform, on); e.reach == platform.None || !e.check(conditions, on) {
		return false
	}
	position := e.locate(e.installed)
	if position != inside {
		e.position = position
	}
	return position != outside
}
