package match_test

import (
	"context"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/vulnstream/vulnstream/schema/decimal"
	"github.com/vulnstream/vulnstream/schema/fact"
	"github.com/vulnstream/vulnstream/schema/match"
	"github.com/vulnstream/vulnstream/schema/platform"
	"github.com/vulnstream/vulnstream/schema/product"
	"github.com/vulnstream/vulnstream/schema/severity"
)

const (
	covers   = "related: [" + cve + "]"
	upstream = "upstream: [" + cve + "]"
	rhel7    = "Red Hat:enterprise_linux:7::server"
	rhel8    = "Red Hat:enterprise_linux:8::appstream"
	rhel9    = "Red Hat:enterprise_linux:9::baseos"
)

func TestDebian(t *testing.T) {
	expect(t, hub(t, osvRecord(cve, "",
		fixedIn("Debian:12", "expat", "2.5.0-1+deb12u1"), fixedIn("Debian:13", "expat", "2.6.2-2"),
		fixedIn("Debian:12", "perl", "5.36.0-7+deb12u1"), fixedIn("Debian:12", "zlib", "1:1.2.13-2"),
		entry("Debian:12", "linux", "introduced=0"), fixedIn("Alpine:v3.20", "curl", "0"),
	)), map[string]string{
		"pkg:deb/debian/expat@2.5.0-1+deb12u1?distro=debian-12":                "",
		"pkg:deb/debian/expat@2.5.0-1?distro=debian-12":                        "CVE>2.5.0-1+deb12u1",
		"pkg:deb/debian/expat@2.5.0-1+deb12u1":                                 "CVE>2.6.2-2",
		"pkg:deb/ubuntu/expat@2.5.0-1":                                         "",
		"pkg:deb/debian/perl-base@5.36.0-7?upstream=perl&distro=debian-12":     "CVE>5.36.0-7+deb12u1",
		"pkg:deb/debian/libx@9?upstream=perl%405.36.0-7&distro=debian-12":      "CVE>5.36.0-7+deb12u1",
		"pkg:deb/debian/perl@1?upstream=other&distro=debian-12":                "",
		"pkg:deb/debian/zlib@1.2.13-2?epoch=1&distro=debian-12":                "",
		"pkg:deb/debian/linux-libc-dev@6.1-1?upstream=linux&distro=debian-12":  "[CVE]",
		"pkg:deb/debian/linux-image-6.1@6.1-1?upstream=linux&distro=debian-12": "CVE",
		"pkg:apk/alpine/curl@8.0.0-r0?distro=3.20.1":                           "[CVE not_affected]",
	})
}

func TestErrataFoldAndYield(t *testing.T) {
	known := hub(t,
		osvRecord("DSA-1", "related: ["+cve+", CVE-2099-0002]", fixedIn("Debian:12", "a", "3")),
		osvRecord("DSA-2", "", fixedIn("Debian:12", "b", "3")),
		osvRecord("DEBIAN-"+cve, upstream, fixedIn("Debian:12", "a", "2")),
		osvRecord("USN-1", "upstream: [UBUNTU-"+cve+"]", fixedIn("Ubuntu:24.10", "a", "3")),
		osvRecord("UBUNTU-"+cve, upstream, fixedIn("Ubuntu:24.10", "a", "3")),
	)
	expect(t, known, map[string]string{
		"pkg:deb/debian/a@1?distro=debian-12":    "CVE>2, CVE-2099-0002>3",
		"pkg:deb/debian/a@2?distro=debian-12":    "CVE-2099-0002>3, [CVE not_affected]",
		"pkg:deb/debian/a@3?distro=debian-12":    "",
		"pkg:deb/debian/b@1?distro=debian-12":    "DSA-2>3",
		"pkg:deb/ubuntu/a@1?distro=ubuntu-24.10": "CVE>3",
	})
	if got := ask(t, known, "pkg:deb/debian/a@1?distro=debian-12")[0].Findings[0].Records; !slices.Equal(got, []string{"DEBIAN-" + cve, "DSA-1"}) {
		t.Errorf("records are %q", got)
	}
}

