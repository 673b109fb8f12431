package match

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/vulnstream/vulnstream/schema/advisory"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/decimal"
	"github.com/vulnstream/vulnstream/schema/fact"
	"github.com/vulnstream/vulnstream/schema/platform"
	"github.com/vulnstream/vulnstream/schema/severity"
)

// decide reaches a verdict on each vulnerability that anything is said of.
func (q *inquiry) decide(advisories advisoriesByRecord) {
	q.resolveVEXNames(advisories)
	for _, id := range slices.Sorted(maps.Keys(q.groups)) {
		group := q.groups[id]
		if !slices.ContainsFunc(group, func(e *evidence) bool { return !e.clearsWhole() }) {
			continue // the name led to no finding
		}
		q.own.hear(group)
		v := verdict{trust: q.Trust}
		if q.Explain {
			v.displaced = displaced{}
		}
		group = v.displaced.narrow(group, latest(group), "its issuer has since replaced it")
		// In OpenVEX, and on a subcomponent, only time decides between an issuer's statements.
		byTime := func(e *evidence) bool { return e.enclosing || e.isOpenVEX() }
		v.counting, v.yielding = q.prevailing(filter(group, func(e *evidence) bool { return !byTime(e) }), v.displaced)
		if v.counting = append(v.counting, filter(group, byTime)...); !v.reach() {
			continue
		}
		f := v.finding(id, advisories)
		if q.Explain {
			f.Explanation = q.explain(id, &v)
		}
		switch {
		case clears(f.Status):
		case v.distrusted:
			f.Reason, f.Confidence = "only issuers that are given no trust say so", zero
		case advisories[cveRecord(id)].Withdrawn:
			f.Reason = Rejected
		case q.isKernelHeaders():
			f.Reason = "the package holds only the kernel's headers"
		default:
			q.result.Findings = append(q.result.Findings, f)
			continue
		}
		q.result.Suppressed = append(q.result.Suppressed, f)
	}
}

// Rejected is the reason of a finding that is suppressed for as long as its CVE is rejected.
const Rejected = "the CVE list has rejected this CVE"

func speaks(e *evidence) bool { return e.says() != "" }

func (q *inquiry) isKernelHeaders() bool {
	return q.Key.Distribution() != "" && (strings.HasPrefix(q.Name, "linux-headers") || strings.HasPrefix(q.Name, "linux-libc-dev") ||
		slices.Contains([]string{"kernel-headers", "kernel-cross-headers", "kernel-userspace-headers", "linux-glibc-devel"}, q.Name))
}

// verdict weighs the evidence on one vulnerability.
type verdict struct {
	trust              Trust
	counting, yielding []*evidence
	displaced          displaced

	status fact.Status
	// support is the counting evidence for the status.
	support []*evidence
	// distrusted is set if none of that has any weight.
	distrusted bool
}

// reach sets the status, and reports false if there is nothing to say.
//
// The gravest status stands unless a heavier issuer clears the component.
// Unknown is no vote, so it gives way to an equal too.
func (v *verdict) reach() bool {
	saying := func(status fact.Status) []*evidence {
		return filter(v.counting, func(e *evidence) bool { return e.says() == status })
	}
	clearance := filter(v.counting, func(e *evidence) bool { return clears(e.says()) })
	against := v.heaviest(clearance)
	for _, status := range []fact.Status{fact.Affected, fact.UnderInvestigation, fact.Unknown} {
		support := saying(status)
		weight := v.heaviest(support)
		if order := weight.Compare(against); weight != zero && (order > 0 || order == 0 && status != fact.Unknown) {
			v.status, v.support = status, support
			return true
		}
	}
	if against != zero {
		v.support = clearance
		v.status = prefer(clearance, func(e *evidence) bool { return v.trust.weight(e.Statement) == against })[0].Status
		return true
	}
	if i := slices.IndexFunc(v.counting, func(e *evidence) bool { return speaks(e) && !clears(e.says()) }); i >= 0 {
		v.status, v.distrusted = v.counting[i].says(), true
		v.support = saying(v.status)
		return true
	}
	if slices.ContainsFunc(v.yielding, func(e *evidence) bool { return e.says() == fact.Affected }) {
		// The distribution's own ranges leave out a version that its erratum takes in.
		v.status, v.support = fact.NotAffected, filter(v.counting, func(e *evidence) bool { return e.position == outside })
	}
	return len(v.support) > 0
}

