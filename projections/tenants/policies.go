package tenants

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/pipeline/postgres"
	"github.com/vulnstream/vulnstream/projections/column"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/scan"
)

// Policy is a tenant's, as it is stored.
type Policy = scan.SavedPolicy

// SavePolicy replaces a tenant's policy, and returns its revision, or 0 if it says what it said before.
func SavePolicy(ctx context.Context, tx pgx.Tx, t scan.Tenant, p scan.Policy, names []string) (revision int64, err error) {
	err = tx.QueryRow(ctx, `
		WITH saved AS (
		    INSERT INTO policies AS old VALUES ($1, 1, $2, coalesce($3, '{}'::text[])) ON CONFLICT (tenant)
		    DO UPDATE SET revision = old.revision + 1, body = excluded.body, names = excluded.names WHERE old.body <> excluded.body RETURNING revision)
		SELECT coalesce((SELECT revision FROM saved), 0)`, t, canonical.Encode(p), names).Scan(&revision)
	return revision, err
}

// Policies returns those of the tenants. One that has none is left out, and so gets the zero value.
func Policies(ctx context.Context, db postgres.DB, of ...scan.Tenant) (map[scan.Tenant]Policy, error) {
	type row struct {
		tenant scan.Tenant
		Policy
	}
	policies := map[scan.Tenant]Policy{}
	return policies, postgres.Each(ctx, db, func(from pgx.CollectableRow) (r row, err error) {
		err = from.Scan(&r.tenant, &r.Revision, column.JSON(&r.Policy.Policy))
		return r, err
	}, func(r row) error {
		policies[r.tenant] = r.Policy
		return nil
	}, `SELECT tenant, revision, body FROM policies WHERE tenant = ANY ($1)`, of)
}