func TestUbuntuStreams(t *testing.T) {
	expect(t, hub(t, osvRecord("UBUNTU-"+cve, upstream,
		entry("Ubuntu:22.04:LTS", "a", "introduced=0"), fixedIn("Ubuntu:Pro:22.04:LTS", "a", "1-1+esm1"),
		fixedIn("Ubuntu:22.04:LTS", "openssl", "3-1.9"), fixedIn("Ubuntu:Pro:FIPS-updates:22.04:LTS", "openssl", "3-1.5+Fips2"),
		entry("Ubuntu:Pro:FIPS:22.04:LTS", "openssl", "introduced=0"),
		fixedIn("Debian:12", "fipscheck", "2"),
	)), map[string]string{
		"pkg:deb/ubuntu/a@1-1?distro=jammy":               "CVE>1-1+esm1 with Ubuntu Pro",
		"pkg:deb/ubuntu/a@1-1+esm1?distro=jammy":          "",
		"pkg:deb/ubuntu/openssl@3-1.6?distro=jammy":       "CVE>3-1.9",
		"pkg:deb/ubuntu/openssl@3-1.9?distro=jammy":       "",
		"pkg:deb/ubuntu/openssl@3-1.5+Fips1?distro=jammy": "CVE>3-1.5+Fips2",
		"pkg:deb/ubuntu/openssl@3-1.5+Fips2?distro=jammy": "",
		"pkg:deb/debian/fipscheck@1?distro=debian-12":     "CVE>2",
	})
}

func TestRPMEpochs(t *testing.T) {
	known := hub(t, osvRecord("RHSA-1", covers, fixedIn(rhel9, "openssl", "1:3.2.2-7.el9_6")))
	expect(t, known, map[string]string{
		"pkg:rpm/redhat/openssl@3.5.0-1.el9?epoch=1": "",
		"pkg:rpm/redhat/openssl@3.2.2-6.el9?epoch=1": "CVE>1:3.2.2-7.el9_6",
		"pkg:rpm/redhat/openssl@3.5.0-1.el9?epoch=0": "CVE>1:3.2.2-7.el9_6",
		"pkg:rpm/redhat/openssl@3.2.2-6.el9":         "CVE>1:3.2.2-7.el9_6",
		"pkg:rpm/rocky/openssl@3.2.2-6.el9?epoch=1":  "",
	})
	const unstated = "pkg:rpm/redhat/openssl@3.5.0-1.el9"
	if r := ask(t, known, unstated)[0]; verdicts(r) != "" || !noted(r, "without epochs") {
		t.Errorf("with no epoch in the request: %+v", r)
	}
	if r := ask(t, known, unstated, "pkg:rpm/redhat/gmp@6-1.el9?epoch=1")[0]; verdicts(r) == "" || noted(r, "without epochs") {
		t.Errorf("beside an RPM with an epoch: %+v", r)
	}
}

func TestRPMSourcesAndBinaries(t *testing.T) {
	expect(t, hub(t,
		osvRecord("RHSA-1", covers, fixedIn(rhel7, "perl", "4:5.16.3-294.el7_6"), fixedIn(rhel7, "perl-Pod-Escapes", "1:1.04-294.el7_6")),
		osvRecord("RLSA-1", covers, fixedIn("Rocky Linux:9", "perl", "4:5.32.1-481.el9")),
		osvRecord("ALSA-1", covers, fixedIn("AlmaLinux:9", "perl", "4:5.32.1-481.el9")),
	), map[string]string{
		"pkg:rpm/redhat/perl-Pod-Escapes@1.04-299.el7_9?epoch=1&upstream=perl-5.16.3-299.el7_9.src.rpm": "",
		"pkg:rpm/redhat/perl-Pod-Escapes@1.04-299.el7_9?epoch=1":                                        "",
		"pkg:rpm/redhat/perl-Pod-Escapes@1.04-293.el7?epoch=1&upstream=perl-5.16.3-293.el7.src.rpm":     "CVE>1:1.04-294.el7_6",
		"pkg:rpm/redhat/perl-Unlisted@9-293.el7?epoch=7&upstream=perl-5.16.3-293.el7.src.rpm":           "CVE>4:5.16.3-294.el7_6",

		"pkg:rpm/rocky/perl-B@1.80-481.el9?epoch=0&upstream=perl-5.32.1-481.el9.src.rpm": "",
		"pkg:rpm/rocky/perl-B@1.80-480.el9?epoch=0&upstream=perl-5.32.1-480.el9.src.rpm": "CVE>4:5.32.1-481.el9",
		"pkg:rpm/rocky/perl@5.32.1-480.el9?epoch=4":                                      "CVE>4:5.32.1-481.el9",
		"pkg:rpm/rocky/perl@1-1.el9?upstream=other-1-1.el9.src.rpm":                      "",
		"pkg:rpm/almalinux/perl@5.32.1-480.el9?epoch=4":                                  "CVE>4:5.32.1-481.el9",
		"pkg:rpm/almalinux/perl-B@1.80-480.el9?upstream=perl-5.32.1-480.el9.src.rpm":     "",
	})
}