func (v *verdict) heaviest(all []*evidence) decimal.Decimal {
	heaviest := zero
	for _, e := range all {
		if weight := v.trust.weight(e.Statement); weight.Compare(heaviest) > 0 {
			heaviest = weight
		}
	}
	return heaviest
}

// backing is the support, and the errata that agree with it.
func (v *verdict) backing() []*evidence {
	return slices.Concat(v.support, filter(v.yielding, func(e *evidence) bool { return e.says() == v.status }))
}

func (v *verdict) finding(id string, advisories advisoriesByRecord) Finding {
	f := Finding{Vulnerability: id, Status: v.status}
	backing := v.backing()
	for _, e := range backing {
		f.Records, f.Issuers, f.Documents = append(f.Records, e.Record.ID), append(f.Issuers, e.Issuer), append(f.Documents, e.Document)
	}
	f.Records, f.Issuers = set(f.Records, cmp.Compare), set(f.Issuers, cmp.Compare)
	f.Documents = set(f.Documents, canonical.Digest.Compare)
	describe(&f, backing, advisories)
	f.Related = relatedCVEs(&f, backing, advisories)

	f.Conditional = !slices.ContainsFunc(v.support, func(e *evidence) bool { return len(e.unchecked) == 0 })
	for _, e := range v.support {
		if f.Conditional {
			f.Conditions = append(f.Conditions, e.unchecked...)
		}
		f.Reason = cmp.Or(f.Reason, e.reason())
	}
	if f.Conditional {
		f.Conditions = set(f.Conditions, fact.Condition.Compare)
	}
	if clears(v.status) && f.Reason == "" {
		f.Reason = "stated by " + strings.Join(f.Issuers, ", ")
	}
	if fix := v.fix(); fix != nil {
		f.FixedVersion = fix.Applicability.Fixed
		f.FixRequires = platform.Platform(fix.Applicability.Platform).Subscription()
	}
	if f.Severity = v.severity(); f.Severity.Level == severity.Unknown {
		f.Severity = ratingOfCVE(id, advisories)
	}
	f.Dissent, f.Confidence = v.dissent()
	return f
}

// fix returns the statement with the lowest fix that ends every range that the
// component is in, and is in no other range that has a fix.
func (v *verdict) fix() (best *evidence) {
	if v.status != fact.Affected {
		return nil
	}
	raise := func(e *evidence) bool {
		a := e.Applicability
		higher := a.Fixed != "" && !e.enclosing && (best == nil || a.Scheme.Compare(a.Fixed, best.Applicability.Fixed) > 0)
		if higher {
			best = e
		}
		return higher
	}
	for _, e := range prefer(v.support, func(e *evidence) bool { return len(e.unchecked) == 0 && e.Applicability.Fixed != "" && !e.enclosing }) {
		raise(e)
	}
	for raised := best != nil; raised; {
		raised = slices.ContainsFunc(v.counting, func(e *evidence) bool {
			return e.Status == fact.Affected && e.position == outside && e.locate(best.Applicability.Fixed) == inside && raise(e)
		})
	}
	return best
}

// severity takes in dissenters too: they rate the same vulnerability.
func (v *verdict) severity() severity.Severity {
	var rating severity.Severity
	for _, group := range [][]*evidence{v.counting, v.yielding} {
		for _, e := range group {
			rating = severity.Combine(rating, e.Severity)
		}
		if rating.Level != "" {
			return rating
		}
	}
	return severity.Severity{Level: severity.Unknown}
}

// dissenter is evidence that gives another status than the verdict.
type dissenter struct {
	*evidence
	status fact.Status
}

