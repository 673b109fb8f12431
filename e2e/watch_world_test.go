package e2e_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/decimal"
	"github.com/vulnstream/vulnstream/schema/match"
	"github.com/vulnstream/vulnstream/schema/scan"
)

// world is what upstream says, and draws changes to it, SBOMs and policies. It is small, so that they often meet.
type world struct {
	*rand.Rand
	records []worldRecord
	// kev, rejected and scores are by CVE.
	kev, rejected map[string]bool
	scores        map[string]string
	statements    []string
	// edition rises with each document that is written.
	edition int
}

// worldRecord is an OSV record on one package.
type worldRecord struct {
	id, ecosystem, name         string
	introduced, fixed, severity string
	// cves are its aliases or, for an erratum, what it covers.
	cves               []string
	withdrawn, removed bool
}

const npmEcosystem, debEcosystem, rpmEcosystem = "npm", "Debian:12", "AlmaLinux:9"

var (
	worldCVEs   = []string{"CVE-2099-0001", "CVE-2099-0002", "CVE-2099-0003", "CVE-2099-0004", "CVE-2099-0005"}
	worldImages = []string{"pkg:oci/shop", "pkg:oci/till"}
	worldNames  = map[string][]string{npmEcosystem: {"pad", "trim", "wrap"}, debEcosystem: {"glibc", "zlib"}, rpmEcosystem: {"openssl", "curl"}}
	worldFixes  = map[string][]string{
		npmEcosystem: {"1.5.0", "2.5.0", "3.5.0"}, debEcosystem: {"1.5-1", "2.5-1", "3.5-1"}, rpmEcosystem: {"2.5-1.el9", "1:1.5-1.el9", "1:3.5-1.el9"},
	}
)

func oneOf[T any](w *world, all ...T) T { return all[w.IntN(len(all))] }

func newWorld(seed uint64) *world {
	w := &world{Rand: rand.New(rand.NewPCG(seed, 0)), kev: map[string]bool{}, rejected: map[string]bool{}, scores: map[string]string{}}
	for _, ecosystem := range []string{npmEcosystem, npmEcosystem, npmEcosystem, npmEcosystem, npmEcosystem, debEcosystem, debEcosystem, rpmEcosystem, rpmEcosystem} {
		w.addRecord(ecosystem)
	}
	return w
}

func (w *world) addRecord(ecosystem string) {
	r := worldRecord{ecosystem: ecosystem, name: oneOf(w, worldNames[ecosystem]...), introduced: "0", fixed: oneOf(w, worldFixes[ecosystem]...), severity: "LOW"}
	r.id = fmt.Sprintf(map[string]string{npmEcosystem: "GHSA-2222-3333-%04d", debEcosystem: "DSA-%d-1", rpmEcosystem: "ALSA-2099:%04d"}[ecosystem], len(w.records)+1)
	if ecosystem != npmEcosystem || len(w.records)%2 == 0 {
		r.cves = []string{oneOf(w, worldCVEs...)}
	}
	if ecosystem == npmEcosystem && w.IntN(2) == 0 {
		r.fixed = ""
	}
	w.records = append(w.records, r)
}

// record returns one that is in force and suits, or else any of the ecosystem. An empty ecosystem is any.
func (w *world) record(ecosystem string, suits func(*worldRecord) bool) (r *worldRecord) {
	for _, i := range w.Perm(len(w.records)) {
		if ecosystem == "" || w.records[i].ecosystem == ecosystem {
			if r = &w.records[i]; !r.withdrawn && !r.removed && (suits == nil || suits(r)) {
				break
			}
		}
	}
	return r
}

func hasCVE(r *worldRecord) bool { return len(r.cves) > 0 }

// liveCVE returns one that some record is likely to name.
func (w *world) liveCVE() string {
	return slices.Concat(w.record("", hasCVE).cves, worldCVEs)[0]
}

func otherThan[T comparable](w *world, old T, all ...T) T {
	return oneOf(w, slices.DeleteFunc(slices.Clone(all), func(v T) bool { return v == old })...)
}

func (r worldRecord) document() string {
	events, links, kind, withdrawn := fmt.Sprintf(`{"introduced":%q}`, r.introduced), "related", "ECOSYSTEM", ""
	if r.fixed != "" {
		events += fmt.Sprintf(`,{"fixed":%q}`, r.fixed)
	}
	if r.ecosystem == npmEcosystem {
		links, kind = "aliases", "SEMVER"
	}
	if r.withdrawn {
		withdrawn = `"withdrawn":"2024-01-01T00:00:00Z",`
	}
	return fmt.Sprintf(`{"id":%q,%s%q:%s,"database_specific":{"severity":%q},"affected":[{"package":{"ecosystem":%q,"name":%q},"ranges":[{"type":%q,"events":[%s]}]}]}`,
		r.id, withdrawn, links, canonical.Encode(r.cves), r.severity, r.ecosystem, r.name, kind, events)
}

