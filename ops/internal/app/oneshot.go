package app

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/sourcegraph/conc"

	"github.com/vulnstream/vulnstream/pipeline"
	"github.com/vulnstream/vulnstream/pipeline/capacity"
	"github.com/vulnstream/vulnstream/pipeline/lease"
	"github.com/vulnstream/vulnstream/pipeline/relay"
	"github.com/vulnstream/vulnstream/projections/catalogue"
	"github.com/vulnstream/vulnstream/projections/query"
	"github.com/vulnstream/vulnstream/projections/settings"
	"github.com/vulnstream/vulnstream/stages/publication"
	"github.com/vulnstream/vulnstream/streams"
	"github.com/vulnstream/vulnstream/streams/topology"
)

// Assist runs do, and then waits until all that is committed has drained
// through the pipeline. Meanwhile this process stands by for the roles that
// this takes, and any extra ones, so it does whatever work no long-running
// process is there for.
func (h *Hub) Assist(ctx context.Context, do func(context.Context, pipeline.Runner) error, extraRoles ...string) error {
	r, err := h.Runner(ctx, true)
	if err != nil {
		return err
	}
	var standby conc.WaitGroup
	defer standby.Wait()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	standby.Go(func() {
		stop(h.work(ctx, r, Service{Roles: slices.Concat(Deriving(), []string{relayRole}, extraRoles)}))
	})

	if err = h.raiseFormats(ctx, r); err == nil && do != nil {
		err = do(ctx, r)
	}
	if err == nil || errors.Is(err, capacity.ErrPaused) { // what was admitted still becomes facts
		err = cmp.Or(h.drain(ctx, r), err)
	}
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// derive waits until all that is committed has become facts and linksets.
func (h *Hub) derive(ctx context.Context) error {
	rebuild, err := settings.UnfinishedRebuild(ctx, h.Pool)
	if err != nil {
		return err
	}
	for _, stage := range Deriving() {
		if err := pipeline.Await(ctx, h.Pool, stage); err != nil {
			return err
		}
	}
	return settings.FinishRebuild(ctx, h.Pool, rebuild)
}

func (h *Hub) drain(ctx context.Context, r pipeline.Runner) error {
	if err := h.derive(ctx); err != nil {
		return err
	}
	// What a long-running process will see to needs no waiting for.
	workers, err := lease.Live(ctx, h.Pool)
	if err != nil {
		return err
	}
	unattended := func(job string) bool {
		return !slices.ContainsFunc(workers, func(w lease.Presence) bool { return w.Job == job && !w.Standby })
	}
	for _, stream := range topology.All() {
		if unattended(relay.Job(stream)) {
			if err := relay.Await(ctx, r, stream); err != nil {
				return err
			}
		}
	}
	// Events only wake publication, so with no worker to wake they are done with.
	return pipeline.SkipUnattended(ctx, h.Pool, publication.Name)
}

// Read runs read on a snapshot. It first waits for an unfinished rebuild, and
// finishes any backlog that no other process is working on.
func (h *Hub) Read(ctx context.Context, read func(query.Snapshot) error) error {
	if err := h.CatchUp(ctx); err != nil {
		return err
	}
	for {
		err := query.Read(ctx, h.Pool, read)
		if !errors.Is(err, query.ErrBacklog) && !errors.Is(err, query.ErrRebuilding) {
			return err
		}
		h.Log.Info("waiting for the pipeline to drain", "because", err)
		if err := h.Assist(ctx, nil); err != nil {
			return err
		}
	}
}

// ReadDrained runs read on a snapshot with no event in flight.
func (h *Hub) ReadDrained(ctx context.Context, read func(query.Snapshot) error) error {
	return h.Read(ctx, func(s query.Snapshot) error {
		if err := s.Drained(ctx); err != nil {
			return err
		}
		return read(s)
	})
}

// CatchUp does the work that a crash or an upgrade left, if no worker is alive to do it.
func (h *Hub) CatchUp(ctx context.Context) error {
	workers, err := lease.Live(ctx, h.Pool)
	if err != nil || len(workers) > 0 {
		return err
	}
	outdated, err := h.outdated(ctx)
	if err != nil {
		return err
	}
	lags, err := pipeline.Lags(ctx, h.Pool)
	if err != nil || len(outdated) == 0 && !slices.ContainsFunc(lags, func(lag pipeline.Lag) bool { return lag.Events > 0 }) {
		return err
	}
	h.Log.Info("finishing work that an earlier run left")
	return h.Assist(ctx, nil)
}

// Publish has a corpus written now, and returns it. It is the last one again if nothing has changed.
func (h *Hub) Publish(ctx context.Context) (catalogue.Entry, error) {
	if err := h.Assist(ctx, nil); err != nil {
		return catalogue.Entry{}, err
	}
	if status, err := query.ReadStatus(ctx, h.Pool); err != nil || !status.Ready {
		return catalogue.Entry{}, cmp.Or(err, publication.ErrNothing)
	}
	var entry catalogue.Entry
	err := h.Assist(ctx, func(ctx context.Context, _ pipeline.Runner) (err error) {
		entry, err = catalogue.Ask(ctx, h.Pool)
		return err
	}, publication.Name)
	return entry, err
}

// Status returns the hub's state, with what JetStream lacks if NATS can be reached.
func (h *Hub) Status(ctx context.Context) (query.Status, error) {
	// On shared servers a backlog with no worker is what the operator came to see.
	if h.Config.PostgresURL == "" {
		if err := h.CatchUp(ctx); err != nil {
			return query.Status{}, err
		}
	}
	if _, err := h.gate.Measure(ctx); err != nil {
		h.Log.Warn("capacity is shown as it was last measured", "error", err)
	}
	_, away := h.HasTenants(ctx)
	status, err := h.status(ctx, h.Pool, h.Scans)
	h.noteUnknownFindings(away, &status)
	return status, err
}

func (h *Hub) status(ctx context.Context, pool, tenants *pgxpool.Pool) (query.Status, error) {
	status, err := query.ReadStatus(ctx, pool)
	if err == nil {
		h.addFindings(ctx, pool, tenants, &status)
	}
	if err != nil || h.Config.PostgresURL != "" && h.Config.NATSURL == "" {
		return status, err
	}
	if err := h.unrelayed(ctx, status.Streams); err != nil {
		h.Log.Warn("the relay's lag is unknown", "error", err)
	}
	return status, nil
}

// unrelayed adds to each stream, in the order of flow, what JetStream lacks of it.
func (h *Hub) unrelayed(ctx context.Context, all []query.StreamStatus) error {
	bus, err := h.Bus(ctx)
	if err != nil {
		return err
	}
	for i, stream := range topology.All() {
		s := &all[i]
		extent, err := bus.Extent(ctx, stream)
		if err != nil && !errors.Is(err, streams.ErrNoStream) {
			return err
		}
		if s.Unrelayed = new(s.Head.Seq); extent.Head.Epoch == s.Head.Epoch {
			*s.Unrelayed -= min(extent.Horizon+extent.Events, s.Head.Seq)
		}
	}
	return nil
}
