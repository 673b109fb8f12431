package column

// words are what facts say most often. Stored rows refer to them by place, so a
// new one goes at the end. The first 64 take one byte.
var words = [...]string{
	"affected", "not_affected", "fixed", "under_investigation", "unknown",
	"negligible", "low", "medium", "high", "critical", "database", "cvss", "distribution", "malware",
	"dpkg", "rpm", "apk", "semver", "maven", "pypi", "composer", "neutral", "git",
	"rpm-name", "rpm-module", "binary", "source", "subcomponent",
	"debian", "ubuntu", "redhat", "suse", "alpine", "almalinux", "github", "nvd",
	"debian:11", "debian:12", "debian:13", "debian:14", "ubuntu:20.04", "ubuntu:22.04", "ubuntu:24.04", "ubuntu:26.04",
	"rhel:7", "rhel:8", "rhel:9", "rhel:10", "almalinux:8", "almalinux:9", "almalinux:10",
	"vulnerable_code_not_present", "vulnerable_code_not_in_execute_path", "component_not_present",
	"appstream", "baseos", "crb", "debian:10", "debian:9", "debian:8", "rhel:6", "ubuntu:18.04", "ubuntu:16.04", "pro",
	"alpine:3.16", "alpine:3.17", "alpine:3.18", "alpine:3.19", "alpine:3.20", "alpine:3.21", "alpine:3.22", "alpine:3.23", "alpine:edge",
}

var placeOfWord = func() map[string]uint64 {
	places := make(map[string]uint64, len(words))
	for i, word := range words {
		places[word] = uint64(i)
	}
	return places
}()

// Word adds strings that are likely to be among the common words. Any other takes what Text would.
func (w Writer) Word(values ...string) Writer {
	for _, v := range values {
		if place, known := placeOfWord[v]; known {
			w = w.Uint(place<<1 | 1)
		} else {
			w = append(w.Count(len(v)<<1), v...)
		}
	}
	return w
}

// Word reads what Writer.Word added.
func (r *Reader) Word() string {
	switch n := r.Uint(); {
	case n&1 == 0:
		return r.take(n >> 1)
	case n>>1 < uint64(len(words)):
		return words[n>>1]
	}
	r.fail()
	return ""
}
