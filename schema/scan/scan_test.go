package scan_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"pgregory.net/rapid"

	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/scan"
)

const bom = `{"specVersion":"1.5","bomFormat":"CycloneDX","components":[
	{"type":"library","name":"b","purl":"pkg:npm/b@2.0.0"},{"type":"library","name":"a","purl":"pkg:npm/a@1.0.0"},
	{"type":"library","name":"b","purl":"pkg:npm/b@2.0.0"},{"type":"library","name":"nameless"}]}`

var results = []scan.Reachability{
	{Vulnerability: "CVE-2099-2", Purl: "pkg:npm/b@2.0.0", State: scan.Unknown},
	{Vulnerability: "CVE-2099-1", Purl: "pkg:npm/a@1.0.0", State: scan.Reachable},
	{Vulnerability: "CVE-2099-2", Purl: "pkg:npm/b@2.0.0", State: scan.Unknown},
}

func evidence(t *testing.T, s scan.Submission) scan.Completed {
	t.Helper()
	s.Project = "shop"
	c, _, err := s.Evidence("red")
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// The digests are from the shell:
//
//	printf '' | sha256sum
//	printf 'pkg:npm/a@1.0.0\npkg:npm/b@2.0.0' | sha256sum
//	printf 'CVE-2099-1\tpkg:npm/a@1.0.0\treachable\nCVE-2099-2\tpkg:npm/b@2.0.0\tunknown' | sha256sum
//	python3 -m json.tool --compact --sort-keys bom.json | tr -d '\n' | sha256sum
const (
	emptyDigest   = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
	purlsDigest   = "d374e3194da13a6354160bee8c93a0e7fb0e44e74b651ff71180efb4938a85eb"
	resultsDigest = "5d03be71efb58d158db2e9e71de0f1764af7bc1dc57b64dee426774624e1cb94"
	bomDigest     = "7e3242c89e2e4b80e4ffccc6dff718ecf2be32bb57aeeaf4926f0581a12ca5ff"
)

func TestThePayload(t *testing.T) {
	head := `{"tenantId":"red","imageDigest":"sha256:` + bomDigest + `","project":"shop","scanId":"","severityCounts":null,` +
		`"componentPurls":{"total":4,"distinctPurls":2,"purlSetSha256":"` + purlsDigest + `","purls":["pkg:npm/a@1.0.0","pkg:npm/b@2.0.0"]},"reachabilityFindings":`
	for want, measured := range map[string][]scan.Reachability{
		`null,"canonicalBomSha256":"` + bomDigest:                                                               nil,
		`{"reachable":0,"unreachable":0,"unknown":0,"findingSetSha256":"` + emptyDigest + `","findings":[]}`:    {},
		`{"reachable":1,"unreachable":0,"unknown":1,"findingSetSha256":"` + resultsDigest + `","findings":[{"v`: results,
	} {
		if got := string(canonical.Encode(evidence(t, scan.Submission{SBOM: []byte(bom), Reachability: measured}))); !strings.HasPrefix(got, head+want) {
			t.Errorf("got\n%s, want\n%s…", got, head+want)
		}
	}
}

func TestSetDigestsIgnoreOrderAndRepeats(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		items := rapid.SliceOfDistinct(rapid.StringMatching(`pkg:[a-c]{1,3}`), rapid.ID).Draw(t, "items")
		shuffled := rapid.Permutation(slices.Concat(items, items[:len(items)/2])).Draw(t, "shuffled")
		if scan.SetDigest(items) != scan.SetDigest(shuffled) || scan.SetDigest(items) == scan.SetDigest(append(shuffled, "pkg:d")) {
			t.Fatal("the digest is not the set's")
		}
	})
}

func TestHowAnSBOMIsSavedDoesNotChangeItsDigest(t *testing.T) {
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(bom)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for _, saved := range []string{"\ufeff" + bom, strings.ReplaceAll(bom, "\n", "\r\n") + "\r\n", string(wide)} {
		if got := evidence(t, scan.Submission{SBOM: []byte(saved)}).CanonicalBOM; got != bomDigest {
			t.Errorf("%.20q has the digest %s", saved, got)
		}
	}
}

func TestConsumersRefuseWhatDoesNotAddUp(t *testing.T) {
	for name, damage := range map[string]func(*scan.Completed){
		"a purl less": func(c *scan.Completed) { c.Components.Purls = c.Components.Purls[1:] },
		"two purls as one": func(c *scan.Completed) {
			c.Components.Purls, c.Components.Distinct = []string{strings.Join(c.Components.Purls, "\n")}, 1
		},
		"a wrong count":  func(c *scan.Completed) { c.Components.Distinct++ },
		"another state":  func(c *scan.Completed) { c.Reachability.Findings[1].State = scan.Unreachable },
		"a wrong bucket": func(c *scan.Completed) { c.Reachability.Unknown, c.Reachability.Unreachable = 0, 1 },
	} {
		c := evidence(t, scan.Submission{SBOM: []byte(bom), Reachability: results})
		if err := c.Verify("red"); err != nil || !errors.Is(c.Verify("blue"), scan.ErrForeignTenant) {
			t.Fatal("only its own tenant must take an event:", err)
		}
		if damage(&c); !errors.Is(c.Verify("red"), scan.ErrMismatch) {
			t.Errorf("%s passes", name)
		}
	}
}

func TestContraryReachabilityIsRefused(t *testing.T) {
	contrary := append(slices.Clone(results), scan.Reachability{Vulnerability: "CVE-2099-1", Purl: "pkg:npm/a@1.0.0", State: scan.Unreachable})
	if _, err := scan.NewReachabilityFindings(contrary); err == nil || !strings.Contains(err.Error(), "both reachable and unreachable") {
		t.Error(err)
	}
}

func TestNames(t *testing.T) {
	tenant, err := scan.ParseTenant("  Red.> ")
	if err != nil || tenant != "red.>" || tenant.Stream() != "scanner.scans.tenant.7265642e3e" {
		t.Errorf("got %q, %v", tenant.Stream(), err)
	}
	digest := "sha256:" + strings.Repeat("ab", 32)
	if target, err := scan.ParseTarget("registry.example/shop@"+strings.ToUpper(digest), ""); err != nil || target.Image != digest {
		t.Errorf("got %+v, %v", target, err)
	}
	for _, bad := range [][2]string{{"", ""}, {digest, "shop"}, {"shop:latest", ""}, {digest[:40], ""}, {"", digest}, {"", "a\nb"}, {"", "/"}} {
		if target, err := scan.ParseTarget(bad[0], bad[1]); err == nil {
			t.Errorf("%q gives %+v", bad, target)
		}
	}
}
