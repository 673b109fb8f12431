// Package archive streams the files held in paths, folders and archives.
//
// It reads zip, tar, gzip, zstd, bzip2 and xz, nested in any order and
// recognised by content. Every end marker and checksum is verified, so a walk
// that reports no error has seen all that its inputs hold. A checksum follows
// the data that it covers, so the error may come after files that it concerns.
//
// Memory does not grow with an archive's size, beyond a zip's directory.
// Nothing is written to disk except a zip that arrives inside a stream.
package archive

import (
	"context"
	"io"
	"iter"

	"github.com/vulnstream/vulnstream/schema/canonical"
)

// File is one regular file, decompressed.
type File struct {
	// Name is the file's path, with "!" after each archive that encloses it, as
	// in "dir/all.zip!GHSA-x.json". Its own compression suffix is dropped:
	// "a.json.gz" is named "a.json".
	Name string

	// Reader is valid until the next iteration. It need not be read to its end.
	io.Reader
}

// Walker finds the files in paths. Its callbacks run on the goroutine that
// ranges over the walk or reads a File.
type Walker struct {
	// Wants chooses, by File.Name, which files inside folders and archives are
	// yielded; nil wants all. A plain file named directly is always yielded.
	Wants func(name string) bool

	// Skipped, if set, is told of each other regular file, except for macOS's
	// metadata and the contents of hidden folders on disk.
	Skipped func(name string)

	// Progress, if set, is told how many bytes of the input files have been
	// read. A pipe's bytes join total as they arrive.
	Progress func(done, total int64)

	// Digested, if set, is given a digest of the names and bytes that the walk read, at its end.
	// Walks with equal digests yield the same. It is zero after a failure, or if a path is a pipe.
	Digested func(canonical.Digest)

	// TempDir holds a zip that arrives inside a stream, as an unlinked file.
	// The default is os.TempDir.
	TempDir string
}

// Check returns a one-line error for the first path that is missing or
// unreadable. It takes nothing from a pipe.
func Check(paths []string) error {
	for _, path := range paths {
		if err := probe(path); err != nil {
			return diskError(path, err)
		}
	}
	return nil
}

// Walk yields the files in paths: a folder's in name order, an archive's in
// stored order. Links on disk are followed, and no file is read twice. Hidden
// files and folders are passed over, unless named in paths or ".well-known".
//
// Each failure is yielded once, as an *Error, and the walk goes on with the
// next part that can be read. That includes a failure which a File's reader
// has already returned, so a caller that overlooks it there still hears of it.
// When ctx ends, the last item is its cause.
func (w Walker) Walk(ctx context.Context, paths []string) iter.Seq2[File, error] {
	return func(yield func(File, error) bool) {
		run := &walk{Walker: w, ctx: ctx, yield: yield}
		if w.Digested != nil {
			run.ledger = newLedger()
			defer func() { w.Digested(run.digest()) }()
		}
		run.readAll(run.list(paths))
		if ctx.Err() != nil {
			run.emit(File{}, context.Cause(ctx))
		}
	}
}
