// Package metrics tells orchestrators and Prometheus how a process, and the hub
// that it works on, are doing.
package metrics

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/vulnstream/vulnstream/pipeline/meter"
	"github.com/vulnstream/vulnstream/projections/query"
	"github.com/vulnstream/vulnstream/streams"
	"github.com/vulnstream/vulnstream/streams/hubclient"
)

const (
	prefix = "vulnstream_"
	// maxScrapes bounds the memory that scrapes take.
	maxScrapes = 16
	// askTime is how long a server may take to count as up.
	askTime = 2 * time.Second
)

// Process is what a monitor watches.
type Process struct {
	// Pool and Bus are nil for a scans role that knows the hub only through Hub.
	Pool *pgxpool.Pool
	Bus  *streams.Bus
	Hub  hubclient.Client
	// Scans is the tenants' database, if it has opened that.
	Scans *pgxpool.Pool
	// Unrelayed fills in what NATS knows of the streams, as far as it can be reached.
	Unrelayed func(context.Context, []query.StreamStatus) error
	// Stages are those of its roles that consume a stream, and Writers those that count their writes.
	Roles, Stages, Writers []string
	// Sources are those that its connector reads.
	Sources []string
	// Answers is set if it serves the API, and Works if it has any other role.
	Answers, Works bool
}

// Monitor serves one process's probes and metrics. It answers from the start,
// before the process has reached its servers.
type Monitor struct {
	log      hclog.Logger
	registry *prometheus.Registry
	work     work
	watched  atomic.Pointer[started]
	// awaited is the server that holds up the start, if one is known to.
	awaited atomic.Pointer[string]
}

// started is a process that is past its start.
type started struct {
	Process
	running                  context.Context
	state                    *recent[state]
	postgres, nats, answerer *recent[condition]
	heads                    *recent[[]streams.State]
	findings                 *recent[findingsState]
	// filled is remembered, since finding it out reads a whole generation.
	filled atomic.Bool
}

// New returns a monitor of a process that is still starting.
func New(log hclog.Logger) *Monitor {
	m := &Monitor{log: log, registry: prometheus.NewRegistry()}
	m.Awaits("")
	m.work = newWork(m.registry)
	m.registry.MustRegister(hubCollector{m}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m
}

// ScansServer is what Awaits calls the server of the tenants' database.
const ScansServer = "the scans' PostgreSQL"

// Awaits names the server, PostgreSQL, NATS or ScansServer, without which the process cannot start, or none.
func (m *Monitor) Awaits(server string) { m.awaited.Store(&server) }

// Watch marks the process as running until ctx ends, and returns the context for its work.
func (m *Monitor) Watch(ctx context.Context, p Process) context.Context {
	m.work.expect(p)
	w := &started{Process: p, running: ctx}
	w.state = newRecent(ctx, m.log.With("of", "the metrics"), readTime, w.readState)
	w.postgres = newRecent(ctx, m.log.With("of", "PostgreSQL"), askTime, w.askPostgres)
	w.nats = newRecent(ctx, m.log.With("of", "NATS"), askTime, w.askNATS)
	w.answerer = newRecent(ctx, m.log.With("of", "the API"), fillTime, w.askAnswers)
	w.heads = newRecent(ctx, m.log.With("of", "the hub's streams"), askTime, w.readHeads)
	w.findings = newRecent(ctx, m.log.With("of", "the findings stage"), readTime, w.readFindings)
	m.watched.Store(w)
	return meter.With(ctx, m.work)
}

// Metrics returns the handler of /metrics. It checks no token.
func (m *Monitor) Metrics() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{
		MaxRequestsInFlight: maxScrapes, ErrorHandling: promhttp.ContinueOnError,
		ErrorLog: m.log.StandardLogger(&hclog.StandardLoggerOptions{ForceLevel: hclog.Warn}),
	})
}
