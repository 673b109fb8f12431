// Package app wires the stages to PostgreSQL and NATS. Every way of running
// them, in one process or many, goes through it.
package app

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/hashicorp/go-hclog"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/nats-io/nats.go"

	"github.com/vulnstream/vulnstream/ops/internal/config"
	"github.com/vulnstream/vulnstream/ops/internal/metrics"
	"github.com/vulnstream/vulnstream/pipeline"
	"github.com/vulnstream/vulnstream/pipeline/capacity"
	"github.com/vulnstream/vulnstream/pipeline/lease"
	pipelineschema "github.com/vulnstream/vulnstream/pipeline/migrations"
	"github.com/vulnstream/vulnstream/pipeline/outbox"
	"github.com/vulnstream/vulnstream/pipeline/postgres"
	"github.com/vulnstream/vulnstream/pipeline/postgres/private"
	hubschema "github.com/vulnstream/vulnstream/projections/migrations"
	"github.com/vulnstream/vulnstream/projections/settings"
	"github.com/vulnstream/vulnstream/schema/formats"
	"github.com/vulnstream/vulnstream/stages/scans/webhook"
	"github.com/vulnstream/vulnstream/streams"
	"github.com/vulnstream/vulnstream/streams/embedded"
	"github.com/vulnstream/vulnstream/streams/hubclient"
	"github.com/vulnstream/vulnstream/streams/topology"
)

// Hub is one process's handle on a hub. Its methods serve one goroutine.
type Hub struct {
	Config  config.Config
	Log     hclog.Logger
	Formats formats.Registry
	Monitor *metrics.Monitor
	// Listen, if set, makes this process the host of the embedded NATS, on that address.
	Listen string
	// Patient makes this process wait for a server that is out, where a one-shot command fails.
	Patient bool
	// AllowWebhooks is where this process may deliver, if it runs the scans role.
	AllowWebhooks webhook.AllowList

	// Open sets these.
	Pool       *pgxpool.Pool
	Partitions topology.Partitions
	// Scans is the tenants' database, once OpenScans has connected to it.
	Scans *pgxpool.Pool
	// SubscribeURL is where the embedded NATS listens, once Bus has started it.
	SubscribeURL string

	cluster *private.Cluster
	nats    *nats.Conn
	bus     *streams.Bus
	client  hubclient.Client
	gate    *capacity.Gate
	closers []func() error
}

// New returns a handle that is connected to nothing yet. The caller must close it.
func New(c config.Config, log hclog.Logger) *Hub {
	return &Hub{Config: c, Log: log, Formats: Formats(), Monitor: metrics.New(log)}
}

// Close lets go of everything. The last user of the private servers stops them.
func (h *Hub) Close() (err error) {
	for _, release := range slices.Backward(h.closers) {
		err = errors.Join(err, release())
	}
	h.closers = nil
	return err
}

// Open connects to the database, starting the private one if need be, and
// makes it ready for every stage. A second call does nothing.
func (h *Hub) Open(ctx context.Context) error {
	if h.Pool != nil {
		return nil
	}
	poolConfig, alone, err := h.database(ctx)
	if err != nil {
		return err
	}
	stopPulse := postgres.Pulse(poolConfig, h.Config.LeaseTTL, h.Log)
	h.closers = append(h.closers, func() error { stopPulse(); return nil })
	if err := h.persist(ctx, "PostgreSQL", func() (err error) {
		h.Pool, err = postgres.Open(ctx, poolConfig, pipelineschema.Schema, hubschema.Schema)
		return err
	}); err != nil {
		return err
	}
	h.closers = append(h.closers, func() error { h.Pool.Close(); return nil })
	return h.persist(ctx, "PostgreSQL", func() error { return h.prepare(ctx, alone) })
}

// prepare adds the rows that every stage expects.
func (h *Hub) prepare(ctx context.Context, alone bool) (err error) {
	if alone {
		if err := lease.ExpireAll(ctx, h.Pool); err != nil {
			return err
		}
	}
	if h.Partitions, err = settings.Partitions(ctx, h.Pool, topology.Partitions(h.Config.Partitions)); err != nil {
		return err
	}
	if err := h.openGate(ctx); err != nil {
		return err
	}
	for _, stage := range h.stages(0) {
		if err := pipeline.Register(ctx, h.Pool, stage); err != nil {
			return err
		}
	}
	return outbox.Declare(ctx, h.Pool, topology.All()...)
}

