package app

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/vulnstream/vulnstream/ops/internal/api"
	"github.com/vulnstream/vulnstream/ops/internal/metrics"
	"github.com/vulnstream/vulnstream/pipeline"
	"github.com/vulnstream/vulnstream/projections/query"
	"github.com/vulnstream/vulnstream/stages/connector"
	"github.com/vulnstream/vulnstream/stages/scans"
)

// natsTime is how long a pulse waits for NATS.
const natsTime = 2 * time.Second

// monitored returns the context in which the service's work is measured.
func (h *Hub) monitored(ctx context.Context, r pipeline.Runner, s Service) context.Context {
	among := func(names ...string) []string {
		return slices.DeleteFunc(names, func(name string) bool { return !slices.Contains(s.Roles, name) })
	}
	p := metrics.Process{
		Pool: r.Pool, Scans: h.Scans, Bus: r.Bus, Unrelayed: h.unrelayed,
		Roles: s.Roles, Stages: among(Stages()...), Writers: among(append(Deriving(), connector.Name)...),
		Answers: s.API != nil, Works: slices.ContainsFunc(s.Roles, func(role string) bool { return role != api.Role }),
	}
	if slices.Contains(s.Roles, connector.Name) {
		for _, feed := range s.Feeds {
			p.Sources = append(p.Sources, feed.Source)
		}
		for _, load := range s.Watch {
			p.Sources = append(p.Sources, load.Source)
		}
	}
	return h.Monitor.Watch(ctx, p)
}

// findingsTime is how long a status waits for the tenants' database.
const findingsTime = 5 * time.Second

// addFindings adds the findings stage, if there is a tenants' database. The rest of a status does not depend on that.
func (h *Hub) addFindings(ctx context.Context, pool, tenants *pgxpool.Pool, to *query.Status) {
	if tenants == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, findingsTime)
	defer cancel()
	heads, err := scans.HeadsIn(ctx, pool)
	if err == nil {
		to.Findings, err = scans.Status(ctx, tenants, heads)
	}
	h.noteUnknownFindings(err, to)
}

func (h *Hub) noteUnknownFindings(err error, in *query.Status) {
	if err != nil {
		h.Log.Warn("the state of the findings stage is unknown", "error", err)
		in.FindingsUnknown = true
	}
}

// Pulse returns the state that is cheap to read, with what JetStream lacks if NATS can be reached.
func (h *Hub) Pulse(ctx context.Context) (query.Pulse, error) { return h.pulse(ctx, h.Pool) }

func (h *Hub) pulse(ctx context.Context, pool *pgxpool.Pool) (query.Pulse, error) {
	pulse, err := query.ReadPulse(ctx, pool)
	if err != nil || h.Config.PostgresURL != "" && h.Config.NATSURL == "" {
		return pulse, err
	}
	if _, err = h.Bus(ctx); err == nil { // which may first have to start the embedded server
		asking, cancel := context.WithTimeout(ctx, natsTime)
		defer cancel()
		err = h.unrelayed(asking, pulse.Streams)
	}
	if err != nil {
		h.Log.Debug("the relay's lag is unknown", "error", err)
	}
	return pulse, nil
}
