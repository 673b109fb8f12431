// Package watched holds what the findings stage derives in the tenants' database: an index
// from products to the components that they bear on, and each component's findings.
package watched

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/pipeline/postgres"
	"github.com/vulnstream/vulnstream/projections/column"
	"github.com/vulnstream/vulnstream/schema/match"
	"github.com/vulnstream/vulnstream/schema/scan"
)

// Unindexed is the Matcher of an image whose components a restore has left out.
const Unindexed = 0

// Image is a target as the stage last indexed it.
type Image struct {
	ID     int64
	Tenant scan.Tenant
	scan.Target
	Partition  int
	Generation string
	Matcher    int
	// Policy is the revision of its last whole evaluation, or nil if its scan has had none.
	Policy *int64
	// Enclosed is set if what its components are within may matter.
	Enclosed bool
	// Cause is that of the whole evaluation that is due, if one is.
	Cause scan.Cause

	enclosures []byte
}

const imageColumns = `id, tenant, image, coalesce(nullif(target, image), ''), partition, generation, matcher, policy,
	enclosed OR provisional OR due_at IS NOT NULL, cause, enclosures`

func scanImage(row pgx.CollectableRow) (*Image, error) {
	var i Image
	err := row.Scan(&i.ID, &i.Tenant, &i.Image, &i.Project, &i.Partition, &i.Generation, &i.Matcher, &i.Policy,
		&i.Enclosed, column.JSON(&i.Cause), &i.enclosures)
	return &i, err
}

func one(images []*Image, err error) (*Image, error) {
	if len(images) == 0 {
		return nil, err
	}
	return images[0], err
}

// Find returns a target, or nil.
func Find(ctx context.Context, db postgres.DB, t scan.Tenant, target string) (*Image, error) {
	return one(postgres.Select(ctx, db, scanImage, `SELECT `+imageColumns+` FROM watched WHERE tenant = $1 AND target = $2`, t, target))
}

// Images returns those that have the ids.
func Images(ctx context.Context, db postgres.DB, ids []int64) ([]*Image, error) {
	return postgres.Select(ctx, db, scanImage, `
		SELECT `+imageColumns+` FROM unnest($1::bigint[]) wanted, LATERAL (SELECT * FROM watched WHERE id = wanted OFFSET 0) w ORDER BY id`, ids)
}

// NextDue returns the image whose whole evaluation comes next, or nil. New scans come first.
func NextDue(ctx context.Context, db postgres.DB, partitions []int) (*Image, error) {
	return one(postgres.Select(ctx, db, scanImage, `
		SELECT `+imageColumns+` FROM watched WHERE due_at <= now() AND partition = ANY ($1) ORDER BY policy IS NOT NULL, due_at LIMIT 1`, partitions))
}

// Name identifies a target.
type Name struct {
	Tenant scan.Tenant
	Target string
}

// Differing returns a tenant's targets whose current scan, or lack of one, is not what is indexed.
func Differing(ctx context.Context, db postgres.DB, t scan.Tenant) ([]Name, error) {
	return postgres.Select(ctx, db, pgx.RowToStructByPos[Name], `
		SELECT $1, target FROM (SELECT target, generation FROM scans WHERE tenant = $1 AND sbom IS NOT NULL) s
		FULL JOIN (SELECT target, generation FROM watched WHERE tenant = $1) w USING (target)
		WHERE s.generation IS DISTINCT FROM w.generation ORDER BY target`, t)
}

// ErrNewer means that a later program has indexed an image.
var ErrNewer = errors.New("the components were indexed by a newer matcher: upgrade this program")

// Outdated returns the targets that an older matcher indexed, or ErrNewer.
func Outdated(ctx context.Context, db postgres.DB, partitions []int) ([]Name, error) {
	var newer bool
	if err := db.QueryRow(ctx, `SELECT EXISTS (SELECT FROM watched WHERE matcher > $1)`, match.Version).Scan(&newer); err != nil {
		return nil, err
	} else if newer {
		return nil, ErrNewer
	}
	return postgres.Select(ctx, db, pgx.RowToStructByPos[Name], `
		SELECT tenant, target FROM watched WHERE partition = ANY ($1) AND matcher < $2 ORDER BY id`, partitions, match.Version)
}

// Forget deletes an image with its components. Its findings are the caller's to delete.
func (i *Image) Forget(ctx context.Context, tx pgx.Tx) error {
	_, err := tx.Exec(ctx, `WITH index AS (DELETE FROM components WHERE watched = $1) DELETE FROM watched WHERE id = $1`, i.ID)
	return err
}
