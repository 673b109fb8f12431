package archive_test

import (
	"io"
	"os"
	"syscall"
	"testing"

	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/stages/connector/archive"
)

// digestOfWalk reads only the start of each file, and then calls meanwhile.
func digestOfWalk(t *testing.T, meanwhile func(), paths ...string) (digest canonical.Digest) {
	for file, err := range (archive.Walker{Wants: isJSON, Digested: func(d canonical.Digest) { digest = d }}).Walk(t.Context(), paths) {
		if err == nil {
			_, _ = io.CopyN(io.Discard, file, 1)
			meanwhile()
		}
	}
	return digest
}

func digestOf(t *testing.T, paths ...string) canonical.Digest {
	return archive.Walker{Wants: isJSON}.Digest(t.Context(), paths)
}

// long ends in the given text, well past any buffer.
func long(end string) string { return "{" + string(make([]byte, 200<<10)) + end }

func TestADigestIsTheWalksAndMovesWithEveryChange(t *testing.T) {
	lay(t, member{"d/notes.txt", "unwanted"})
	seen := map[canonical.Digest]bool{{}: true}
	check := func(what string) {
		t.Helper()
		digest := digestOf(t, "d")
		if walked := digestOfWalk(t, func() {}, "d"); seen[digest] || walked != digest {
			t.Errorf("after %s: %s, seen before: %t; the walk's: %s", what, digest, seen[digest], walked)
		}
		seen[digest] = true
	}
	for _, end := range []string{"1", "2"} {
		inner := member{"x.json", long(end)}
		for _, file := range []member{
			{"d/a.json", long(end)}, {"d/b.zip", storedZipOf(inner)}, {"d/c.tar", tarOf(inner)}, {"d/e.tar.zst", zstdOf(tarOf(inner))},
			{"d/f.txt.gz", gzipOf(end)}, {"d/.hidden" + end, ""}, {"d/unwanted" + end, ""}, {"d/empty" + end + ".json", ""},
		} {
			write(file)
			check(file.name)
		}
	}
	must(0, os.Rename("d/a.json", "d/a2.json"))
	check("a new name")
	write(member{"d/notes.txt", zipOf(member{"x.json", "{}"})})
	check("an unwanted file has become an archive")
}

func TestNoDigestStandsForAFailureOrAPipe(t *testing.T) {
	lay(t, member{"a.json", "{}"}, member{"cut.json.gz", gzipOf(long(""))[:40]})
	check(syscall.Mkfifo("pipe", 0o600))
	for what, digest := range map[string]canonical.Digest{
		"a damaged file":             digestOfWalk(t, func() {}, "a.json", "cut.json.gz"),
		"a missing file":             digestOf(t, "a.json", "gone.json"),
		"a pipe that is not written": digestOf(t, "a.json", "pipe"),
	} {
		if !digest.IsZero() {
			t.Errorf("%s has a digest", what)
		}
	}
}

func TestAFileThatChangesUnderAWalkDoesNotLendItItsDigest(t *testing.T) {
	for name, pack := range map[string]func(string) string{
		"a.json": func(s string) string { return s },
		"a.zip":  func(s string) string { return storedZipOf(member{"x.json", s}) },
	} {
		lay(t, member{name, pack("[1]")})
		if walked := digestOfWalk(t, func() { write(member{name, pack("[2]")}) }, name); walked == digestOf(t, name) {
			t.Errorf("the walk of %s vouches for bytes that it did not read", name)
		}
	}
}
