package tenants

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/pipeline/packed"
	"github.com/vulnstream/vulnstream/pipeline/postgres"
	"github.com/vulnstream/vulnstream/projections/column"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/scan"
)

// ErrNoScan means that the tenant has made no attempt on a target, or has deleted it.
var ErrNoScan = errors.New("there is no scan of that image or project")

// keptScans is how many of a project's earlier SBOMs keep their attempt and evidence.
const keptScans = 100

// Head names a target's current scan. It is zero if there is none.
type Head struct{ ScanID, Generation string }

// Lock makes the writers of one target take turns, so that its events are in the order of
// its changes. It returns the target's head, and the time at which the turn began.
func Lock(ctx context.Context, tx pgx.Tx, t scan.Tenant, target string) (h Head, now time.Time, err error) {
	if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtext($1), hashtext($2))`, t, target); err != nil {
		return h, now, err
	}
	err = tx.QueryRow(ctx, `
		SELECT coalesce(min(scan_id), ''), coalesce(min(generation), ''), clock_timestamp() FROM scans WHERE tenant = $1 AND target = $2 AND sbom IS NOT NULL`,
		t, target).Scan(&h.ScanID, &h.Generation, (*column.Time)(&now))
	return h, now, err
}

// Note stores an attempt as the latest on its digest, and keeps any evidence. The caller must hold the lock.
func Note(ctx context.Context, tx pgx.Tx, t scan.Tenant, a scan.Attempt) error {
	var b pgx.Batch
	b.Queue(`
		INSERT INTO scans (tenant, target, image, attempt, attempted_at, error) VALUES ($1, $2, $3, $4, $5, $6)
		ON CONFLICT (tenant, target, image) DO UPDATE SET attempt = $4, attempted_at = $5, error = $6`, t, a.Name(), a.Image, a.ScanID, a.At, a.Error)
	b.Queue(`
		DELETE FROM scans WHERE tenant = $1 AND target = $2 AND image IN (
		    SELECT image FROM scans WHERE tenant = $1 AND target = $2 AND sbom IS NULL ORDER BY attempted_at DESC OFFSET $3)`, t, a.Name(), keptScans)
	return tx.SendBatch(ctx, &b).Close()
}

// Promote makes a noted attempt its target's current scan. Evidence and SBOM are packed.
func Promote(ctx context.Context, tx pgx.Tx, c *scan.Completed, evidence, sbom []byte) error {
	var b pgx.Batch
	b.Queue(`UPDATE scans SET sbom = NULL WHERE tenant = $1 AND target = $2 AND sbom IS NOT NULL`, c.Tenant, c.Name())
	b.Queue(`
		UPDATE scans SET scan_id = $4, succeeded_at = $5, generation = $6, evidence = $7, sbom = $8 WHERE tenant = $1 AND target = $2 AND image = $3`,
		c.Tenant, c.Name(), c.Image, c.ScanID, c.Updated, c.Generation(), evidence, sbom)
	return tx.SendBatch(ctx, &b).Close()
}

// Current is the scan of a target that is to be watched.
type Current struct {
	scan.Completed
	SBOM []byte
}

// Load returns a target's current scan, or ErrNoScan.
func Load(ctx context.Context, db postgres.DB, t scan.Tenant, target string) (c Current, err error) {
	var evidence *scan.Completed
	err = db.QueryRow(ctx, `SELECT evidence, sbom FROM scans WHERE tenant = $1 AND target = $2 AND sbom IS NOT NULL`, t, target).
		Scan(evidenceColumn{&evidence}, &c.SBOM)
	if errors.Is(err, pgx.ErrNoRows) {
		return c, ErrNoScan
	} else if err != nil {
		return c, err
	}
	c.Completed = *evidence
	c.SBOM, err = packed.Unpack(c.SBOM)
	return c, err
}

// evidenceColumn leaves nil for NULL.
type evidenceColumn struct{ into **scan.Completed }

func (e evidenceColumn) ScanBytes(stored []byte) error {
	if stored == nil {
		return nil
	}
	data, err := packed.Unpack(stored)
	if err == nil {
		*e.into, err = canonical.Decode[*scan.Completed](data)
	}
	return err
}

// among selects the rows that a target names: a project's, or those that have a digest.
const among = `FROM scans WHERE tenant = $1 AND (target = nullif($2, '') OR image = nullif($3, ''))`

// Detail returns the latest attempt on a digest or a project and, apart from it, the latest evidence.
func Detail(ctx context.Context, db postgres.DB, t scan.Tenant, of scan.Target) (d scan.Detail, err error) {
	a := &d.LatestAttempt
	err = db.QueryRow(ctx, `
		SELECT attempt, image, coalesce(nullif(target, image), ''), error, attempted_at,
		       (SELECT evidence `+among+` AND evidence IS NOT NULL ORDER BY succeeded_at DESC LIMIT 1)
		`+among+` ORDER BY attempted_at DESC LIMIT 1`, t, of.Project, of.Image,
	).Scan(&a.ScanID, &a.Image, &a.Project, &a.Error, (*column.Time)(&a.At), evidenceColumn{&d.Evidence})
	if errors.Is(err, pgx.ErrNoRows) {
		return d, ErrNoScan
	}
	if a.State = scan.Succeeded; a.Error != "" {
		a.State = scan.Failed
	}
	return d, err
}

// Resolve returns the name of the watched target that a digest or a project stands
// for: the image itself, else the first project whose current SBOM has that digest.
func Resolve(ctx context.Context, db postgres.DB, t scan.Tenant, of scan.Target) (target string, err error) {
	err = db.QueryRow(ctx, `SELECT target `+among+` AND sbom IS NOT NULL ORDER BY target <> image, target LIMIT 1`, t, of.Project, of.Image).Scan(&target)
	if errors.Is(err, pgx.ErrNoRows) {
		err = ErrNoScan
	}
	return target, err
}

// Delete removes all of a target, and returns the digest of its current scan, if it had one. The caller must hold the lock.
func Delete(ctx context.Context, tx pgx.Tx, t scan.Tenant, target string) (current string, err error) {
	var rows int
	err = tx.QueryRow(ctx, `
		WITH gone AS (DELETE FROM scans WHERE tenant = $1 AND target = $2 RETURNING image, sbom IS NOT NULL AS current)
		SELECT count(*), coalesce(min(image) FILTER (WHERE current), '') FROM gone`, t, target).Scan(&rows, &current)
	if err == nil && rows == 0 {
		err = ErrNoScan
	}
	return current, err
}

// EachEvidence visits the evidence of a tenant's current scans, in the order of their targets' names and
// after the given one, until visit returns false. It reads a few at a time, since each may have megabytes.
func EachEvidence(ctx context.Context, db postgres.DB, t scan.Tenant, after string, visit func(*scan.Completed) bool) error {
	const few = 16
	for {
		stored, err := postgres.Select(ctx, db, pgx.RowTo[[]byte], `
			SELECT evidence FROM scans WHERE tenant = $1 AND target > $2 AND sbom IS NOT NULL ORDER BY target LIMIT $3`, t, after, few)
		if err != nil {
			return err
		}
		for _, evidence := range stored {
			var c *scan.Completed
			if err := (evidenceColumn{&c}).ScanBytes(evidence); err != nil || !visit(c) {
				return err
			}
			after = c.Name()
		}
		if len(stored) < few {
			return nil
		}
	}
}