func TestModuleStreams(t *testing.T) {
	const build = "-1.module+el8.3.0"
	expect(t, hub(t,
		osvRecord("RHSA-1", covers+"\nsummary: postgresql:9.6 update", fixedIn(rhel8, "postgresql", "0:9.6.20"+build)),
		osvRecord("RHSA-2", covers+"\nsummary: postgresql:12 update", fixedIn(rhel8, "postgresql", "0:12.5"+build), fixedIn(rhel8, "pgaudit", "0:1.4"+build)),
		osvRecord("RHSA-3", covers+"\nsummary: perl:5.26.3 update", fixedIn(rhel8, "perl", "0:5.26.3-420.el8")),
		osvRecord("RHSA-4", covers+"\nsummary: ruby update", fixedIn(rhel8, "ruby", "0:3.1.2"+build)),
	), map[string]string{
		"pkg:rpm/redhat/postgresql@9.6.22" + build + "?modularitylabel=postgresql:9.6:803:abc": "",
		"pkg:rpm/redhat/postgresql@9.6.19" + build + "?rpmmod=postgresql:9.6":                  "CVE>0:9.6.20" + build,
		"pkg:rpm/redhat/postgresql@9.6.22" + build:                                             "",
		"pkg:rpm/redhat/postgresql@12.1" + build:                                               "CVE>0:12.5" + build,
		"pkg:rpm/redhat/postgresql@12.1-1.el8":                                                 "",
		"pkg:rpm/redhat/pgaudit@1.3" + build:                                                   "CVE>0:1.4" + build + " conditional",
		"pkg:rpm/redhat/perl@5.26.3-419.el8":                                                   "CVE>0:5.26.3-420.el8",
		"pkg:rpm/redhat/perl@5.24.4" + build + "?rpmmod=perl:5.24":                             "",
		"pkg:rpm/redhat/ruby@2.5.9" + build + "?rpmmod=ruby:2.5":                               "CVE>0:3.1.2" + build + " conditional",
	})
}

func TestRedHatStreams(t *testing.T) {
	expect(t, hub(t,
		osvRecord("RHSA-1", covers, fixedIn(rhel9, "a", "0:2-5.el9_4"), fixedIn(rhel9, "b", "0:2-5.el9_4"), fixedIn(rhel9, "c", "0:2-5.el9_4")),
		osvRecord("RHSA-2", covers, fixedIn("Red Hat:rhel_eus:9.2::baseos", "a", "0:1-3.el9_2"), fixedIn("Red Hat:satellite:6.16::el9", "d", "0:2-1.el9sat")),
		osvRecord("RHSA-3", covers, fixedIn(rhel9, "c", "0:1-3.el9_3")),
	), map[string]string{
		"pkg:rpm/redhat/a@1-3.el9_2":                       "CVE>0:2-5.el9_4",
		"pkg:rpm/redhat/a@1-3.el9_2?distro=rhel-9.2+eus":   "",
		"pkg:rpm/redhat/a@1-2.el9_2?distro=rhel-9.2+eus":   "CVE>0:1-3.el9_2",
		"pkg:rpm/redhat/b@1-3.el9_2?distro=rhel-9.2+eus":   "CVE>0:2-5.el9_4",
		"pkg:rpm/redhat/a@1-3.el8":                         "",
		"pkg:rpm/redhat/c@1-3.el9_3":                       "",
		"pkg:rpm/redhat/c@1-1.el9":                         "CVE>0:2-5.el9_4",
		"pkg:rpm/redhat/d@1-1.el9":                         "",
		"pkg:rpm/redhat/d@1-1.el9?distro=rhel-9+satellite": "CVE>0:2-1.el9sat",
	})
}

