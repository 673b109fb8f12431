package doctor

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	pipelineschema "github.com/vulnstream/vulnstream/pipeline/migrations"
	"github.com/vulnstream/vulnstream/pipeline/postgres"
	"github.com/vulnstream/vulnstream/pipeline/postgres/private"
	hubschema "github.com/vulnstream/vulnstream/projections/migrations"
)

const (
	oldestServer = 150000
	// connectPatience is shorter than a check's, since a server that is silent for so long is away.
	connectPatience = 10 * time.Second
	// A process opens up to processConnections, and cannot work with fewer than fewConnections.
	processConnections, fewConnections = 24, 8
	// The clocks differ noticeably by noticeableSkew, and by too much by badSkew.
	noticeableSkew, badSkew = 2 * time.Second, time.Minute
)

func (e *examination) private() bool { return e.hub.Config.PostgresURL == "" }

func (e *examination) clusterFolder() string { return filepath.Join(e.hub.Config.Data, "postgres") }

func (e *examination) binaries(ctx context.Context) error {
	if !e.private() {
		e.ok("not needed with --postgres-url")
	} else if folder, err := private.Binaries(ctx, e.clusterFolder()); err != nil {
		e.fail("install PostgreSQL as the message says, or give --postgres-url", "%v", err)
	} else {
		e.ok("%s", folder)
	}
	return nil
}

func (e *examination) connect(ctx context.Context) error {
	config := e.poolConfig(ctx)
	if config == nil {
		return nil
	}
	readOnly(config)
	pool, err := pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
	if err != nil {
		return err
	}
	var version string
	var number int
	var standby bool
	if err := pool.QueryRow(ctx, `SELECT current_setting('server_version'), current_setting('server_version_num')::integer, pg_is_in_recovery()`).
		Scan(&version, &number, &standby); err != nil {
		pool.Close()
		e.fail(e.connectFix(err), "%v", err)
		return nil
	}
	if e.pool = pool; number < oldestServer {
		e.fail("upgrade the server to PostgreSQL 15 or later", "the server is PostgreSQL %s", version)
	}
	if standby {
		e.fail("point --postgres-url at the primary", "the server is a standby, which takes no writes")
	}
	e.ok("PostgreSQL %s answers", version)
	return nil
}

func readOnly(config *pgxpool.Config) {
	config.ConnConfig.ConnectTimeout, config.MinConns = connectPatience, 0
	config.ConnConfig.RuntimeParams["default_transaction_read_only"] = "on"
}

const urlFix = "write it as postgres://USER:PASSWORD@HOST/DATABASE, with special characters percent-encoded"

// poolConfig returns nil, having said why, if there is nothing to connect to.
// A private cluster that exists is started for as long as the checks take.
func (e *examination) poolConfig(ctx context.Context) *pgxpool.Config {
	if !e.private() {
		config, err := pgxpool.ParseConfig(e.hub.Config.PostgresURL)
		if err != nil { // whose message may quote the password
			e.fail(urlFix, "--postgres-url is not a PostgreSQL connection URL")
		}
		return config
	}
	if _, err := os.Stat(filepath.Join(e.clusterFolder(), "data")); errors.Is(err, fs.ErrNotExist) {
		e.warn("check --data, or make a hub with: vulnstream up", "%s holds no hub", e.hub.Config.Data)
		return nil
	}
	cluster, err := private.Open(ctx, e.clusterFolder(), e.hub.Log.Named("postgres"))
	var config *pgxpool.Config
	if err == nil {
		e.closers, e.resting = append(e.closers, cluster.Close), cluster.Alone()
		config, err = cluster.Config(ctx, "postgres") // naming the hub's database would create it
	}
	if err != nil {
		e.fail(e.connectFix(err), "%v", err)
		return nil
	}
	config.ConnConfig.Database = "vulnstream"
	return config
}

func (e *examination) connectFix(err error) string {
	const noSuchDatabase, tooManyConnections, badPassword, notAuthorized = "3D000", "53300", "28P01", "28000"
	var code string
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		code = refusal.Code
	}
	switch {
	case code == tooManyConnections:
		return "stop some clients, or raise max_connections and restart PostgreSQL"
	case e.private():
		return "mend what " + filepath.Join(e.clusterFolder(), "server.log") + " names, or restore a backup into a new --data"
	case code == noSuchDatabase:
		return "create the database, or correct its name in --postgres-url"
	case code == badPassword, code == notAuthorized:
		return "correct the user and password in --postgres-url, or admit them in pg_hba.conf"
	}
	return "start PostgreSQL, or correct the host and port in --postgres-url"
}

