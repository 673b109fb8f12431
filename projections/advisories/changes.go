package advisories

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/pipeline/postgres"
	"github.com/vulnstream/vulnstream/projections/column"
	"github.com/vulnstream/vulnstream/projections/tallies"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/coverage"
	"github.com/vulnstream/vulnstream/schema/event"
)

// Changes collects the writes of one batch. The zero value is ready to use.
type Changes struct {
	replaced       []int64
	rows           postgres.Rows
	past           postgres.Rows
	coverage       map[tally]int
	counts         tallies.Counts
	refusalsGoneOf []int64
	refusals       postgres.Rows
}

type tally struct {
	area      coverage.Area
	partition int
}

// Replace puts next in the place of old, whose Step is zero if there was no row.
func (c *Changes) Replace(old, next Row, partition int) {
	row := next.Record.Row
	if old.Step != (event.Step{}) {
		c.replaced = append(c.replaced, row)
	}
	c.add(&c.rows, next).BigInts(nameKeys(next.Names()))

	if c.coverage == nil {
		c.coverage, c.counts = map[tally]int{}, tallies.Counts{}
	}
	source := next.Record.Source
	if old.Step == (event.Step{}) {
		c.counts[tallies.Derived(source)]++
	}
	if had, has := !old.Document.IsZero(), !next.Document.IsZero(); has && !had {
		c.counts[tallies.InForce(source)]++
	} else if had && !has {
		c.counts[tallies.InForce(source)]--
	}
	for _, area := range old.Coverage {
		c.coverage[tally{area, partition}]--
	}
	for _, area := range next.Coverage {
		c.coverage[tally{area, partition}]++
	}
}

func (c *Changes) add(rows *postgres.Rows, r Row) *postgres.Rows {
	return rows.Row().BigInt(r.Record.Row).BigInt(r.Step.Observation).BigInt(r.Since).Int(r.Step.FormatVersion).
		Bytes(column.Bytes(r.Document)).Bytes(packAreas(r.Coverage)).Bytes(column.List(r.Exploits)).Bytes(packMetadata(&r.Advisory))
}

// Archive adds to the history a revision that the given observation ended.
func (c *Changes) Archive(r Row, until int64) { c.add(&c.past, r).BigInt(until) }

// ReplaceRefusals sets all of a record's refusals.
func (c *Changes) ReplaceRefusals(row int64, refusals []Refusal) {
	c.refusalsGoneOf = append(c.refusalsGoneOf, row)
	for _, r := range refusals {
		c.refusals.Row().BigInt(row).Bytes(r.Document[:]).Text(r.Statement, r.Reason)
	}
}

// Write makes the changes.
func (c *Changes) Write(ctx context.Context, tx pgx.Tx) error {
	var areas []string
	var partitions, deltas []int
	for t, delta := range c.coverage {
		if delta != 0 {
			areas, partitions, deltas = append(areas, string(canonical.Encode(t.area))), append(partitions, t.partition), append(deltas, delta)
		}
	}
	var b pgx.Batch
	b.Queue(`DELETE FROM advisories WHERE record = ANY ($1)`, c.replaced)
	b.Queue(`DELETE FROM refusals WHERE record = ANY ($1)`, c.refusalsGoneOf)
	b.Queue(`
		INSERT INTO coverage SELECT * FROM unnest($1::text[], $2::integer[], $3::integer[])
		ON CONFLICT (area, partition) DO UPDATE SET records = coverage.records + excluded.records`, areas, partitions, deltas)
	if err := tx.SendBatch(ctx, &b).Close(); err != nil {
		return err
	}
	if err := c.rows.CopyTo(ctx, tx.Conn(), `advisories (`+columns+`, names)`); err != nil {
		return err
	}
	if err := c.past.CopyTo(ctx, tx.Conn(), `advisory_history (`+columns+`, until)`); err != nil {
		return err
	}
	if err := tallies.Add(ctx, tx, c.counts); err != nil {
		return err
	}
	return c.refusals.CopyTo(ctx, tx.Conn(), `refusals (record, document, statement, reason)`)
}
