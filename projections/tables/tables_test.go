package tables_test

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	pipelineschema "github.com/vulnstream/vulnstream/pipeline/migrations"
	. "github.com/vulnstream/vulnstream/pipeline/pipelinetest"
	"github.com/vulnstream/vulnstream/pipeline/postgres"
	"github.com/vulnstream/vulnstream/projections/migrations"
	"github.com/vulnstream/vulnstream/projections/tables"
	tenantschema "github.com/vulnstream/vulnstream/projections/tenants/migrations"
)

func TestMain(m *testing.M) { os.Exit(Run(m)) }

func TestEveryTableIsBackedUpDerivedOrTransient(t *testing.T) {
	db := Connect(t, DatabaseURL(t), pipelineschema.Schema, migrations.Schema)
	expectClassified(t, db, "tables.Kept, tables.Transient or migrations.Derived",
		tables.Kept, []string{tables.Documents}, tables.Transient, strings.Split(migrations.Derived, ", "))
}

func TestEveryTableOfTheTenantsIsBackedUpDerivedOrTransient(t *testing.T) {
	db := Connect(t, DatabaseURL(t), pipelineschema.Schema, tenantschema.Schema)
	expectClassified(t, db, "tables.ScansKept, ScansDerived or ScansTransient", tables.ScansKept, tables.ScansDerived, tables.ScansTransient)
}

func expectClassified(t *testing.T, db postgres.DB, lists string, kept []tables.Table, others ...[]string) {
	t.Helper()
	existing, err := postgres.Select(t.Context(), db, pgx.RowTo[string], `SELECT tablename::text FROM pg_tables WHERE schemaname = current_schema()`)
	Must(t, err)
	classified := slices.Concat(others...)
	for _, table := range kept {
		classified = append(classified, table.Name)
	}
	for _, name := range existing {
		if i := slices.Index(classified, name); i >= 0 {
			classified = slices.Delete(classified, i, i+1)
		} else {
			t.Errorf("add %s to %s", name, lists)
		}
	}
	if len(classified) > 0 {
		t.Errorf("%v are listed twice, or are no tables", classified)
	}
}

func TestDroppedDerivedTablesComeBackAsTheMigrationsLeftThem(t *testing.T) {
	db := Connect(t, DatabaseURL(t), pipelineschema.Schema, migrations.Schema)
	const describe = `
		SELECT string_agg(line, E'\n' ORDER BY line) FROM (
		    SELECT concat_ws(' ', relname, reloptions, attnum, attname, atttypid, attnotnull, atthasdef, attcollation, attstorage)
		    FROM pg_class c JOIN pg_attribute ON attrelid = c.oid WHERE relnamespace = current_schema()::text::regnamespace
		    UNION ALL SELECT indexdef FROM pg_indexes WHERE schemaname = current_schema()
		    UNION ALL SELECT definition FROM pg_views WHERE schemaname = current_schema()
		    UNION ALL SELECT pg_get_triggerdef(oid) FROM pg_trigger) lines (line)`
	want := Value[string](t, db, describe)
	for _, dropped := range []string{"scores", migrations.Derived} {
		Exec(t, db, `DROP TABLE `+dropped+` CASCADE`)
		if err := migrations.CheckDerived(t.Context(), db); !errors.Is(err, migrations.ErrLost) {
			t.Errorf("without %s: %v", dropped, err)
		}
		Must(t, pgx.BeginFunc(t.Context(), db, func(tx pgx.Tx) error { return migrations.DropDerived(t.Context(), tx) }))
		Must(t, migrations.CheckDerived(t.Context(), db))
		if Value[string](t, db, describe) != want {
			t.Errorf("after %s came back the schema differs: put all that makes a derived table between BEGIN DERIVED and END DERIVED", dropped)
		}
	}
}

func TestHotTablesHaveTheirOwnAutovacuumSettings(t *testing.T) {
	t.Parallel()
	db := Connect(t, DatabaseURL(t), pipelineschema.Schema, migrations.Schema)
	if lacking := Value[[]string](t, db, `
		SELECT ARRAY(SELECT name FROM unnest('{streams, workers, leases, checkpoints, consumers, outbox, facts, linksets, advisories}'::text[]) name
		             JOIN pg_class ON oid = name::regclass WHERE coalesce(reloptions::text, '') NOT LIKE '%autovacuum_vacuum_threshold%')`); len(lacking) > 0 {
		t.Errorf("%q have the server's defaults", lacking)
	}
}
