package sbom_test

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/corpustest"
	"github.com/vulnstream/vulnstream/schema/formats"
	"github.com/vulnstream/vulnstream/schema/formats/alpine"
	"github.com/vulnstream/vulnstream/schema/formats/csaf"
	"github.com/vulnstream/vulnstream/schema/formats/cve"
	"github.com/vulnstream/vulnstream/schema/formats/kev"
	"github.com/vulnstream/vulnstream/schema/formats/openvex"
	"github.com/vulnstream/vulnstream/schema/formats/osv"
	"github.com/vulnstream/vulnstream/schema/match"
	"github.com/vulnstream/vulnstream/schema/match/matchtest"
	"github.com/vulnstream/vulnstream/schema/product"
	"github.com/vulnstream/vulnstream/schema/record"
	"github.com/vulnstream/vulnstream/schema/sbom"
)

// lastWord is the end of a package's name, which every spelling of it shares.
func lastWord(name string) string {
	return strings.ToLower(name[strings.LastIndexAny(name, "/:-_.")+1:])
}

// names reports whether an OSV record has a package whose name ends in one of the words.
func names(content []byte, words map[string]bool) bool {
	for found := true; found; {
		if _, content, found = bytes.Cut(content, []byte(`"name"`)); found {
			if quoted := bytes.SplitN(content, []byte(`"`), 3); len(quoted) == 3 && words[lastWord(string(quoted[1]))] {
				return true
			}
		}
	}
	return false
}

// bearingOn loads the records of the corpus that may bear on the documents' packages.
func bearingOn(t *testing.T, documents map[string]sbom.Document) *matchtest.Memory {
	t.Helper()
	words := map[string]map[string]bool{}
	for _, d := range documents {
		for _, q := range d.Components {
			c, _ := q.Context.Parse(q.Purl) // a CPE has no key here, and needs none
			for _, key := range []product.Key{c.Key, c.Source.Key} {
				if words[key.Type()] == nil {
					words[key.Type()] = map[string]bool{}
				}
				words[key.Type()][lastWord(string(key))] = true
			}
		}
	}
	delete(words["deb"], "linux") // thousands of records, on one package of headers

	known := new(matchtest.Memory)
	load := func(source string, format formats.Format, archive string, wanted func(name string, content []byte) bool) {
		matchtest.EachFile(t, format, archive, func(name string, content []byte) {
			if wanted(name, content) {
				known.Add(t, source, format, name, content)
			}
		})
	}
	for _, a := range [][2]string{
		{"apk", "osv/Alpine/all.zip"}, {"deb", "osv/Debian/all.tar.zst"}, {"deb", "osv-samples/ubuntu"},
		{"rpm", "osv/Red Hat/all.zip"}, {"rpm", "osv/SUSE/all.tar.zst"},
		{"golang", "osv/Go/all.zip"}, {"golang", "osv-publishers/go/all.zip"}, {"maven", "osv/Maven/all.zip"}, {"npm", "osv/npm/all.zip"},
		{"composer", "osv/Packagist/all.zip"}, {"pypi", "osv/PyPI/all.zip"}, {"gem", "osv/RubyGems/all.zip"},
	} {
		load("osv", osv.Format{}, a[1], func(_ string, content []byte) bool { return names(content, words[a[0]]) })
	}
	named := func(pattern string) func(string, []byte) bool {
		matches := regexp.MustCompile(pattern).MatchString
		return func(name string, _ []byte) bool { return matches(name) }
	}
	load("alpine-secdb", alpine.Format{}, "alpine-secdb", named(`v3.17/community`))
	load("redhat-csaf", csaf.RedHat{}, "csaf/redhat/vex.tar.zst", named(`2023-38545|2025-6176|2026-(0968|2673)`))
	load("cve", cve.Format{}, "cve5/vulnrichment.tar.zst", named(`CVE-2023-45918`))
	load("openvex:rancher", openvex.Format{}, "openvex/rancher-vexhub.tar.zst", named(`rancher/rancher-webhook/`))
	load("kev", kev.Format{}, "kev", named(`2024-10`))
	return known
}

