package sbom

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/vulnstream/vulnstream/schema/match"
	"github.com/vulnstream/vulnstream/schema/product"
	"github.com/vulnstream/vulnstream/schema/text"
	"github.com/vulnstream/vulnstream/schema/version"
)

// inventory is an SBOM of either format.
type inventory struct {
	name string
	// subject has the identifiers of what the SBOM describes.
	subject  []string
	entries  []*entry
	warnings []string
}

// role is what an entry is to the SBOM.
type role int

const (
	aPackage role = iota
	operatingSystem
	// aHolder is a file, an image or the like, which only has packages in it.
	aHolder
)

// entry is a CycloneDX component or an SPDX package.
type entry struct {
	role               role
	ref, name, version string
	purl               string
	// otherPurls are the further ones that an SPDX package may have. Each gets a result.
	otherPurls, cpes []string
	origin
	// unsummed is set for an SPDX package with no checksum.
	unsummed bool
	// parent is the entry that this one is nested in.
	parent *entry
	// programs are the main modules of the Go programs that have it, with "" for one that has no name.
	programs []string
}

func (v *inventory) warn(format string, args ...any) {
	v.warnings = append(v.warnings, text.Line(fmt.Sprintf(format, args...)))
}

func (e *entry) is(purlType string) bool {
	rest, ok := strings.CutPrefix(e.purl, "pkg:")
	return ok && len(rest) > len(purlType) && rest[len(purlType)] == '/' && strings.EqualFold(rest[:len(purlType)], purlType)
}

func (e *entry) identified() bool { return e.purl != "" || len(e.cpes) > 0 }

func (e *entry) isImage() bool { return e.is("oci") || e.is("docker") }

func (e *entry) ofDistribution() bool {
	return e.is("deb") || e.is("rpm") || e.is("apk") || e.is("alpine")
}

var errTooMany = fmt.Errorf("an SBOM may list at most %d packages", match.MaxComponents)

func (v *inventory) document() (Document, error) {
	hasSystem := slices.ContainsFunc(v.entries, (*entry).ofDistribution)
	distro := ""
	if hasSystem {
		distro = v.distro()
	}
	// Syft leaves out a source package that has the binary's name, and its first releases left out all.
	namesSources := slices.ContainsFunc(v.entries, func(e *entry) bool { return strings.Contains(e.purl, "upstream=") })

	type identity struct {
		purl, cpes string
		product.Context
	}
	queries, copies := make([]match.Query, 0, len(v.entries)), make([][]*entry, 0, len(v.entries))
	seen := make(map[identity]int, len(v.entries))
	packages := v.packages(hasSystem)
	for i, e := range packages {
		q := e.query(distro, namesSources)
		id := identity{q.Purl, strings.Join(q.CPEs, " "), q.Context}
		if at, ok := seen[id]; ok {
			copies[at] = append(copies[at], e)
			continue
		}
		if seen[id] = len(queries); len(queries) == match.MaxComponents {
			return Document{}, errTooMany
		}
		queries, copies = append(queries, q), append(copies, packages[i:i+1:i+1])
	}
	if len(queries) == 0 {
		return Document{}, errors.New("the SBOM lists no package: check what the scanner was pointed at")
	}
	if hasSystem && !namesSources && !slices.ContainsFunc(queries, func(q match.Query) bool { return q.Context.SourceName != "" }) {
		v.warn("the SBOM names no source packages, so what a distribution says only under a source's name can be missed: Syft and Trivy name them")
		for i := range queries {
			// Syft names none for an image whose few packages all have their source's name.
			queries[i].SourceUnknown = copies[i][0].ofDistribution() && !copies[i][0].bySyft
		}
	}
	subject := identifiers(v.subject)
	for i := range queries {
		queries[i].Within, queries[i].PartlyWithin = around(subject, copies[i])
	}
	return Document{Name: text.Line(v.name), Components: queries, Listed: len(packages), Warnings: v.warnings}, nil
}

// packages returns the entries to match, one for each purl. An operating system
// is matched through its packages, if it has any.
func (v *inventory) packages(hasSystem bool) []*entry {
	packages := make([]*entry, 0, len(v.entries))
	for _, e := range v.entries {
		if e.role == aHolder || e.role == operatingSystem && hasSystem {
			continue
		}
		for _, field := range [...]*string{&e.name, &e.version, &e.sourceName, &e.sourceVersion, &e.sourceEpoch, &e.sourceRelease, &e.module} {
			*field = text.Clip(*field, maxIdentifierBytes)
		}
		packages = append(packages, e)
		for _, purl := range e.otherPurls {
			packages = append(packages, &entry{name: e.name, version: e.version, purl: purl, origin: e.origin})
		}
	}
	return packages
}

// distro returns the SBOM's one operating system, as a distro qualifier.
func (v *inventory) distro() (distro string) {
	for _, e := range v.entries {
		if e.role != operatingSystem || e.name == "" {
			continue
		}
		this := text.Clip(strings.TrimSuffix(e.name+"-"+e.version, "-"), 128)
		if distro != "" && distro != this {
			v.warn("the SBOM has several operating systems, so each package's release comes from its purl alone")
			return ""
		}
		distro = this
	}
	return distro
}

func (e *entry) query(distro string, namesSources bool) match.Query {
	q := match.Query{Purl: e.purl}
	switch {
	case !e.identified():
		q.Purl = cmp.Or(strings.TrimSpace(e.name+" "+e.version), e.ref, "a package with no name")
		return q
	case e.purl == "":
		q.Purl, q.CPEs = e.cpes[0], e.cpes[1:]
	case len(e.cpes) > 0 && !match.Identifies(e.purl):
		q.CPEs = e.cpes
	}
	if e.ofDistribution() {
		q.Context = e.context(e.is("rpm"))
		q.Context.Distro = distro
		if q.Context.SourceName == "" && e.bySyft && namesSources && !e.is("rpm") && !strings.Contains(e.purl, "upstream=") {
			q.Context.SourceName = e.name
		}
	}
	name, _, _ := strings.Cut(e.purl, "?")
	if versioned := strings.Contains(name[strings.LastIndexByte(name, '/')+1:], "@"); !versioned || e.ofDistribution() && version.WithoutEpoch(e.version) != e.version {
		q.Context.Version = e.version
	}
	return q
}