// database returns the pool's settings, and whether nobody else can be using the database.
func (h *Hub) database(ctx context.Context) (poolConfig *pgxpool.Config, alone bool, err error) {
	if h.Config.PostgresURL != "" {
		poolConfig, err = parseURL("--postgres-url", h.Config.PostgresURL)
		return poolConfig, false, err
	}
	dir, err := h.folder("postgres")
	if err != nil {
		return nil, false, err
	}
	if h.unborn() {
		h.Log.Info("creating a new, empty hub", "data", h.Config.Data)
	}
	cluster, err := private.Open(ctx, dir, h.Log.Named("postgres"))
	if err != nil {
		return nil, false, err
	}
	h.cluster, h.closers = cluster, append(h.closers, cluster.Close)
	poolConfig, err = cluster.Config(ctx, "vulnstream")
	return poolConfig, cluster.Alone(), err
}

func parseURL(flag, url string) (*pgxpool.Config, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil { // the parser's message may quote the password
		return nil, fmt.Errorf("%s is not a PostgreSQL connection URL", flag)
	}
	return config, nil
}

// unborn reports whether Open would create the private database.
func (h *Hub) unborn() bool {
	_, err := os.Stat(filepath.Join(h.Config.Data, "postgres"))
	return h.Config.PostgresURL == "" && errors.Is(err, fs.ErrNotExist)
}

func (h *Hub) folder(name string) (string, error) {
	if err := os.MkdirAll(h.Config.Data, 0o700); err != nil {
		return "", fmt.Errorf("create the data folder: %w", err)
	}
	return filepath.Join(h.Config.Data, name), nil
}

// Bus connects to NATS on first use, starting the embedded server if need be.
func (h *Hub) Bus(ctx context.Context) (*streams.Bus, error) {
	if h.bus != nil {
		return h.bus, nil
	}
	var conn *nats.Conn
	err := h.persist(ctx, "NATS", func() (err error) {
		conn, err = h.connect(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	h.nats, h.closers = conn, append(h.closers, func() error { conn.Close(); return nil })
	if h.bus, err = streams.NewBus(conn); err == nil && h.Config.NATSURL != "" {
		h.bus.Replicas = h.Config.NATS.Replicas
	}
	return h.bus, err
}

func (h *Hub) connect(ctx context.Context) (*nats.Conn, error) {
	logged := nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { h.Log.Warn("NATS reports an error", "error", err) })
	if h.Config.NATSURL != "" {
		return h.dialNATS(logged)
	}
	dir, err := h.folder("nats")
	if err != nil {
		return nil, err
	}
	options := embedded.Options{Dir: dir, Hub: h.Listen != "", Listen: h.Listen, Log: h.Log.Named("nats")}
	for _, s := range topology.Public() {
		options.Public, options.PublicStreams = append(options.Public, s.Wildcard()), append(options.PublicStreams, s.Name)
	}
	node, err := embedded.Open(ctx, options)
	if err != nil {
		return nil, err
	}
	h.closers, h.SubscribeURL = append(h.closers, node.Close), node.URL()
	return node.Connect(logged)
}

// Runner returns the means to work on the pipeline. A standby works only on
// what no long-running process does.
func (h *Hub) Runner(ctx context.Context, standby bool) (pipeline.Runner, error) {
	bus, err := h.Bus(ctx)
	return pipeline.Runner{
		Worker: lease.Worker{
			Pool: h.Pool, Log: h.Log, Process: process(), TTL: h.Config.LeaseTTL, Standby: standby, Bell: bus,
		},
		Bus:    bus,
		Limits: pipeline.Limits{Events: h.Config.BatchEvents, Bytes: pipeline.BatchBytes},
	}, err
}

// process names this one to operators.
func process() string {
	host, _ := os.Hostname() // only a label
	return fmt.Sprintf("%s:%d", host, os.Getpid())
}