func TestSUSE(t *testing.T) {
	const base, ltss = "SUSE:Linux Enterprise Module for Basesystem 15 SP4", "SUSE:Linux Enterprise Server 15 SP4-LTSS"
	expect(t, hub(t,
		osvRecord("SUSE-SU-1", covers, fixedIn(base, "a", "2-1")),
		osvRecord("SUSE-SU-2", covers, fixedIn(ltss, "a", "3-1"), fixedIn(ltss, "b", "3-1"), fixedIn("openSUSE:Leap 15.4", "c", "3-1")),
	), map[string]string{
		"pkg:rpm/sles/a@1-1?distro=sles-15.4":              "CVE>2-1",
		"pkg:rpm/sles/a@2-1?distro=sles-15.4":              "",
		"pkg:rpm/sles/a@2-1?distro=sles-15.4+ltss":         "CVE>3-1 with SUSE LTSS",
		"pkg:rpm/sles/b@2-1?distro=sles-15.4":              "CVE>3-1 with SUSE LTSS",
		"pkg:rpm/sles/b@2-1?distro=sles-15.5":              "",
		"pkg:rpm/sles/c@2-1?distro=sles-15.4":              "",
		"pkg:rpm/opensuse/c@2-1?distro=opensuse-leap-15.4": "CVE>3-1",
	})
}

func TestSeverityIsTheDistributionsFirst(t *testing.T) {
	const cvss = "{type: CVSS_V3, score: 'CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H'}"
	known := hub(t,
		osvRecord("UBUNTU-"+cve, upstream+"\nseverity: ["+cvss+", {type: Ubuntu, score: low}]", fixedIn("Ubuntu:24.10", "a", "2")),
		osvRecord("USN-1", upstream+"\nseverity: [{type: Ubuntu, score: high}]", fixedIn("Ubuntu:24.10", "a", "2")),
		osvRecord("ALSA-1", covers+"\nsummary: 'Important: a update'", fixedIn("AlmaLinux:9", "a", "2")),
		osvRecord("GHSA-a", "severity: ["+cvss+"]\ndatabase_specific: {severity: LOW}", fixedIn("npm", "a", "2")),
		osvRecord("MAL-1", "", entry("npm", "b", "introduced=0")),
		osvRecord("GO-1", "", fixedIn("Go", "a", "2")),
	)
	for purl, want := range map[string]severity.Level{
		"pkg:deb/ubuntu/a@1": severity.Low, "pkg:rpm/almalinux/a@1": severity.High,
		"pkg:npm/a@1": severity.Critical, "pkg:npm/b@1": severity.Critical, "pkg:golang/a@1": severity.Unknown,
	} {
		if got := ask(t, known, purl)[0].Findings[0].Severity; got.Level != want {
			t.Errorf("%s: got %+v, want %s", purl, got, want)
		}
	}
}

// narrowed leaves out all that a Narrower may.
type narrowed struct{ match.Knowledge }

func (n narrowed) StatementsFor(ctx context.Context, products []product.Key, releases []string) ([]fact.Statement, error) {
	all, err := n.Statements(ctx, products)
	return slices.DeleteFunc(slices.Clone(all), func(s fact.Statement) bool {
		install := platform.Install{Release: releases[slices.Index(products, s.Product)]}
		return platform.Platform{Release: s.Applicability.Platform.Release}.Reach(install) == platform.None
	}), err
}

func TestLeavingOutOtherReleasesChangesNoAnswer(t *testing.T) {
	known := hub(t,
		osvRecord("DEBIAN-"+cve, upstream, fixedIn("Debian:12", "a", "2"), fixedIn("Debian:13", "a", "3"), fixedIn("Debian:13", "b", "3")),
		osvRecord("DSA-1", covers, fixedIn("Debian:11", "a", "3"), fixedIn("Debian:12", "c", "3")),
	)
	component := rapid.Custom(func(t *rapid.T) match.Query {
		one := func(choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "part") }
		return match.Query{Purl: "pkg:deb/debian/" + one("a", "b", "c", "d") + one("@1", "@2") + "?arch=amd64" +
			one("", "&upstream=a", "&upstream=b") + one("", "&distro=debian-11", "&distro=debian-12", "&distro=debian-13")}
	})
	rapid.Check(t, func(t *rapid.T) {
		request := match.Request{
			Components: rapid.SliceOfN(component, 1, 4).Draw(t, "components"),
			Explain:    rapid.Bool().Draw(t, "explain"),
			Trust:      rapid.SampledFrom([]match.Trust{nil, nil, nil, {"debian": decimal.New(2, 0)}}).Draw(t, "trust"),
		}
		want, wantErr := match.Run(t.Context(), known, request)
		got, err := match.Run(t.Context(), narrowed{known}, request)
		if err != nil || wantErr != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v and %v, want %+v and %v", got, err, want, wantErr)
		}
	})
}
