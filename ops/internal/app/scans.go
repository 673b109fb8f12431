package app

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/sourcegraph/conc/pool"

	"github.com/vulnstream/vulnstream/ops/internal/api"
	"github.com/vulnstream/vulnstream/ops/internal/metrics"
	"github.com/vulnstream/vulnstream/pipeline"
	"github.com/vulnstream/vulnstream/pipeline/lease"
	pipelineschema "github.com/vulnstream/vulnstream/pipeline/migrations"
	"github.com/vulnstream/vulnstream/pipeline/postgres"
	hubschema "github.com/vulnstream/vulnstream/projections/migrations"
	"github.com/vulnstream/vulnstream/projections/tenants"
	tenantschema "github.com/vulnstream/vulnstream/projections/tenants/migrations"
	"github.com/vulnstream/vulnstream/stages/scans"
	"github.com/vulnstream/vulnstream/stages/scans/watch"
	"github.com/vulnstream/vulnstream/streams/hubclient"
)

// PrivateScansDatabase is the tenants' database in the private PostgreSQL.
const PrivateScansDatabase = "vulnstream_scans"

// ErrNoScans means that a hub on its own PostgreSQL has been given no database for tenants.
var ErrNoScans = errors.New("scans need a database of their own: with --postgres-url, give --scans-postgres-url too")

// HasScans reports whether there is a tenants' database, or one can be made.
func (h *Hub) HasScans() bool { return h.Config.PostgresURL == "" || h.Config.ScansPostgresURL != "" }

// OpenScans connects to the tenants' database, making the private one if need be. A second call does nothing.
func (h *Hub) OpenScans(ctx context.Context) error {
	if h.Scans != nil {
		return nil
	}
	config, alone, err := h.scansDatabase(ctx)
	if err != nil {
		return err
	}
	if h.Config.ScansPostgresURL != "" { // where processes on other machines may hold its locks
		stopPulse := postgres.Pulse(config, h.Config.LeaseTTL, h.Log)
		h.closers = append(h.closers, func() error { stopPulse(); return nil })
	}
	if err := h.persist(ctx, metrics.ScansServer, func() (err error) {
		if err := notTheHubs(ctx, config); err != nil {
			return err
		}
		h.Scans, err = postgres.Open(ctx, config, pipelineschema.Schema, tenantschema.Schema)
		return err
	}); err != nil {
		return err
	}
	h.closers = append(h.closers, func() error { h.Scans.Close(); return nil })
	if alone {
		return lease.ExpireAll(ctx, h.Scans)
	}
	return nil
}

func (h *Hub) scansDatabase(ctx context.Context) (config *pgxpool.Config, alone bool, err error) {
	switch {
	case !h.HasScans():
		return nil, false, ErrNoScans
	case h.Config.ScansPostgresURL != "":
		config, err = parseURL("--scans-postgres-url", h.Config.ScansPostgresURL)
		return config, false, err
	}
	if err := h.Open(ctx); err != nil {
		return nil, false, err
	}
	config, err = h.cluster.Config(ctx, PrivateScansDatabase)
	return config, h.cluster.Alone(), err
}

// HasTenants reports whether there is a tenant, and if so Scans is open. It makes no database to find out.
func (h *Hub) HasTenants(ctx context.Context) (bool, error) {
	if err := h.Open(ctx); err != nil || !h.HasScans() {
		return false, err
	}
	if h.Scans == nil && h.Config.ScansPostgresURL == "" {
		if made, err := postgres.HasDatabase(ctx, h.Pool, PrivateScansDatabase); err != nil || !made {
			return false, err
		}
	}
	if err := h.OpenScans(ctx); err != nil {
		return false, err
	}
	return tenants.Any(ctx, h.Scans)
}

// notTheHubs keeps tenant data out of the hub's database.
func notTheHubs(ctx context.Context, config *pgxpool.Config) error {
	conn, err := pgx.ConnectConfig(ctx, config.ConnConfig)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if shared, err := postgres.HasSchema(ctx, conn, hubschema.Schema); err != nil || !shared {
		return err
	}
	return errors.New("--scans-postgres-url names a hub's database, and tenant data must have one of its own")
}

