package recovery

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/ops/internal/app"
	"github.com/vulnstream/vulnstream/ops/internal/bundle"
	"github.com/vulnstream/vulnstream/pipeline/lease"
	"github.com/vulnstream/vulnstream/pipeline/postgres"
	"github.com/vulnstream/vulnstream/projections/tables"
	"github.com/vulnstream/vulnstream/projections/tenants"
)

// dumpScans adds the tenants' database to the dumps, if it has a tenant.
func dumpScans(ctx context.Context, hub *app.Hub, w *bundle.Writer, dumps map[string]databaseDump) error {
	if found, err := hub.HasTenants(ctx); err != nil || !found {
		return err
	}
	return postgres.Snapshot(ctx, hub.Scans, func(tx pgx.Tx) (err error) {
		dumps[scansDatabase], err = dumpTables(ctx, tx, scansDatabase, time.Now().UTC(), w)
		return err
	})
}

// ScansOutcome is what a restore did with the tenants' database. It is empty if neither side has a tenant.
type ScansOutcome string

// The outcomes.
const (
	ScansRestored ScansOutcome = "restored"
	// ScansSkipped: the backup's were left out, on request.
	ScansSkipped ScansOutcome = "skipped"
	// ScansKept: the backup has none, so the hub keeps its own.
	ScansKept ScansOutcome = "kept"
)

// planScans decides what becomes of the tenants' data, or refuses, before anything is loaded.
func planScans(ctx context.Context, hub *app.Hub, backup Backup, options RestoreOptions) (ScansOutcome, error) {
	switch {
	case backup.Scans != nil && options.WithoutScans:
		return ScansSkipped, nil
	case options.WithoutScans:
		return "", nil
	case backup.Scans == nil:
		if found, err := hub.HasTenants(ctx); err != nil || !found {
			return "", err
		}
		return ScansKept, nil
	case !hub.HasScans():
		return "", errors.New("the backup holds tenants' scans, and this hub has no database for them: give --scans-postgres-url, or --without-scans to leave them out")
	}
	if err := hub.OpenScans(ctx); err != nil {
		return "", err
	}
	return ScansRestored, mayRestoreScans(ctx, hub.Scans, options.Replace)
}

func mayRestoreScans(ctx context.Context, db postgres.DB, replace bool) error {
	found, err := tenants.Any(ctx, db)
	if err == nil && found && !replace {
		err = errors.New("the tenants' database is not empty: add --replace to give up what it holds or to repeat a restore that was interrupted, or --without-scans to keep it")
	}
	return err
}

// restoreScans replaces the tenants' data in one transaction, which fences out every worker of the scans role.
func (b CheckedBackup) restoreScans(ctx context.Context, hub *app.Hub, replace bool) error {
	err := pgx.BeginFunc(ctx, hub.Scans, func(tx pgx.Tx) error {
		if err := lease.RevokeOthers(ctx, tx, app.RebuildJob); err != nil {
			return err
		}
		if err := mayRestoreScans(ctx, tx, replace); err != nil {
			return err
		}
		sequences := b.reader.Content.Databases[scansDatabase].Sequences
		return tables.ReplaceScans(ctx, tx, sequences, func() error { return b.loadTables(ctx, tx, scansDatabase) })
	})
	if err != nil {
		return fmt.Errorf("restore the tenants' database: %w", err)
	}
	return nil
}
