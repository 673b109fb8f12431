package osv

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/vulnstream/vulnstream/schema/advisory"
	"github.com/vulnstream/vulnstream/schema/coverage"
	"github.com/vulnstream/vulnstream/schema/fact"
	"github.com/vulnstream/vulnstream/schema/formats"
	"github.com/vulnstream/vulnstream/schema/formats/upstream"
	"github.com/vulnstream/vulnstream/schema/platform"
	"github.com/vulnstream/vulnstream/schema/product"
	"github.com/vulnstream/vulnstream/schema/severity"
	"github.com/vulnstream/vulnstream/schema/version"
)

// normalizer builds the claim set of one document. Until finish, its facts
// have no vulnerability.
type normalizer struct {
	doc *document
	id  string
	set formats.ClaimSet

	// incidental is set if the record does not show that a database of its
	// ecosystems' vulnerabilities is being read.
	incidental bool
	// recordRating applies to the entries that have no severity list of their
	// own, and wordRating to all.
	recordRating, wordRating severity.Severity
	// cvss and modules remember what many entries would each work out.
	cvss    map[string]severity.Severity
	modules string
}

func newNormalizer(doc *document, odd []upstream.Oddity) *normalizer {
	n := &normalizer{doc: doc, id: doc.id()}
	n.set.Facts = slices.Grow(n.set.Facts, len(doc.Affected))
	n.sortOddities(odd)
	n.identify()
	n.describe()
	n.recordRating, n.wordRating = n.rate(doc.Severity), n.rateByWord()
	n.incidental = n.set.Advisory.Kind == advisory.Malware || severalFamilies(func(yield func(string) bool) {
		for i := range doc.Affected {
			if !yield(doc.Affected[i].Package.Ecosystem) {
				return
			}
		}
	})
	return n
}

// sortOddities marks each entry or range that an oddity hides a part of, and
// refuses the other odd fields alone.
func (n *normalizer) sortOddities(odd []upstream.Oddity) {
	slices.SortFunc(odd, func(a, b upstream.Oddity) int { return cmp.Compare(a.At, b.At) })
	for _, o := range odd {
		if freeForm(o) {
			continue
		}
		path := append(slices.Collect(o.At.Tokens()), "", "", "")
		e := element(n.doc.Affected, path[1])
		if path[0] != "affected" || e == nil || path[2] == "severity" || path[3] == "purl" {
			n.refuseField(path[0], o.String())
		} else if r := element(e.Ranges, path[3]); path[2] == "ranges" && r != nil {
			r.fault = o.String()
		} else {
			e.fault = o.String()
		}
	}
}

// element returns the item that a token of a JSON pointer names, or nil.
func element[T any](list []T, token string) *T {
	if i, err := strconv.Atoi(token); err == nil && i >= 0 && i < len(list) {
		return &list[i]
	}
	return nil
}

func (n *normalizer) refuseField(member, reason string) {
	n.set.Refusals = append(n.set.Refusals, formats.Refusal{Statement: member, Reason: reason})
}

// addEntry adds what one element of affected says.
func (n *normalizer) addEntry(e *entry) {
	t, err := locate(e)
	if t.purlType == "rpm" {
		t.place = n.rpmPlatform(e, t)
	}
	base := fact.Fact{
		Subject: fact.Subject{
			Product:       t.key,
			Issuer:        issuer(n.id, e, t),
			Applicability: fact.Applicability{Scheme: t.scheme, Platform: fact.Platform(t.place), Conditions: n.conditions(e, t)},
		},
		Value: fact.Value{Status: fact.Affected, Severity: n.rateEntry(e)},
	}
	n.describeEntry(e, t.key)
	n.cover(t)

	before := len(n.set.Facts)
	if e.fault != "" {
		n.set.Refuse(base, e.fault)
	}
	switch {
	case err != nil:
		n.set.Refuse(base, fmt.Sprintf("%.80q in %.80q: %v", e.Package.Name, e.Package.Ecosystem, err))
	case t.key == product.Unknown:
		n.addPackageless(base, e)
	default:
		n.addVersions(base, e)
	}
	if len(n.set.Facts) == before {
		n.set.Refuse(base, silence(e))
	}
}

// silence says why an entry gave no statement.
func silence(e *entry) string {
	if slices.ContainsFunc(e.Ranges, func(r versionRange) bool { return r.is("GIT") }) {
		return "the entry gives only commits, which cannot be placed without the repository's history"
	}
	return "the entry names no affected version"
}