// export returns all that a source now holds, as files of one extension.
func (w *world) export(source string) (extension string, files []string) {
	w.edition++
	switch source {
	case "osv":
		// These keep each ecosystem covered, and make every export news to the findings stage.
		for i, ecosystem := range []string{npmEcosystem, debEcosystem, rpmEcosystem} {
			files = append(files, worldRecord{id: fmt.Sprint("TEST-", i), ecosystem: ecosystem, name: "unused", introduced: "0", fixed: fmt.Sprint(w.edition, ".0.0"), severity: "LOW"}.document())
		}
		for _, r := range w.records {
			if !r.removed {
				files = append(files, r.document())
			}
		}
	case "kev":
		files = []string{kevCatalog(append(slices.Sorted(maps.Keys(w.kev)), "CVE-2099-9999")...)}
	case "epss":
		day := epssDay(w.day().Format(time.DateOnly), "CVE-2099-9999", "0.2")
		for _, id := range slices.Sorted(maps.Keys(w.scores)) {
			day += id + "," + w.scores[id] + ",0.5\n"
		}
		return ".csv", []string{day}
	case "cve":
		for _, id := range worldCVEs {
			files = append(files, fmt.Sprintf(`{"dataType":"CVE_RECORD","dataVersion":"5.1","cveMetadata":{"cveId":%q,"state":%q},"containers":{"cna":{}}}`,
				id, map[bool]string{true: "REJECTED", false: "PUBLISHED"}[w.rejected[id]]))
		}
	case "openvex":
		files = []string{w.openVEX("Example", append(slices.Clone(w.statements), vexStatement("CVE-2099-9999", `{"@id":"pkg:npm/unused"}`, "affected")))}
	}
	return ".json", files
}

func (w *world) day() time.Time { return time.Date(2020, 1, w.edition, 0, 0, 0, 0, time.UTC) }

func (w *world) openVEX(author string, statements []string) string {
	return fmt.Sprintf(`{"@context":"https://openvex.dev/ns/v0.2.0","@id":"https://example.com/vex","author":%q,"version":%d,"timestamp":%q,"statements":[%s]}`,
		author, w.edition+1, w.day().Format(time.RFC3339), strings.Join(statements, ","))
}

func vexStatement(id, product, status string) string {
	detail := `"justification":"component_not_present"`
	if status == "affected" {
		detail = `"action_statement":"Upgrade."`
	}
	return fmt.Sprintf(`{"vulnerability":{"name":%q},"products":[%s],"status":%q,%s}`, id, product, status, detail)
}

// statement draws one on a package of a record, anywhere or only inside an image, under any of its ids.
func (w *world) statement(enclosed bool) string {
	r := w.record(npmEcosystem, nil)
	product := fmt.Sprintf(`{"@id":"pkg:npm/%s"}`, r.name)
	if enclosed {
		product = fmt.Sprintf(`{"@id":%q,"subcomponents":[%s]}`, oneOf(w, worldImages...), product)
	}
	return vexStatement(oneOf(w, append([]string{r.id}, r.cves...)...), product, oneOf(w, "not_affected", "not_affected", "not_affected", "affected"))
}

func (w *world) policy() (p scan.Policy) {
	if w.IntN(4) > 0 {
		p.VEX = []jsontext.Value{jsontext.Value(w.openVEX("Us", []string{w.statement(false), w.statement(true)}))}
	}
	if w.IntN(4) > 0 {
		p.Exceptions = []scan.Exception{
			{ID: oneOf(w, w.liveCVE(), w.record("", nil).id), Until: "2999-01-01", Reason: "accepted"},
			{ID: w.liveCVE(), Until: "2001-01-01", Reason: "long over"},
		}
	}
	if w.IntN(3) == 0 {
		p.Weights = match.Trust{oneOf(w, "debian", "almalinux", "vex:example"): decimal.New(0, 0)}
	}
	return p
}

// sbom draws one. Its RPMs all lack an epoch, or some have one.
func (w *world) sbom() string {
	var purls []string
	for _, name := range worldNames[npmEcosystem] {
		for range 1 + w.IntN(2) {
			purls = append(purls, fmt.Sprintf("pkg:npm/%s@%d.0.0", name, 1+w.IntN(3)))
		}
	}
	for _, name := range worldNames[debEcosystem] {
		purls = append(purls, fmt.Sprintf("pkg:deb/debian/lib%s1@%d.0-1?distro=debian-12&upstream=%s", name, 1+w.IntN(3), name))
	}
	for _, name := range worldNames[rpmEcosystem] {
		purls = append(purls, fmt.Sprintf("pkg:rpm/almalinux/%s@%d.0-1.el9?distro=almalinux-9%s", name, 1+w.IntN(3), oneOf(w, "", "", "&epoch=1")))
	}
	return imageSBOM(oneOf(w, worldImages...), slices.DeleteFunc(purls, func(purl string) bool { return purl != purls[0] && w.IntN(6) == 0 })...)
}

