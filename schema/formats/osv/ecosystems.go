package osv

import (
	"errors"
	"iter"
	"strings"

	"github.com/vulnstream/vulnstream/schema/fact"
	"github.com/vulnstream/vulnstream/schema/platform"
	"github.com/vulnstream/vulnstream/schema/product"
	"github.com/vulnstream/vulnstream/schema/text"
	"github.com/vulnstream/vulnstream/schema/version"
)

// gitEcosystem is where osv.dev lists the records that name no package.
const gitEcosystem = "GIT"

// ecosystem is how one of OSV's ecosystems spells its packages.
type ecosystem struct {
	purlType, namespace string
	// scheme is set only where the purl type implies none.
	scheme version.Scheme
	// issuer is set for a distribution, and is shared by those that one team publishes.
	issuer string
	// platform reads the suffix. Without it, the suffix is a repository, or for
	// a distribution its release.
	platform func(suffix string) platform.Platform
	// rpmName says whether names are of source or binary RPMs, if all are of one kind.
	rpmName string
}

var ecosystems = map[string]ecosystem{
	"Bitnami":        {purlType: "bitnami"},
	"CRAN":           {purlType: "cran"},
	"crates.io":      {purlType: "cargo"},
	"GitHub Actions": {purlType: "github"},
	"Go":             {purlType: "golang"},
	"Hackage":        {purlType: "hackage"},
	"Hex":            {purlType: "hex"},
	"Julia":          {purlType: "julia"},
	"Maven":          {purlType: "maven"},
	"npm":            {purlType: "npm"},
	"NuGet":          {purlType: "nuget"},
	"opam":           {purlType: "opam"},
	"Packagist":      {purlType: "composer"},
	"Pub":            {purlType: "pub"},
	"PyPI":           {purlType: "pypi"},
	"RubyGems":       {purlType: "gem"},
	"SwiftURL":       {purlType: "swift"},
	"VSCode":         {purlType: "vscode-extension"},

	"Android": {purlType: "generic", namespace: "android", scheme: version.Neutral},
	"GHC":     {purlType: "generic", namespace: "ghc", scheme: version.Hackage},
	"Linux":   {purlType: "generic", namespace: "linux", scheme: version.Neutral},

	"Alpine":      {purlType: "apk", namespace: "alpine", issuer: "alpine"},
	"Chainguard":  {purlType: "apk", namespace: "chainguard", issuer: "chainguard"},
	"Wolfi":       {purlType: "apk", namespace: "wolfi", issuer: "chainguard"},
	"Debian":      {purlType: "deb", namespace: "debian", issuer: "debian"},
	"Ubuntu":      {purlType: "deb", namespace: "ubuntu", issuer: "ubuntu", platform: platform.Ubuntu},
	"AlmaLinux":   {purlType: "rpm", namespace: "almalinux", issuer: "almalinux", rpmName: fact.BinaryRPM},
	"Mageia":      {purlType: "rpm", namespace: "mageia", issuer: "mageia", rpmName: fact.SourceRPM},
	"openSUSE":    {purlType: "rpm", namespace: "opensuse", issuer: "suse", rpmName: fact.SourceRPM, platform: platform.OpenSUSE},
	"Red Hat":     {purlType: "rpm", namespace: "redhat", issuer: "redhat", platform: platform.RedHat},
	"Rocky Linux": {purlType: "rpm", namespace: "rocky", issuer: "rocky", rpmName: fact.SourceRPM},
	"SUSE":        {purlType: "rpm", namespace: "suse", issuer: "suse", rpmName: fact.SourceRPM, platform: platform.SUSE},
}

// lookupEcosystem finds an ecosystem by its name, in any case.
func lookupEcosystem(name string) (ecosystem, bool) {
	if e, ok := ecosystems[name]; ok {
		return e, true
	}
	for known, e := range ecosystems {
		if strings.EqualFold(known, name) {
			return e, true
		}
	}
	return ecosystem{}, false
}

func usableEcosystem(s string) bool { return s != "" && len(s) <= 256 && text.Plain(s) }

// severalFamilies reports whether the ecosystems are published in more than one feed.
func severalFamilies(names iter.Seq[string]) bool {
	first := ""
	for name := range names {
		if name = strings.TrimSpace(name); !usableEcosystem(name) || name == gitEcosystem {
			continue
		}
		family, _, _ := strings.Cut(name, ":")
		if e, _ := lookupEcosystem(family); e.issuer != "" {
			family = e.issuer
		}
		if first == "" {
			first = family
		} else if !strings.EqualFold(first, family) {
			return true
		}
	}
	return false
}

// target is the product and platform that an entry speaks of.
type target struct {
	ecosystem
	key   product.Key
	place platform.Platform
	// known is false for an ecosystem whose conventions are not known. Its
	// records are kept, but vouch for no coverage.
	known bool
}

// These take the name of a distribution's ecosystem.
var (
	distributionKeys = memo[product.Key]{compute: func(family, name string) (product.Key, error) {
		e, _ := lookupEcosystem(family)
		return product.NewKey(e.purlType, e.namespace+"/"+name, "")
	}}
	distributionPlatforms = memo[platform.Platform]{compute: func(family, suffix string) (platform.Platform, error) {
		e, _ := lookupEcosystem(family)
		if e.platform != nil {
			return e.platform(suffix), nil
		}
		return platform.Platform{Release: platform.Release(e.namespace, suffix)}, nil
	}}
)

// locate returns an entry's target. On an error, its product is Unknown.
func locate(e *entry) (target, error) {
	t := target{key: product.Unknown}
	full, name := strings.TrimSpace(e.Package.Ecosystem), strings.TrimSpace(e.Package.Name)
	family, suffix, _ := strings.Cut(full, ":")
	t.ecosystem, t.known = lookupEcosystem(family)
	var key product.Key
	var err error
	switch {
	case full == "" && e.Package.Purl != "":
		var c product.Component
		c, err = product.Parse(e.Package.Purl)
		key, t.place.Release = c.Key, c.Install.Release
	case full == gitEcosystem, full == "" && name == "":
		return t, nil
	case !usableEcosystem(full):
		err = errors.New("the package has no usable ecosystem")
	case name == "":
		err = errors.New("the package has no name")
	case !t.known:
		key, t.place.Release, err = foreignKey(family, suffix, name, e.Package.Purl)
	case t.issuer == "":
		key, err = product.NewKey(t.purlType, t.namespace+"/"+name, suffix)
	default:
		t.place, _ = distributionPlatforms.get(family, suffix)
		key, err = distributionKeys.get(family, name)
	}
	if err != nil {
		return target{key: product.Unknown}, err
	}
	if t.key = key; t.scheme == "" {
		t.scheme = key.Scheme()
	}
	return t, nil
}

// foreignKey names a package of an unknown ecosystem by its purl, unless that
// would pass it off as a known one's: a vendor's patched npm packages, say.
func foreignKey(family, suffix, name, purl string) (key product.Key, release string, err error) {
	if c, err := product.Parse(purl); err == nil {
		namespace := c.Key.Distribution()
		if _, taken := platform.Namespace(namespace); namespace != "" && !taken {
			return c.Key, platform.Release(namespace, suffix), nil
		}
		if c.Key.Scheme() == "" {
			return c.Key, "", nil
		}
	}
	key, err = product.NewKey("generic", "osv/"+strings.ToLower(family)+"/"+suffix+"/"+name, "")
	return key, "", err
}