// dissenters returns the evidence that disagrees. Ranges that leave the version
// out count only from an issuer that says nothing else, since the rest are its other ranges.
func (v *verdict) dissenters() (all []dissenter) {
	spoke := map[string]bool{}
	for _, e := range v.counting {
		spoke[e.Issuer] = spoke[e.Issuer] || speaks(e)
	}
	for _, e := range slices.Concat(v.counting, filter(v.yielding, speaks)) {
		status := e.says()
		if e.position == outside && e.Status == fact.Affected && !spoke[e.Issuer] {
			status = fact.NotAffected
		}
		if status != "" && status != fact.Unknown && status != v.status && (!clears(status) || !clears(v.status)) {
			all = append(all, dissenter{e, status})
		}
	}
	return all
}

// ratingOfCVE returns the highest CVSS in a CVE's own records, for a finding whose
// issuers give none, as the Go team never does.
func ratingOfCVE(id string, advisories advisoriesByRecord) severity.Severity {
	rating := severity.Severity{Level: severity.Unknown}
	for _, cvss := range slices.Concat(advisories[cveRecord(id)].CVSS, advisories[nvdRecord(id)].CVSS) {
		if rated, err := severity.FromCVSS(cvss.Vector); err == nil {
			rating = severity.Combine(rating, rated)
		}
	}
	return rating
}

// dissent returns the records that disagree, and the confidence that they leave.
func (v *verdict) dissent() ([]Dissent, decimal.Decimal) {
	dissent, against := []Dissent{}, v.dissenters()
	if against == nil {
		return dissent, one
	}
	supporters, dissenters := Trust{}, Trust{}
	for _, e := range v.support {
		supporters[e.Issuer] = v.trust.weight(e.Statement)
	}
	for _, e := range against {
		dissent = append(dissent, Dissent{Issuer: e.Issuer, Record: e.Record.ID, Status: e.status, Reason: e.reason(), Document: e.Document})
		dissenters[e.Issuer] = v.trust.weight(e.Statement)
	}
	dissent = set(dissent, func(a, b Dissent) int {
		return cmp.Or(cmp.Compare(a.Issuer, b.Issuer), cmp.Compare(a.Record, b.Record), cmp.Compare(a.Status, b.Status))
	})
	return dissent, share(slices.Collect(maps.Values(supporters)), slices.Collect(maps.Values(dissenters)))
}

// kinds are in order of how much attention they need.
var kinds = []advisory.Kind{advisory.Informational, advisory.Erratum, advisory.Vulnerability, advisory.Malware}

// describe sets what the backing records say of the vulnerability. The summary
// is the first in order of record id.
func describe(f *Finding, backing []*evidence, advisories advisoriesByRecord) {
	f.Aliases = []string{}
	// Anyone can write OpenVEX, so it describes only what nothing else does.
	for _, e := range prefer(backing, func(e *evidence) bool { return !e.isOpenVEX() }) {
		a := advisories[e.Record]
		f.Summary = cmp.Or(f.Summary, a.Summary)
		kind := cmp.Or(a.Kind, advisory.Vulnerability)
		switch {
		case e.erratum && e.Record.ID != f.Vulnerability:
			kind = advisory.Vulnerability
		case e.isOpenVEX(), strings.Contains(e.Record.ID, "/"): // its record is named for a file or a package
			f.Aliases = append(append(f.Aliases, e.Vulnerability), a.Aliases...)
		default:
			f.Aliases = append(append(f.Aliases, e.Record.ID), a.Aliases...)
		}
		if slices.Index(kinds, kind) > slices.Index(kinds, f.Kind) {
			f.Kind = kind
		}
	}
	// A record's other CVEs are findings of their own.
	f.Aliases = set(slices.DeleteFunc(f.Aliases, func(alias string) bool {
		return alias == f.Vulnerability || isCVE(alias) && isCVE(f.Vulnerability)
	}), cmp.Compare)
}

// set sorts items and drops repeats, keeping the first.
func set[T any](items []T, compare func(a, b T) int) []T {
	slices.SortStableFunc(items, compare)
	return slices.CompactFunc(items, func(a, b T) bool { return compare(a, b) == 0 })
}
