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

func (d stored) original() ([]byte, error) {
	original, err := packed.Unpack(d.Body)
	if err != nil {
		return nil, fmt.Errorf("document %s is damaged: %w", canonical.Digest(d.Digest), err)
	}
	return original, nil
}

// ErrMissing means that no document has a digest.
var ErrMissing = errors.New("is missing")

// Load returns the original bytes of every one of the documents.
func Load(ctx context.Context, db postgres.DB, digests ...canonical.Digest) (Set, error) {
	set := make(Set, len(digests))
	err := postgres.Each(ctx, db, pgx.RowToStructByPos[stored], func(d stored) (err error) {
		set[canonical.Digest(d.Digest)], err = d.original()
		return err
	}, `SELECT digest, body FROM unnest($1::bytea[]) d, LATERAL (SELECT * FROM documents WHERE digest = d OFFSET 0) found`,
		column.Digests(digests))
	if err != nil {
		return nil, err
	}
	for _, digest := range digests {
		if _, ok := set[digest]; !ok {
			return nil, fmt.Errorf("document %s %w", digest, ErrMissing)
		}
	}
	return set, nil
}

func scanDigest(row pgx.CollectableRow) (d canonical.Digest, err error) {
	err = row.Scan((*column.Digest)(&d))
	return d, err
}
