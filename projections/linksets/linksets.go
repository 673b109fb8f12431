// Package linksets holds the summary of each vulnerability and product.
package linksets

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/pipeline/postgres"
	"github.com/vulnstream/vulnstream/projections/column"
	"github.com/vulnstream/vulnstream/projections/tallies"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/fact"
)

// Load returns the linksets that have the given issue digests.
func Load(ctx context.Context, db postgres.DB, keys []canonical.Digest) ([]Row, error) {
	keys = slices.SortedFunc(slices.Values(keys), canonical.Digest.Compare) // the index is then read from left to right
	slots := make([]int64, len(keys))
	for i, key := range keys {
		slots[i] = slot(key)
	}
	found, err := postgres.Select(ctx, db, scan, `
		SELECT `+columns+` FROM unnest($1::bigint[]) wanted, LATERAL (SELECT * FROM linksets WHERE issue = wanted OFFSET 0) l`,
		slices.Compact(slots))
	return slices.DeleteFunc(found, func(r Row) bool {
		_, wanted := slices.BinarySearchFunc(keys, r.Digest(), canonical.Digest.Compare)
		return !wanted
	}), err
}

// Each visits all linksets in order of issue key, as far as its first eight bytes tell.
func Each(ctx context.Context, db postgres.DB, visit func(Row) error) error {
	// Without the sum the index would be walked, and the table read at random.
	return postgres.Each(ctx, db, scan, visit, `SELECT `+columns+` FROM linksets ORDER BY issue + 0, vulnerability, product`)
}

// Changes collects the writes of one batch. The zero value is ready to use.
type Changes struct {
	deleted struct {
		slots                     []int64
		vulnerabilities, products []string
	}
	inserted postgres.Rows
	scratch  [1 << 10]byte
}

// Delete removes the stored linkset of an issue, which has the given digest.
func (c *Changes) Delete(key canonical.Digest, issue fact.Issue) {
	d := &c.deleted
	d.slots, d.vulnerabilities, d.products = append(d.slots, slot(key)), append(d.vulnerabilities, issue.Vulnerability), append(d.products, string(issue.Product))
}

// Insert adds a linkset under its issue's digest, after all deletions.
func (c *Changes) Insert(key canonical.Digest, r *Row) {
	r.appendTo(&c.inserted, key, column.Writer(c.scratch[:0]))
}

// Write makes the changes.
func (c *Changes) Write(ctx context.Context, tx pgx.Tx) error {
	if d := c.deleted; len(d.slots) > 0 {
		if _, err := tx.Exec(ctx, `
			DELETE FROM linksets WHERE ctid = ANY (ARRAY(
			    SELECT l.ctid FROM unnest($1::bigint[], $2::text[], $3::text[]) AS wanted (i, v, p),
			           LATERAL (SELECT ctid FROM linksets WHERE issue = i AND vulnerability = v AND product = p OFFSET 0) l))`,
			d.slots, d.vulnerabilities, d.products); err != nil {
			return err
		}
	}
	if err := tallies.Add(ctx, tx, tallies.Counts{tallies.Linksets: c.inserted.Len() - int64(len(c.deleted.slots))}); err != nil {
		return err
	}
	return c.inserted.CopyTo(ctx, tx.Conn(), `linksets (issue, `+columns+`)`)
}
