package recovery

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/vulnstream/vulnstream/ops/internal/bundle"
	"github.com/vulnstream/vulnstream/projections/settings"
	"github.com/vulnstream/vulnstream/projections/tables"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/formats"
)

// backupFormatVersion rises when a name in a backup changes its meaning. A new
// table, or a new column with a default, needs no new version.
const backupFormatVersion = 1

const hubDatabase, scansDatabase = "hub", "scans"

// kept has the tables that each database's dump holds as rows.
var kept = map[string][]tables.Table{hubDatabase: tables.Kept, scansDatabase: tables.ScansKept}

// backupContent is a backup's part of its manifest.
type backupContent struct {
	FormatVersion int `json:"formatVersion"`
	// Normalizers has the version for each kind of source.
	Normalizers map[string]int `json:"normalizers"`
	// Expected is absent unless the derived state was whole and drained.
	Expected  settings.Measure        `json:"expected,omitzero"`
	Databases map[string]databaseDump `json:"databases"`
	// ScansLeftOut is set if the command was given no tenants' database, so there may be one that it lacks.
	ScansLeftOut bool `json:"scansLeftOut,omitzero"`
}

type databaseDump struct {
	Taken     time.Time            `json:"takenAt"`
	Tables    map[string]tableDump `json:"tables"`
	Sequences map[string]int64     `json:"sequences"`
}

type tableDump struct {
	// Columns is absent for documents, whose items are not rows.
	Columns []string `json:"columns,omitempty"`
	Rows    int      `json:"rows"`
}

func series(database, table string) string { return database + "-" + table }

func (d databaseDump) rows() map[string]int {
	rows := map[string]int{}
	for name, table := range d.Tables {
		rows[name] = table.Rows
	}
	return rows
}

// Backup describes a backup file.
type Backup struct {
	bundle.Summary
	// Taken is the time of its snapshot.
	Taken time.Time `json:"takenAt"`
	// Rows counts those of each table.
	Rows map[string]int `json:"rows"`
	// Scans counts the rows of the tenants' database. It is absent if the backup has no tenant.
	Scans map[string]int `json:"scans,omitzero"`
	// ScansLeftOut is set if it was written with no tenants' database to look in.
	ScansLeftOut bool `json:"scansLeftOut,omitzero"`
	// Digest includes history. It is absent unless the derived state was whole and drained.
	Digest canonical.Digest `json:"digest,omitzero"`
}

func (c backupContent) describe(summary bundle.Summary) Backup {
	dump := c.Databases[hubDatabase]
	b := Backup{Summary: summary, Taken: dump.Taken, Rows: dump.rows(), Digest: c.Expected.Digest, ScansLeftOut: c.ScansLeftOut}
	if scans, has := c.Databases[scansDatabase]; has {
		b.Scans = scans.rows()
	}
	return b
}

// CheckedBackup is a file that is whole, and that this program can restore.
type CheckedBackup struct {
	Backup
	reader *bundle.Reader[backupContent]
}

// CheckBackup reads all of a file, which must stay open while the result is used. It needs no hub.
func CheckBackup(ctx context.Context, file *os.File, trust bundle.Trust, own formats.Registry) (CheckedBackup, error) {
	r, err := bundle.Open[backupContent](ctx, file, bundle.Backup, trust)
	if err != nil {
		return CheckedBackup{}, err
	}
	if newer := r.Content.newerThan(own); newer != "" {
		return CheckedBackup{}, fmt.Errorf("%w: it has %s, which this program does not know: upgrade the program", bundle.ErrRefused, newer)
	}
	if r.Content.Databases[hubDatabase].Tables[tables.Observations].Rows == 0 {
		return CheckedBackup{}, fmt.Errorf("%w: it holds no observation", bundle.ErrRefused)
	}
	for database, dump := range r.Content.Databases {
		for name, table := range dump.Tables {
			if err := checkRows(ctx, r, series(database, name), table.Rows); err != nil {
				return CheckedBackup{}, err
			}
		}
	}
	return CheckedBackup{Backup: r.Content.describe(r.Summary), reader: r}, nil
}

func checkRows(ctx context.Context, r *bundle.Reader[backupContent], name string, listed int) error {
	rows := 0
	for _, err := range r.Items(name) {
		if rows++; err != nil {
			return err
		} else if ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
	if rows != listed {
		return fmt.Errorf("%w: it has %d rows of %s, and its manifest says %d", bundle.ErrRefused, rows, name, listed)
	}
	return nil
}

// newerThan names the first thing that a restore would have to leave out or could get wrong.
func (c backupContent) newerThan(own formats.Registry) string {
	if c.FormatVersion > backupFormatVersion {
		return fmt.Sprintf("version %d of the backup format", c.FormatVersion)
	}
	for _, kind := range slices.Sorted(maps.Keys(c.Normalizers)) {
		if version := c.Normalizers[kind]; version > own.Version(kind) {
			return fmt.Sprintf("version %d of the %s normalizer", version, kind)
		}
	}
	for database, dump := range c.Databases {
		if kept[database] == nil {
			return "the database " + database
		}
		for name := range dump.Tables {
			isDocuments := database == hubDatabase && name == tables.Documents
			if !isDocuments && !slices.ContainsFunc(kept[database], func(t tables.Table) bool { return t.Name == name }) {
				return "the table " + name
			}
		}
	}
	return ""
}
