// Package claims holds what passes between normalize and fact-write outside
// their events: how far each record was normalized, and oversized claim sets.
package claims

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/pipeline/packed"
	"github.com/vulnstream/vulnstream/pipeline/postgres"
	"github.com/vulnstream/vulnstream/schema/event"
)

// Steps holds the last step of each record, by row.
type Steps map[int64]event.Step

// LoadSteps returns how far the records have been normalized.
func LoadSteps(ctx context.Context, db postgres.DB, rows []int64) (Steps, error) {
	type stored struct {
		Row int64
		event.Step
	}
	steps := make(Steps, len(rows))
	return steps, postgres.Each(ctx, db, pgx.RowToStructByPos[stored], func(s stored) error {
		steps[s.Row] = s.Step
		return nil
	}, `SELECT n.* FROM unnest($1::bigint[]) wanted, LATERAL (SELECT * FROM normalized WHERE record = wanted OFFSET 0) n`, rows)
}

// Save stores the steps.
func (s Steps) Save(ctx context.Context, tx pgx.Tx) error {
	var rows, observations []int64
	var versions []int
	for row, step := range s {
		rows, observations, versions = append(rows, row), append(observations, step.Observation), append(versions, step.FormatVersion)
	}
	_, err := tx.Exec(ctx, `
		INSERT INTO normalized SELECT * FROM unnest($1::bigint[], $2::bigint[], $3::integer[])
		ON CONFLICT (record) DO UPDATE SET observation = excluded.observation, format_version = excluded.format_version`,
		rows, observations, versions)
	return err
}

// inlineBytes is the compressed size above which claims wait in the database.
const inlineBytes = 384 << 10

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// Parcel is the claims of a group of records, packed to travel.
type Parcel struct {
	// Data is the group's event.
	Data event.Normalizations
	// Size is about the claims' length as JSON.
	Size int
	// deposit is the claims, if they do not fit in Data.
	deposit []byte
}

// Pack returns the parcel of some records of one partition.
func Pack(group []event.Normalized) Parcel {
	all := make([]*event.Claims, len(group))
	group = slices.Clone(group)
	for i := range group {
		all[i], group[i].Claims = group[i].Claims, nil
	}
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	encoded, weight := encode((*buffer)[:0], all)
	*buffer = encoded
	p := Parcel{Data: event.Normalizations{Records: group, Claims: packed.Pack(encoded)}, Size: weight}
	if len(p.Data.Claims) > inlineBytes {
		p.deposit, p.Data.Claims = p.Data.Claims, nil
	}
	return p
}

// Deposit stores the claims, if their event lacks them, until they are discarded.
func (p Parcel) Deposit(ctx context.Context, tx pgx.Tx) (err error) {
	if first := p.Data.Records[0]; p.deposit != nil {
		_, err = tx.Exec(ctx, `INSERT INTO claim_sets VALUES ($1, $2, $3)`, first.Observation, first.FormatVersion, p.deposit)
	}
	return err
}

// Unpack gives each record of a group its claims.
func Unpack(ctx context.Context, db postgres.DB, group event.Normalizations) (err error) {
	first, body := group.Records[0], group.Claims
	if body == nil {
		err = db.QueryRow(ctx, `SELECT body FROM claim_sets WHERE observation = $1 AND format_version = $2`,
			first.Observation, first.FormatVersion).Scan(&body)
	}
	if err == nil {
		buffer := buffers.Get().(*[]byte)
		defer buffers.Put(buffer) // decode copies it
		*buffer, err = packed.AppendUnpacked((*buffer)[:0], body)
		body = *buffer
	}
	var all []*event.Claims
	if err == nil {
		all, err = decode(body)
	}
	if err == nil && len(all) != len(group.Records) {
		err = fmt.Errorf("there are %d claim sets for %d records", len(all), len(group.Records))
	}
	if err != nil {
		return fmt.Errorf("unpack the claims of %s: %w", first.Record, err)
	}
	for i := range group.Records {
		group.Records[i].Claims = all[i]
	}
	return nil
}

// Discard deletes the claims that a group's event lacks, if any.
func Discard(ctx context.Context, tx pgx.Tx, group event.Normalizations) (err error) {
	if first := group.Records[0]; group.Claims == nil {
		_, err = tx.Exec(ctx, `DELETE FROM claim_sets WHERE observation = $1 AND format_version = $2`, first.Observation, first.FormatVersion)
	}
	return err
}
