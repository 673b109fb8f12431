package recovery

import (
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/ops/internal/app"
	"github.com/vulnstream/vulnstream/pipeline/lease"
	"github.com/vulnstream/vulnstream/pipeline/postgres"
	"github.com/vulnstream/vulnstream/projections/settings"
	"github.com/vulnstream/vulnstream/projections/tables"
)

// Restored is the result of Restore.
type Restored struct {
	Backup Backup `json:"backup"`
	// Rebuilt has the backup's digest as Before, if the two can be compared.
	Rebuilt Rebuilt `json:"rebuilt"`
	// Upgraded lists the kinds of source whose normalizer is newer than the backup's.
	Upgraded []string     `json:"upgraded,omitempty"`
	Scans    ScansOutcome `json:"scans,omitempty"`
}

// RestoreOptions say what a restore may give up.
type RestoreOptions struct {
	// Replace allows databases that are not empty.
	Replace bool
	// WithoutScans leaves the tenants' database alone.
	WithoutScans bool
}

// Differs reports whether the hub has come to another digest than it should.
func (r Restored) Differs() bool {
	return !r.Rebuilt.Before.IsZero() && r.Rebuilt.Before != r.Rebuilt.After
}

// Restore makes the backup the hub's source of truth, in the transaction that
// starts a rebuild, and sees that through.
//
// The tenants' database commits once both are loaded, and before the hub's. So a file that either
// refuses changes neither, and a crash between the two never leaves a hub that looks restored.
func Restore(ctx context.Context, hub *app.Hub, backup CheckedBackup, options RestoreOptions) (Restored, error) {
	result, expected := Restored{Backup: backup.Backup}, backup.reader.Content.Expected
	for kind, version := range backup.reader.Content.Normalizers {
		if version < hub.Formats.Version(kind) {
			result.Upgraded, expected = append(result.Upgraded, kind), settings.Measure{}
		}
	}
	slices.Sort(result.Upgraded)
	if err := mayRestore(ctx, hub, hub.Pool, options.Replace); err != nil {
		return result, err
	}
	r, err := hub.Runner(ctx, true)
	if err != nil {
		return result, err
	}
	if result.Scans, err = planScans(ctx, hub, backup.Backup, options); err != nil {
		return result, err
	}
	err = r.Hold(ctx, app.RebuildJob, func(ctx context.Context, _ lease.Held) (err error) {
		hub.Log.Info("loading the backup", "taken", backup.Taken, "key", backup.KeyID)
		if err := StartOver(ctx, hub, expected, func(ctx context.Context, tx pgx.Tx) error {
			if err := mayRestore(ctx, hub, tx, options.Replace); err != nil {
				return err
			}
			// A pass that went on would refer to rows that are gone.
			if err := lease.RevokeOthers(ctx, tx, app.RebuildJob); err != nil {
				return err
			}
			if err := backup.load(ctx, tx); err != nil || result.Scans != ScansRestored {
				return err
			}
			if err := backup.restoreScans(ctx, hub, options.Replace); err != nil {
				return err
			}
			hub.Log.Info("the tenants' database is restored; if this is interrupted before the hub's is, restore again with --replace")
			return nil
		}); err != nil {
			return err
		}
		hub.Log.Info("the backup is loaded; if this is interrupted now, rebuild finishes it")
		result.Rebuilt, err = Finish(ctx, hub)
		return err
	})
	return result, err
}

func mayRestore(ctx context.Context, hub *app.Hub, db postgres.DB, replace bool) error {
	if err := settings.CheckFormatVersions(ctx, db, hub.Formats); err != nil || replace {
		return err
	}
	empty, err := tables.Empty(ctx, db)
	if err == nil && !empty {
		err = errors.New("the hub is not empty: add --replace to give up what it holds, or run rebuild to finish a restore that was interrupted")
	}
	return err
}

func (b CheckedBackup) load(ctx context.Context, tx pgx.Tx) error {
	dump := b.reader.Content.Databases[hubDatabase]
	if err := tables.Clear(ctx, tx); err != nil {
		return err
	}
	if err := b.loadTables(ctx, tx, hubDatabase); err != nil {
		return err
	}
	if err := tables.LoadDocuments(ctx, tx, b.reader.Items(series(hubDatabase, tables.Documents))); err != nil {
		return err
	}
	if err := tables.Settle(ctx, tx, dump.Taken, dump.Sequences); err != nil {
		return err
	}
	return tables.CheckReferences(ctx, tx)
}

func (b CheckedBackup) loadTables(ctx context.Context, tx pgx.Tx, database string) error {
	dump := b.reader.Content.Databases[database]
	for _, table := range kept[database] {
		if err := table.Load(ctx, tx, dump.Tables[table.Name].Columns, b.reader.Items(series(database, table.Name))); err != nil {
			return err
		}
	}
	return nil
}
