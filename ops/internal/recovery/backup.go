package recovery

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/ops/internal/app"
	"github.com/vulnstream/vulnstream/ops/internal/bundle"
	"github.com/vulnstream/vulnstream/pipeline/postgres"
	"github.com/vulnstream/vulnstream/projections/documents"
	"github.com/vulnstream/vulnstream/projections/migrations"
	"github.com/vulnstream/vulnstream/projections/query"
	"github.com/vulnstream/vulnstream/projections/settings"
	"github.com/vulnstream/vulnstream/projections/tables"
)

// WriteBackup writes one snapshot of the source of truth, and one of the tenants' data, to a file. It stops nobody's work.
func WriteBackup(ctx context.Context, hub *app.Hub, path string) (Backup, error) {
	if empty, err := tables.Empty(ctx, hub.Pool); err != nil {
		return Backup{}, err
	} else if empty {
		// A mistyped --data must not replace a good backup.
		return Backup{}, errors.New("there is nothing to back up: the hub is empty")
	}
	key, err := hub.SigningKey()
	if err != nil {
		return Backup{}, err
	}
	content := backupContent{FormatVersion: backupFormatVersion, ScansLeftOut: !hub.HasScans(), Databases: map[string]databaseDump{}}
	summary, err := bundle.Write(path, bundle.Backup, key, func(w *bundle.Writer) (backupContent, error) {
		// The tenants come first, so that no finding rests on what the hub's snapshot lacks. A restore would resolve it.
		if err := dumpScans(ctx, hub, w, content.Databases); err != nil {
			return content, err
		}
		err := postgres.Snapshot(ctx, hub.Pool, func(tx pgx.Tx) (err error) {
			taken := time.Now().UTC()
			if content.Expected, err = measure(ctx, tx); err != nil {
				hub.Log.Info("the backup will have no digest to compare a restore with", "because", err)
			}
			if content.Normalizers, err = tables.Normalizers(ctx, tx); err != nil {
				return err
			}
			content.Databases[hubDatabase], err = dumpHub(ctx, tx, taken, w)
			return err
		})
		return content, err
	})
	if err != nil {
		return Backup{}, fmt.Errorf("no backup was written: %w", err)
	}
	return content.describe(summary), nil
}

// measure must come first in its snapshot. Its savepoint lets go of the derived
// tables afterwards, and lets the backup go on if they cannot be read.
func measure(ctx context.Context, snapshot pgx.Tx) (settings.Measure, error) {
	tx, err := snapshot.Begin(ctx)
	if err != nil {
		return settings.Measure{}, err
	}
	defer func() { _ = tx.Rollback(ctx) }() // a failure shows in the next statement
	if err := migrations.PinDerived(ctx, tx); err != nil {
		return settings.Measure{}, err
	}
	if err := migrations.CheckDerived(ctx, tx); err != nil {
		return settings.Measure{}, err
	}
	return query.Snapshot{DB: tx}.Measure(ctx)
}

func dumpHub(ctx context.Context, tx pgx.Tx, taken time.Time, w *bundle.Writer) (dump databaseDump, err error) {
	if err := tables.CheckReferences(ctx, tx); err != nil {
		return dump, err
	}
	if dump, err = dumpTables(ctx, tx, hubDatabase, taken, w); err != nil {
		return dump, err
	}
	return dump, documents.EachIntact(ctx, tx, dump.adder(w, hubDatabase, tables.Documents))
}

// dumpTables writes the rows that are kept of a database.
func dumpTables(ctx context.Context, tx pgx.Tx, database string, taken time.Time, w *bundle.Writer) (dump databaseDump, err error) {
	dump = databaseDump{Taken: taken, Tables: map[string]tableDump{}}
	for _, table := range kept[database] {
		columns, err := table.Columns(ctx, tx)
		if err != nil {
			return dump, err
		}
		dump.Tables[table.Name] = tableDump{Columns: columns}
		if err := table.Dump(ctx, tx, dump.adder(w, database, table.Name)); err != nil {
			return dump, err
		}
		if err := w.End(series(database, table.Name)); err != nil {
			return dump, err
		}
	}
	dump.Sequences, err = tables.Sequences(ctx, tx)
	return dump, err
}

// adder returns a function that writes and counts a table's items.
func (d databaseDump) adder(w *bundle.Writer, database, table string) func([]byte) error {
	return func(item []byte) error {
		t := d.Tables[table]
		t.Rows++
		d.Tables[table] = t
		return w.Add(series(database, table), item)
	}
}
