package tables

import (
	"context"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/pipeline/postgres"
	"github.com/vulnstream/vulnstream/projections/tenants"
	"github.com/vulnstream/vulnstream/projections/watched"
	"github.com/vulnstream/vulnstream/schema/scan"
)

// ScansKept lists the tables of the tenants' database that are backed up, in the order in
// which writers lock them. Every other is in ScansDerived or ScansTransient.
var ScansKept = []Table{
	{Name: "tokens", grants: tokenGrants},
	{Name: "tenants"},
	{Name: "scans"},
	{Name: "policies"},
	{Name: "webhooks"},
	// Findings could be derived again, but neither their keys nor what has been announced of them.
	{Name: "readers"},
	{Name: "watched"},
	{Name: "findings"},
	// The feeds hold events that are yet to be delivered.
	{Name: "checkpoints"},
	{Name: "outbox"},
	{Name: "horizons"},
	{Name: "streams"},
}

// ScansDerived lists the tables that the findings stage fills again from the stored SBOMs.
var ScansDerived = []string{"components", "rechecks"}

// ScansTransient lists the tables of the tenants' database that a restore leaves as they are.
var ScansTransient = []string{
	"scans_migrations", "pipeline_migrations", "budgets", "disk_reserve", "reservations", "consumers", "workers", "leases",
	"webhook_prefixes", // the scans role's settings
}

// ReplaceScans puts what load adds in place of the tenants' data. Until tx commits, writers wait
// and readers get their old answers. The caller must have revoked every lease.
func ReplaceScans(ctx context.Context, tx pgx.Tx, sequences map[string]int64, load func() error) error {
	b := &pgx.Batch{}
	for _, t := range ScansKept {
		b.Queue(`LOCK TABLE ` + t.Name + ` IN EXCLUSIVE MODE`)
	}
	queueDeletes(b, ScansKept)
	b.Queue(`ALTER TABLE outbox DISABLE TRIGGER number_at_commit`) // the events have their positions and times
	if err := tx.SendBatch(ctx, b).Close(); err != nil {
		return err
	}
	if err := load(); err != nil {
		return err
	}

	b = &pgx.Batch{}
	b.Queue(`ALTER TABLE outbox ENABLE TRIGGER number_at_commit`)
	// Outside readers may be ahead of the backup, so each feed gets a new epoch. Those whose
	// cursors were restored with the feed are not, and go on from where they were.
	b.Queue(`
		WITH renewed AS (UPDATE streams SET epoch = DEFAULT RETURNING name, epoch)
		UPDATE checkpoints c SET epoch = renewed.epoch FROM renewed JOIN streams was USING (name) WHERE c.stream = name AND c.epoch = was.epoch`)
	b.Queue(`TRUNCATE ` + strings.Join(ScansDerived, ", "))
	b.Queue(`UPDATE watched SET matcher = $1, due_at = least(due_at, now())`, watched.Unindexed)
	queueSequences(b, sequences)
	b.Queue(`ANALYZE scans, watched, findings, outbox`)
	if err := tx.SendBatch(ctx, b).Close(); err != nil {
		return err
	}
	return ensureHolders(ctx, tx)
}

// ensureHolders gives an empty feed to each tenant whose token is newer than the backup.
func ensureHolders(ctx context.Context, tx pgx.Tx) error {
	lacking, err := postgres.Select(ctx, tx, pgx.RowTo[scan.Tenant], `SELECT tenant COLLATE "C" FROM tokens EXCEPT SELECT id FROM tenants`)
	for i := 0; i < len(lacking) && err == nil; i++ {
		err = tenants.Ensure(ctx, tx, lacking[i])
	}
	return err
}
