package facts

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/pipeline/postgres"
	"github.com/vulnstream/vulnstream/projections/tallies"
)

// Changes collects the writes of one batch. The zero value is ready to use.
type Changes struct {
	deletedFrom []int64
	deleted     [][]byte
	inserted    postgres.Rows
	past        postgres.Rows
}

// Delete removes a stored row.
func (c *Changes) Delete(r *Row) {
	if n := len(c.deletedFrom); n == 0 || c.deletedFrom[n-1] != r.Record {
		c.deletedFrom = append(c.deletedFrom, r.Record)
	}
	c.deleted = append(c.deleted, r.ID[:])
}

// Insert adds a row, after all deletions.
func (c *Changes) Insert(r *Row) { r.appendTo(&c.inserted) }

// Archive adds a revision to the history.
func (c *Changes) Archive(p Past) { p.appendTo(&c.past).BigInt(p.Until).Bool(p.Tombstoned) }

// Write makes the changes.
func (c *Changes) Write(ctx context.Context, tx pgx.Tx) error {
	if len(c.deleted) > 0 {
		// An id names its record, so the two lists need not be paired.
		if _, err := tx.Exec(ctx, `
			DELETE FROM facts WHERE ctid = ANY (ARRAY(
			    SELECT f.ctid FROM unnest($1::bigint[]) wanted, LATERAL (SELECT ctid, id FROM facts WHERE record = wanted OFFSET 0) f
			    WHERE id = ANY ($2)))`, c.deletedFrom, c.deleted); err != nil {
			return err
		}
	}
	if err := c.inserted.CopyTo(ctx, tx.Conn(), `facts (`+Columns+`)`); err != nil {
		return err
	}
	if err := tallies.Add(ctx, tx, tallies.Counts{tallies.Facts: c.inserted.Len() - int64(len(c.deleted))}); err != nil {
		return err
	}
	return c.past.CopyTo(ctx, tx.Conn(), `fact_history (`+Columns+`, until, tombstoned)`)
}
