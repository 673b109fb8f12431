package doctor

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/vulnstream/vulnstream/ops/internal/app"
	"github.com/vulnstream/vulnstream/pipeline/outbox"
	"github.com/vulnstream/vulnstream/pipeline/postgres"
	hubschema "github.com/vulnstream/vulnstream/projections/migrations"
	tenantschema "github.com/vulnstream/vulnstream/projections/tenants/migrations"
	"github.com/vulnstream/vulnstream/projections/watched"
	"github.com/vulnstream/vulnstream/stages/scans"
	"github.com/vulnstream/vulnstream/streams"
)

func (e *examination) findings(ctx context.Context) error {
	config, err := e.scansConfig(ctx)
	if config == nil {
		return err
	}
	readOnly(config)
	db, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return err
	}
	defer db.Close()
	if err := db.Ping(ctx); err != nil {
		e.fail("start the tenants' PostgreSQL and create its database, or correct --scans-postgres-url", "%v", err)
		return nil
	}
	if current, err := e.scansSchema(ctx, db); !current {
		return err
	}
	heads, err := scans.HeadsIn(ctx, e.pool)
	if err != nil {
		return err
	}
	status, err := scans.Status(ctx, db, heads)
	if err != nil {
		return err
	} else if status == nil {
		e.ok("there is no tenant")
		return nil
	}
	return e.judgeFindings(ctx, status, heads)
}

// scansConfig returns nil, having said why, if there is nothing to connect to.
func (e *examination) scansConfig(ctx context.Context) (*pgxpool.Config, error) {
	if url := e.hub.Config.ScansPostgresURL; url != "" {
		config, err := pgxpool.ParseConfig(url)
		if err != nil { // whose message may quote the password
			e.fail(urlFix, "--scans-postgres-url is not a PostgreSQL connection URL")
		}
		return config, nil
	}
	if !e.private() {
		e.ok("there are no scans without --scans-postgres-url")
		return nil, nil
	}
	if made, err := postgres.HasDatabase(ctx, e.pool, app.PrivateScansDatabase); err != nil {
		return nil, err
	} else if !made {
		e.ok("there is no tenant")
		return nil, nil
	}
	config := e.pool.Config()
	config.ConnConfig.Database = app.PrivateScansDatabase
	return config, nil
}

// scansSchema reports whether the database is a tenants' of this program's version, and says why not.
func (e *examination) scansSchema(ctx context.Context, db postgres.DB) (bool, error) {
	shared, err := postgres.HasSchema(ctx, db, hubschema.Schema)
	if err != nil {
		return false, err
	}
	const detail = "the scans schema is at version %d, and this program has %d"
	switch stored, known, err := tenantschema.Schema.Versions(ctx, db); {
	case err != nil:
		return false, err
	case shared:
		e.fail("create another database, and name that", "--scans-postgres-url names a hub's database")
	case stored == 0:
		e.ok("there is no tenant")
	case stored > known:
		e.fail("upgrade this program", detail, stored, known)
	case stored < known:
		e.warn("take a backup with the older program; the next command migrates", detail, stored, known)
	default:
		return true, nil
	}
	return false, nil
}

func (e *examination) judgeFindings(ctx context.Context, s *watched.Status, heads []streams.State) error {
	fix := "see the log of the scans role, or add a worker: vulnstream run " + scans.Name
	switch idle := s.Images > 0 && (s.Workers == 0 || e.resting); {
	case idle && e.private():
		fix = "vulnstream up"
		e.warn(fix, "the hub is not running, so %d images are not watched", s.Images)
	case idle:
		e.fail("vulnstream run "+scans.Name, "findings has no worker, so %d images are not watched", s.Images)
	}
	for i, input := range s.Inputs {
		if input.Lag == nil {
			e.warn(fix, "findings has yet to follow %s in its present epoch", input.Stream)
			continue
		}
		age, err := outbox.AgeAfter(ctx, e.pool, input.Stream, heads[i].Head-*input.Lag)
		if err != nil {
			return err
		}
		e.judgeLag(age, fix, fmt.Sprintf("findings, with %d events of %s to go,", *input.Lag, input.Stream))
	}
	e.judgeLag(time.Duration(s.UnreadSeconds)*time.Second, fix, fmt.Sprintf("findings, with %d events of tenants' feeds to go,", s.Unread))
	e.judgeLag(time.Duration(s.DueSeconds)*time.Second, fix, fmt.Sprintf("findings, with %d evaluations due,", s.Due))
	if s.Problems > 0 {
		e.warn("see the log of the scans role; each tenant's list of scans names its own", "%d images could not be evaluated", s.Problems)
	}
	if s.Skipped > 0 {
		e.warn("run the same version in every process", "%d feed events were skipped, being of an unknown type or version", s.Skipped)
	}
	if s.Refused > 0 {
		e.warn("see the log of the scans role, and have those SBOMs submitted again", "%d feed events failed their checks", s.Refused)
	}
	e.ok("%d images are watched, and none is a minute behind", s.Images)
	return nil
}