// imageSBOM returns a CycloneDX document on an image.
func imageSBOM(image string, purls ...string) string {
	var components []string
	for _, purl := range purls {
		components = append(components, fmt.Sprintf(`{"type":"library","name":"package","purl":%q}`, purl))
	}
	return fmt.Sprintf(`{"bomFormat":"CycloneDX","specVersion":"1.5","metadata":{"component":{"type":"container","name":"image","purl":%q}},"components":[%s]}`,
		image, strings.Join(components, ","))
}

// upstreamChange is one way in which a source moves.
type upstreamChange struct {
	name, source string
	make         func(*world)
	// renames is set if it only changes what a vulnerability is called.
	renames bool
}

// toggle takes a CVE out of a set that has one, and otherwise puts one in.
func (w *world) toggle(set map[string]bool) {
	if len(set) > 0 {
		clear(set)
	} else {
		set[w.liveCVE()] = true
	}
}

var upstreamChanges = []upstreamChange{
	{name: "a new record", source: "osv", make: func(w *world) { w.addRecord(oneOf(w, npmEcosystem, debEcosystem, rpmEcosystem)) }},
	{name: "a fix appears", source: "osv", make: func(w *world) {
		w.record(npmEcosystem, func(r *worldRecord) bool { return r.fixed == "" }).fixed = "4.0.0"
	}},
	{name: "a range moves", source: "osv", make: (*world).moveRange},
	{name: "a range starts later", source: "osv", make: func(w *world) {
		r := w.record(npmEcosystem, nil)
		r.introduced = otherThan(w, r.introduced, "0", "1.2.0")
	}},
	{name: "a severity moves", source: "osv", make: func(w *world) {
		r := w.record(npmEcosystem, nil)
		r.severity = otherThan(w, r.severity, "LOW", "HIGH", "CRITICAL")
	}},
	{name: "a record is withdrawn", source: "osv", make: func(w *world) { w.record("", nil).withdrawn = true }},
	{name: "a record is removed", source: "osv", make: func(w *world) { w.record("", nil).removed = true }},
	{name: "records come back", source: "osv", make: func(w *world) {
		for i := range w.records {
			w.records[i].withdrawn, w.records[i].removed = false, false
		}
	}},
	{name: "a GHSA gains a CVE", source: "osv", renames: true, make: func(w *world) {
		if r := w.record(npmEcosystem, func(r *worldRecord) bool { return !hasCVE(r) }); !hasCVE(r) {
			r.cves = []string{oneOf(w, worldCVEs...)}
		}
	}},
	{name: "a GHSA loses its CVE", source: "osv", renames: true, make: func(w *world) { w.record(npmEcosystem, hasCVE).cves = nil }},
	{name: "an erratum covers other CVEs", source: "osv", make: func(w *world) {
		r := w.record(oneOf(w, debEcosystem, rpmEcosystem), nil)
		r.cves = []string{otherThan(w, r.cves[0], worldCVEs...), oneOf(w, worldCVEs...)}[:1+w.IntN(2)]
	}},
	{name: "KEV changes", source: "kev", make: func(w *world) { w.toggle(w.kev) }},
	{name: "KEV changes again", source: "kev", make: func(w *world) { w.toggle(w.kev) }},
	{name: "EPSS crosses a threshold", source: "epss", make: func(w *world) {
		id := w.liveCVE()
		w.scores[id] = otherThan(w, w.scores[id], "0.05", "0.3", "0.9")
	}},
	{name: "a rejection changes", source: "cve", make: func(w *world) { w.toggle(w.rejected) }},
	{name: "a rejection changes again", source: "cve", make: func(w *world) { w.toggle(w.rejected) }},
	{name: "VEX on a package", source: "openvex", make: func(w *world) { w.statements = append(w.statements, w.statement(false)) }},
	{name: "VEX inside an image", source: "openvex", make: func(w *world) { w.statements = append(w.statements, w.statement(true), w.statement(true)) }},
	{name: "VEX is taken back", source: "openvex", make: func(w *world) { w.statements = nil }},
}

func (w *world) moveRange() {
	r := w.record("", nil)
	r.fixed = otherThan(w, r.fixed, worldFixes[r.ecosystem]...)
}

// clearing returns a policy that says only that a product is not affected.
func (w *world) clearing(id, product string) scan.Policy {
	statement := vexStatement(id, fmt.Sprintf(`{"@id":%q}`, product), "not_affected")
	return scan.Policy{VEX: []jsontext.Value{jsontext.Value(w.openVEX("Us", []string{statement}))}}
}
