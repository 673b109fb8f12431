// Package tables says what becomes of each table, the hub's and the tenants', in a backup, and
// dumps and loads those that are kept. A row is a JSON object, so it can be
// loaded into a later schema: a column that it lacks takes its default.
package tables

// Table is one whose rows are backed up.
type Table struct {
	Name string
	// grants is set for a table of permissions. Loading adds to it, and replaces any other.
	grants *grants
}

// grants names a table's key, and the columns that say when a permission began and was ended.
type grants struct{ key, began, ended string }

var tokenGrants = &grants{key: "id", began: "created_at", ended: "revoked_at"}

// Documents is backed up too, as the original bytes of each.
const Documents = "documents"

// Kept lists the tables that are backed up as rows. Every table of the hub's database
// is Documents, or is here, in Transient or in migrations.Derived.
var Kept = []Table{
	{Name: "records"},
	{Name: "generations"},
	{Name: Observations},
	{Name: "passed_over"},
	{Name: "history_horizon"},
	{Name: "scopes"},
	{Name: "cursors"},
	{Name: "feed_entries"},
	{Name: "schedules"},
	{Name: "seed_exports"},
	{Name: "seed_imports"},
	{Name: "seeded_sources"},
	{Name: "tokens", grants: tokenGrants},
	{Name: "issuer_keys", grants: &grants{key: "issuer, id", began: "added_at", ended: "removed_at"}},
	{Name: "trusted_keys", grants: &grants{key: "id", began: "added_at", ended: "removed_at"}},
}

// Observations is the table without which a hub is empty.
const Observations = "observations"

// Transient lists the tables that a restore does not load.
var Transient = []string{
	// These describe the database that is restored into.
	"hub_migrations", "pipeline_migrations", "settings", "format_versions", "emptied_tables",
	"budgets", "disk_reserve", "reservations",
	// These start again with the new epochs.
	"streams", "outbox", "horizons", "checkpoints", "consumers", "workers", "leases",
	// These describe files that a backup does not hold.
	"publications", "publication_requests", "written_sections", "readings",
	// These are rendered again from the derived tables.
	"mirror_edition", "mirror_records",
}
