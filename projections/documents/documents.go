// Package documents holds the source of truth: original documents, the records
// that they are revisions of, observations and generations.
package documents

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/vulnstream/vulnstream/pipeline/packed"
	"github.com/vulnstream/vulnstream/pipeline/postgres"
	"github.com/vulnstream/vulnstream/projections/column"
	"github.com/vulnstream/vulnstream/schema/canonical"
)

// Set holds original bytes by their digest.
type Set map[canonical.Digest][]byte

// Packed is the part of a Set that the database lacks, ready to be stored.
type Packed struct {
	rows postgres.Rows
	// Len is the number of documents, and Bytes their compressed size.
	Len, Bytes int
}

// Pack compresses the documents that are not stored yet.
func (s Set) Pack(ctx context.Context, db postgres.DB) (*Packed, error) {
	return s.PackRest(ctx, db, nil)
}

// Compressed holds documents as they are stored, by their digest.
type Compressed map[canonical.Digest][]byte

// Compress returns a document as it is stored.
func Compress(document []byte) []byte { return packed.Pack(document) }

// PackRest is Pack for a set of which some are compressed already.
func (s Set) PackRest(ctx context.Context, db postgres.DB, ready Compressed) (*Packed, error) {
	// One order for all writers, who could otherwise deadlock on shared documents.
	missing, err := postgres.Select(ctx, db, scanDigest, `
		SELECT d FROM unnest($1::bytea[]) d WHERE NOT EXISTS (SELECT FROM documents WHERE digest = d OFFSET 0) ORDER BY d`,
		column.Digests(slices.Collect(maps.Keys(s))))
	p := &Packed{Len: len(missing)}
	for _, digest := range missing {
		body := ready[digest]
		if body == nil {
			body = Compress(s[digest])
		}
		p.rows.Row().Bytes(digest[:]).Int(len(s[digest])).Bytes(body)
		p.Bytes += len(body)
	}
	return p, err
}

// ErrRaced means that another writer has stored one of the documents since they were packed.
var ErrRaced = errors.New("a document was stored meanwhile")

// Store writes the documents. After ErrRaced, pack them again.
func (p *Packed) Store(ctx context.Context, tx pgx.Tx) error {
	const uniqueViolation = "23505"
	err := p.rows.CopyTo(ctx, tx.Conn(), `documents (digest, size, body)`)
	if cause, ok := errors.AsType[*pgconn.PgError](err); ok && cause.Code == uniqueViolation {
		return ErrRaced
	}
	return err
}

type stored struct {
	Digest column.Digest
	Body   []byte
}

// original appends the document's bytes to the buffer.
func (d stored) original(buffer []byte) ([]byte, error) {
	original, err := packed.AppendUnpacked(buffer, d.Body)
	if err != nil {
		return nil, fmt.Errorf("document %s is damaged: %w", canonical.Digest(d.Digest), err)
	}
	return original, nil
}

// ErrMissing means that no document has a digest.
var ErrMissing = errors.New("is missing")

// Load returns the original bytes of every one of the documents.
func Load(ctx context.Context, db postgres.DB, digests ...canonical.Digest) (Set, error) {
	shelf, err := Fetch(ctx, db, digests...)
	set := make(Set, len(shelf))
	for digest := range shelf {
		if set[digest], err = shelf.Open(nil, digest); err != nil {
			return nil, err
		}
	}
	return set, err
}

// Shelf holds documents as they are stored, at about a fifth of their size.
type Shelf map[canonical.Digest][]byte

// Fetch is Load without the unpacking.
func Fetch(ctx context.Context, db postgres.DB, digests ...canonical.Digest) (Shelf, error) {
	shelf := make(Shelf, len(digests))
	err := postgres.Each(ctx, db, pgx.RowToStructByPos[stored], func(d stored) error {
		shelf[canonical.Digest(d.Digest)] = d.Body
		return nil
	}, `SELECT digest, body FROM unnest($1::bytea[]) d, LATERAL (SELECT * FROM documents WHERE digest = d OFFSET 0) found`,
		column.Digests(digests))
	if err != nil {
		return nil, err
	}
	for _, digest := range digests {
		if _, ok := shelf[digest]; !ok {
			return nil, fmt.Errorf("document %s %w", digest, ErrMissing)
		}
	}
	return shelf, nil
}

// Open appends the original bytes of a document on the shelf to the buffer.
func (s Shelf) Open(buffer []byte, digest canonical.Digest) ([]byte, error) {
	return stored{column.Digest(digest), s[digest]}.original(buffer)
}

func scanDigest(row pgx.CollectableRow) (d canonical.Digest, err error) {
	err = row.Scan((*column.Digest)(&d))
	return d, err
}
