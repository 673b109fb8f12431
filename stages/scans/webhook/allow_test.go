package webhook

import (
	"errors"
	"net/netip"
	"net/url"
	"path"
	"strings"
	"testing"

	. "github.com/vulnstream/vulnstream/pipeline/pipelinetest"
)

func allow(tb testing.TB, prefixes ...string) AllowList {
	tb.Helper()
	list, err := ParseAllowList(prefixes)
	Must(tb, err)
	return list
}

func TestAURLIsComparedByItsParts(t *testing.T) {
	list := allow(t, "https://Hooks.example/teams/", "http://[0:0::1]:9000", "https://*.wild.example", "https://in.wild.example/a")
	for raw, want := range map[string]error{
		"https://hooks.example/teams":                                nil,
		"HTTPS://HOOKS.example:443/teams/a/?key=../x":                nil,
		"https://hooks.example/%74eams/a.b/c%20d":                    nil,
		"http://[::1]:9000":                                          nil,
		"https://a.b.wild.example/x":                                 nil,
		"https://hooks.example":                                      ErrNotAllowed,
		"https://hooks.example?/teams":                               ErrNotAllowed,
		"https://hooks.example/teamsters":                            ErrNotAllowed,
		"https://hooks.example/Teams":                                ErrNotAllowed,
		"https://hooks.example//teams":                               ErrNotAllowed,
		"http://hooks.example:443/teams":                             ErrNotAllowed,
		"https://hooks.example:8443/teams":                           ErrNotAllowed,
		"https://hooks.example.other.example/teams":                  ErrNotAllowed,
		"https://a.hooks.example/teams":                              ErrNotAllowed,
		"https://wild.example":                                       ErrNotAllowed,
		"https://notwild.example":                                    ErrNotAllowed,
		"https://hooks.example@other.example/teams":                  ErrBadURL,
		"https://user:hunter2@hooks.example/teams":                   ErrBadURL,
		`https://hooks.example\@other.example/teams`:                 ErrBadURL,
		"https://other.example#.wild.example":                        ErrBadURL,
		"https://hoo\u212as.example/teams":                           ErrBadURL,
		"https://hoo%E2%84%AAs.example/teams":                        ErrBadURL,
		"https://[fe80::1%25a.wild.example]":                         ErrBadURL,
		"https://*.wild.example":                                     ErrBadURL,
		"https://.wild.example":                                      ErrBadURL,
		"https://hooks.example:65979/teams":                          ErrBadURL,
		"https://hooks.example/teams/../admin":                       ErrBadURL,
		"https://hooks.example/teams/%2e%2E/admin":                   ErrBadURL,
		"https://hooks.example/teams/%252e%252e/admin":               ErrBadURL,
		"https://hooks.example/teams/..;x/admin":                     ErrBadURL,
		"https://hooks.example/teams/..%5cadmin":                     ErrBadURL,
		"https://hooks.example/teams%2Fa":                            ErrBadURL,
		"https://hooks.example/teams/a%0d%0a":                        ErrBadURL,
		"https://hooks.example/teams?a b":                            ErrBadURL,
		"ftp://hooks.example/teams":                                  ErrBadURL,
		"https:hooks.example/teams":                                  ErrBadURL,
		"":                                                           ErrBadURL,
		"https://a.wild.example/" + strings.Repeat("a", MaxURLBytes): ErrBadURL,
	} {
		if _, err := list.check(raw); !errors.Is(err, want) || err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.80q: got %v, want %v", raw, err, want)
		}
		if _, err := (AllowList{}).check(raw); err == nil {
			t.Errorf("an empty list allows %.80q", raw)
		}
	}
	for raw, want := range map[string]bool{"https://in.wild.example/a": false, "https://in.wild.example/b": true, "http://[::1]:9000": false} {
		if got, _ := list.check(raw); got != want {
			t.Errorf("%s: only public is %t", raw, got)
		}
	}
}

func TestAPrefixThatCouldMisleadIsRefused(t *testing.T) {
	for _, prefix := range []string{"hooks.example", "*", "https://*", "https://a*.example", "https://a.*.example", "https://a.example/*", "https://a.example/?x=1", "https://u:hunter2@a.example"} {
		if _, err := ParseAllowList([]string{prefix}); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", prefix, err)
		}
	}
}

func FuzzAnAllowedURLStaysUnderItsPrefix(f *testing.F) {
	for _, seed := range []string{"https://hooks.example/teams/a?b", "https://HOOKS.example:443/%74eams/", "https://hooks.example/teams/%2e./x", "https://a@hooks.example/teams"} {
		f.Add(seed)
	}
	list := allow(f, "https://hooks.example/teams")
	f.Fuzz(func(t *testing.T, raw string) {
		if _, err := list.check(raw); err != nil {
			return
		}
		u, err := url.Parse(raw)
		Must(t, err)
		sent, _, _ := strings.Cut(u.RequestURI(), "?")
		for range 2 {
			sent, err = url.PathUnescape(sent)
			Must(t, err)
		}
		if u.Scheme != "https" || u.User != nil || strings.Map(func(r rune) rune { return r | 0x20 }, u.Hostname()) != "hooks.example" ||
			!strings.HasPrefix(path.Clean(strings.ReplaceAll(sent, `\`, "/"))+"/", "/teams/") {
			t.Errorf("%q is allowed", raw)
		}
	})
}

// These addresses are only compared. Nothing is sent to them.
func TestWhichAddressesArePublic(t *testing.T) {
	for want, addresses := range map[bool]string{
		true: "11.0.0.1 172.32.0.1 100.128.0.1 2600::1 ::ffff:11.0.0.1 64:ff9b::11.0.0.1",
		false: "127.0.0.1 127.9.9.9 0.0.0.0 0.1.2.3 10.0.0.1 172.16.0.1 192.168.0.1 169.254.0.1 100.64.0.1 198.18.0.1 224.0.0.1 255.255.255.255 " +
			":: ::1 fe80::1 fd00::1 fec0::1 ff02::1 ::ffff:127.0.0.1 ::10.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 2002:a00:1:: 2001::1 2600::1%zone",
	} {
		for address := range strings.FieldsSeq(addresses) {
			if isPublic(netip.MustParseAddr(address)) != want {
				t.Errorf("%s: want %t", address, want)
			}
		}
	}
}