func resultOf(t *testing.T, results []match.Result, purl string) match.Result {
	t.Helper()
	i := slices.IndexFunc(results, func(r match.Result) bool { return r.Purl == purl || strings.HasPrefix(r.Purl, purl+"?") })
	if i < 0 {
		t.Fatalf("no result for %s", purl)
	}
	return results[i]
}

func TestCorpus(t *testing.T) {
	files, _ := filepath.Glob(filepath.Join(corpustest.Path(t, "sbom"), "*.json"))
	documents, answers := map[string]sbom.Document{}, map[string][]match.Result{}
	for _, file := range files {
		documents[strings.TrimSuffix(filepath.Base(file), ".json")] = read(t, contents(t, file))
	}
	known := bearingOn(t, documents)
	for name, d := range documents {
		answers[name] = run(t, known, match.Request{Components: d.Components}).Results
	}

	t.Run("a part has alone the answer that it had in its SBOM", func(t *testing.T) {
		for name, d := range documents {
			for i, part := range match.Apart(d.Components) {
				want := answers[name][i]
				if !want.Enclosed {
					part.Within, part.PartlyWithin = nil, nil
				}
				got := run(t, known, match.Request{Components: []match.Query{part.Query}}).Results[0]
				if got.Notes, want.Notes = nil, nil; canonical.Hash(got) != canonical.Hash(want) || len(got.Findings) > 0 && len(part.Products) == 0 {
					t.Errorf("%s: %s is %s alone, and was %s", name, part.Purl, matchtest.Verdicts(got), matchtest.Verdicts(want))
				}
			}
		}
	})

	t.Run("samples", func(t *testing.T) {
		unsampled := maps.Clone(documents)
		for line := range strings.Lines(contents(t, "testdata/samples.tsv")) {
			if strings.HasPrefix(line, "#") {
				continue
			}
			fields := strings.Split(strings.TrimSpace(line), "\t")
			name, purl, id, want := fields[0], fields[1], fields[2], fields[3]
			delete(unsampled, name)
			other := func(f match.Finding) bool { return !slices.Contains(f.Records, id) }
			r := resultOf(t, answers[name], purl)
			r.Findings, r.Suppressed = slices.DeleteFunc(slices.Clone(r.Findings), other), slices.DeleteFunc(slices.Clone(r.Suppressed), other)
			if backed := strings.Split(cmp.Or(matchtest.Verdicts(r), "-"), ", "); !slices.Contains(backed, want) {
				t.Errorf("%s: %s: %s backs %q, want %q", name, purl, id, backed, want)
			}
			if held, _ := known.Advisories(t.Context(), []record.Ref{{Source: "osv", ID: id}}); want == "-" && len(held) == 0 {
				t.Errorf("%s was not loaded, so its silence shows nothing", id)
			}
		}
		for name := range unsampled {
			t.Errorf("%s has no sample", name)
		}
	})

	t.Run("no package is lost or unreadable", func(t *testing.T) {
		purls := regexp.MustCompile(`"(?:purl|referenceLocator)": *("pkg:[^"]+")`)
		for _, file := range files {
			name := strings.TrimSuffix(filepath.Base(file), ".json")
			given := map[string]bool{}
			for _, r := range answers[name] {
				if given[r.Purl] || r.Coverage == match.Undetermined {
					t.Errorf("%s: %s is repeated, or undetermined: %q", name, r.Purl, r.Notes)
				}
				given[r.Purl] = true
			}
			for _, found := range purls.FindAllStringSubmatch(contents(t, file), -1) {
				purl, _ := strconv.Unquote(found[1])
				if !given[purl] && !strings.HasPrefix(purl, "pkg:oci/") && !slices.Contains(documents[name].Components[0].Within, purl) {
					t.Errorf("%s: %s has no result", name, found[1])
				}
			}
		}
	})

	t.Run("Syft and Trivy get one answer", func(t *testing.T) {
		build := regexp.MustCompile(`^pkg:\w+/(?:rhel/|redhat/)?([^@]+@)(?:\d+:)?([^?]+).*`)
		for _, pair := range []struct {
			syft, trivy string
			shared      int
		}{
			{"sles-rancher-webhook-image.syft.spdx", "sles-rancher-webhook-image.trivy.spdx", 118},
			{"ubuntu-image.syft.cdx", "ubuntu-image.trivy.cdx", 82},
			{"ubi8-minimal-image.syft.spdx", "ubi8-image.trivy.spdx", 101},
		} {
			bySyft, shared := map[string]match.Result{}, 0
			for _, r := range answers[pair.syft] {
				r.Purl = strings.ToLower(build.ReplaceAllString(r.Purl, "$1$2"))
				bySyft[r.Purl] = r
			}
			for _, r := range answers[pair.trivy] {
				r.Purl = strings.ToLower(build.ReplaceAllString(r.Purl, "$1$2"))
				if want, ok := bySyft[r.Purl]; ok {
					if shared++; !reflect.DeepEqual(r, want) {
						t.Errorf("%s: Trivy's is %s %q, Syft's %s %q", r.Purl, matchtest.Verdicts(r), r.Notes, matchtest.Verdicts(want), want.Notes)
					}
				}
			}
			if shared != pair.shared {
				t.Errorf("%s shares %d packages with Trivy's, want %d", pair.syft, shared, pair.shared)
			}
		}
	})

	t.Run("ubi9-image states no epochs and no sources", func(t *testing.T) {
		const name = "ubi9-image.redhat.spdx"
		if r := resultOf(t, answers[name], "pkg:rpm/redhat/openssl-libs@3.0.7-17.el9_2"); !strings.Contains(fmt.Sprint(r.Notes), "without epochs") {
			t.Errorf("the notes are %q", r.Notes)
		}
		if warnings := documents[name].Warnings; !strings.Contains(fmt.Sprint(warnings), "no source packages") {
			t.Errorf("the warnings are %q", warnings)
		}
	})

	t.Run("CVE-2023-45918 is rejected, and CVE-2023-4911 exploited", func(t *testing.T) {
		results := answers["debian-image.syft.cdx"]
		if s := resultOf(t, results, "pkg:deb/debian/libtinfo6@6.2+20201114-2").Suppressed; len(s) != 1 || !strings.Contains(s[0].Reason, "rejected") {
			t.Errorf("suppressed: %+v", s)
		}
		exploited := slices.DeleteFunc(slices.Clone(resultOf(t, results, "pkg:deb/debian/libc6@2.31-13+deb11u4").Findings), func(f match.Finding) bool { return !f.KEV })
		if len(exploited) != 1 || exploited[0].Vulnerability != "CVE-2023-4911" {
			t.Errorf("in KEV: %+v", exploited)
		}
	})

	t.Run("a hub's VEX on the image applies", func(t *testing.T) {
		r := resultOf(t, answers["sles-rancher-webhook-image.syft.spdx"], "pkg:rpm/sles/libncurses6@6.1-150000.5.12.1")
		if len(r.Suppressed) != 1 || r.Suppressed[0].Issuers[0] != "vex:rancher-security-team" {
			t.Errorf("got %s", matchtest.Verdicts(r))
		}
	})
}

func TestARealAttestation(t *testing.T) {
	d := read(t, contents(t, corpustest.Path(t, "vectors/dsse/alpine.cdx.att.json")))
	if len(d.Components) != 14 || len(d.Components[0].Within) != 2 || len(d.Warnings) != 1 {
		t.Errorf("got %+v", d)
	}
}

func BenchmarkJuiceShop(b *testing.B) {
	data := contents(b, corpustest.Path(b, "sbom/npm-juice-shop.cdx.json"))
	known, request := new(matchtest.Memory), match.Request{Components: read(b, data).Components}
	matchtest.EachFile(b, osv.Format{}, "osv/npm/all.zip", func(name string, content []byte) { known.Add(b, "osv", osv.Format{}, name, content) })
	b.Run("read", func(b *testing.B) {
		b.ReportAllocs()
		for raw := []byte(data); b.Loop(); {
			if _, err := sbom.Read(raw); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("match", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			run(b, known, request)
		}
	})
}
