package connector

import (
	"context"
	"errors"

	"github.com/vulnstream/vulnstream/projections/documents"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/formats"
)

// ErrPartFailed means that a part could not be read whole. The pass has the reason.
var ErrPartFailed = errors.New("a part failed")

// ErrNoRecords is the failure of a reading that found nothing of its source's.
var ErrNoRecords = errors.New("no record was found")

// Connector reads a feed. It never sees the database.
type Connector interface {
	// Sync reads the feed, one part after another. An error fails the pass; what
	// earlier parts stored is kept.
	Sync(ctx context.Context, to Sink) error
}

// Sink receives one pass. It serves one goroutine.
type Sink interface {
	// Part runs read, and then stores what it read. A part is the unit of
	// progress: a file, a year, a listing.
	//
	// If read returns an error or calls Fail, the records that it put still take
	// effect, but nothing is removed, its cursor stays where it was, and the pass
	// counts as failed. Part then returns ErrPartFailed, and the connector should
	// go on with any part that does not depend on this one. Any other error must
	// end the pass.
	Part(name string, read func(Part) error) error

	// Cursor returns what the named part last advanced to, however old, or "".
	Cursor(part string) (string, error)

	// Follows names all the families of scopes that the connector reads. Any
	// other that it has read before is going stale, and its coverage says so.
	Follows(families []string) error
}

// Part receives one part of a pass. It serves one goroutine.
type Part interface {
	// Cursor returns what this part last advanced to. It is "" at first, and
	// again whenever a full reconciliation is due: the part must then be read whole.
	Cursor() string
	// Advance sets the cursor. It is stored only after all of the part's data,
	// and only if the part ends well and none of its removals is withheld.
	Advance(cursor string)

	// Put takes one copy of a record. An error must end the part.
	Put(Copy) error
	// Lacks takes some entries of upstream's listing, and returns those that were
	// not last put with that very stamp. All of them count as present in this part.
	Lacks([]Entry) ([]Entry, error)
	// Remove reports that upstream has deleted an entry. The record that was last
	// put under its name goes, unless this part also puts or lists it.
	Remove(name string)

	// Within names the families of scopes whose listings the part reads. What it
	// meets of any other scope is only a sample, and never complete. A scope's
	// family is its name up to any colon or slash.
	Within(families ...string)

	// Fail reports something that could not be read, and lets the part go on.
	Fail(err error)
	// Complete declares that the records put or listed are all that their scopes
	// hold, so that the others are removed. A complete part with none fails.
	Complete()
}

// Repeatable is a Part that can tell when its input is as it last was. It serves
// a pass that has no other part, and uses no cursor, stamp or Within.
type Repeatable interface {
	Part
	// Repeat comes before any Put, and after any Complete. If the input was last read with
	// that digest, and reading it again could change no record, the part ends as that
	// reading would and must be given nothing. digest is called only if it could match.
	Repeat(input []string, digest func() canonical.Digest) (skipped int, repeated bool, err error)
	// Read ends a part that was not repeated, with the digest of the very bytes that
	// were read, or zero, and how many files were skipped.
	Read(content canonical.Digest, skipped int)
}

// Entry is a file of a feed.
type Entry struct {
	// Name is its path within the feed or on disk, which people will see. It
	// must never hold a credential.
	Name string
	// Stamp, in a feed that lists a file for each record, is any text that
	// changes when the file does. The hub remembers it for Lacks and Remove.
	Stamp string
}

// Copy is one copy of a record.
type Copy struct {
	Entry
	formats.Record
	// Current says that the live feed serves this copy now, so that it takes
	// effect even if upstream's time has gone backwards. A copy from an archive
	// that may be stale is not current.
	Current bool

	digest     canonical.Digest
	compressed []byte
}

// Prepare does now the hashing and compressing that Put would, for a reader
// that has time to spare. The document must not be changed afterwards.
func (c *Copy) Prepare() {
	c.digest, c.compressed = canonical.Sum(c.Document), documents.Compress(c.Document)
}