// addVersions adds a fact for each interval, and one for the listed versions
// that are in none.
func (n *normalizer) addVersions(base fact.Fact, e *entry) {
	scheme := base.Applicability.Scheme
	var all []interval
	for _, r := range e.Ranges {
		f := base
		s := &f.Applicability.Scheme
		if *s == "" && r.is("SEMVER") {
			*s = version.SemVer
		}
		switch {
		case r.is("GIT"):
		case r.fault != "":
			n.set.Refuse(f, r.fault)
		case !r.is("SEMVER") && !r.is("ECOSYSTEM"):
			n.set.Refuse(f, fmt.Sprintf("%.80q is not a known type of range", r.Type))
		case r.neverAffected():
			f.Status = fact.NotAffected
			n.set.Facts = append(n.set.Facts, f)
		case *s == "" && !r.everyVersion():
			n.set.Refuse(f, fmt.Sprintf("the ordering of %.80q versions is not known", e.Package.Ecosystem))
		default:
			intervals, reasons := r.intervals(*s)
			for _, reason := range reasons {
				n.set.Refuse(f, reason)
			}
			if last := len(intervals) - 1; last >= 0 && intervals[last].open() {
				intervals = append(intervals[:last], closeOpenEnd(*s, intervals[last], e)...)
			}
			n.addIntervals(f, intervals)
			all, scheme = append(all, intervals...), cmp.Or(scheme, *s)
		}
	}
	base.Applicability.Scheme = cmp.Or(scheme, version.Neutral)
	n.addSet(base, uncovered(scheme, e.Versions, all))
}

// everyVersion reports whether a range needs no ordering, having no bound.
func (r versionRange) everyVersion() bool {
	events, limits := r.events()
	return len(limits) == 0 && slices.Equal(events, []event{{kind: introduced}})
}

// neverAffected recognises a fix in version 0, which is how Alpine and Debian
// say that they never shipped a flaw.
func (r versionRange) neverAffected() bool {
	return len(r.Events) == 2 && r.Events[0].Introduced == "0" && r.Events[1].Fixed == "0"
}

// addPackageless keeps an entry that names only a repository: its tags or,
// failing those, its commits.
func (n *normalizer) addPackageless(base fact.Fact, e *entry) {
	base.Applicability.Scheme = version.Git
	if slices.ContainsFunc(e.Ranges, func(r versionRange) bool { return !r.is("GIT") }) {
		base.Applicability.Scheme = version.Neutral
		n.addVersions(base, e)
		return
	}
	if len(e.Versions) > 0 {
		n.addSet(base, uncovered(version.Git, e.Versions, nil))
		return
	}
	for _, r := range e.Ranges {
		n.addIntervals(base, r.commitIntervals())
	}
}

func (n *normalizer) addIntervals(base fact.Fact, intervals []interval) {
	for _, v := range intervals {
		f := base
		f.Applicability.Bounds = v.Bounds
		if v.below != "" {
			f.Applicability.Conditions = append(slices.Clip(f.Applicability.Conditions), fact.Condition{Kind: fact.Below, Value: v.below})
		}
		n.set.Facts = append(n.set.Facts, f)
	}
}

func (n *normalizer) addSet(f fact.Fact, versions []string) {
	if len(versions) > 0 {
		f.Applicability.Versions = versions
		n.set.Facts = append(n.set.Facts, f)
	}
}

// maxIntervalsSearched keeps the search for covered versions linear. Keeping a
// version that an interval covers changes no answer.
const maxIntervalsSearched = 64

// uncovered returns the versions that are in none of the intervals.
func uncovered(s version.Scheme, versions []string, intervals []interval) (rest []string) {
	if slices.Contains(intervals, interval{}) {
		return nil
	}
	if intervals = intervals[:min(len(intervals), maxIntervalsSearched)]; len(intervals) == 0 {
		rest = make([]string, 0, len(versions))
	}
	for _, v := range versions {
		v = strings.TrimSpace(v)
		covered := len(intervals) > 0 && s.Valid(v) && slices.ContainsFunc(intervals, func(in interval) bool { return in.holds(s, v) })
		if v != "" && !covered {
			rest = append(rest, v)
		}
	}
	return rest
}

// cover notes the area that an entry speaks for.
func (n *normalizer) cover(t target) {
	if !t.known || t.key == product.Unknown {
		return
	}
	area := coverage.Area{Ecosystem: t.key.Ecosystem(), Release: t.place.Release, Stream: t.place.Stream, Depth: coverage.Full}
	switch {
	case n.incidental:
		area.Depth = coverage.Incidental
	case t.purlType == "rpm", n.set.Advisory.Kind == advisory.Erratum && t.place != platform.Platform{}:
		area.Depth = coverage.Errata
	}
	if last := len(n.set.Coverage) - 1; last < 0 || n.set.Coverage[last] != area {
		n.set.Coverage = append(n.set.Coverage, area)
	}
}

// finish files each fact under each of the record's vulnerabilities.
func (n *normalizer) finish() formats.ClaimSet {
	ids, count := n.set.Advisory.Vulnerabilities, len(n.set.Facts)
	if len(ids) > 1 {
		n.set.Facts = slices.Repeat(n.set.Facts, len(ids))
	}
	for i := range n.set.Facts {
		n.set.Facts[i].Vulnerability = ids[i/count]
	}
	return n.set
}