// scansRunner returns the means to work on the tenants' database. NATS, if there is any, only carries hints.
func (h *Hub) scansRunner(standby bool) pipeline.Runner {
	r := pipeline.Runner{Worker: lease.Worker{Pool: h.Scans, Log: h.Log.Named(scans.Name), Process: process(), TTL: h.Config.LeaseTTL, Standby: standby}}
	if h.bus != nil {
		r.Bell = h.bus
	}
	return r
}

// apiPool returns connections of their own, so that no number of requests can starve a lease.
func apiPool(ctx context.Context, like *pgxpool.Pool, requests int) (*pgxpool.Pool, error) {
	config := like.Config()
	config.MaxConns = int32(requests + spareConnections)
	return pgxpool.NewWithConfig(ctx, config)
}

// Client returns a client of the hub's API that works in this process, until the hub is closed.
// The hub must be open, and for tenants' operations the tenants' database too.
func (h *Hub) Client(ctx context.Context) (hubclient.Client, error) {
	if h.client.HTTP != nil {
		return h.client, nil
	}
	pool, err := apiPool(ctx, h.Pool, api.InProcessRequests)
	if err != nil {
		return h.client, err
	}
	serving, stop := context.WithCancel(context.WithoutCancel(ctx))
	h.closers = append(h.closers, func() error { stop(); pool.Close(); return nil })
	server := &api.Server{Pool: pool, Log: h.Log.Named(api.Role), Monitor: metrics.New(h.Log)}
	h.client = server.Client(serving)
	server.Scans = scans.Desk{Runner: h.scansRunner(true), Hub: h.client}
	return h.client, nil
}

// watchScans runs the scans role until ctx ends. A hub that has no tenant holds no lease for it.
func (h *Hub) watchScans(ctx context.Context, standby bool, hub hubclient.Client, keep *Retention) error {
	r := h.scansRunner(standby)
	if err := awaitTenant(ctx, r); err != nil {
		return err
	}
	workers := pool.New().WithContext(ctx).WithCancelOnError().WithFirstError()
	workers.Go(watch.Stage{Runner: r, Hub: hub, NATS: h.nats}.Run)
	if keep != nil && !standby {
		workers.Go(func(ctx context.Context) error { return keepFeedsPruned(ctx, r, keep.KeepEvents) })
	}
	if !standby {
		workers.Go(h.webhooks().Run)
	}
	return workers.Wait()
}

func awaitTenant(ctx context.Context, r pipeline.Runner) error {
	news, err := scans.Listen(r.Worker)
	if err != nil {
		return err
	}
	defer news.Close()
	for {
		if found, err := tenants.Any(ctx, r.Pool); found || err != nil {
			return err
		}
		if err := news.Await(ctx); err != nil {
			return err
		}
	}
}

// ServeScans runs only the scans role, for a hub that is elsewhere. It never opens that hub's database.
func (h *Hub) ServeScans(ctx context.Context, s Service) error {
	if err := h.OpenScans(ctx); err != nil {
		return err
	}
	if h.Config.NATSURL != "" {
		if _, err := h.Bus(ctx); err != nil {
			return err
		}
	}
	ctx = h.Monitor.Watch(ctx, metrics.Process{Hub: s.Hub, Scans: h.Scans, Roles: s.Roles})
	if err := h.announceWebhooks(ctx, s); err != nil {
		return err
	}
	h.Log.Info("running", "roles", scans.Name)
	if err := h.rideOut(func(ctx context.Context) error { return h.watchScans(ctx, false, s.Hub, s.Retention) })(ctx); ctx.Err() == nil {
		return err
	}
	return nil
}

// AssistScans runs do with a client of the API. Meanwhile this process stands by for
// the pipeline and the scans role, so findings become current though no hub is running.
func (h *Hub) AssistScans(ctx context.Context, do func(context.Context, hubclient.Client) error) error {
	if err := h.Open(ctx); err != nil {
		return err
	}
	if err := h.OpenScans(ctx); err != nil {
		return err
	}
	if _, err := h.Bus(ctx); err != nil {
		return err
	}
	client, err := h.Client(ctx)
	if err != nil {
		return err
	}
	return h.Assist(ctx, func(ctx context.Context, _ pipeline.Runner) error { return do(ctx, client) }, scans.Name)
}