func (e *examination) durability(ctx context.Context) error {
	for _, s := range []struct {
		name, risk string
		report     func(fix, format string, args ...any)
	}{
		{"fsync", "a power failure can corrupt the database", e.fail},
		{"synchronous_commit", "a crash can undo events that subscribers have seen", e.fail},
		{"full_page_writes", "a power failure can corrupt the database, unless its storage never tears a page", e.warn},
		{"autovacuum", "the space of deleted rows is not used again", e.warn},
	} {
		var value, source string
		if err := e.pool.QueryRow(ctx, `SELECT setting, source FROM pg_settings WHERE name = $1`, s.name).Scan(&value, &source); err != nil {
			return err
		} else if value != "off" {
			continue
		}
		fix := "ALTER SYSTEM SET " + s.name + " = on; SELECT pg_reload_conf()"
		switch source {
		case "database":
			fix = "ALTER DATABASE " + e.pool.Config().ConnConfig.Database + " RESET " + s.name
		case "user", "database user", "client", "command line":
			fix = "remove " + s.name + " from the settings of the " + source
		}
		s.report(fix, "%s is off, so %s", s.name, s.risk)
	}
	e.ok("commits are on disk before they are acknowledged")
	return nil
}

func (e *examination) connections(ctx context.Context) error {
	var most, free int
	if err := e.pool.QueryRow(ctx, `
		SELECT current_setting('max_connections')::integer, least(
		    current_setting('max_connections')::integer - current_setting('superuser_reserved_connections')::integer
		        - (SELECT sum(numbackends) FROM pg_stat_database),
		    (SELECT datconnlimit - pg_stat_get_db_numbackends(oid) FROM pg_database WHERE datname = current_database() AND datconnlimit >= 0),
		    (SELECT rolconnlimit - (SELECT count(*) FROM pg_stat_activity WHERE usename = rolname) FROM pg_roles WHERE rolname = session_user AND rolconnlimit >= 0))`,
	).Scan(&most, &free); err != nil {
		return err
	}
	const fix = "raise max_connections and restart PostgreSQL, or raise the role's or database's CONNECTION LIMIT, or run fewer processes"
	const detail = "%d more connections can be made (max_connections is %d), and a process may open %d"
	switch {
	case free < fewConnections:
		e.fail(fix, detail, max(free, 0), most, processConnections)
	case free < processConnections:
		e.warn(fix, detail, free, most, processConnections)
	}
	e.ok(detail, free, most, processConnections)
	return nil
}

// takeover checks that a worker can end the backend of a holder that froze in a transaction.
func (e *examination) takeover(ctx context.Context) error {
	var allowed bool
	var user, other string
	if err := e.pool.QueryRow(ctx, `
		SELECT has_function_privilege('pg_terminate_backend(integer, bigint)', 'EXECUTE'), quote_ident(current_user), coalesce(
		    (SELECT min(usename::text) FROM pg_stat_activity WHERE datname = current_database() AND application_name LIKE 'lease %' AND usename <> current_user), '')`,
	).Scan(&allowed, &user, &other); err != nil {
		return err
	}
	if !allowed {
		e.fail("GRANT EXECUTE ON FUNCTION pg_terminate_backend(integer, bigint) TO "+user, "%s may not end backends, so no lease can be taken", user)
	}
	if other != "" {
		e.warn("give every process the same user in --postgres-url", "a worker connects as %s, and workers end the backends of their own user only", other)
	}
	e.ok("%s may end the backend of a frozen holder", user)
	return nil
}

func (e *examination) clock(ctx context.Context) error {
	var theirs time.Time
	before := time.Now()
	if err := e.pool.QueryRow(ctx, `SELECT clock_timestamp()`).Scan(&theirs); err != nil {
		return err
	}
	// The round trip never counts as skew.
	skew := max(before.Sub(theirs), time.Until(theirs), 0).Round(time.Millisecond)
	const fix, detail = "synchronise both machines with NTP", "this machine's clock and the database's differ by %s, which shifts --as-of and the dates of seeds"
	switch {
	case skew >= badSkew:
		e.fail(fix, detail, skew)
	case skew >= noticeableSkew:
		e.warn(fix, detail, skew)
	}
	e.ok("this machine's clock and the database's agree within %s", noticeableSkew)
	return nil
}

func (e *examination) schema(ctx context.Context) error {
	current := true
	for _, schema := range []postgres.Schema{pipelineschema.Schema, hubschema.Schema} {
		stored, known, err := schema.Versions(ctx, e.pool)
		switch current = current && stored == known; {
		case err != nil:
			return err
		case stored == 0:
			return e.noSchema(ctx)
		case stored > known:
			e.fail("upgrade this program", "the %s schema is at version %d, and this program knows only %d", schema.Name, stored, known)
		case stored < known:
			e.warn("take a backup with the older program; the next command migrates", "the %s schema is at version %d, and this program has %d", schema.Name, stored, known)
		}
	}
	e.current = current
	e.ok("the database is at this program's version")
	return nil
}

func (e *examination) noSchema(ctx context.Context) error {
	var allowed bool
	var user string
	if err := e.pool.QueryRow(ctx, `SELECT coalesce(has_schema_privilege(current_schema(), 'CREATE'), false), quote_ident(current_user)`).Scan(&allowed, &user); err != nil {
		return err
	}
	if allowed {
		e.warn("check the database's name, or make a hub with: vulnstream up", "the database holds no hub")
	} else {
		e.fail("GRANT CREATE ON SCHEMA public TO "+user, "the database holds no hub, and %s may not create its tables", user)
	}
	return nil
}
