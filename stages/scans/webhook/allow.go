package webhook

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/vulnstream/vulnstream/schema/text"
)

// MaxURLBytes bounds a webhook's URL.
const MaxURLBytes = 2000

// The refusals of a URL. None repeats it, since it may hold a password.
var (
	ErrBadURL     = errors.New("the URL is refused")
	ErrNotAllowed = errors.New("the hub's operator has not allowed this URL: the scans role takes --allow-webhook PREFIX")
)

// place is a URL taken apart, so that two spellings of it compare equal.
type place struct {
	scheme, host string
	port         uint64
	// below is set if it stands for the names under host, and not for host itself.
	below    bool
	segments []string
}

var (
	defaultPorts = map[string]string{"http": "80", "https": "443"}
	hostName     = regexp.MustCompile(`^[\w-]+(\.[\w-]+)*\.?$`)
)

// parsePlace refuses whatever a resolver, a proxy or a server might read in another way than it does.
func parsePlace(raw string) (p place, err error) {
	if len(raw) > MaxURLBytes || strings.ContainsFunc(raw, func(r rune) bool { return r <= ' ' || r > '~' || r == '\\' || r == '#' }) {
		return p, fmt.Errorf("it must be at most %d bytes of ASCII, with no space, backslash or #", MaxURLBytes)
	}
	u, err := url.Parse(raw)
	switch {
	case err != nil || defaultPorts[u.Scheme] == "" || u.Host == "":
		return p, errors.New("it must be like https://hooks.example.com/path")
	case u.User != nil:
		return p, errors.New("it must have no user or password")
	}
	p.scheme = u.Scheme
	if p.port, err = strconv.ParseUint(cmp.Or(u.Port(), defaultPorts[u.Scheme]), 10, 16); err != nil || p.port == 0 {
		return p, errors.New("its port must be from 1 to 65535")
	}
	p.host, p.below = strings.CutPrefix(strings.ToLower(u.Hostname()), "*.")
	if ip, err := netip.ParseAddr(p.host); err == nil && ip.Zone() == "" && !p.below {
		p.host = ip.String()
	} else if !hostName.MatchString(strings.TrimPrefix(u.Hostname(), "*.")) { // as given, since other letters have a lower case in ASCII
		return p, errors.New("its host must be a name or an IP address")
	}
	p.segments, err = segmentsOf(u)
	return p, err
}

func segmentsOf(u *url.URL) ([]string, error) {
	segments := strings.Split(strings.TrimSuffix(u.Path, "/"), "/")[1:]
	// Some servers drop what follows a semicolon, trim spaces, or decode twice.
	if strings.Contains(strings.ToLower(u.RawPath), "%2f") || slices.ContainsFunc(segments, func(segment string) bool {
		name, _, _ := strings.Cut(segment, ";")
		return strings.ContainsAny(segment, `\%`) || !text.Plain(segment) || name != "" && strings.Trim(name, ". ") == ""
	}) {
		return nil, errors.New(`its path must have no . or .. segment, and no encoded /, \, % or control character`)
	}
	return segments, nil
}

func (p place) covers(target place) bool {
	sameHost := target.host == p.host
	if p.below {
		sameHost = strings.HasSuffix(target.host, "."+p.host)
	}
	return sameHost && p.scheme == target.scheme && p.port == target.port &&
		len(p.segments) <= len(target.segments) && slices.Equal(p.segments, target.segments[:len(p.segments)])
}

// AllowList is where the operator lets webhooks go. The zero value allows nothing.
type AllowList struct {
	given    []string
	prefixes []place
}

// ParseAllowList reads prefixes such as https://hooks.example.com/teams, or https://*.example.com.
func ParseAllowList(prefixes []string) (list AllowList, err error) {
	for i, prefix := range prefixes {
		if prefix = strings.TrimSpace(prefix); prefix == "" {
			continue
		}
		p, err := parsePlace(prefix)
		if err == nil && (strings.Contains(prefix, "?") || strings.Contains(strings.Join(p.segments, "/"), "*")) {
			err = errors.New("it must have no query, and no * in its path: a prefix allows all that is under it")
		}
		if err != nil {
			return AllowList{}, fmt.Errorf("prefix number %d is refused: %w", i+1, err)
		}
		list.given, list.prefixes = append(list.given, prefix), append(list.prefixes, p)
	}
	return list, nil
}

// check returns an error unless the URL is allowed. If only a wildcard allows it, the
// operator has not vouched for the name, and it must lead to a public address.
func (l AllowList) check(raw string) (onlyPublic bool, err error) {
	target, err := parsePlace(raw)
	if err == nil && target.below {
		err = errors.New("its host must have no *")
	}
	if err != nil {
		return false, fmt.Errorf("%w: %w", ErrBadURL, err)
	}
	err = ErrNotAllowed
	for _, prefix := range l.prefixes {
		if prefix.covers(target) {
			if err = nil; !prefix.below {
				return false, nil
			}
		}
	}
	return true, err
}
