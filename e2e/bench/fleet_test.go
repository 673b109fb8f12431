package bench_test

import (
	"archive/zip"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"testing"

	. "github.com/vulnstream/vulnstream/pipeline/pipelinetest"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/corpustest"
	"github.com/vulnstream/vulnstream/schema/scan"
)

const fleetComponents = 500

// tenantShares are the tenants' parts of the fleet, in hundredths.
var tenantShares = []int{50, 25, 12, 7, 4, 2}

// fleet is the images that are watched.
type fleet struct {
	// purls are real packages, the most popular first. That one is npm's, and in every image.
	purls []string
	// images has the places in purls of each image's components, and tenants each image's owner.
	images  [][]int32
	tenants []int
}

// newFleet takes its popular packages from real SBOMs, and its long tail from the versions that fixed real advisories.
func newFleet(b *testing.B, images int, seed uint64) *fleet {
	random, seen, f := rand.New(rand.NewPCG(seed, 0)), map[string]bool{}, &fleet{}
	for _, purls := range [][]string{shippedPurls(b), fixedPurls(b)} {
		random.Shuffle(len(purls), func(i, j int) { purls[i], purls[j] = purls[j], purls[i] })
		for _, purl := range purls {
			if !seen[purl] {
				seen[purl], f.purls = true, append(f.purls, purl)
			}
		}
	}
	top := slices.IndexFunc(f.purls, func(purl string) bool { return npmName(purl) != "" })
	f.purls[0], f.purls[top] = f.purls[top], f.purls[0]

	popularity := rand.NewZipf(random, 2, 150, uint64(len(f.purls)-1))
	for range images {
		has := map[int32]bool{0: true}
		for len(has) < fleetComponents {
			has[int32(popularity.Uint64())] = true
		}
		tenant := 0
		for lot := random.IntN(100); lot >= tenantShares[tenant]; tenant++ {
			lot -= tenantShares[tenant]
		}
		f.images, f.tenants = append(f.images, slices.Sorted(maps.Keys(has))), append(f.tenants, tenant)
	}
	return f
}

func shippedPurls(b *testing.B) (purls []string) {
	for _, name := range []string{
		"npm-juice-shop.cdx.json", "ubuntu-node-image.trivy.spdx.json", "pypi-jupyter-image.trivy.spdx.json",
		"go-proton-bridge.cdx.json", "maven-dropwizard.cdx.json", "gem-railsgoat.cdx.json",
	} {
		for _, q := range componentsOf(b, name) {
			kind, _, _ := strings.Cut(strings.TrimPrefix(q.Purl, "pkg:"), "/")
			if slices.Contains([]string{"npm", "pypi", "golang", "maven", "gem"}, kind) && strings.Contains(q.Purl, "@") {
				purls = append(purls, scan.Unqualified(q.Purl))
			}
		}
	}
	return purls
}

// fixedPurls has each package once, at the fix for its latest advisory. Older fixes would give an image a thousand findings.
func fixedPurls(b *testing.B) (purls []string) {
	type fix struct{ published, version string }
	latest := map[string]fix{}
	type record struct {
		Published string `json:"published"`
		Affected  []struct {
			Package struct {
				Purl string `json:"purl"`
			} `json:"package"`
			Ranges []struct {
				Type   string              `json:"type"`
				Events []map[string]string `json:"events"`
			} `json:"ranges"`
		} `json:"affected"`
	}
	for _, ecosystem := range []string{"npm", "PyPI", "Maven"} {
		archive, err := zip.OpenReader(corpustest.Path(b, "osv", ecosystem, "all.zip"))
		Must(b, err)
		for _, file := range archive.File {
			data, err := fs.ReadFile(archive, file.Name)
			Must(b, err)
			r, err := canonical.Decode[record](data)
			Must(b, err)
			for _, a := range r.Affected {
				for _, span := range a.Ranges {
					if n := len(span.Events); n > 0 && span.Events[n-1]["fixed"] != "" && span.Type != "GIT" && a.Package.Purl != "" {
						if name := scan.Unqualified(a.Package.Purl); r.Published >= latest[name].published {
							latest[name] = fix{r.Published, span.Events[n-1]["fixed"]}
						}
					}
				}
			}
		}
		Must(b, archive.Close())
	}
	for _, name := range slices.Sorted(maps.Keys(latest)) {
		purls = append(purls, name+"@"+url.QueryEscape(latest[name].version))
	}
	return purls
}

// npmName is empty for another ecosystem's package.
func npmName(purl string) string {
	if rest, ok := strings.CutPrefix(purl, "pkg:npm/"); ok {
		name, _ := url.PathUnescape(rest[:strings.LastIndexByte(rest, '@')])
		return name
	}
	return ""
}

func fleetDigest(image int) string { return canonical.Sum(fmt.Append(nil, "image ", image)).String() }

func (f *fleet) sbom(image int) []byte {
	out := fmt.Appendf(nil, `{"bomFormat":"CycloneDX","specVersion":"1.5","metadata":{"component":`+
		`{"type":"container","name":"image-%d","purl":"pkg:oci/image-%[1]d@%s"}},"components":[`, image, url.QueryEscape(fleetDigest(image)))
	for _, p := range f.images[image] {
		purl := f.purls[p]
		name, version, _ := strings.Cut(purl[strings.LastIndexByte(purl, '/')+1:], "@")
		out = fmt.Appendf(out, `{"type":"library","name":"%s","version":"%s","purl":"%s"},`, name, version, purl)
	}
	return append(out[:len(out)-1], "]}"...)
}

// exposure is where all versions of an npm package are.
type exposure struct {
	name string
	// copies counts each image's versions of it.
	copies map[int]int
}

// exposures returns so many, whose numbers of images rise by a constant factor from the rarest package's to all.
func (f *fleet) exposures(n int) []exposure {
	names, byName := make([]string, len(f.purls)), map[string]map[int]int{}
	for i, purl := range f.purls {
		names[i] = npmName(purl)
	}
	for image, components := range f.images {
		for _, p := range components {
			if name := names[p]; name != "" {
				if byName[name] == nil {
					byName[name] = map[int]int{}
				}
				byName[name][image]++
			}
		}
	}
	sorted := slices.Sorted(maps.Keys(byName))
	slices.SortStableFunc(sorted, func(a, b string) int { return len(byName[a]) - len(byName[b]) })
	rarest, chosen := float64(len(byName[sorted[0]])), make([]exposure, n)
	for i := range chosen {
		wanted := int(math.Round(rarest * math.Pow(float64(len(f.images))/rarest, float64(i)/float64(n-1))))
		name := sorted[slices.IndexFunc(sorted, func(name string) bool { return len(byName[name]) >= wanted })]
		chosen[i] = exposure{name, byName[name]}
	}
	return chosen
}
